//! The servers, data and programs that all comparisons share.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sqooner_testbed::{Flavor, ITEMS_SQL, MySql, PASSWORD, Run, SMALL_TABLES_SQL, USER, workspace};
use tempfile::TempDir;

pub struct Bench {
    pub mysql: MySql,
    /// Where contenders connect, which may be a relay.
    pub port: u16,
    pub uses_tls: bool,
    pub rows: u64,
    pub runs: usize,
    pub binary: PathBuf,
    pub scratch: TempDir,
}

impl Bench {
    pub fn start(binary: PathBuf, flavor: Flavor, rows: u64, runs: usize) -> Result<Self> {
        let log = match flavor {
            Flavor::MySql => "--innodb-redo-log-capacity=2G",
            Flavor::MariaDb => "--innodb-log-file-size=1G",
        };
        let mysql = MySql::start(flavor, &["--skip-log-bin", "--innodb-buffer-pool-size=6G", log])?;
        eprintln!("Loading {rows} rows");
        mysql.sql(&format!("CREATE DATABASE small; USE small; {SMALL_TABLES_SQL}"))?;
        mysql.sql(&format!("CREATE DATABASE big; USE big; SET @rows = {rows}; {ITEMS_SQL}"))?;
        let (port, scratch) = (mysql.port, tempfile::tempdir()?);
        let bench = Self { mysql, port, uses_tls: false, rows, runs, binary, scratch };
        bench.settle("big.items")?;
        // The peers cannot all make a first login without TLS.
        bench.sqooner("list-tables", "big").run()?;
        Ok(bench)
    }

    /// Keeps the server from writing a new table out while we measure.
    pub fn settle(&self, table: &str) -> Result<()> {
        self.mysql.sql(&format!("FLUSH TABLES {table} FOR EXPORT; UNLOCK TABLES")).map(drop)
    }

    /// The local directory that contenders write to.
    pub fn output(&self) -> PathBuf {
        self.scratch.path().join("out")
    }

    pub fn clear_output(&self) -> Result<()> {
        if self.output().exists() {
            fs::remove_dir_all(self.output())?;
        }
        Command::new("sync").run().map(drop)
    }

    pub fn sqooner(&self, tool: &str, database: &str) -> Command {
        let mut sqooner = Command::new(&self.binary);
        sqooner.args([tool, "--connect", &self.url(database), "--username", USER]);
        sqooner.env("SQOONER_PASSWORD", PASSWORD);
        sqooner
    }

    /// A job of `peers.py`, under Python or Spark.
    pub fn python_job(&self, mut program: Command, job: &str, url: &str, path: &Path) -> Command {
        program
            .arg(workspace().join("tests/bench/peers.py"))
            .args([job, url])
            .arg(path)
            .arg(self.rows.to_string());
        program.current_dir(self.scratch.path());
        program
    }

    pub fn jdbc_url(&self) -> String {
        format!("{}&characterEncoding=utf-8&user={USER}&password={PASSWORD}", self.url("big"))
    }

    pub fn url(&self, database: &str) -> String {
        format!("jdbc:mysql://127.0.0.1:{}/{database}?useSSL={}", self.port, self.uses_tls)
    }

    /// MySQL's client, over TCP like the others.
    pub fn client(&self) -> Command {
        let mut client = self.mysql.bare_client();
        client.args(["--host=127.0.0.1", &format!("--port={}", self.port), "--user", USER]);
        client.args(self.uses_tls.then_some("--ssl-mode=REQUIRED"));
        client.env("MYSQL_PWD", PASSWORD);
        client
    }
}
