//! The job store's two homes, behind one way to run SQL.

use std::fmt;
use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Row, SqlSafeStr, SqliteConnection};

use crate::mysql::{self, Endpoint};
use crate::plugin::user_directory;
use crate::problem::{OrHint, problem};
use crate::runtime::{Cancel, RUNTIME};

/// Only ever added to. `{exact}` is text that keeps its letter case, and `{text}` any text.
const MIGRATIONS: [&str; 4] = [
    "CREATE TABLE sqooner_jobs (name {exact} NOT NULL PRIMARY KEY, definition {text} NOT NULL, \
     mark {text}, pending {text}, runs BIGINT NOT NULL)",
    "CREATE TABLE sqooner_runs (job {exact} NOT NULL, number BIGINT NOT NULL, started VARCHAR(30) NOT NULL, \
     seconds DOUBLE, outcome VARCHAR(30) NOT NULL, row_count BIGINT, mark {text}, error {text}, \
     PRIMARY KEY (job, number))",
    "CREATE TABLE sqooner_submissions (id {exact} NOT NULL PRIMARY KEY, tenant {exact} NOT NULL, \
     number BIGINT NOT NULL, tool VARCHAR(30) NOT NULL, state VARCHAR(30) NOT NULL, \
     submitted VARCHAR(30) NOT NULL, definition {text} NOT NULL, UNIQUE (tenant, number), \
     UNIQUE (tenant, state, number))",
    "CREATE TABLE sqooner_chunks (job {exact} NOT NULL, value_id {exact} NOT NULL, \
     number BIGINT NOT NULL, content {text} NOT NULL, PRIMARY KEY (job, value_id, number))",
];

pub enum Place {
    File(PathBuf),
    Server(Box<Endpoint>),
}

impl Place {
    pub fn usual() -> Result<Self> {
        let named =
            std::env::var_os("SQOONER_JOBS").filter(|path| !path.is_empty()).map(PathBuf::from);
        let file = named
            .or_else(|| Some(user_directory("XDG_DATA_HOME", ".local/share")?.join("jobs.db")));
        file.map(Self::File)
            .context("there is no home directory for saved jobs")
            .hint("set SQOONER_JOBS to a file")
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(out),
            Self::Server(endpoint) => endpoint.fmt(out),
        }
    }
}

pub struct Database {
    pub place: Place,
    link: Option<Link>,
    locks: Vec<File>,
}

enum Link {
    Sqlite(SqliteConnection),
    MySql(Box<mysql::Connection>),
}

const MIGRATIONS_TABLE: &str = "sqooner_migrations";

pub type Statement<'a> = (&'static str, &'a [Option<&'a str>]);

impl Database {
    pub fn open(place: Place) -> Result<Self> {
        let (link, _turn) = match &place {
            // SQLite's migrations take no lock of their own.
            Place::File(path) => {
                let turn = lock_file(path, "migrations")?;
                turn.lock()?;
                (connect_file(path)?, Some(turn))
            }
            Place::Server(endpoint) => (connect_server(endpoint)?, None),
        };
        let mut database = Self { place, link: Some(link), locks: Vec::new() };
        database.migrate().map(|()| database)
    }

