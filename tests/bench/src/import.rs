//! The comparisons of text imports.

use std::process::Command;

use anyhow::Result;
use sqooner_testbed::fetch::Debian;
use sqooner_testbed::{Hdfs, Python, Sqoop};

use crate::bench::Bench;
use crate::check::{DUMPED_ID, Digest, WHOLE_LINE};
use crate::measure::{Contender, compare};
use crate::peers::{self, READERS};

/// Without this, Sqoop takes the columns in alphabetical order on MySQL 8.
pub const ITEM_COLUMNS: &str =
    "id,user_id,kind,quantity,price,weight,active,name,note,sold_on,created";

pub fn import_to_disk(bench: &Bench, table: &str, flags: &[&str]) -> Result<Vec<Command>> {
    bench.clear_output()?;
    let mut sqooner = bench.sqooner("import", "big");
    sqooner
        .args(["--table", table, "-fs", "file:///", "--target-dir"])
        .arg(bench.output())
        .args(flags);
    Ok(vec![sqooner])
}

/// The statements that read `items` in quarters.
pub fn quarters(bench: &Bench) -> Vec<String> {
    let statements = (0..READERS).map(|part| {
        let [low, high] = [part, part + 1].map(|end| bench.rows * end / READERS);
        format!("SELECT * FROM big.items WHERE id > {low} AND id <= {high}")
    });
    statements.collect()
}

pub fn to_disk(bench: &Bench) -> Result<()> {
    let (package, python) = (Debian::unpack("mydumper")?, Python::fetch()?);
    let chunk = format!("--rows={}", bench.rows / READERS);
    let text = Digest::of_items(bench, "big.items")?;
    let tabs = Digest::of_query(bench, "SELECT * FROM big.items")?;
    let ids = Digest::of_query(bench, "SELECT id FROM big.items")?;
    let wrote =
        |essence, expected| move || Digest::of_files(&bench.output(), essence)?.must_be(expected);
    let contenders = [
        Contender {
            name: "Sqooner",
            prepare: &|| import_to_disk(bench, "items", &[]),
            check: &wrote(WHOLE_LINE, text),
        },
        Contender {
            name: "mydumper",
            prepare: &|| peers::mydumper(bench, &package, "big", &["--tables-list=items", &chunk]),
            check: &wrote(DUMPED_ID, ids),
        },
        Contender {
            name: "4 × `mysql --quick`",
            prepare: &|| peers::clients(bench, &quarters(bench)),
            check: &wrote(WHOLE_LINE, tabs),
        },
        Contender {
            name: "The floor: rows received and thrown away",
            prepare: &|| peers::drain(bench, &python, &quarters(bench)),
            // It fails by itself unless the last row's packet has the right number.
            check: &|| Ok(()),
        },
    ];
    compare(&format!("{} rows as text to the local disk", bench.rows), bench.runs, &contenders)
}

pub fn to_hdfs(bench: &Bench) -> Result<()> {
    let (hdfs, sqoop) = (Hdfs::start()?, Sqoop::fetch()?);
    let text = Digest::of_items(bench, "big.items")?;
    let prepare = |mut tool: Command| {
        hdfs.fs(&["-rm", "-r", "-f", "/items"])?;
        bench.clear_output()?;
        tool.args(["--table", "items", "--columns", ITEM_COLUMNS, "--target-dir", "/items"]);
        tool.env("HADOOP_CONF_DIR", &hdfs.conf);
        Ok(vec![tool])
    };
    let check = &|| Digest::of_items_on(&hdfs)?.must_be(text);
    let python = Python::fetch()?;
    let spark = || {
        hdfs.fs(&["-rm", "-r", "-f", "/items"])?;
        let target = format!("{}/items", hdfs.uri());
        let mut spark = python.spark_submit()?;
        spark.args(["--conf", "spark.hadoop.dfs.replication=1"]);
        let mut job = bench.python_job(spark, "spark_import", &bench.jdbc_url(), target.as_ref());
        job.arg("csv");
        Ok(vec![job])
    };
    let has_every_row = &|| {
        let found = Digest::of_items_on(&hdfs)?;
        anyhow::ensure!(found.lines == bench.rows, "there are {} rows", found.lines);
        Ok(())
    };
    let contenders = [
        Contender { name: "Sqooner", prepare: &|| prepare(bench.sqooner("import", "big")), check },
        Contender {
            name: "Sqoop",
            prepare: &|| prepare(sqoop.command("import", &hdfs.uri(), &bench.mysql, "big")),
            check,
        },
        Contender { name: "Spark JDBC", prepare: &spark, check: has_every_row },
    ];
    compare(&format!("{} rows as text to HDFS", bench.rows), bench.runs, &contenders)
}
