//! Sqooner's own service. Dropping it is a `kill -9`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::server::Server;
use crate::{MySql, PASSWORD};

pub struct Service {
    pub url: String,
    _server: Server,
}

impl Service {
    /// `program` is Sqooner, with the environment that names its clusters.
    pub fn start(mut program: Command, config: &Path, port: u16) -> Result<Self> {
        program.args(["serve", "--listen", &format!("127.0.0.1:{port}"), "--config"]).arg(config);
        let _server = Server::start(&program, &Self::log(config), "Listening on")?;
        Ok(Self { url: format!("http://127.0.0.1:{port}"), _server })
    }

    pub fn log(config: &Path) -> PathBuf {
        config.with_extension("log")
    }

    /// The sections for a tenant whose token is its name, and whose connection is `db`.
    pub fn tenant(
        directory: &Path,
        name: &str,
        grants: &str,
        mysql: &MySql,
        database: &str,
        user: &str,
    ) -> Result<String> {
        fs::write(directory.join(format!("{name}.password")), format!("{PASSWORD}\n"))?;
        Ok(format!(
            "[tenants.{name}]\ntoken-sha256 = '{}'\n{grants}\n[tenants.{name}.connections.db]\n\
             url = '{}?useSSL=false'\nusername = '{user}'\npassword-file = '{name}.password'\n",
            Self::digest(name),
            mysql.url(database)
        ))
    }

    pub fn digest(token: &str) -> String {
        hex::encode(Sha256::digest(token))
    }
}
