//! A table or a query to be read: its columns, its key, and the SQL that selects from it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use mysql_common::constants::ColumnFlags;
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::catalog::{TableColumn, Tables};
use super::sql::{self, TableName, parenthesised, quote, unquote};
use super::{Catalog, Column, Connection, Endpoint, Error};
use crate::problem::{OrHint, closest, problem, with_hint};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Selection {
    Table {
        name: String,
        /// Empty for those of `SELECT *`.
        columns: Vec<String>,
        filter: Option<String>,
    },
    Query(String),
}

impl Selection {
    pub fn whole_table(name: String) -> Self {
        Self::Table { name, columns: Vec::new(), filter: None }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Table { name, .. } => name,
            Self::Query(_) => "query",
        }
    }
}

/// Empty where there is none.
pub struct Comments {
    pub table: String,
    pub columns: BTreeMap<String, String>,
}

#[derive(Clone)]
pub struct Relation {
    /// All that the table or query has.
    pub columns: Vec<Column>,
    /// The indexes of the columns to import, in order.
    pub imported: Vec<usize>,
    /// The indexes of a unique key. For a view or a query it is a guess.
    pub key: Vec<usize>,
    pub key_is_unique: bool,
    /// The names in each unique key that is known for certain.
    pub unique_keys: Vec<Vec<String>>,
    /// The index of a column that is fetched even if it is not imported.
    pub watched: Option<usize>,
    pub tables: Tables,
    /// The user's query, with `$CONDITIONS` made true.
    pub query: Option<String>,
    from: String,
    filter: Option<String>,
}

impl Relation {
    pub fn open(
        selection: &Selection,
        endpoint: &Endpoint,
        catalog: &mut Catalog,
        connection: &mut Connection,
    ) -> Result<Self> {
        let database = endpoint.database.as_deref();
        let mut relation = match selection {
            Selection::Table { name, columns, filter } => {
                Self::table(name, columns, filter.as_deref(), database, catalog, connection)?
            }
            Selection::Query(query) => Self::query(query, database, catalog, connection)?,
        };
        if relation.key.is_empty() {
            let is_key = |column: &Column| column.flags().contains(ColumnFlags::PRI_KEY_FLAG);
            relation.key = (0..relation.columns.len())
                .filter(|&index| is_key(&relation.columns[index]))
                .collect();
        }
        let mut names = HashSet::new();
        for name in relation.imported.iter().map(|&index| relation.columns[index].name_str()) {
            if !names.insert(name.to_lowercase()) {
                return Err(problem(
                    format!("two columns are named `{name}`"),
                    "drop one, or rename it with AS",
                ));
            }
        }
        Ok(relation)
    }

    fn table(
        typed: &str,
        wanted: &[String],
        filter: Option<&str>,
        database: Option<&str>,
        catalog: &mut Catalog,
        connection: &mut Connection,
    ) -> Result<Self> {
        let (name, table_columns) = find_table(typed, database, catalog)?;
        let names: Vec<_> = table_columns.iter().map(|column| column.name.as_str()).collect();
        let mut candidates =
            filter.map(|filter| sql::possible_tables(filter, database)).unwrap_or_default();
        candidates.insert(name.clone());
        let index_of = |wanted: &String| position(names.iter().copied(), wanted);
        let unique_keys = catalog.keys(&name)?;
        let key = unique_keys
            .first()
            .into_iter()
            .flatten()
            .map(index_of)
            .collect::<Result<Vec<_>>>()
            .unwrap_or_default();
        let imported: Vec<_> = match wanted {
            [] => (0..names.len()).filter(|&index| !table_columns[index].is_invisible).collect(),
            wanted => wanted.iter().map(index_of).collect::<Result<_>>()?,
        };
        ensure!(
            !imported.is_empty(),
            "the user may read only invisible columns; name them in --columns"
        );
        let mut relation = Self {
            columns: Vec::new(),
            imported,
            key_is_unique: !key.is_empty(),
            key,
            unique_keys,
            watched: None,
            tables: catalog.examine(candidates)?,
            query: None,
            from: name.to_string(),
            filter: filter.map(|filter| parenthesised(without_semicolon(filter))),
        };
        let list: Vec<_> = names.iter().map(|name| quote(name)).collect();
        relation.columns = connection.describe(&relation.select(&list.join(", "), None))?;
        ensure!(relation.columns.len() == names.len(), "--where is not a condition");
        Ok(relation)
    }

    fn query(
        typed: &str,
        database: Option<&str>,
        catalog: &mut Catalog,
        connection: &mut Connection,
    ) -> Result<Self> {
        // Ranges are applied outside the query, where an OR or a subquery cannot disturb them.
        let query = without_semicolon(typed)
            .replace("\\$CONDITIONS", "$CONDITIONS")
            .replace("$CONDITIONS", "(1 = 1)");
        // The catalog comes first, so that it can explain an error that concurrent DDL caused.
        let tables = catalog.examine(sql::possible_tables(&query, database))?;
        let columns = connection.describe(&query).map_err(|error| {
            if Error::code(&error) != Some(1064) || typed.contains("$CONDITIONS") {
                return error;
            }
            with_hint(error, r"inside double quotes a shell drops $CONDITIONS; write \$CONDITIONS")
        })?;
        if columns.is_empty() {
            return Err(anyhow!("the query returns no columns")).hint("--query takes a SELECT");
        }
        Ok(Self {
            imported: (0..columns.len()).collect(),
            columns,
            key: Vec::new(),
            key_is_unique: false,
            unique_keys: Vec::new(),
            watched: None,
            tables,
            from: format!("{} AS `query`", parenthesised(&query)),
            query: Some(query),
            filter: None,
        })
    }

