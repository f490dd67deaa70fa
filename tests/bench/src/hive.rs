//! What Hive's tables cost beyond their files.

use anyhow::{Result, ensure};
use sqooner_testbed::{Hdfs, Hive, HiveVersion};

use crate::bench::Bench;
use crate::measure::{Contender, compare};

pub fn import(bench: &Bench) -> Result<()> {
    let hdfs = Hdfs::start()?;
    let hive = Hive::start(HiveVersion::Four, &hdfs)?;
    let last = bench.mysql.sql("SELECT id, name FROM big.items ORDER BY id DESC LIMIT 1")?;
    let sqooner = |flags: &str| {
        bench.clear_output()?;
        let mut sqooner = bench.sqooner("import", "big");
        sqooner.args(["--table", "items"]).args(flags.split_whitespace());
        sqooner.env("HADOOP_CONF_DIR", &hdfs.conf).env("HIVE_CONF_DIR", &hive.conf);
        Ok(vec![sqooner])
    };
    let to_hive = |flags: &str| {
        hive.sql("DROP TABLE IF EXISTS items")?;
        sqooner(&format!("--hive-import {flags}"))
    };
    let hive_has_last_row = || {
        let found = hive.sql(&format!("SELECT id, name FROM items WHERE id >= {}", bench.rows))?;
        ensure!(found == [last.trim_end()], "Hive reads {found:?}");
        Ok(())
    };
    for (format, flag) in [("text", ""), ("Parquet", "--as-parquetfile")] {
        let to_hdfs = || {
            hdfs.fs(&["-rm", "-r", "-f", "/items"])?;
            sqooner(&format!("{flag} --target-dir /items"))
        };
        let contenders = [
            Contender {
                name: "Into a directory",
                prepare: &to_hdfs,
                check: &|| hdfs.fs(&["-test", "-e", "/items/_SUCCESS"]).map(drop),
            },
            Contender {
                name: "Into a new Hive table",
                prepare: &|| to_hive(flag),
                check: &hive_has_last_row,
            },
            Contender {
                name: "Overwriting it",
                prepare: &|| sqooner("--hive-import --hive-overwrite"),
                check: &hive_has_last_row,
            },
            Contender {
                name: "Into 300 dynamic partitions",
                prepare: &|| to_hive(&format!("{flag} --hive-partition-key kind")),
                check: &hive_has_last_row,
            },
        ];
        compare(
            &format!("Sqooner: {} rows as {format} on HDFS", bench.rows),
            bench.runs,
            &contenders,
        )?;
    }
    Ok(())
}
