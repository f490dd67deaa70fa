//! A throw-away HDFS: one or two NameNodes and a DataNode, each its own JVM.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use anyhow::Result;

use crate::java::{LOG_SETTINGS, site_xml};
use crate::server::{Scratch, Server};
use crate::{REALM, Realm, Run, fetch, free_port};

pub struct Hdfs {
    pub port: u16,
    /// What a user would name in `HADOOP_CONF_DIR`.
    pub conf: PathBuf,
    pub(crate) realm: Option<Realm>,
    uri: String,
    java: PathBuf,
    jars: PathBuf,
    datanode: Mutex<Option<Server>>,
    other_servers: Vec<Server>,
    namenodes: Mutex<Vec<Server>>,
    scratch: Scratch,
}

impl Hdfs {
    pub fn start() -> Result<Self> {
        Self::start_as(None, false, &[])
    }

    /// With Kerberos, and with calls and blocks encrypted.
    pub fn start_secured(realm: &Realm) -> Result<Self> {
        Self::start_as(Some(realm.clone()), false, &[])
    }

    /// With an active NameNode and a standby, as the name service `pair`.
    pub fn start_as_pair(realm: Option<&Realm>) -> Result<Self> {
        Self::start_as(realm.cloned(), true, &[])
    }

    /// With a trash, a key server for encryption zones, and the three DataNodes that the erasure
    /// coding policy `XOR-2-1-1024k` needs.
    pub fn start_with_policies() -> Result<Self> {
        let kms_port = free_port()?;
        let settings = [
            ("fs.trash.interval", "60".to_owned()),
            ("hadoop.security.key.provider.path", format!("kms://http@127.0.0.1:{kms_port}/kms")),
            ("dfs.namenode.ec.system.default.policy", "XOR-2-1-1024k".to_owned()),
            ("dfs.namenode.redundancy.considerLoad", "false".to_owned()),
            ("dfs.namenode.acls.enabled", "true".to_owned()),
        ];
        let mut hdfs = Self::start_as(None, false, &settings)?;
        for name in ["datanode2", "datanode3"] {
            let options = [
                format!("-Ddfs.datanode.data.dir={}", hdfs.scratch.path.join(name).display()),
                "-Ddfs.datanode.address=127.0.0.1:0".to_owned(),
            ];
            hdfs.other_servers.push(hdfs.start_named_datanode(name, &options)?);
        }
        hdfs.other_servers.push(hdfs.start_key_server(kms_port)?);
        Ok(hdfs)
    }

    fn start_key_server(&self, port: u16) -> Result<Server> {
        let directory = self.scratch.path.join("kms");
        fs::create_dir(&directory)?;
        let site = [
            ("hadoop.kms.http.host", "127.0.0.1".to_owned()),
            ("hadoop.http.temp.dir", directory.join("web").display().to_string()),
            ("hadoop.kms.http.port", port.to_string()),
            ("hadoop.kms.key.provider.uri", format!("jceks://file@{}/keys", directory.display())),
            ("hadoop.kms.key.authorization.enable", "false".to_owned()),
        ];
        fs::write(directory.join("kms-site.xml"), site_xml(&site))?;
        for name in ["kms-acls.xml", "core-site.xml"] {
            fs::write(directory.join(name), site_xml(&[]))?;
        }
        fs::write(directory.join("kms-log4j.properties"), LOG_SETTINGS)?;
        let mut server = Command::new(&self.java);
        server.args(["-Dlevel=INFO", "-Xmx512m", "-cp"]);
        server.arg(format!("{}:{}/*", directory.display(), fetch::jars("kms")?.display()));
        server.arg(format!("-Dkms.config.dir={}", directory.display()));
        server.arg(format!(
            "-Dlog4j.configuration=file://{}/kms-log4j.properties",
            directory.display()
        ));
        server.arg("org.apache.hadoop.crypto.key.kms.server.KMSWebServer");
        Server::start(&server, &directory.join("log"), "Started @")
    }

