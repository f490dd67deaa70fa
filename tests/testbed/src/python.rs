//! Python with pyarrow, fastavro, pandas, ConnectorX and Spark: independent readers, and peers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{Run, fetch};

pub struct Python {
    bin: PathBuf,
}

/// The `bin` folder of a virtual environment with the packages of `python/NAME.txt`.
pub fn environment(name: &str) -> Result<PathBuf> {
    let requirements = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("python/{name}.txt"));
    let folder = fetch::cached_for(&format!("python-{name}"), &requirements, |folder| {
        let version = include_str!("../../../.python-version").trim();
        let from_conda =
            || anyhow::Ok(fetch::conda(&[&format!("python={version}")])?.join("python3"));
        let python = fetch::on_path(&format!("python{version}")).map_or_else(from_conda, Ok)?;
        Command::new(python).args(["-m", "venv"]).arg(folder).run()?;
        Command::new(folder.join("bin/pip"))
            .args(["install", "--quiet", "--requirement"])
            .arg(&requirements)
            .run()
            .map(drop)
    })?;
    Ok(folder.join("bin"))
}

impl Python {
    pub fn fetch() -> Result<Self> {
        Ok(Self { bin: environment("peers")? })
    }

    pub fn command(&self) -> Command {
        Command::new(self.bin.join("python"))
    }

    /// Spark with four local workers, Avro and MySQL's driver, on loopback and with no web page.
    pub fn spark_submit(&self) -> Result<Command> {
        let jars = fs::read_dir(fetch::jars("spark")?)?
            .map(|jar| Ok(jar?.path()))
            .collect::<Result<Vec<_>>>()?;
        let mut submit = Command::new(self.bin.join("spark-submit"));
        submit
            .env("PYSPARK_PYTHON", self.bin.join("python"))
            .env("PYSPARK_DRIVER_PYTHON", self.bin.join("python"));
        // spark-submit mixes Python's warnings into the output that tests read.
        submit.env("PYTHONWARNINGS", "ignore::FutureWarning");
        submit
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            .env("JAVA_HOME", fetch::java()?.canonicalize()?.with_file_name(".."));
        submit.args([
            "--master",
            "local[4]",
            "--driver-memory",
            "2g",
            "--conf",
            "spark.ui.enabled=false",
        ]);
        submit
            .args(["--conf", "spark.log.level=ERROR", "--driver-class-path"])
            .arg(std::env::join_paths(jars)?);
        Ok(submit)
    }
}
