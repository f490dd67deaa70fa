//! The programs that an import is timed beside. Each function makes way for a run.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::process::Command;

use anyhow::Result;
use sqooner_testbed::fetch::Debian;
use sqooner_testbed::{PASSWORD, Python, Sqoop, USER, workspace};

use crate::bench::Bench;

pub const READERS: u64 = 4;

/// One of MySQL's clients for each statement.
pub fn clients(bench: &Bench, statements: &[String]) -> Result<Vec<Command>> {
    bench.clear_output()?;
    fs::create_dir(bench.output())?;
    let clients = statements.iter().enumerate().map(|(part, statement)| {
        let mut client = bench.client();
        client.args(["--quick", "--execute", statement]);
        client.stdout(File::create(bench.output().join(part.to_string()))?);
        Ok(client)
    });
    clients.collect()
}

pub fn mydumper(
    bench: &Bench,
    package: &Debian,
    database: &str,
    flags: &[&str],
) -> Result<Vec<Command>> {
    bench.clear_output()?;
    let mut mydumper = package.command("bin/mydumper");
    // Its client library was unpacked with it, unless this machine has one.
    let plugins = package.usr.join(format!("lib/{ARCH}-linux-gnu/libmariadb3/plugin"));
    mydumper.envs(plugins.exists().then_some(("MARIADB_PLUGIN_DIR", plugins)));
    mydumper.args(["--host=127.0.0.1", &format!("--port={}", bench.port)]);
    mydumper.args(["--user", USER, "--password", PASSWORD, "--database", database]);
    mydumper.args(["--no-schemas", &format!("--threads={READERS}")]).args(flags);
    mydumper.args(bench.uses_tls.then_some("--ssl")).arg("--outputdir").arg(bench.output());
    Ok(vec![mydumper])
}

pub fn connectorx(bench: &Bench, python: &Python, statements: &[String]) -> Result<Vec<Command>> {
    in_python(bench, python, "connectorx_import", statements)
}

pub fn drain(bench: &Bench, python: &Python, statements: &[String]) -> Result<Vec<Command>> {
    in_python(bench, python, "drain", statements)
}

fn in_python(
    bench: &Bench,
    python: &Python,
    job: &str,
    statements: &[String],
) -> Result<Vec<Command>> {
    bench.clear_output()?;
    let url = format!("mysql://{USER}:{PASSWORD}@127.0.0.1:{}/big", bench.port);
    let mut job = bench.python_job(python.command(), job, &url, &bench.output());
    job.args(statements);
    Ok(vec![job])
}

/// The first `rows` of `items`. `format` is Spark's name for it, then perhaps for a codec.
pub fn spark(bench: &Bench, python: &Python, rows: u64, format: &str) -> Result<Vec<Command>> {
    bench.clear_output()?;
    let mut spark = python.spark_submit()?;
    spark.arg(workspace().join("tests/bench/peers.py")).args(["spark_import", &bench.jdbc_url()]);
    spark.arg(bench.output()).arg(rows.to_string()).args(format.split(' '));
    spark.current_dir(bench.scratch.path());
    Ok(vec![spark])
}

/// Without a `--target-dir`.
pub fn sqoop(bench: &Bench, sqoop: &Sqoop, tool: &str, database: &str) -> Result<Command> {
    bench.clear_output()?;
    let url = bench.url(database) + "&verifyServerCertificate=false&characterEncoding=utf-8";
    Ok(sqoop.connected(tool, "file:///", &url))
}
