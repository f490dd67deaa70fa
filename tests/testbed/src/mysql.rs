//! A throw-away MySQL 8 or MariaDB, with TLS on offer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use anyhow::Result;

use crate::fetch::{self, Debian};
use crate::server::{Scratch, Server};
use crate::{Run, free_port, wait_until};

/// An account with every privilege.
pub const USER: &str = "etl";
pub const PASSWORD: &str = "s3cret-pw";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flavor {
    MySql,
    MariaDb,
}

pub struct MySql {
    pub port: u16,
    bin: PathBuf,
    command: Command,
    /// `None` while it is stopped.
    server: Mutex<Option<Server>>,
    scratch: Scratch,
}

impl MySql {
    /// `options` go to the server, after ours.
    pub fn start(flavor: Flavor, options: &[&str]) -> Result<Self> {
        let bin = fetch::conda(&["mysql-server=8.4.2", "mysql-client=8.4.2"])?;
        let (scratch, port) = (Scratch::new()?, free_port()?);
        let (mut server, empty_data) = match flavor {
            Flavor::MySql => mysql(&bin)?,
            Flavor::MariaDb => mariadb()?,
        };
        let data = scratch.path.join("data");
        Command::new("cp").arg("-R").arg(empty_data).arg(&data).run()?;
        make_certificates(&bin, &scratch.path)?;

        server.args(["--bind-address=127.0.0.1", &format!("--port={port}")]).args(root_option()?);
        server.args(["--max-allowed-packet=1G", "--innodb-flush-log-at-trx-commit=0"]);
        server.arg("--character-set-server=utf8mb4");
        let files =
            [("datadir", "data"), ("tmpdir", ""), ("socket", "socket"), ("pid-file", "pid")];
        for (option, file) in files.into_iter().chain([
            ("ssl-ca", "ca.pem"),
            ("ssl-cert", "cert.pem"),
            ("ssl-key", "key.pem"),
        ]) {
            server.arg(format!("--{option}={}", scratch.path.join(file).display()));
        }
        server.args(options);
        let mysql = Self { port, bin, command: server, server: Mutex::default(), scratch };
        mysql.resume()?;
        mysql.sql(&format!(
            "CREATE USER {USER} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON *.* TO {USER};
             DROP USER IF EXISTS ''@localhost"
        ))?;
        Ok(mysql)
    }

    /// Shuts the server down cleanly, and keeps its data and its port for [`Self::resume`].
    pub fn stop(&self) -> Result<()> {
        self.sql("SHUTDOWN")?;
        wait_until("the server has stopped", || self.get_pid().is_err())?;
        *self.server.lock().unwrap() = None;
        Ok(())
    }

    /// Starts the stopped server, and waits until it accepts connections.
    pub fn resume(&self) -> Result<()> {
        let log = self.scratch.path.join("log");
        *self.server.lock().unwrap() =
            Some(Server::start(&self.command, &log, "ready for connections")?);
        Ok(())
    }

    pub fn get_pid(&self) -> Result<i32> {
        Ok(fs::read_to_string(self.scratch.path.join("pid"))?.trim().parse()?)
    }

    /// `ca.pem`, or the `cert.pem` and `key.pem` that it signed for 127.0.0.1.
    pub fn tls_file(&self, name: &str) -> PathBuf {
        self.scratch.path.join(name)
    }

    /// MySQL's own command-line client, not yet told where to connect.
    pub fn bare_client(&self) -> Command {
        let mut client = Command::new(self.bin.join("mysql"));
        client.args(["--no-defaults", "--default-character-set=utf8mb4", "--ssl-mode=DISABLED"]);
        client.env_remove("MYSQL_PWD");
        client.args(["--batch", "--skip-column-names", "--max-allowed-packet=1G"]);
        client
    }

    /// The client, as the server's administrator.
    pub fn client(&self) -> Command {
        let mut client = self.bare_client();
        client.args(["--user=root", "--socket"]).arg(self.scratch.path.join("socket"));
        client
    }

    /// Runs statements, and returns their rows with tabs between the values.
    pub fn sql(&self, statements: &str) -> Result<String> {
        self.client().run_with_input(statements)
    }

    pub fn url(&self, database: &str) -> String {
        format!("jdbc:mysql://127.0.0.1:{}/{database}", self.port)
    }
}

/// Either server refuses to run as root unless told to.
fn root_option() -> Result<Option<&'static str>> {
    Ok((Command::new("id").arg("-u").run()?.trim() == "0").then_some("--user=root"))
}

fn mysql(bin: &Path) -> Result<(Command, PathBuf)> {
    let mysqld = || {
        let mut mysqld = Command::new(bin.join("mysqld"));
        mysqld.args(["--no-defaults", "--mysqlx=OFF"]);
        mysqld
    };
    let empty_data = fetch::cached("mysql-empty-data", |data| {
        let mut initialize = mysqld();
        initialize.args(["--initialize-insecure", "--innodb-redo-log-capacity=8M", "--datadir"]);
        initialize.arg(data).args(root_option()?).run().map(drop)
    })?;
    Ok((mysqld(), empty_data))
}

fn mariadb() -> Result<(Command, PathBuf)> {
    let package = Debian::unpack("mariadb-server")?;
    let base = format!("--basedir={}", package.usr.display());
    let empty_data = fetch::cached("mariadb-empty-data", |data| {
        let mut install = package.command("bin/mariadb-install-db");
        install.args(["--no-defaults", &base, "--auth-root-authentication-method=normal"]);
        install.args(["--skip-test-db", "--innodb-log-file-size=16M"]);
        install.arg(format!("--datadir={}", data.display())).args(root_option()?).run().map(drop)
    })?;
    let mut server = package.command("sbin/mariadbd");
    server.args(["--no-defaults", &base, "--innodb-log-file-size=16M"]);
    Ok((server, empty_data))
}

fn make_certificates(bin: &Path, folder: &Path) -> Result<()> {
    fs::write(folder.join("extensions"), "subjectAltName=IP:127.0.0.1")?;
    let new_key = "-newkey rsa:2048 -nodes -keyout";
    for arguments in [
        format!("req -x509 {new_key} ca-key.pem -out ca.pem -subj /CN=testbed-ca"),
        format!("req {new_key} key.pem -out request.pem -subj /CN=testbed"),
        "x509 -req -in request.pem -CA ca.pem -CAkey ca-key.pem -extfile extensions -out cert.pem"
            .into(),
    ] {
        Command::new(bin.join("openssl")).args(arguments.split(' ')).current_dir(folder).run()?;
    }
    Ok(())
}
