//! What the server knows about its databases and tables.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::schema::RowsByTable;
use super::sql::{self, TableName, quote_string};
use super::wire::TextRow;
use super::{Connection, Endpoint, Error, Schema, SchemaChanged, retry_if};
use crate::runtime::Cancel;

const LIST_TABLES: &str = "SHOW TABLES";

pub struct Catalog {
    /// `None` after a failure, until the next query.
    connection: Option<Connection>,
    endpoint: Endpoint,
    cancel: Cancel,
    /// Also the cache of the definitions that have been read.
    schema: Schema,
    /// The tables that [`Self::load_all_tables`] was told to leave out.
    excluded_tables: Vec<String>,
}

/// A query for one part of a table's definition.
struct DefinitionQuery {
    columns: &'static str,
    /// In `information_schema`.
    view: &'static str,
    order: &'static str,
}

const COLUMNS: DefinitionQuery = DefinitionQuery {
    columns: "column_name, extra, column_type",
    view: "columns",
    order: "ordinal_position",
};
const INDEXES: DefinitionQuery = DefinitionQuery {
    columns: "index_name, column_name, IF(non_unique, NULL, 'unique'), NULLIF(nullable, '')",
    view: "statistics",
    order: "index_name <> 'PRIMARY', index_name, seq_in_index",
};
/// Some other engines report the present time as `create_time`.
const STORAGE: DefinitionQuery = DefinitionQuery {
    columns: "engine, create_options, IF(engine = 'InnoDB', create_time, NULL)",
    view: "tables",
    order: "engine",
};
/// The definition is empty for an account without SHOW VIEW.
const VIEW_DEFINITION: DefinitionQuery =
    DefinitionQuery { columns: "view_definition", view: "views", order: "table_name" };

pub struct TableColumn {
    pub name: String,
    /// Whether `SELECT *` leaves it out.
    pub is_invisible: bool,
}

pub struct Index {
    pub is_unique: bool,
    allows_null: bool,
    /// `None` stands for an expression.
    pub columns: Vec<Option<String>>,
}

/// The tables and views that a statement names.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    pub names: BTreeSet<TableName>,
    /// Whether every table behind them is known to keep snapshots.
    pub have_snapshots: bool,
    /// Whether any table behind them is partitioned.
    pub has_partitions: bool,
    /// The creation time of each table behind them, which changes when DDL rebuilds or replaces it.
    pub creation_times: BTreeMap<TableName, Option<String>>,
}

impl Catalog {
    /// Leaves `endpoint` with the one address that answered, for the job's other connections.
    pub fn connect(endpoint: &mut Endpoint, cancel: &Cancel) -> Result<Self> {
        let connection = Connection::open_with_failover(endpoint, cancel)?;
        Ok(Self::new(connection, endpoint, cancel))
    }

    /// After an outage, the catalog replaces `connection` with a new one to `endpoint`.
    pub fn new(connection: Connection, endpoint: &Endpoint, cancel: &Cancel) -> Self {
        Self {
            connection: Some(connection),
            endpoint: endpoint.clone(),
            cancel: cancel.clone(),
            schema: Schema::default(),
            excluded_tables: Vec::new(),
        }
    }

    /// Returns the definitions that have been read, for [`super::Snapshot::verify_schema`].
    pub fn into_schema(self) -> Schema {
        self.schema
    }

    /// Replaces the `error` of a failed planning step if concurrent DDL may have caused it.
    pub fn classify_error(&mut self, error: anyhow::Error) -> anyhow::Error {
        if Error::is_ddl_conflict(&error) {
            return SchemaChanged::attach_to(error);
        }
        match &mut self.connection {
            Some(connection) if !Error::is_outage(&error) => self
                .schema
                .verify(connection)
                .err()
                .filter(|change| change.is::<SchemaChanged>())
                .unwrap_or(error),
            _ => error,
        }
    }

    pub fn databases(&mut self) -> Result<Vec<String>> {
        self.names("SHOW DATABASES")
    }

    /// The tables and views of the connection's database.
    pub fn tables(&mut self) -> Result<Vec<String>> {
        self.names(LIST_TABLES)
    }

    /// Returns what [`Self::tables`] does. From now on, each part of the definitions is read once
    /// for all those tables, except for `excluded_tables`.
    pub fn load_all_tables(&mut self, excluded_tables: &[String]) -> Result<Vec<String>> {
        let rows = self.query(LIST_TABLES)?;
        let names = rows.iter().flatten().flatten().cloned().collect();
        self.schema.record_rows(LIST_TABLES, rows, excluded_tables);
        self.excluded_tables = excluded_tables.to_vec();
        Ok(names)
    }

    /// In the table's order, with invisible ones. A missing table has none.
    pub fn columns(&mut self, name: &TableName) -> Result<Vec<TableColumn>> {
        let rows = self.read_definition(name, &COLUMNS)?.into_iter();
        let columns = rows.map(|row| TableColumn {
            name: row[0].clone().unwrap_or_default(),
            is_invisible: row[1].as_deref().is_some_and(|extra| extra.contains("INVISIBLE")),
        });
        Ok(columns.collect())
    }

    /// A table's own comment under the name "", and those of its columns.
    pub fn comments(&mut self, name: &TableName) -> Result<HashMap<String, String>> {
        let sql = "SELECT column_name, column_comment FROM information_schema.columns \
                   WHERE table_schema = ? AND table_name = ? \
                   UNION ALL SELECT '', table_comment FROM information_schema.tables \
                   WHERE table_schema = ? AND table_name = ? AND table_type = 'BASE TABLE'";
        let rows = self.rows(sql, &[name.database.as_str(), &name.table].repeat(2))?;
        Ok(rows.into_iter().filter_map(|[column, comment]| column.zip(comment)).collect())
    }

