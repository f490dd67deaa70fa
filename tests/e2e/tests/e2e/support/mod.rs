//! The shared servers, and a database and a directory for each test.

mod hive;
mod jobs;
mod outcome;
mod plugins;
mod proxy;
mod secured;
mod service;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

pub use hive::on_both_hives;
pub use jobs::OpenTransaction;
pub use outcome::{Launch, Outcome, Running};
pub use proxy::{Direction, Gate, Proxy};
pub use secured::{KDC, SECURED_HBASE, SECURED_HDFS, SECURED_HIVE, SPARK};
pub use service::Platform;
use sqooner_testbed::{Flavor, HBase, Hdfs, Hive, HiveVersion, MySql, PASSWORD, USER};
use tempfile::TempDir;

pub static MYSQL: LazyLock<MySql> = LazyLock::new(|| MySql::start(Flavor::MySql, &[]).unwrap());
pub static MARIADB: LazyLock<MySql> = LazyLock::new(|| MySql::start(Flavor::MariaDb, &[]).unwrap());
pub static HDFS: LazyLock<Hdfs> = LazyLock::new(|| Hdfs::start().unwrap());
pub static HIVE_2: LazyLock<Hive> = LazyLock::new(|| Hive::start(HiveVersion::Two, &HDFS).unwrap());
pub static HIVE_4: LazyLock<Hive> =
    LazyLock::new(|| Hive::start(HiveVersion::Four, &HDFS).unwrap());
pub static HBASE: LazyLock<HBase> = LazyLock::new(|| HBase::start().unwrap());

pub const BINARY: &str = env!("CARGO_BIN_EXE_sqooner-under-test");

pub fn both_servers() -> [&'static MySql; 2] {
    [&MYSQL, &MARIADB]
}

pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A SELECT of the numbers 1 to `count`, as `n`.
pub fn numbers(count: u32) -> String {
    let digits =
        (0..10).map(|digit| format!("SELECT {digit} d")).collect::<Vec<_>>().join(" UNION ");
    let places = 0..(count - 1).max(1).ilog10() + 1;
    let sum: String =
        places.clone().map(|place| format!(" + {} * t{place}.d", 10u32.pow(place))).collect();
    let tables = places.map(|place| format!("({digits}) t{place}")).collect::<Vec<_>>().join(", ");
    format!("(SELECT 1{sum} AS n FROM {tables} HAVING n <= {count} ORDER BY n) numbers")
}

/// Makes `t (id, pad)`, with rows of about 200 bytes.
pub fn padded_table(rows: u32) -> String {
    format!(
        "CREATE TABLE t (id INT PRIMARY KEY, pad TEXT) SELECT n AS id, REPEAT('x', 200) AS pad FROM {}",
        numbers(rows)
    )
}

pub fn padded_lines(rows: u32) -> Vec<String> {
    sorted((1..=rows).map(|id| format!("{id},{}", "x".repeat(200))))
}

pub fn sorted(lines: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().map(|line| line.to_string()).collect();
    lines.sort();
    lines
}

/// Sorts `names`, without the column markers, whose names differ from table to table.
fn sort_file_names(names: impl Iterator<Item = impl AsRef<str> + ToString>) -> Vec<String> {
    sorted(names.filter(|name| !name.as_ref().starts_with("_COLUMNS.")))
}

pub fn names_in(directory: &Path) -> Vec<String> {
    sort_file_names(
        fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap()),
    )
}

/// The text of each file of a directory that holds any, as `cat dir/*` would give it.
pub fn parts_in(directory: &Path) -> Vec<String> {
    let texts = names_in(directory)
        .into_iter()
        .filter(|name| !name.starts_with(".sqooner-"))
        .map(|name| fs::read_to_string(directory.join(name)).unwrap());
    texts.filter(|text| !text.is_empty()).collect()
}

pub fn lines_in(directory: &Path) -> Vec<String> {
    sorted(parts_in(directory).concat().split_terminator('\n'))
}

/// Splits at spaces, as a shell would, except within single quotes.
pub fn words(line: &str) -> Vec<String> {
    let pieces = line.split('\'').enumerate().flat_map(|(index, piece)| match index % 2 {
        0 => piece.split_whitespace().collect(),
        _ => vec![piece],
    });
    pieces.map(str::to_owned).collect()
}

pub struct Case<'a> {
    pub server: &'a MySql,
    pub database: String,
    /// Where to connect, which may be a proxy.
    pub port: u16,
    pub user: String,
    /// The URL's parameters.
    pub parameters: String,
    /// Where bare paths lead; without it, to the local disk.
    pub hdfs: Option<&'a Hdfs>,
    pub hive: Option<&'a Hive>,
    pub hbase: Option<&'a HBase>,
    /// More of the environment.
    pub variables: Vec<(&'static str, String)>,
    folder: TempDir,
}

impl<'a> Case<'a> {
    pub fn new(setup: &str) -> Self {
        Self::on(&MYSQL, setup)
    }

    pub fn on(server: &'a MySql, setup: &str) -> Self {
        let database = unique("db");
        server.sql(&format!("CREATE DATABASE {database}; USE {database}; SET sql_mode = 'ALLOW_INVALID_DATES'; {setup}")).unwrap();
        let (user, parameters) = (USER.to_owned(), "useSSL=false".to_owned());
        Self {
            server,
            database,
            port: server.port,
            user,
            parameters,
            hdfs: None,
            hive: None,
            hbase: None,
            variables: Vec::new(),
            folder: TempDir::new().unwrap(),
        }
    }

