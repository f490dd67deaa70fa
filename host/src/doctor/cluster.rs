//! Kerberos, HDFS, the Hive metastore and HBase.

use anyhow::{Context, Result, ensure};

use super::{Finding, Findings};
use crate::fs::{FileSystems, Location};
use crate::hadoop::Config;
use crate::hadoop::kerberos::{self, Login};
use crate::hbase::Cluster;
use crate::hive::Metastore;
use crate::problem::OrHint;
use crate::publish::{Mode, Stage};
use crate::runtime::Cancel;

/// Says nothing of a cluster without it.
pub fn kerberos(config: &Config, found: Findings) -> Result<()> {
    if !config.is("hadoop.security.authentication", "kerberos") {
        return Ok(());
    }
    if let Some(file) = kerberos::token_file() {
        found(Finding::Good(format!("delegation tokens come from {}", file.display())));
        return Ok(());
    }
    let login = Login::get(config)?;
    let (principal, minutes) = (&login.principal, login.time_left()?.as_secs() / 60);
    found(Finding::Good(match &login.keytab {
        Some(keytab) => format!("{principal} can log in with {keytab}"),
        None => format!("the ticket of {principal} lasts {minutes} more minutes, unless renewed"),
    }));
    Ok(())
}

/// `target` is where an import would write. Without one, that is the user's home.
pub fn files(file_systems: &FileSystems, target: Option<&str>, found: Findings) -> Result<()> {
    if target.is_none() && file_systems.config.get("fs.defaultFS").is_none() {
        let reason = "no core-site.xml names a file system; set HADOOP_CONF_DIR, or pass -fs";
        found(Finding::Skipped(reason.into()));
        return Ok(());
    }
    let parent = match target {
        Some(target) => file_systems.resolve(target)?.join(".."),
        None => file_systems.resolve(".")?,
    };
    try_writing(parent).map(Finding::Good).map(found)
}

pub fn hive(
    file_systems: &FileSystems,
    database: &String,
    cancel: &Cancel,
    found: Findings,
) -> Result<()> {
    let Some(metastore) = Metastore::find(&file_systems.config, None)? else {
        found(Finding::Skipped("no hive-site.xml names a metastore; set HIVE_CONF_DIR".into()));
        return Ok(());
    };
    let location = metastore.connect(cancel)?.database_location(database)?;
    found(Finding::Good(format!("the metastore has the database `{database}`")));
    try_writing(file_systems.resolve(&location)?).map(Finding::Good).map(found)
}

pub fn hbase(file_systems: &FileSystems, cancel: &Cancel, found: Findings) -> Result<()> {
    let Some(cluster) = Cluster::find(&file_systems.config)? else {
        found(Finding::Skipped("no hbase-site.xml names a quorum; set HBASE_CONF_DIR".into()));
        return Ok(());
    };
    cluster.greet(cancel).hint("`status` in HBase's shell shows which servers run")?;
    found(Finding::Good("ZooKeeper, the master and the server of hbase:meta answer".into()));
    Ok(())
}

/// Stages a file and reads it back, in the nearest directory that exists.
fn try_writing(mut directory: Location) -> Result<String> {
    const TEXT: &[u8] = b"sqooner doctor\n";
    while directory.status()?.is_none() && !directory.name().is_empty() {
        directory = directory.join("..");
    }
    let round_trip = || {
        let name = format!("doctor-{:016x}", fastrand::u64(..));
        let stage = Stage::open(&directory.join(&name), Mode::Create)?;
        stage.get_staged_path("trial").write(TEXT.into())?;
        ensure!(
            stage.get_staged_path("trial").read(TEXT.len())? == TEXT,
            "a file came back changed"
        );
        Ok(format!("{directory} can be written and read"))
    };
    round_trip().with_context(|| format!("cannot write in {directory}"))
}
