//! The comparisons in which the start and each table's overhead are all that counts.

use anyhow::Result;
use sqooner_testbed::Sqoop;
use sqooner_testbed::fetch::Debian;

use crate::bench::Bench;
use crate::check::{DUMPED_ID, Digest, FIRST_FIELD};
use crate::measure::{Contender, compare};
use crate::peers;

const ROWS: u64 = 10;
/// Sqoop compiles a class for each table, and would take many minutes.
const MOST_TABLES_FOR_SQOOP: u64 = 1;

pub fn tables(bench: &Bench) -> Result<()> {
    let (package, sqoop) = (Debian::unpack("mydumper")?, Sqoop::fetch()?);
    for (count, title) in [(1, "One table"), (500, "500 tables")] {
        let database = format!("tiny{count}");
        let creations = (0..count).map(|number| {
            format!(
                "CREATE TABLE t{number} (PRIMARY KEY (id)) SELECT id, name, price FROM big.items
                 WHERE id > {number} * {ROWS} AND id <= ({number} + 1) * {ROWS};"
            )
        });
        let creations: String = creations.collect();
        bench.mysql.sql(&format!("CREATE DATABASE {database}; USE {database}; {creations}"))?;
        let sql = format!("SELECT id FROM big.items WHERE id <= {}", count * ROWS);
        let ids = Digest::of_query(bench, &sql)?;
        let wrote = |essence| move || Digest::of_files(&bench.output(), essence)?.must_be(ids);

        let sqooner = || {
            bench.clear_output()?;
            let mut sqooner = bench.sqooner("import-all-tables", &database);
            sqooner.args(["-fs", "file:///", "--warehouse-dir"]).arg(bench.output());
            Ok(vec![sqooner])
        };
        let sqoop = || {
            let mut sqoop = peers::sqoop(bench, &sqoop, "import", &database)?;
            sqoop.args(["--table", "t0", "--warehouse-dir"]).arg(bench.output());
            Ok(vec![sqoop])
        };
        let contenders = [
            Contender { name: "Sqooner", prepare: &sqooner, check: &wrote(FIRST_FIELD) },
            Contender {
                name: "mydumper",
                prepare: &|| peers::mydumper(bench, &package, &database, &[]),
                check: &wrote(DUMPED_ID),
            },
            Contender { name: "Sqoop", prepare: &sqoop, check: &wrote(FIRST_FIELD) },
        ];
        compare(
            &format!("{title} of {ROWS} rows, to the local disk"),
            bench.runs,
            &contenders[..if count > MOST_TABLES_FOR_SQOOP { 2 } else { 3 }],
        )?;
    }
    Ok(())
}
