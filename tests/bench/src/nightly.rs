//! Merges, runs with nothing new, and resuming.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use sqooner_testbed::{Hdfs, PASSWORD, Python, Run, Sqoop};

use crate::bench::Bench;
use crate::check::{Digest, WHOLE_LINE};
use crate::import::{ITEM_COLUMNS, import_to_disk};
use crate::measure::{Contender, compare};

const MERGE: &str = "--incremental lastmodified --check-column created --merge-key id";
const CHANGED_AT: &str = "2026-01-01";
const MOST_ROWS_FOR_SQOOP: u64 = 3_000_000;

fn with_index(bench: &Bench, work: impl FnOnce() -> Result<()>) -> Result<()> {
    bench.mysql.sql("ALTER TABLE big.items ADD KEY changed (created); ANALYZE TABLE big.items")?;
    bench.settle("big.items")?;
    work()?;
    bench.mysql.sql("ALTER TABLE big.items DROP KEY changed").map(drop)
}

fn import_as(bench: &Bench, name: &str, flags: &[&str]) -> Result<()> {
    import_to_disk(bench, "items", flags)?[0].run()?;
    Ok(fs::rename(bench.output(), bench.scratch.path().join(name))?)
}

pub fn merge(bench: &Bench) -> Result<()> {
    with_index(bench, || {
        let (place, is_large) =
            (|name| bench.scratch.path().join(name), bench.rows > MOST_ROWS_FOR_SQOOP);
        import_as(bench, "text", &[])?;
        import_as(bench, "parquet", &["--as-parquetfile"])?;
        // Scattered, so that every file and row group holds some.
        bench.mysql.sql(&format!(
            "UPDATE big.items SET name = CONCAT('new ', id), created = '{CHANGED_AT}' WHERE CRC32(id) % 100 = 0"
        ))?;
        bench.settle("big.items")?;
        let changed = format!("created >= '{CHANGED_AT}'");
        import_as(bench, "changes", &["--where", &changed])?;

        let in_import = |old, format: &[&str]| {
            let flags: Vec<_> = MERGE.split(' ').chain(["--last-value", CHANGED_AT]).collect();
            let commands = import_to_disk(bench, "items", &[&flags, format].concat())?;
            Command::new("cp").arg("-R").arg(place(old)).arg(bench.output()).run()?;
            Command::new("sync").run().map(|_| commands)
        };
        let as_tool = |mut tool: Command| {
            bench.clear_output()?;
            tool.arg("--new-data").arg(place("changes")).arg("--onto").arg(place("text"));
            tool.args(["--merge-key", "id", "--target-dir"]).arg(bench.output());
            Ok(vec![tool])
        };
        let sqoop = Sqoop::fetch()?;
        let mut generate = sqoop.command("import", "file:///", &bench.mysql, "big");
        generate.args([
            "--table",
            "items",
            "--columns",
            ITEM_COLUMNS,
            "--where",
            "id = 1",
            "-m",
            "1",
        ]);
        generate.arg("--target-dir").arg(place("one")).run()?;
        let with_class = |mut tool: Command| {
            tool.args(["--class-name", "items", "--jar-file"]).arg(sqoop.jar("items"));
            as_tool(tool)
        };
        let ours = || {
            let mut tool = Command::new(&bench.binary);
            tool.args(["merge", "-fs", "file:///"]);
            with_class(tool)
        };

        let text = Digest::of_items(bench, "big.items")?;
        let check = &|| Digest::of_files(&bench.output(), WHOLE_LINE)?.must_be(text);
        let contenders = [
            Contender {
                name: "Import with --merge-key",
                prepare: &|| in_import("text", &[]),
                check,
            },
            Contender {
                name: "Import afresh",
                prepare: &|| import_to_disk(bench, "items", &[]),
                check,
            },
            Contender { name: "sqooner merge", prepare: &ours, check },
            Contender {
                name: "sqoop merge",
                prepare: &|| with_class(sqoop.tool("merge", "file:///")),
                check,
            },
        ];
        let title =
            |format| format!("1% of {} rows changed, as {format} on the local disk", bench.rows);
        compare(&title("text"), bench.runs, &contenders[..if is_large { 3 } else { 4 }])?;

        let (python, columns) =
            (Python::fetch()?, Digest::of_query(bench, "SELECT id, price, name FROM big.items")?);
        let check = &|| Digest::of_parquet(bench, &python, "print_rows")?.must_be(columns);
        let parquet = &["--as-parquetfile"];
        let contenders = [
            Contender {
                name: "Import with --merge-key",
                prepare: &|| in_import("parquet", parquet),
                check,
            },
            Contender {
                name: "Import afresh",
                prepare: &|| import_to_disk(bench, "items", parquet),
                check,
            },
        ];
        compare(&title("Parquet"), bench.runs, &contenders)
    })
}

pub fn idle(bench: &Bench) -> Result<()> {
    let (hdfs, report) = (Hdfs::start()?, bench.scratch.path().join("report.json"));
    let job = |action: &str, name: &str| {
        let mut job = Command::new(&bench.binary);
        job.args(["job", action, name]).env("SQOONER_PASSWORD", PASSWORD);
        job.env("SQOONER_JOBS", bench.scratch.path().join("jobs.db"));
        job
    };
    let check = &|| {
        ensure!(fs::read_to_string(&report)?.contains(r#""rows": 0"#), "it found rows");
        Ok(())
    };
    with_index(bench, || {
        for (name, flags) in [("ids", "--incremental append --check-column id"), ("times", MERGE)] {
            let mut create = job("--create", name);
            create.arg("--").args(bench.sqooner("import", "big").get_args()).args(flags.split(' '));
            create.args(["--table", "items", "--target-dir", &format!("{}/{name}", hdfs.uri())]);
            create.arg("--report").arg(&report).run()?;
            job("--exec", name).run()?;
        }
        let contenders = [
            Contender { name: "append", prepare: &|| Ok(vec![job("--exec", "ids")]), check },
            Contender {
                name: "lastmodified",
                prepare: &|| Ok(vec![job("--exec", "times")]),
                check,
            },
        ];
        compare(
            &format!("A saved job with nothing new among {} rows, on HDFS", bench.rows),
            bench.runs,
            &contenders,
        )
    })
}

pub fn resume(bench: &Bench) -> Result<()> {
    let text = Digest::of_items(bench, "big.items")?;
    let check = &|| Digest::of_files(&bench.output(), WHOLE_LINE)?.must_be(text);
    let resumable = || import_to_disk(bench, "items", &["--resume"]);
    resumable()?[0].run()?;
    let all_bytes = bytes_below(&bench.output());
    let after_a_kill = || {
        let mut first = resumable()?[0].stderr(Stdio::null()).spawn()?;
        while bytes_below(&bench.scratch.path().join(".out.sqooner")) < all_bytes * 8 / 10 {
            ensure!(first.try_wait()?.is_none(), "it ended before the kill");
            std::thread::sleep(Duration::from_millis(2));
        }
        first.kill().and_then(|()| first.wait())?;
        resumable()
    };
    let contenders = [
        Contender {
            name: "Without --resume",
            prepare: &|| import_to_disk(bench, "items", &[]),
            check,
        },
        Contender { name: "With --resume", prepare: &resumable, check },
        Contender { name: "Resumed after a kill at 80%", prepare: &after_a_kill, check },
    ];
    compare(&format!("{} rows as text to the local disk", bench.rows), bench.runs, &contenders)
}

fn bytes_below(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_below(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