    pub fn with_hdfs(self) -> Self {
        Self { hdfs: Some(&HDFS), ..self }
    }

    pub fn with_hbase(self) -> Self {
        Self { hbase: Some(&HBASE), ..self }
    }

    /// Switches to a new account with only these privileges on the database.
    pub fn with_account(self, privileges: &str) -> Self {
        let user = unique("user");
        self.sql(&format!(
            "CREATE USER {user} IDENTIFIED BY '{PASSWORD}'; GRANT {privileges} ON {}.* TO {user}",
            self.database
        ));
        Self { user, ..self }
    }

    pub fn sql(&self, statements: &str) -> String {
        self.server.sql(&format!("USE {}; {statements}", self.database)).unwrap()
    }

    /// The ids of this account's connections that are running a statement like `pattern`.
    pub fn connections(&self, pattern: &str) -> Vec<String> {
        let user = &self.user;
        sorted(self.sql(&format!("SELECT id FROM information_schema.processlist WHERE user = '{user}' AND IFNULL(info, '') LIKE '{pattern}'")).lines())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn url(&self) -> String {
        format!("jdbc:mysql://127.0.0.1:{}/{}?{}", self.port, self.database, self.parameters)
    }

    /// The program under one of its names, with no arguments and none of our environment.
    pub fn program(&self, name: &str) -> Command {
        let mut program = Command::new(BINARY);
        std::os::unix::process::CommandExt::arg0(&mut program, name);
        program
            .env_clear()
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .env("SQOONER_PLUGINS", self.path("store"))
            .env("SQOONER_JOBS", self.path("jobs.db"))
            .current_dir(self.folder.path());
        let nothing = self.folder.path();
        program.env("HADOOP_CONF_DIR", self.hdfs.map_or(nothing, |hdfs| &hdfs.conf));
        program.env("HIVE_CONF_DIR", self.hive.map_or(nothing, |hive| &hive.conf));
        program.env("HBASE_CONF_DIR", self.hbase.map_or(nothing, |hbase| &hbase.conf));
        program.envs(self.variables.clone());
        program
    }

    /// `sqooner TOOL FLAGS`, logged in.
    pub fn command(&self, tool: &str, flags: &str) -> Command {
        let mut command = self.program("sqooner");
        command.args([tool, "--connect", &self.url(), "--username", &self.user]).args(words(flags));
        command.env("SQOONER_PASSWORD", PASSWORD);
        command
    }

    /// The directory that [`Self::import`] writes: `out`, alone in its parent.
    pub fn target(&self) -> String {
        match self.hdfs {
            Some(_) => format!("/{}/out", self.database),
            None => self.path("data/out").display().to_string(),
        }
    }

    pub fn import(&self, flags: &str) -> Command {
        self.command(
            "import",
            &format!("{flags} --target-dir {} --report report.json", self.target()),
        )
    }

    /// Imports over any earlier result, and returns the sorted lines.
    #[track_caller]
    pub fn imported(&self, flags: &str) -> Vec<String> {
        self.import(&format!("{flags} --delete-target-dir")).succeeds();
        self.lines()
    }

    /// The target's sorted lines, read from HDFS by Hadoop's own client.
    pub fn lines(&self) -> Vec<String> {
        match self.hdfs {
            // During an import and after a kill, the target also holds a hidden staging directory.
            Some(hdfs) => {
                sorted(hdfs.fs(&["-cat", &format!("{}/[^.]*", self.target())]).unwrap().lines())
            }
            None => lines_in(self.target().as_ref()),
        }
    }

    pub fn parts(&self) -> Vec<String> {
        parts_in(self.target().as_ref())
    }

    /// The names in the target's parent, hidden ones too.
    pub fn beside_target(&self) -> Vec<String> {
        let parent = self.target().strip_suffix("/out").unwrap().to_owned();
        match self.hdfs {
            Some(hdfs) => hdfs_names(hdfs, &parent),
            None if Path::new(&parent).exists() => names_in(parent.as_ref()),
            None => Vec::new(),
        }
    }

    /// Writes a local file, with any folders above it.
    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Exports the directory `in` to the table `t`.
    pub fn export(&self, flags: &str) -> Command {
        self.command("export", &format!("{flags} --table t --export-dir in --report report.json"))
    }

    /// A table's rows, in the order of its first column.
    pub fn rows(&self, table: &str) -> String {
        self.sql(&format!("SELECT * FROM {table} ORDER BY 1"))
    }

    /// What the last export did with the files' rows.
    pub fn counts(&self) -> [u64; 6] {
        let kinds = ["inserted", "updated", "unchanged", "deleted", "unmatched", "rejected"];
        kinds.map(|kind| self.report()["export"][kind].as_u64().unwrap())
    }

    pub fn report(&self) -> serde_json::Value {
        serde_json::from_slice(&fs::read(self.path("report.json")).unwrap()).unwrap()
    }
}

pub fn hdfs_names(hdfs: &Hdfs, directory: &str) -> Vec<String> {
    sort_file_names(
        hdfs.fs(&["-ls", "-C", directory])
            .unwrap()
            .lines()
            .filter_map(|path| path.rsplit('/').next()),
    )
}
