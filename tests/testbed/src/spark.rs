//! A throw-away standalone Spark cluster: a master and two workers, each its own JVM.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::server::{Scratch, Server};
use crate::{Python, Run, fetch, free_port};

pub struct Spark {
    /// For `spark.master`.
    pub url: String,
    pub submit: String,
    /// What a user would have set to run `spark-submit`.
    pub variables: Vec<(&'static str, String)>,
    _servers: Vec<Server>,
    scratch: Scratch,
}

impl Spark {
    /// Each worker has two cores.
    pub fn start() -> Result<Self> {
        let (scratch, port, mut python) =
            (Scratch::new()?, free_port()?, Python::fetch()?.command());
        let find = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0], end='')";
        let home = python.args(["-c", find]).run()?;
        let java = fetch::java()?.canonicalize()?.with_file_name("..");
        let variables = vec![
            ("SPARK_HOME", home.clone()),
            ("JAVA_HOME", java.display().to_string()),
            ("SPARK_LOCAL_IP", "127.0.0.1".into()),
            ("SPARK_SCALA_VERSION", "2.13".into()),
            ("PYSPARK_DRIVER_PYTHON", python.get_program().display().to_string()),
            // The workers must need none.
            ("PYSPARK_PYTHON", "/no/python".into()),
        ];
        let daemon = |class: &str| {
            let mut daemon = Command::new(format!("{home}/bin/spark-class"));
            daemon.envs(variables.clone()).env("XDG_CACHE_HOME", &scratch.path);
            daemon.env(
                "SPARK_DAEMON_JAVA_OPTS",
                "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
            );
            // Daemons often have no locale, and Java may then write ASCII.
            daemon.env("SPARK_LOCAL_DIRS", &scratch.path).env("LC_ALL", "C");
            daemon.arg(format!("org.apache.spark.deploy.{class}"));
            daemon.args(["--host", "127.0.0.1", "--webui-port", "0"]);
            daemon
        };
        let (url, log) = (format!("spark://127.0.0.1:{port}"), |name: &str| {
            scratch.path.join(format!("{name}.log"))
        });
        let mut master = daemon("master.Master");
        master.args(["--port", &port.to_string()]);
        let mut servers =
            vec![Server::start(&master, &log("master"), "I have been elected leader")?];
        for name in ["first", "second"] {
            let mut worker = daemon("worker.Worker");
            worker
                .args(["--cores", "2", "--memory", "2g", "--work-dir"])
                .arg(scratch.path.join(name));
            servers.push(Server::start(worker.arg(&url), &log(name), "Successfully registered")?);
        }
        Ok(Self {
            url,
            submit: format!("{home}/bin/spark-submit"),
            variables,
            _servers: servers,
            scratch,
        })
    }

    /// Holds the daemons' logs, and the executors' logs and files.
    pub fn directory(&self) -> PathBuf {
        self.scratch.path.clone()
    }
}