    fn migrate(&mut self) -> Result<()> {
        let (exact, text) = match self.place {
            Place::File(_) => ("TEXT", "TEXT"),
            Place::Server(_) => ("VARBINARY(200)", "LONGTEXT CHARACTER SET utf8mb4"),
        };
        let migrations = (1..).zip(MIGRATIONS).map(|(version, sql)| {
            let sql = AssertSqlSafe(sql.replace("{exact}", exact).replace("{text}", text));
            Migration::new(version, "jobs".into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let migrations: Vec<_> = migrations.collect();
        let result = match self.link()? {
            Link::Sqlite(connection) => {
                let mut migrator = Migrator::with_migrations(migrations);
                migrator.dangerous_set_table_name(MIGRATIONS_TABLE);
                RUNTIME.block_on(migrator.run(connection)).map_err(Into::into)
            }
            Link::MySql(connection) => {
                mysql::apply_migrations(connection, MIGRATIONS_TABLE, &migrations)
            }
        };
        result.map_err(|error| match error.downcast_ref() {
            Some(MigrateError::VersionMissing(_)) => {
                problem("a newer Sqooner has changed it", "use that one")
            }
            _ => error,
        })
    }

    fn link(&mut self) -> Result<&mut Link> {
        match (&mut self.link, &self.place) {
            (Some(link), _) => Ok(link),
            (lost, Place::File(path)) => Ok(lost.insert(connect_file(path)?)),
            (lost, Place::Server(endpoint)) => Ok(lost.insert(connect_server(endpoint)?)),
        }
    }

    /// Every column must be text.
    pub fn rows<const N: usize>(
        &mut self,
        sql: &str,
        values: &[Option<&str>],
    ) -> Result<Vec<[Option<String>; N]>> {
        mysql::retry_if(&Cancel::new(), "Reconnecting", mysql::Error::is_outage, || {
            let rows = self.link()?.query(sql, values);
            rows.map_err(|error| self.failure(error))
        })
    }

    /// Runs the statements in one transaction. Returns the number of rows that the first one found.
    pub fn change(&mut self, statements: &[Statement]) -> Result<u64> {
        let row_counts = self.link()?.execute_transaction(statements);
        Ok(row_counts.map_err(|error| self.failure(error))?.first().copied().unwrap_or(0))
    }

    /// The next statement gets a new connection.
    fn failure(&mut self, error: anyhow::Error) -> anyhow::Error {
        self.link = None;
        error.context(format!("cannot use the job store {}", self.place))
    }

    /// Holds a job until this process ends, or on a server until the connection does.
    pub fn lock(&mut self, job: &str) -> Result<()> {
        let is_ours = match &self.place {
            Place::File(path) => {
                let name = hex::encode(&Sha256::digest(job)[..16]);
                self.locks.push_mut(lock_file(path, &name)?).try_lock().is_ok()
            }
            Place::Server(_) => {
                let sql = "SELECT CAST(GET_LOCK(SHA2(CONCAT_WS('/', 'sqooner', HEX(DATABASE()), HEX(?)), 256), 1) AS CHAR)";
                self.rows(sql, &[Some(job)])? == [[Some("1".to_owned())]]
            }
        };
        if is_ours {
            return Ok(());
        }
        Err(problem(format!("the job `{job}` is running"), "wait for that run to end"))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if let Some(Link::Sqlite(connection)) = self.link.take() {
            let _ = RUNTIME.block_on(connection.close());
        }
    }
}

impl Link {
    fn query<const N: usize>(
        &mut self,
        sql: &str,
        values: &[Option<&str>],
    ) -> Result<Vec<[Option<String>; N]>> {
        match self {
            Self::Sqlite(connection) => {
                let query = values
                    .iter()
                    .fold(sqlx::query(AssertSqlSafe(sql)), |query, value| query.bind(value));
                let rows = RUNTIME.block_on(query.fetch_all(connection))?.into_iter();
                Ok(rows.map(|row| std::array::from_fn(|index| row.get_unchecked(index))).collect())
            }
            Self::MySql(connection) => {
                let rows = connection.execute_with_parameters(sql, values)?.0.into_iter();
                Ok(rows.map(|mut row| std::array::from_fn(|index| row[index].take())).collect())
            }
        }
    }

    /// Returns the number of rows that each statement found. After an error, dropping the link
    /// rolls the transaction back.
    fn execute_transaction(&mut self, statements: &[Statement]) -> Result<Vec<u64>> {
        let mut row_counts = Vec::new();
        match self {
            Self::Sqlite(connection) => RUNTIME.block_on(async {
                let mut transaction = connection.begin().await?;
                for &(sql, values) in statements {
                    let query =
                        values.iter().fold(sqlx::query(sql), |query, value| query.bind(value));
                    row_counts.push(query.execute(&mut *transaction).await?.rows_affected());
                }
                transaction.commit().await
            })?,
            Self::MySql(connection) => {
                connection.execute("START TRANSACTION")?;
                for &(sql, values) in statements {
                    row_counts.push(connection.execute_with_parameters(sql, values)?.1);
                }
                connection.execute("COMMIT")?;
            }
        }
        Ok(row_counts)
    }
}

fn lock_file(store: &Path, name: &str) -> Result<File> {
    let directory = store.with_added_extension("locks");
    DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
    Ok(File::create(directory.join(name))?)
}

fn connect_file(path: &Path) -> Result<Link> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .busy_timeout(Duration::from_secs(60))
        .disable_statement_logging();
    Ok(Link::Sqlite(RUNTIME.block_on(options.connect())?))
}

/// Connects only to the first host, as the store is written to.
fn connect_server(endpoint: &Endpoint) -> Result<Link> {
    Ok(Link::MySql(mysql::Connection::open(endpoint, &Cancel::new())?.into()))
}
