//! Whether memory grows with the table: `items`, and each of its rows ten times.

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::measure::{Contender, compare};

pub fn growth(bench: &Bench) -> Result<()> {
    let report = bench.scratch.path().join("report.json");
    for (format, flag) in [("text", "--as-textfile"), ("Parquet", "--as-parquetfile")] {
        let sizes = [1, 10].map(|times| {
            let copies = vec!["SELECT 1"; times].join(" UNION ALL ");
            let (table, rows, report) =
                (format!("times{times}"), bench.rows * times as u64, &report);
            let prepare = move || {
                bench.clear_output()?;
                bench.mysql.sql(&format!("CREATE TABLE IF NOT EXISTS big.{table} {copies}"))?;
                let query = format!("SELECT items.* FROM items, {table} WHERE $CONDITIONS");
                let mut sqooner = bench.sqooner("import", "big");
                sqooner.args(["--query", &query, "--split-by", "id", flag, "-fs", "file:///"]);
                sqooner.arg("--target-dir").arg(bench.output()).arg("--report").arg(report);
                Ok(vec![sqooner])
            };
            let check = move || {
                let text = std::fs::read_to_string(report)?;
                ensure!(text.contains(&format!(r#""rows": {rows},"#)), "it reports {text}");
                ensure!(text.contains("part-m-00003"), "it had fewer than four readers");
                Ok(())
            };
            (format!("{rows} rows"), prepare, check)
        });
        let contenders =
            sizes.each_ref().map(|(name, prepare, check)| Contender { name, prepare, check });
        compare(&format!("Sqooner's {format}, by size"), 1, &contenders)?;
    }
    Ok(())
}
