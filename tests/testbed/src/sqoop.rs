//! Real Sqoop 1.4.7, with Hadoop's local job runner in place of YARN.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::server::Scratch;
use crate::{MySql, PASSWORD, USER, fetch};

pub struct Sqoop {
    java: PathBuf,
    jars: PathBuf,
    /// For `-D`.
    pub properties: Vec<(&'static str, String)>,
    scratch: Scratch,
}

impl Sqoop {
    pub fn fetch() -> Result<Self> {
        let java = fetch::conda(&["openjdk=8"])?.join("java");
        Ok(Self {
            java,
            jars: fetch::jars("sqoop")?,
            properties: Vec::new(),
            scratch: Scratch::new()?,
        })
    }

    /// With the layout of Hadoop's own settings.
    pub fn turn_log_on(&self) -> Result<()> {
        let settings = "log4j.rootLogger=INFO,console
            log4j.appender.console=org.apache.log4j.ConsoleAppender
            log4j.appender.console.layout=org.apache.log4j.PatternLayout
            log4j.appender.console.layout.ConversionPattern=%p %c{2}: %m%n";
        Ok(std::fs::write(self.scratch.path.join("log4j.properties"), settings)?)
    }

    /// The jar that a job made for its record class.
    pub fn jar(&self, class: &str) -> PathBuf {
        self.scratch.path.join(format!("{class}.jar"))
    }

    /// `sqoop TOOL`, with `file_system` as Hadoop's default.
    pub fn tool(&self, tool: &str, file_system: &str) -> Command {
        let (scratch, jars) = (self.scratch.path.display(), self.jars.display());
        let mut java = Command::new(&self.java);
        java.env("HADOOP_MAPRED_HOME", &self.jars).current_dir(&self.scratch.path);
        java.args([
            "-Dfile.encoding=UTF-8",
            "-Duser.timezone=UTC",
            "-cp",
            &format!("{scratch}:{jars}/*"),
        ]);
        java.args(["org.apache.sqoop.Sqoop", tool, "-fs", file_system]);
        java.args([
            &format!("-Dhadoop.tmp.dir={scratch}/hadoop"),
            "-Ddfs.replication=1",
            "-Dmapreduce.local.map.tasks.maximum=4",
            "-Dmapreduce.client.completion.pollinterval=50",
            "-Dmapreduce.client.progressmonitor.pollinterval=50",
        ]);
        java.args(self.properties.iter().map(|(name, value)| format!("-D{name}={value}")));
        java
    }

    /// The same, connected to `database`.
    pub fn command(&self, tool: &str, file_system: &str, mysql: &MySql, database: &str) -> Command {
        let url = mysql.url(database)
            + "?useSSL=false&allowPublicKeyRetrieval=true&characterEncoding=utf-8";
        self.connected(tool, file_system, &url)
    }

    pub fn connected(&self, tool: &str, file_system: &str, url: &str) -> Command {
        let mut java = self.tool(tool, file_system);
        java.args(["--connect", url, "--username", USER, "--password", PASSWORD]);
        if tool != "eval" {
            java.arg("--bindir").arg(&self.scratch.path);
        }
        java
    }
}