    /// Kills the first NameNode, and makes the second active.
    pub fn fail_over(&self) -> Result<()> {
        self.namenodes.lock().unwrap().remove(0);
        self.activate("nn1")
    }

    fn activate(&self, namenode: &str) -> Result<()> {
        let mut admin = self.tool("hdfs.tools.DFSHAAdmin");
        admin.args([
            "-Dipc.client.connect.max.retries=0",
            "-transitionToActive",
            "--forceactive",
            namenode,
        ]);
        admin.run().map(drop)
    }

    fn start_as(
        realm: Option<Realm>,
        is_pair: bool,
        settings: &[(&'static str, String)],
    ) -> Result<Self> {
        let (scratch, port) = (Scratch::new()?, free_port()?);
        // A principal has a host's name.
        let host = if realm.is_some() { "localhost" } else { "127.0.0.1" };
        let uri = if is_pair { "hdfs://pair".into() } else { format!("hdfs://{host}:{port}") };
        let conf = scratch.path.join("conf");
        for web_app in ["hdfs", "datanode", "static"] {
            fs::create_dir_all(conf.join("webapps").join(web_app))?;
        }
        fs::write(conf.join("log4j.properties"), LOG_SETTINGS)?;
        let mut core = vec![
            ("fs.defaultFS", uri.clone()),
            ("hadoop.tmp.dir", scratch.path.join("data").display().to_string()),
        ];
        let any_port = || format!("{host}:0");
        let mut site = vec![
            ("dfs.replication", "1".to_owned()),
            ("dfs.namenode.safemode.extension", "0".to_owned()),
            ("dfs.namenode.http-address", any_port()),
            ("dfs.datanode.hostname", host.to_owned()),
            ("dfs.datanode.address", format!("127.0.0.1:{}", free_port()?)),
            ("dfs.datanode.ipc.address", any_port()),
            ("dfs.datanode.http.address", any_port()),
        ];
        site.extend_from_slice(settings);
        if let Some(realm) = &realm {
            core.extend(Realm::hadoop_settings());
            site.extend(secured(realm));
        }
        if is_pair {
            let proxy = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
            site.extend([
                ("dfs.nameservices", "pair".into()),
                ("dfs.ha.namenodes.pair", "nn0,nn1".into()),
                ("dfs.namenode.rpc-address.pair.nn0", format!("{host}:{port}")),
                ("dfs.namenode.rpc-address.pair.nn1", format!("{host}:{}", free_port()?)),
                ("dfs.namenode.http-address.pair.nn0", format!("{host}:{}", free_port()?)),
                ("dfs.namenode.http-address.pair.nn1", format!("{host}:{}", free_port()?)),
                (
                    "dfs.namenode.shared.edits.dir",
                    format!("file://{}/edits", scratch.path.display()),
                ),
                ("dfs.client.failover.proxy.provider.pair", proxy.into()),
            ]);
        }
        // The two layouts in which cluster managers write them.
        fs::write(conf.join("core-site.xml"), as_cloudera_manager(&site_xml(&core)))?;
        fs::write(conf.join("hdfs-site.xml"), as_ambari(&site_xml(&site)))?;

        let (java, jars) = (fetch::java()?, fetch::jars("hdfs")?);
        let hdfs = Self {
            port,
            conf,
            realm,
            uri,
            java,
            jars,
            datanode: Mutex::default(),
            other_servers: Vec::new(),
            namenodes: Mutex::default(),
            scratch,
        };
        let names = |number: u8| hdfs.scratch.path.join(format!("names{number}"));
        let namenode = |number| {
            let mut namenode = hdfs.java("INFO", "hdfs.server.namenode.NameNode");
            namenode.arg(format!("-Ddfs.namenode.name.dir=file://{}", names(number).display()));
            namenode.args(is_pair.then(|| format!("-Ddfs.ha.namenode.id=nn{number}")));
            namenode
        };
        namenode(0).arg("-format").run()?;
        Command::new("cp").arg("-R").args([names(0), names(1)]).run()?;
        for number in 0..=is_pair.into() {
            let log = names(number).with_extension("log");
            let server = Server::start(&namenode(number), &log, "NameNode RPC up at")?;
            hdfs.namenodes.lock().unwrap().push(server);
        }
        hdfs.start_datanode()?;
        if is_pair {
            hdfs.activate("nn0")?;
        }
        if hdfs.realm.is_some() {
            hdfs.fs(&["-chmod", "777", "/"])?;
        }
        Ok(hdfs)
    }

    pub fn start_datanode(&self) -> Result<()> {
        *self.datanode.lock().unwrap() = Some(self.start_named_datanode("datanode", &[])?);
        Ok(())
    }

    fn start_named_datanode(&self, name: &str, options: &[String]) -> Result<Server> {
        let mut datanode = self.java("INFO", "hdfs.server.datanode.DataNode");
        let log = self.scratch.path.join(name).with_extension("log");
        Server::start(datanode.args(options), &log, "Successfully sent block report")
    }

    pub fn kill_datanode(&self) {
        self.datanode.lock().unwrap().take();
    }

    pub fn uri(&self) -> String {
        self.uri.clone()
    }

    /// One of Hadoop's own tools, such as `fs.FsShell`, set up for this cluster.
    pub fn tool(&self, class: &str) -> Command {
        let mut tool = self.java("ERROR", class);
        // Tools end before the optimising compiler pays.
        tool.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
        tool
    }

    /// `hadoop fs ARGUMENTS`.
    pub fn fs(&self, arguments: &[&str]) -> Result<String> {
        self.tool("fs.FsShell").args(arguments).run()
    }

    fn java(&self, log_level: &str, class: &str) -> Command {
        let mut java = Command::new(&self.java);
        java.envs(self.realm.iter().flat_map(Realm::java_variables));
        java.arg(format!("-Dlevel={log_level}")).arg("-Xmx1g").arg("-cp");
        java.arg(format!("{}:{}/*", self.conf.display(), self.jars.display()));
        java.arg(format!("org.apache.hadoop.{class}"));
        java
    }
}

fn secured(realm: &Realm) -> Vec<(&'static str, String)> {
    let (principal, keytab) = (format!("nn/_HOST@{REALM}"), realm.keytab("servers"));
    vec![
        ("dfs.namenode.kerberos.principal", principal.clone()),
        ("dfs.datanode.kerberos.principal", principal),
        ("dfs.web.authentication.kerberos.principal", format!("HTTP/_HOST@{REALM}")),
        ("dfs.namenode.keytab.file", keytab.clone()),
        ("dfs.datanode.keytab.file", keytab.clone()),
        ("dfs.web.authentication.kerberos.keytab", keytab),
        ("dfs.block.access.token.enable", "true".into()),
        ("dfs.encrypt.data.transfer", "true".into()),
        ("dfs.encrypt.data.transfer.cipher.suites", "AES/CTR/NoPadding".into()),
        ("ignore.secure.ports.for.testing", "true".into()),
    ]
}

fn as_cloudera_manager(xml: &str) -> String {
    let body =
        xml.replace("<property><", "  <property>\n    <").replace("</property>", "\n  </property>");
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\n<!--Generated-->\n{body}")
}

fn as_ambari(xml: &str) -> String {
    let more = "<property><name>dfs.hosts.exclude</name><value></value></property>
        <property><name>mapreduce.application.framework.path</name>
        <value>/hdp/apps/${hdp.version}/mapreduce.tar.gz#mr-framework</value><final>true</final></property>";
    let root = "  <configuration  xmlns:xi=\"http://www.w3.org/2001/XInclude\">\n    ";
    xml.replace("<configuration>", &format!("{root}{more}"))
}
