//! What a production cluster costs: Kerberos with encryption, and tasks on Spark.

use std::fs::{self, File};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use sqooner_testbed::{Hdfs, Kdc, Run, Spark, fetch, workspace};

use crate::bench::Bench;
use crate::check::Digest;
use crate::measure::{Contender, compare, print_heading, print_row};

fn import(bench: &Bench, hdfs: &Hdfs) -> Result<Command> {
    hdfs.fs(&["-rm", "-r", "-f", "/items"])?;
    let mut sqooner = bench.sqooner("import", "big");
    sqooner.args(["--table", "items", "--target-dir", "/items"]).env("HADOOP_CONF_DIR", &hdfs.conf);
    Ok(sqooner)
}

pub fn kerberos(bench: &Bench) -> Result<()> {
    let (kdc, text) = (Kdc::start()?, Digest::of_items(bench, "big.items")?);
    let (plain, secured) = (Hdfs::start()?, Hdfs::start_secured(&kdc.realm)?);
    let keytab = kdc.realm.add("etl", "etl", "1day")?;
    let with_keytab = || {
        let mut sqooner = import(bench, &secured)?;
        sqooner.args(["--keytab", &keytab]).env("KRB5_CONFIG", kdc.realm.settings());
        Ok(vec![sqooner])
    };
    let contenders = [
        Contender {
            name: "Without Kerberos",
            prepare: &|| Ok(vec![import(bench, &plain)?]),
            check: &|| Digest::of_items_on(&plain)?.must_be(text),
        },
        Contender {
            name: "With Kerberos, calls and blocks encrypted",
            prepare: &with_keytab,
            check: &|| Digest::of_items_on(&secured)?.must_be(text),
        },
    ];
    compare(&format!("Sqooner: {} rows into HDFS", bench.rows), bench.runs, &contenders)
}

/// Each job logs its time from when its executors are up.
pub fn spark(bench: &Bench) -> Result<()> {
    let (hdfs, spark) = (Hdfs::start()?, Spark::start()?);
    let text = Digest::of_items(bench, "big.items")?;
    let jars = format!("{}/*", fetch::jars("spark")?.display());
    let settings = [
        format!("spark.master={}", spark.url),
        "spark.ui.enabled=false".into(),
        "spark.cores.max=4".into(),
        "spark.scheduler.minRegisteredResourcesRatio=1".into(),
        "spark.scheduler.maxRegisteredResourcesWaitingTime=2min".into(),
        format!("spark.executor.extraClassPath={jars}"),
        format!("spark.driver.extraClassPath={jars}"),
    ];
    let ours = || {
        let mut sqooner = import(bench, &hdfs)?;
        sqooner
            .args(["--executor", "spark"])
            .args(settings.iter().flat_map(|setting| ["-D", setting]));
        anyhow::Ok(sqooner)
    };
    let jdbc = || {
        hdfs.fs(&["-rm", "-r", "-f", "/items"])?;
        let mut submit = Command::new(&spark.submit);
        submit.args(settings.iter().flat_map(|setting| ["--conf", setting]));
        submit
            .arg(workspace().join("tests/bench/peers.py"))
            .args(["spark_import", &bench.jdbc_url()]);
        submit.args(["/items", &bench.rows.to_string(), "csv"]).env("HADOOP_CONF_DIR", &hdfs.conf);
        anyhow::Ok(submit)
    };
    let time = |mut job: Command, phrase: &str| {
        let (path, began) = (bench.scratch.path().join("spark.log"), std::time::Instant::now());
        let log = File::create(&path)?;
        job.envs(spark.variables.clone()).current_dir(bench.scratch.path());
        let outcome = job.stdout(log.try_clone()?).stderr(log).run_visibly();
        let (whole, log) = (began.elapsed().as_secs_f64(), fs::read_to_string(path)?);
        let logged = outcome.ok().and(log.split_once(phrase)).context(log.clone())?.1;
        anyhow::Ok([logged.split(' ').next().unwrap_or_default().parse::<f64>()?, whole])
    };
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..bench.runs {
        times[0].push(time(ours()?, "read every range in ")?);
        Digest::of_items_on(&hdfs)?.must_be(text)?;
        times[1].push(time(jdbc()?, "Read in ")?);
        ensure!(Digest::of_items_on(&hdfs)?.lines == bench.rows, "Spark lost rows");
    }
    let title = format!("{} rows into HDFS, on two Spark workers", bench.rows);
    print_heading(&title, &["Wall s without start-up", "With it"]);
    for (name, mut times) in ["Sqooner", "Spark JDBC"].into_iter().zip(times) {
        times.sort_by(|a, b| a[0].total_cmp(&b[0]));
        print_row(name, &times[times.len() / 2].map(|seconds| format!("{seconds:.1}")));
    }
    Ok(())
}