    /// The index of a column that the user named, perhaps as `alias.column`.
    pub fn find(&self, typed: &str) -> Result<usize> {
        let names: Vec<_> = self.columns.iter().map(Column::name_str).collect();
        let find = |name| position(names.iter().map(|name| &**name), name);
        find(typed).or_else(|error| {
            let (alias, name) = typed.rsplit_once('.').ok_or(error)?;
            // In a join, `a.id` and `b.id` are told apart by where they came from.
            let is_origin = |column: &Column| {
                column.table_str() == unquote(alias)
                    && column.org_name_str().eq_ignore_ascii_case(&unquote(name))
            };
            self.columns.iter().position(is_origin).map_or_else(|| find(name), Ok)
        })
    }

    pub fn comments(&self, catalog: &mut Catalog) -> Result<Comments> {
        let mut known = BTreeMap::new();
        for name in &self.tables.names {
            known.insert(name, catalog.comments(name)?);
        }
        let comment = |column: &Column, of: &str| {
            let origin = TableName {
                database: column.schema_str().into(),
                table: column.org_table_str().into(),
            };
            known.get(&origin).and_then(|comments| comments.get(of).cloned()).unwrap_or_default()
        };
        let columns = self.imported.iter().map(|&index| &self.columns[index]);
        Ok(Comments {
            table: if self.query.is_some() { String::new() } else { comment(&self.columns[0], "") },
            columns: columns
                .map(|column| (column.name_str().into(), comment(column, &column.org_name_str())))
                .collect(),
        })
    }

    /// The imported columns, then the others that are watched or name a row.
    pub fn fetched(&self) -> Vec<usize> {
        let watched = self.watched.iter().filter(|index| !self.key.contains(index));
        let extra = self.key.iter().chain(watched).filter(|index| !self.imported.contains(index));
        self.imported.iter().chain(extra).copied().collect()
    }

    /// Leaves only the rows that also meet `condition`.
    pub fn restrict(&mut self, condition: &str) {
        let both = self.filter.as_ref().map(|filter| format!("({filter}) AND ({condition})"));
        self.filter = Some(both.unwrap_or(condition.to_owned()));
    }

    /// Returns true if the user's SQL takes row locks, as `FOR SHARE` does.
    pub fn has_locking_read(&self) -> bool {
        static LOCKING_READ: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)\b(for\s+(share|update)|lock\s+in\s+share\s+mode)\b").unwrap()
        });
        self.query.iter().chain(&self.filter).any(|sql| LOCKING_READ.is_match(sql))
    }

    pub fn ends_in_limit(&self) -> bool {
        static LIMIT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?i)\blimit\s+\d+(\s*(,|offset)\s*\d+)?$").unwrap());
        self.query.as_ref().is_some_and(|query| LIMIT.is_match(query))
    }

    /// The statement that reads one range, or all rows.
    pub fn read(&self, range: Option<&str>, in_key_order: bool) -> String {
        if let (Some(query), None, None) = (&self.query, range, &self.filter) {
            return query.clone();
        }
        let select = self.select(&self.list(&self.fetched()), range);
        match in_key_order && self.key_is_unique {
            true => format!("{select} ORDER BY {}", self.list(&self.key)),
            false => select,
        }
    }

    pub fn select(&self, list: &str, condition: Option<&str>) -> String {
        let filter = match (&self.filter, condition) {
            // The second parentheses hold even if the filter closes the first early.
            (Some(filter), Some(condition)) => format!(" WHERE ({filter}) AND ({condition})"),
            (Some(only), None) => format!(" WHERE {only}"),
            (None, Some(only)) => format!(" WHERE {only}"),
            (None, None) => String::new(),
        };
        format!("SELECT {list} FROM {}{filter}", self.from)
    }

    fn list(&self, indexes: &[usize]) -> String {
        indexes
            .iter()
            .map(|&index| quote(&self.columns[index].name_str()))
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn without_semicolon(sql: &str) -> &str {
    sql.trim_end_matches(|character: char| character == ';' || character.is_whitespace())
}

/// Takes the name as it is, and failing that as `database.table`. Returns it with its columns.
pub fn find_table(
    typed: &str,
    database: Option<&str>,
    catalog: &mut Catalog,
) -> Result<(TableName, Vec<TableColumn>)> {
    let name = |database: &str, table: &str| TableName {
        database: database.to_owned(),
        table: table.to_owned(),
    };
    let whole = database
        .into_iter()
        .flat_map(|database| [name(database, typed), name(database, &unquote(typed))]);
    let qualified =
        typed.split_once('.').map(|(database, table)| name(&unquote(database), &unquote(table)));
    let mut tried = BTreeSet::new();
    for candidate in whole.chain(qualified).filter(|candidate| tried.insert(candidate.clone())) {
        let columns = catalog.columns(&candidate)?;
        if !columns.is_empty() {
            return Ok((candidate, columns));
        }
    }
    let missing = "there is no such table, or the user may not read it";
    if database.is_none() {
        return Err(problem(
            missing,
            "name a database after the last / of --connect, or write DATABASE.TABLE",
        ));
    }
    let tables = catalog.tables().context(missing)?;
    Err(match closest(typed, tables.iter().map(String::as_str)) {
        Some(meant) => problem(missing, format!("did you mean `{meant}`?")),
        None => problem(missing, "`sqooner list-tables` shows the names"),
    })
}

/// Column names ignore case, as in MySQL.
pub fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, typed: &str) -> Result<usize> {
    let wanted = unquote(typed.trim()).to_lowercase();
    names.clone().position(|name| name.to_lowercase() == wanted).ok_or_else(|| {
        let hint = match closest(&wanted, names.clone()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("the columns are {}", names.collect::<Vec<_>>().join(", ")),
        };
        problem(format!("there is no column `{typed}`"), hint)
    })
}
