//! Detects DDL that ran on a table after a snapshot began.
//!
//! A snapshot covers rows, not names or definitions: after `RENAME TABLE`, `DROP PARTITION` or an
//! instant `ALTER`, a read succeeds with rows that the table never had. InnoDB's table ids need the
//! `PROCESS` privilege, and `CREATE_TIME` has whole seconds and survives a rename in MySQL.
//!
//! A probe is a statement that opens a table and returns no rows. It is prepared before the
//! snapshot and executed before each read, where it also takes the table's metadata lock. The
//! server prepares it again, and counts that, if it has loaded another definition in between.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};

use super::catalog::Tables;
use super::wire::{Request, TextRow};
use super::{Connection, Error, SchemaChanged, TableName, sql};

/// Over all connections. The server's limit, by default 16,382, is shared with its other clients.
const MAX_PREPARED_PROBES: usize = 2000;
const NO_SUCH_TABLE: u16 = 1146;
/// Missing privileges and invalid views. A word in a query can name such a table by chance.
const UNREADABLE_TABLE_ERRORS: [u16; 6] = [1044, 1045, 1142, 1143, 1356, 1449];

const REPREPARE_COUNT_QUERY: &str = "SHOW SESSION STATUS LIKE 'Com\\_stmt\\_reprepare'";
const RENAME_COUNTER: &str = "Com_rename_table";
const ALTER_COUNTER: &str = "Com_alter_table";
/// `TRUNCATE` and `CREATE TABLE` need no counter: InnoDB fails the read with error 1412.
const DDL_COUNTERS: [&str; 3] = [RENAME_COUNTER, ALTER_COUNTER, "Com_create_view"];
const RELOAD_COUNTERS: [&str; 2] = ["Com_flush", "Com_analyze"];
const CACHED_DEFINITION_COUNT: &str = "Open_table_definitions";

/// The probes of one snapshot.
pub struct Probes {
    pub statements: Vec<String>,
    index_by_table: BTreeMap<TableName, usize>,
    initial_status: ServerStatus,
}

/// The probes as one connection has prepared them.
pub struct PreparedProbes {
    /// `None` for a table that the account cannot read.
    statement_ids: Vec<Option<u32>>,
    /// The last result of [`REPREPARE_COUNT_QUERY`].
    reprepare_count: Option<Vec<TextRow>>,
}

impl Probes {
    /// Each table gets its own probe, unless `connection_count` copies of them would be too many.
    pub fn new(
        tables: &BTreeSet<TableName>,
        connection_count: usize,
        connection: &mut Connection,
    ) -> Result<Self> {
        let group_size = (tables.len() * connection_count).div_ceil(MAX_PREPARED_PROBES).max(1);
        let selects: Vec<_> =
            tables.iter().map(|table| format!("SELECT 1 FROM {table} WHERE FALSE")).collect();
        let indexes = (0..).map(|table_index| table_index / group_size);
        Ok(Self {
            statements: selects.chunks(group_size).map(|group| group.join(" UNION ALL ")).collect(),
            index_by_table: tables.iter().cloned().zip(indexes).collect(),
            initial_status: ServerStatus::read(connection)?,
        })
    }

    /// Returns the indexes in `statements` of the probes that cover `tables`.
    pub fn find_indexes(&self, tables: &Tables) -> BTreeSet<usize> {
        tables.names.iter().filter_map(|table| self.index_by_table.get(table)).copied().collect()
    }

    pub fn prepare(&self, connection: &mut Connection) -> Result<PreparedProbes> {
        let is_unreadable = |code| UNREADABLE_TABLE_ERRORS.contains(&code);
        let replies = connection.prepare_all(&self.statements)?.into_iter();
        let statement_ids = replies.map(|reply| match reply {
            Err(error) if Error::code(&error).is_some_and(is_unreadable) => Ok(None),
            reply => reply.map(Some).map_err(classify_probe_error),
        });
        Ok(PreparedProbes {
            statement_ids: statement_ids.collect::<Result<_>>()?,
            reprepare_count: None,
        })
    }

    /// Call it once the snapshot has begun. MariaDB's probes miss a rename that is undone before
    /// they run, so a rename between their preparation and the snapshot must be excluded.
    pub fn check_snapshot_start(&self, connection: &mut Connection) -> Result<()> {
        if connection.is_mariadb
            && self.has_changed(&ServerStatus::read(connection)?, &[RENAME_COUNTER])
        {
            return Err(SchemaChanged::attach_to(anyhow!(
                "RENAME TABLE ran while the snapshot began"
            )));
        }
        Ok(())
    }

