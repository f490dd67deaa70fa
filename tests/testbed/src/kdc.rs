//! A throw-away Kerberos realm, with MIT's KDC.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::server::{Scratch, Server};
use crate::{Run, fetch, free_port};

pub const REALM: &str = "TEST.EXAMPLE";
/// HDFS's own, and so its superuser. The Java clients use it too.
const ADMINISTRATOR: &str = "nn/localhost";

pub struct Kdc {
    pub realm: Realm,
    _server: Server,
    _scratch: Scratch,
}

#[derive(Clone)]
pub struct Realm {
    directory: PathBuf,
    programs: PathBuf,
}

impl Kdc {
    pub fn start() -> Result<Self> {
        let (scratch, port) = (Scratch::new()?, free_port()?);
        let programs = fetch::conda(&["krb5=1.22"])?.with_file_name("");
        let (realm, folder) =
            (Realm { directory: scratch.path.clone(), programs }, scratch.path.display());
        let settings = format!(
            "[libdefaults]
               default_realm = {REALM}
               dns_lookup_kdc = false
               dns_lookup_realm = false
               udp_preference_limit = 1
               permitted_enctypes = aes128-cts-hmac-sha1-96
             [kdcdefaults]
               kdc_listen = 127.0.0.1:{port}
               kdc_tcp_listen = 127.0.0.1:{port}
             [realms]
               {REALM} = {{
                 kdc = 127.0.0.1:{port}
                 database_name = {folder}/database
                 key_stash_file = {folder}/stash
                 supported_enctypes = aes128-cts-hmac-sha1-96:normal
                 master_key_type = aes128-cts-hmac-sha1-96
                 max_renewable_life = 1d
               }}
             [logging]
               kdc = STDERR"
        );
        let lines: Vec<_> = settings.lines().map(str::trim).collect();
        fs::write(realm.settings(), lines.join("\n") + "\n")?;
        realm.command("sbin/kdb5_util").args(["create", "-s", "-P", "testbed"]).run()?;
        for principal in [ADMINISTRATOR, "HTTP/localhost", "hive/localhost", "hbase/localhost"] {
            realm.add(principal, "servers", "1day")?;
        }
        let mut kdc = realm.command("sbin/krb5kdc");
        let _server =
            Server::start(kdc.arg("-n"), &scratch.path.join("log"), "commencing operation")?;
        realm.kinit(ADMINISTRATOR, "servers", "administrator", &[])?;
        Ok(Self { realm, _server, _scratch: scratch })
    }
}

impl Realm {
    /// What a user would name in `KRB5_CONFIG`.
    pub fn settings(&self) -> PathBuf {
        self.directory.join("krb5.conf")
    }

    pub fn keytab(&self, name: &str) -> String {
        format!("{}/{name}.keytab", self.directory.display())
    }

    /// The folder that holds `kinit`.
    pub fn bin(&self) -> PathBuf {
        self.programs.join("bin")
    }

    /// Makes a principal whose tickets last for `life`, and puts its key in a keytab.
    pub fn add(&self, principal: &str, keytab: &str, life: &str) -> Result<String> {
        let admin = || self.command("sbin/kadmin.local");
        let lives = ["-maxlife", life, "-maxrenewlife", "1day"];
        admin().args(["addprinc", "-randkey"]).args(lives).arg(principal).run()?;
        admin().args(["ktadd", "-k", &self.keytab(keytab), principal]).run()?;
        Ok(self.keytab(keytab))
    }

    pub fn forbid_renewal(&self, principal: &str) -> Result<()> {
        self.command("sbin/kadmin.local")
            .args(["modprinc", "-allow_renewable", principal])
            .run()
            .map(drop)
    }

    /// Returns what a user would name in `KRB5CCNAME`.
    pub fn kinit(
        &self,
        principal: &str,
        keytab: &str,
        cache: &str,
        flags: &[&str],
    ) -> Result<String> {
        let (mut kinit, cache) = (self.command("bin/kinit"), self.cache(cache));
        kinit
            .args(["-k", "-t", &self.keytab(keytab), "-c", &cache])
            .args(flags)
            .arg(principal)
            .run()?;
        Ok(cache)
    }

    /// The variable that leads Java to the realm: it does not read `KRB5_CONFIG`.
    pub fn java_options(&self) -> (&'static str, String) {
        ("JDK_JAVA_OPTIONS", format!("-Djava.security.krb5.conf={}", self.settings().display()))
    }

    pub(crate) fn java_variables(&self) -> Vec<(&'static str, String)> {
        vec![self.java_options(), ("KRB5CCNAME", self.cache("administrator"))]
    }

    /// For `core-site.xml`.
    pub(crate) fn hadoop_settings() -> [(&'static str, String); 5] {
        let renewer = format!("{ADMINISTRATOR}@{REALM}");
        [
            ("hadoop.security.authentication", "kerberos"),
            ("hadoop.rpc.protection", "privacy"),
            ("hadoop.proxyuser.hive.hosts", "*"),
            ("hadoop.proxyuser.hive.users", "*"),
            // Hive's reader asks for it.
            ("yarn.resourcemanager.principal", &renewer),
        ]
        .map(|(name, value)| (name, value.into()))
    }

    fn cache(&self, name: &str) -> String {
        format!("FILE:{}/{name}.cache", self.directory.display())
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env("KRB5_CONFIG", self.settings()).env("KRB5_KDC_PROFILE", self.settings());
        command
    }
}
