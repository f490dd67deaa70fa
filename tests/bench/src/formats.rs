//! Each format and codec there and back: a third of `items`, on the local disk.

use std::process::Stdio;

use anyhow::{Result, ensure};
use sqooner_testbed::Python;

use crate::bench::Bench;
use crate::check::Digest;
use crate::import::import_to_disk;
use crate::measure::{Contender, print_heading, print_row, wall_times};
use crate::peers;

/// Each with our flags, and Spark's name for it unless that needs Hadoop's native library.
const FORMATS: [(&str, &str, Option<&str>); 10] = [
    ("Text", "--as-textfile", Some("csv")),
    ("Text, gzip", "--compression-codec gzip", Some("csv gzip")),
    ("Text, deflate", "--compression-codec deflate", Some("csv deflate")),
    ("Text, bzip2", "--compression-codec bzip2", Some("csv bzip2")),
    ("Text, snappy", "--compression-codec snappy", Some("csv snappy")),
    ("Text, lz4", "--compression-codec lz4", Some("csv lz4")),
    ("Text, zstd", "--compression-codec zstd", None),
    ("JSON Lines", "--format jsonl", Some("json")),
    ("Avro", "--as-avrodatafile", Some("avro uncompressed")),
    ("Parquet", "--as-parquetfile", Some("parquet")),
];

pub fn round_trips(bench: &Bench) -> Result<()> {
    let (python, rows) = (Python::fetch()?, bench.rows / 3);
    bench.mysql.sql(&format!(
        "USE big; CREATE TABLE third (PRIMARY KEY (id)) SELECT * FROM items WHERE id <= {rows};
         ANALYZE TABLE third"
    ))?;
    bench.settle("big.third")?;
    let expected = Digest::of_items(bench, "big.third")?;
    let on_files = |tool, table| {
        let mut sqooner = bench.sqooner(tool, "big");
        sqooner.args(["--table", table, "-fs", "file:///", "--export-dir"]).arg(bench.output());
        sqooner.stdout(Stdio::null());
        Ok(vec![sqooner])
    };
    let export = || {
        bench.mysql.sql("USE big; DROP TABLE IF EXISTS copy; CREATE TABLE copy LIKE items")?;
        on_files("export", "copy")
    };
    // The export's check covers the files too.
    let is_complete = &|| {
        ensure!(bench.output().join("_SUCCESS").exists(), "it is not complete");
        Ok(())
    };
    print_heading(
        &format!("{rows} rows, wall s"),
        &["Import", "`verify`", "Export", "Spark's import"],
    );
    for (name, flags, sparks) in FORMATS {
        let flags: Vec<_> = flags.split(' ').collect();
        let spark = || peers::spark(bench, &python, rows, sparks.unwrap_or_default());
        let ours = [
            Contender {
                name: "import",
                prepare: &|| import_to_disk(bench, "third", &flags),
                check: is_complete,
            },
            Contender {
                name: "verify",
                prepare: &|| on_files("verify", "third"),
                check: is_complete,
            },
            Contender {
                name: "export",
                prepare: &export,
                check: &|| Digest::of_items(bench, "big.copy")?.must_be(expected),
            },
        ];
        let mut cells = wall_times(bench.runs, &ours)?;
        bench.settle("big.copy")?;
        let peer = sparks.map(|_| Contender { name: "Spark", prepare: &spark, check: is_complete });
        cells.push(wall_times(bench.runs, peer.as_slice())?.concat());
        print_row(name, &cells);
    }
    Ok(())
}