    /// Runs `preamble`, and then takes the metadata locks of `tables` for the rest of the
    /// transaction. Fails with [`SchemaChanged`] if one may have changed since [`Self::prepare`].
    pub fn lock_and_check(
        &self,
        preamble: &[&str],
        tables: &Tables,
        prepared: &mut PreparedProbes,
        connection: &mut Connection,
    ) -> Result<()> {
        let read_count = Request::Query(REPREPARE_COUNT_QUERY);
        let mut requests: Vec<_> = preamble.iter().copied().map(Request::Query).collect();
        requests.extend(prepared.reprepare_count.is_none().then_some(read_count));
        let indexes = self.find_indexes(tables).into_iter();
        requests.extend(
            indexes.filter_map(|index| prepared.statement_ids[index]).map(Request::Execute),
        );
        requests.push(read_count);
        let replies = connection.run_pipeline(&requests).map_err(classify_probe_error)?;

        let reprepare_count = replies.last().expect("the count was requested");
        let previous_count = prepared.reprepare_count.replace(reprepare_count.clone());
        let was_reloaded =
            previous_count.as_ref().unwrap_or(&replies[preamble.len()]) != reprepare_count;
        // MariaDB keeps a table's definition when it exchanges a partition.
        let may_exchange_partition = connection.is_mariadb && tables.has_partitions;
        if !was_reloaded && !may_exchange_partition {
            return Ok(());
        }
        let status = ServerStatus::read(connection)?;
        let is_changed = match was_reloaded {
            true => !self.is_reload_harmless(&status, connection)?,
            false => self.has_changed(&status, &[ALTER_COUNTER]),
        };
        if is_changed {
            let names: Vec<_> = tables.names.iter().map(ToString::to_string).collect();
            return Err(SchemaChanged::attach_to(anyhow!(
                "{} may have been renamed, truncated or altered after the snapshot began",
                names.join(" or ")
            )));
        }
        Ok(())
    }

    /// Returns true if no DDL has run on the server, and `FLUSH`, `ANALYZE` or an eviction from the
    /// definition cache explains why it loaded a definition again.
    fn is_reload_harmless(
        &self,
        status: &ServerStatus,
        connection: &mut Connection,
    ) -> Result<bool> {
        let cache_size = connection.row("SELECT @@table_definition_cache")?;
        let cache_size: u64 = cache_size[0].as_deref().unwrap_or_default().parse()?;
        let may_evict = status.get_value(CACHED_DEFINITION_COUNT) >= cache_size / 10 * 9;
        Ok(!self.has_changed(status, &DDL_COUNTERS)
            && (may_evict || self.has_changed(status, &RELOAD_COUNTERS)))
    }

    fn has_changed(&self, status: &ServerStatus, counters: &[&str]) -> bool {
        counters.iter().any(|name| status.get_value(name) != self.initial_status.get_value(name))
    }
}

/// A table that was there during planning and is missing now has been dropped or renamed.
fn classify_probe_error(error: anyhow::Error) -> anyhow::Error {
    if Error::code(&error) == Some(NO_SUCH_TABLE) || Error::is_ddl_conflict(&error) {
        return SchemaChanged::attach_to(error);
    }
    error
}

/// Server-wide status variables, which every account may read.
struct ServerStatus(BTreeMap<String, u64>);

impl ServerStatus {
    fn read(connection: &mut Connection) -> Result<Self> {
        let names = [&DDL_COUNTERS[..], &RELOAD_COUNTERS, &[CACHED_DEFINITION_COUNT]].concat();
        let query = format!("SHOW GLOBAL STATUS WHERE Variable_name IN ('{}')", names.join("', '"));
        // An earlier read with `--limit` has lowered the session's limit.
        let reset_limit = format!("SET {}", sql::NO_SELECT_LIMIT);
        let mut replies =
            connection.run_pipeline(&[Request::Query(&reset_limit), Request::Query(&query)])?;
        let parse_row = |row: TextRow| Some((row[0].clone()?, row[1].as_ref()?.parse().ok()?));
        Ok(Self(replies.remove(1).into_iter().filter_map(parse_row).collect()))
    }

    fn get_value(&self, name: &str) -> u64 {
        self.0.get(name).copied().unwrap_or(0)
    }
}
