//! The servers of a production cluster: with Kerberos, and with Spark.

use sqooner_testbed::{Kdc, Spark};

use super::*;

pub static KDC: LazyLock<Kdc> = LazyLock::new(|| Kdc::start().unwrap());
pub static SECURED_HDFS: LazyLock<Hdfs> =
    LazyLock::new(|| Hdfs::start_secured(&KDC.realm).unwrap());
pub static SECURED_HIVE: LazyLock<Hive> =
    LazyLock::new(|| Hive::start(HiveVersion::Four, &SECURED_HDFS).unwrap());
pub static SECURED_HBASE: LazyLock<HBase> =
    LazyLock::new(|| HBase::start_in(Some(&KDC.realm)).unwrap());
pub static SPARK: LazyLock<Spark> = LazyLock::new(|| Spark::start().unwrap());

impl Case<'_> {
    /// On the secured HDFS, with no ticket yet.
    pub fn with_kerberos(mut self) -> Self {
        self.variables.extend([
            ("KRB5_CONFIG", KDC.realm.settings().display().to_string()),
            KDC.realm.java_options(),
            ("KRB5CCNAME", self.path("no-ticket").display().to_string()),
            ("PATH", format!("{}:/usr/bin:/bin", KDC.realm.bin().display())),
        ]);
        Self { hdfs: Some(&SECURED_HDFS), ..self }
    }

    /// Makes a principal that is named as the database, and returns its keytab.
    pub fn keytab(&self, ticket_life: &str) -> String {
        KDC.realm.add(&self.database, &self.database, ticket_life).unwrap()
    }

    pub fn kinit(&mut self, flags: &[&str]) {
        let name = &self.database;
        self.variables.push(("KRB5CCNAME", KDC.realm.kinit(name, name, name, flags).unwrap()));
    }

    pub fn with_spark(mut self) -> Self {
        self.variables.extend(SPARK.variables.clone());
        self.variables.push(("PATH", "/usr/bin:/bin".into()));
        self
    }
}
