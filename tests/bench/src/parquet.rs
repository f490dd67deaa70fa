//! The comparison of Parquet imports.

use anyhow::Result;
use sqooner_testbed::Python;

use crate::bench::Bench;
use crate::check::Digest;
use crate::import::{import_to_disk, quarters};
use crate::measure::{Contender, compare};
use crate::peers;

pub fn import(bench: &Bench) -> Result<()> {
    let python = Python::fetch()?;
    let expected = Digest::of_query(bench, "SELECT id, price, name FROM big.items")?;
    let check = &|| Digest::of_parquet(bench, &python, "print_rows")?.must_be(expected);
    let contenders = [
        Contender {
            name: "Sqooner",
            prepare: &|| import_to_disk(bench, "items", &["--as-parquetfile"]),
            check,
        },
        Contender {
            name: "ConnectorX and pyarrow",
            prepare: &|| peers::connectorx(bench, &python, &quarters(bench)),
            check,
        },
        Contender {
            name: "Spark JDBC",
            prepare: &|| peers::spark(bench, &python, bench.rows, "parquet"),
            check,
        },
    ];
    compare(&format!("{} rows as Parquet to the local disk", bench.rows), bench.runs, &contenders)
}