    /// The columns of the primary key, and then of each unique key without NULLs.
    pub fn keys(&mut self, name: &TableName) -> Result<Vec<Vec<String>>> {
        let keys =
            self.indexes(name)?.into_iter().filter(|index| index.is_unique && !index.allows_null);
        Ok(keys.filter_map(|index| index.columns.into_iter().collect()).collect())
    }

    /// The primary key comes first.
    pub fn indexes(&mut self, name: &TableName) -> Result<Vec<Index>> {
        let rows = self.read_definition(name, &INDEXES)?;
        let indexes = rows.chunk_by(|a, b| a[0] == b[0]).map(|parts| Index {
            is_unique: parts[0][2].is_some(),
            allows_null: parts.iter().any(|part| part[3].is_some()),
            columns: parts.iter().map(|part| part[1].clone()).collect(),
        });
        Ok(indexes.collect())
    }

    /// Which of `candidates` exist, looking through views for the engines behind them.
    pub fn examine(&mut self, candidates: BTreeSet<TableName>) -> Result<Tables> {
        let mut tables = Tables { have_snapshots: true, ..Default::default() };
        let mut pending = self.retain_possible_tables(&candidates)?;
        let mut seen = candidates.clone();
        while let Some(name) = pending.pop() {
            let Some(row) = self.read_definition(&name, &STORAGE)?.pop() else { continue };
            if let Some(engine) = &row[0] {
                tables.have_snapshots &= engine == "InnoDB";
                tables.has_partitions |=
                    row[1].as_deref().is_some_and(|options| options.contains("partitioned"));
                tables.creation_times.insert(name.clone(), row[2].clone());
            } else {
                let rows = self.read_definition(&name, &VIEW_DEFINITION)?;
                let definition: String = rows.into_iter().flatten().flatten().collect();
                tables.have_snapshots &= !definition.is_empty();
                let mut behind = sql::possible_tables(&definition, Some(&name.database));
                behind.retain(|table| seen.insert(table.clone()));
                pending.extend(self.retain_possible_tables(&behind)?);
            }
            if candidates.contains(&name) {
                tables.names.insert(name);
            }
        }
        Ok(tables)
    }

    /// Drops the `candidates` that cannot name a table, with one query per database.
    fn retain_possible_tables(
        &mut self,
        candidates: &BTreeSet<TableName>,
    ) -> Result<Vec<TableName>> {
        let candidates: Vec<_> =
            candidates.iter().filter(|name| name.is_valid()).cloned().collect();
        if candidates.len() == 1 {
            return Ok(candidates);
        }
        let mut retained = Vec::new();
        for names in candidates.chunk_by(|a, b| a.database == b.database) {
            let literals: Vec<_> = names.iter().map(|name| quote_string(&name.table)).collect();
            let sql = format!(
                "SELECT table_name FROM information_schema.tables \
                 WHERE table_schema = {} AND table_name IN ({})",
                quote_string(&names[0].database),
                literals.join(", ")
            );
            let existing = self.query_cached(&sql, &[])?.keys().map(|table| table.to_lowercase());
            let existing: BTreeSet<_> = existing.collect();
            retained.extend(
                names.iter().filter(|name| existing.contains(&name.table.to_lowercase())).cloned(),
            );
        }
        Ok(retained)
    }

    /// Returns the rows of `query` for the table `name`.
    fn read_definition(
        &mut self,
        name: &TableName,
        query: &DefinitionQuery,
    ) -> Result<Vec<TextRow>> {
        if !name.is_valid() {
            return Ok(Vec::new());
        }
        let DefinitionQuery { columns, view, order } = query;
        let select = format!(
            "SELECT {columns}, table_name FROM information_schema.{view} WHERE table_schema = {}",
            quote_string(&name.database)
        );
        let is_listed = self.endpoint.database.as_ref() == Some(&name.database)
            && self.schema.get_rows(LIST_TABLES).is_some_and(|all| all.contains_key(&name.table));
        if is_listed {
            let excluded_tables = self.excluded_tables.clone();
            let rows =
                self.query_cached(&format!("{select} ORDER BY {order}"), &excluded_tables)?;
            return Ok(rows.get(&name.table).cloned().unwrap_or_default());
        }
        let sql =
            format!("{select} AND table_name = {} ORDER BY {order}", quote_string(&name.table));
        Ok(self.query_cached(&sql, &[])?.values().flatten().cloned().collect())
    }

    /// Runs `sql`, whose last column is a table name, unless the schema already has its rows.
    fn query_cached(&mut self, sql: &str, ignored_tables: &[String]) -> Result<&RowsByTable> {
        if self.schema.get_rows(sql).is_none() {
            let rows = self.query(sql)?;
            self.schema.record_rows(sql, rows, ignored_tables);
        }
        Ok(self.schema.get_rows(sql).expect("the rows are recorded"))
    }

    fn names(&mut self, sql: &str) -> Result<Vec<String>> {
        Ok(self.query(sql)?.into_iter().flatten().flatten().collect())
    }

    pub(super) fn rows<const N: usize>(
        &mut self,
        sql: &str,
        parameters: &[&str],
    ) -> Result<Vec<[Option<String>; N]>> {
        let rows = self.query(&sql::bind_parameters(sql, parameters))?.into_iter();
        Ok(rows.map(|row| row.try_into().expect("the statement has N columns")).collect())
    }

    fn query(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let Self { connection, endpoint, cancel, .. } = self;
        retry_if(cancel, "Reconnecting", Error::is_outage, || {
            let mut open =
                connection.take().map_or_else(|| Connection::open(endpoint, cancel), Ok)?;
            let rows = open.query(sql);
            *connection = (!rows.as_ref().is_err_and(Error::is_outage)).then_some(open);
            rows
        })
    }
}
