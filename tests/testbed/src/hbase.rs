//! A throw-away HBase on the local disk: ZooKeeper, a master and two region servers in one JVM.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::java::{Jvm, QUICK_START, Shell, site_xml};
use crate::server::{Scratch, Server};
use crate::{REALM, Realm, free_port};

pub struct HBase {
    pub zookeeper_port: u16,
    /// What a user would name in `HBASE_CONF_DIR`.
    pub conf: PathBuf,
    jvm: Jvm,
    shell: Shell,
    _server: Server,
    _scratch: Scratch,
}

impl HBase {
    pub fn start() -> Result<Self> {
        Self::start_in(None)
    }

    /// In a realm, with Kerberos and encrypted calls.
    pub fn start_in(realm: Option<&Realm>) -> Result<Self> {
        let (scratch, zookeeper_port) = (Scratch::new()?, free_port()?);
        let conf = scratch.path.join("conf");
        fs::create_dir(&conf)?;
        let fixed = [
            ("hbase.zookeeper.quorum", "127.0.0.1"),
            ("hbase.master.ipc.address", "127.0.0.1"),
            ("hbase.regionserver.ipc.address", "127.0.0.1"),
            ("hbase.master.port", "0"),
            ("hbase.regionserver.port", "0"),
            ("hbase.master.info.port", "-1"),
            ("hbase.regionserver.info.port", "-1"),
            ("hbase.master.hostname", "localhost"),
            ("hbase.unsafe.regionserver.hostname", "localhost"),
            ("hbase.master.wait.on.regionservers.mintostart", "2"),
            ("hbase.master.wait.on.regionservers.maxtostart", "2"),
            ("hbase.unsafe.stream.capability.enforce", "false"),
            ("hbase.balancer.period", "86400000"),
            ("hbase.wal.provider", "filesystem"),
        ];
        let mut site = Vec::from(fixed.map(|(name, value)| (name, value.to_owned())));
        site.extend([
            ("hbase.zookeeper.property.clientPort", zookeeper_port.to_string()),
            ("hbase.tmp.dir", scratch.path.join("tmp").display().to_string()),
            ("hbase.rootdir", format!("file://{}", scratch.path.join("data").display())),
        ]);
        if let Some(realm) = realm {
            let (principal, keytab) = (format!("hbase/_HOST@{REALM}"), realm.keytab("servers"));
            let tokens = "org.apache.hadoop.hbase.security.token.TokenProvider";
            site.extend([
                ("hbase.security.authentication", "kerberos".into()),
                ("hbase.rpc.protection", "privacy".into()),
                ("hbase.coprocessor.region.classes", tokens.into()),
                ("hbase.master.kerberos.principal", principal.clone()),
                ("hbase.regionserver.kerberos.principal", principal),
                ("hbase.master.keytab.file", keytab.clone()),
                ("hbase.regionserver.keytab.file", keytab),
            ]);
            fs::write(conf.join("core-site.xml"), site_xml(&Realm::hadoop_settings()))?;
        }
        fs::write(conf.join("hbase-site.xml"), site_xml(&site))?;
        let jvm = Jvm::new(
            &[&conf],
            &["hbase"],
            &["StartHBase", "Shell", "HBaseShell", "MutatorLoad"],
            realm,
        )?;
        let _server = Server::start(
            &jvm.command("WARN", &["-Xmx4g"], "StartHBase"),
            &scratch.path.join("log"),
            "READY",
        )?;
        let shell = Shell::start(
            jvm.command("WARN", &QUICK_START, "HBaseShell"),
            &scratch.path.join("shell.log"),
        )?;
        Ok(Self { zookeeper_port, conf, jvm, shell, _server, _scratch: scratch })
    }

    /// A request of `HBaseShell.java`.
    pub fn ask(&self, request: &str) -> Result<Vec<String>> {
        self.shell.ask(request)
    }

    /// `MutatorLoad.java`, without its arguments.
    pub fn mutator_load(&self) -> Command {
        self.jvm.command("ERROR", &[], "MutatorLoad")
    }

    /// The properties that lead another client here.
    pub fn client_settings(&self) -> [(&'static str, String); 2] {
        [
            ("hbase.zookeeper.quorum", "127.0.0.1".into()),
            ("hbase.zookeeper.property.clientPort", self.zookeeper_port.to_string()),
        ]
    }
}
