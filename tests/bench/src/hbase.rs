//! The comparisons of imports into HBase.

use std::process::Command;

use anyhow::{Result, ensure};
use sqooner_testbed::{HBase, Run, Sqoop};

use crate::bench::Bench;
use crate::import::{ITEM_COLUMNS, import_to_disk};
use crate::measure::{Contender, compare_within};

const SMALL_ROWS: u64 = 10_353;
const MOST_ROWS: u64 = 1_000_000;

/// What `MutatorLoad sum` should print, from the text of an import to the disk.
fn expected_sum(files: &[std::path::PathBuf]) -> Result<String> {
    let (mut cells, mut sum) = (0, 0);
    for file in files {
        for line in std::fs::read_to_string(file)?.lines() {
            let (key, values) = line.split_once(',').unwrap_or_default();
            let named = ITEM_COLUMNS.split(',').skip(1).zip(values.split(','));
            for (name, value) in named.filter(|&(_, value)| value != "null") {
                cells += 1;
                sum += u64::from(crc32fast::hash([key, name, value].concat().as_bytes()));
            }
        }
    }
    Ok(format!("{cells}\t{sum}\n"))
}

pub fn import(bench: &Bench) -> Result<()> {
    let (hbase, mut sqoop) = (HBase::start()?, Sqoop::fetch()?);
    sqoop.properties.extend(hbase.client_settings());
    for rows in [SMALL_ROWS, MOST_ROWS].map(|rows| rows.min(bench.rows)) {
        let filter = format!("id <= {rows}");
        import_to_disk(bench, "items", &["--where", &filter])?[0].run()?;
        let files = std::fs::read_dir(bench.output())?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        let files: Vec<_> = files.into_iter().filter(|file| !file.ends_with("_SUCCESS")).collect();
        let expected = expected_sum(&files)?;
        let check = &|| {
            let found = hbase.mutator_load().args(["sum", "items"]).run()?;
            ensure!(found == expected, "the cells add up to {found}, not {expected}");
            Ok(())
        };
        let into_empty_table = |program: Command| {
            hbase.ask("drop items")?;
            hbase.ask("create items f")?;
            Ok(vec![program])
        };
        let with_flags = |mut tool: Command| {
            tool.args([
                "--table",
                "items",
                "--where",
                &filter,
                "--hbase-table",
                "items",
                "--column-family",
                "f",
            ]);
            tool.env("HBASE_CONF_DIR", &hbase.conf);
            tool
        };
        let sqooner = || with_flags(bench.sqooner("import", "big"));
        let mutator = || {
            let mut mutator = hbase.mutator_load();
            mutator.args(["load", "items", ITEM_COLUMNS]).args(&files);
            into_empty_table(mutator)
        };
        let contenders = [
            Contender { name: "Sqooner", prepare: &|| into_empty_table(sqooner()), check },
            Contender {
                name: "Sqooner again, over those rows",
                prepare: &|| Ok(vec![sqooner()]),
                check,
            },
            Contender { name: "`BufferedMutator`, from files", prepare: &mutator, check },
            Contender {
                name: "Sqoop",
                prepare: &|| {
                    into_empty_table(with_flags(sqoop.command(
                        "import",
                        "file:///",
                        &bench.mysql,
                        "big",
                    )))
                },
                check,
            },
        ];
        // A server that has just started is a third slower, so all but Sqoop get a round to warm it up.
        compare_within(
            60.0,
            &format!("{rows} rows into one region of HBase"),
            bench.runs,
            &contenders,
        )?;
    }
    Ok(())
}
