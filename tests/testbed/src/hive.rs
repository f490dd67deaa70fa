//! A throw-away Hive metastore on a given HDFS, and the same Hive's own driver to read with.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use anyhow::Result;

use crate::java::{Jvm, QUICK_START, Shell, site_xml};
use crate::server::{Scratch, Server};
use crate::{Hdfs, Python, REALM, fetch, free_port};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HiveVersion {
    /// 2.3.10
    Two,
    /// 4.0.1
    Four,
}

pub struct Hive {
    pub version: HiveVersion,
    pub port: u16,
    /// What a user would name in `HIVE_CONF_DIR`.
    pub conf: PathBuf,
    hadoop_conf: PathBuf,
    client: Jvm,
    shell: OnceLock<Shell>,
    _server: Server,
    scratch: Scratch,
}

impl Hive {
    /// Version 4 takes Kerberos from its HDFS.
    pub fn start(version: HiveVersion, hdfs: &Hdfs) -> Result<Self> {
        let (scratch, port) = (Scratch::new()?, free_port()?);
        let [conf, server_conf] = ["conf", "server"].map(|name| scratch.path.join(name));
        [&conf, &server_conf].into_iter().try_for_each(fs::create_dir)?;
        let local = |name: &str| scratch.path.join(name).display().to_string();
        let [warehouse, managed] =
            ["warehouse", "managed"].map(|name| format!("/{version:?}/{name}"));
        let realm = hdfs.realm.as_ref();
        let security = realm.iter().flat_map(|realm| {
            [
                ("hive.metastore.sasl.enabled", "true".into()),
                ("hive.metastore.kerberos.principal", format!("hive/_HOST@{REALM}")),
                ("hive.metastore.kerberos.keytab.file", realm.keytab("servers")),
            ]
        });
        let host = if realm.is_some() { "localhost" } else { "127.0.0.1" };
        let mut client_site = vec![
            ("hive.metastore.uris", format!("thrift://{host}:{port}")),
            (
                "hive.metastore.warehouse.dir",
                if version == HiveVersion::Two { &warehouse } else { &managed }.clone(),
            ),
            ("hive.metastore.warehouse.external.dir", warehouse.clone()),
            ("hive.cbo.enable", "false".into()),
            ("hive.execution.engine", "mr".into()),
            ("hive.exec.scratchdir", format!("/{version:?}/scratch")),
            ("hive.exec.local.scratchdir", local("scratch")),
            ("hive.downloaded.resources.dir", local("resources")),
            ("hive.fetch.task.conversion.threshold", "-1".into()),
            ("hive.fetch.task.caching", "false".into()),
            ("hive.metastore.client.cache.v2.enabled", "false".into()),
        ];
        client_site.extend(security.clone());
        fs::write(conf.join("hive-site.xml"), site_xml(&client_site))?;

        let mut site = vec![
            ("javax.jdo.option.ConnectionURL", "jdbc:derby:memory:metastore;create=true".into()),
            ("datanucleus.schema.autoCreateAll", "true".into()),
            ("hive.metastore.schema.verification", "false".into()),
        ];
        // The server would put its machine's name for `_HOST`.
        site.extend(security.map(|(name, value)| (name, value.replace("_HOST", host))));
        let derby_log = format!("-Dderby.stream.error.file={}", local("derby.log"));
        let options = [QUICK_START[0], QUICK_START[1], &derby_log];
        let folders = [&*server_conf, &hdfs.conf];
        let (mut server, client_jars) = match version {
            HiveVersion::Two => {
                site.push(("hive.metastore.warehouse.dir", warehouse));
                fs::write(server_conf.join("hive-site.xml"), site_xml(&site))?;
                let jvm = Jvm::new(&folders, &["hive2"], &["StartMetastore2"], None)?;
                // Sqoop's jars bring the HBase client that this Hive's handler was built for.
                (
                    jvm.command("WARN", &options, "StartMetastore2"),
                    &["hive2", "hive-hbase", "sqoop"][..],
                )
            }
            HiveVersion::Four => {
                let metastore = "org.apache.hadoop.hive.metastore";
                site.extend([
                    ("metastore.thrift.bind.host", "127.0.0.1".into()),
                    ("metastore.warehouse.dir", managed),
                    ("metastore.warehouse.external.dir", warehouse),
                    (
                        "metastore.task.threads.always",
                        format!("{metastore}.events.EventCleanerTask"),
                    ),
                ]);
                fs::write(server_conf.join("metastore-site.xml"), site_xml(&site))?;
                let jvm = Jvm::new(&folders, &["hive4"], &["Shell"], realm)?;
                let mut server =
                    jvm.command("WARN", &options, &format!("{metastore}.HiveMetaStore"));
                server.arg("-p");
                (server, &["hive4"][..])
            }
        };
        let _server =
            Server::start_until(server.arg(port.to_string()), &scratch.path.join("log"), |_| {
                std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
            })?;
        let client = Jvm::new(&[&conf, &hdfs.conf], client_jars, &["Shell", "HiveShell"], realm)?;
        Ok(Self {
            version,
            port,
            conf,
            hadoop_conf: hdfs.conf.clone(),
            client,
            shell: OnceLock::new(),
            _server,
            scratch,
        })
    }

    /// Runs statements, and returns their rows with tabs between the values.
    pub fn sql(&self, statement: &str) -> Result<Vec<String>> {
        let start = || {
            Shell::start(
                self.client.command("WARN", &QUICK_START, "HiveShell"),
                &self.scratch.path.join("shell.log"),
            )
        };
        self.shell.get_or_init(|| start().expect("Java starts")).ask(statement)
    }

    /// Spark, set up for this metastore.
    pub fn spark_submit(&self, python: &Python) -> Result<Command> {
        let mut settings = vec![
            "spark.sql.catalogImplementation=hive".to_owned(),
            "spark.sql.session.timeZone=UTC".into(),
            "spark.sql.shuffle.partitions=2".into(),
        ];
        if self.version == HiveVersion::Four {
            let jars = format!("jars.path=file://{}/*.jar", fetch::jars("hive4")?.display());
            settings.extend(
                ["version=4.0.1", "jars=path", &jars]
                    .map(|setting| format!("spark.sql.hive.metastore.{setting}")),
            );
        }
        let mut submit = python.spark_submit()?;
        submit.args(settings.iter().flat_map(|setting| ["--conf", setting]));
        submit.env("HADOOP_CONF_DIR", &self.hadoop_conf).env("SPARK_CONF_DIR", &self.conf);
        submit.current_dir(&self.scratch.path);
        Ok(submit)
    }
}
