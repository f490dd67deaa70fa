//! The comparisons of exports: a third of `items`, from four local text files.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use sqooner_testbed::{Python, Run, Sqoop};

use crate::bench::Bench;
use crate::check::{Digest, WHOLE_LINE};
use crate::import::ITEM_COLUMNS;
use crate::measure::{Contender, compare, print_heading, print_row, wall_times};

const NEWER_WINS: &str = "newer-wins:version=quantity";

struct Export<'a> {
    bench: &'a Bench,
    sqoop: Sqoop,
    rows: u64,
    files: PathBuf,
    expected: Digest,
}

impl<'a> Export<'a> {
    fn new(bench: &'a Bench) -> Result<Self> {
        let (rows, files) = (bench.rows / 3, bench.output().with_file_name("exported"));
        let query = format!("SELECT * FROM items WHERE id <= {rows} AND $CONDITIONS");
        let mut import = bench.sqooner("import", "big");
        import
            .args(["--query", &query, "--delete-target-dir", "-fs", "file:///", "--target-dir"])
            .arg(&files)
            .run()?;
        let expected = Digest::of_files(&files, WHOLE_LINE)?;
        Ok(Self { bench, sqoop: Sqoop::fetch()?, rows, files, expected })
    }

    /// Makes the table `copy` empty, or full of rows that all differ from the files'.
    fn reset(&self, filled: bool) -> Result<()> {
        let rows = if filled { self.rows } else { 0 };
        self.bench.mysql.sql(&format!(
            "USE big; DROP TABLE IF EXISTS copy; CREATE TABLE copy LIKE items;
             INSERT INTO copy SELECT {} FROM items WHERE id <= {rows}",
            ITEM_COLUMNS.replace("quantity", "quantity - 1")
        ))?;
        self.bench.settle("big.copy")
    }

    fn check(&self) -> Result<()> {
        Digest::of_items(self.bench, "big.copy")?.must_be(self.expected)
    }

    fn tool(&self, mut tool: Command, flags: &[&str]) -> Result<Vec<Command>> {
        self.reset(flags.contains(&"--update-key"))?;
        tool.args(["--table", "copy", "--columns", ITEM_COLUMNS]).args(flags);
        tool.arg("--export-dir").arg(format!("file://{}", self.files.display()));
        Ok(vec![tool])
    }

    fn sqooner(&self, flags: &[&str]) -> Result<Vec<Command>> {
        self.tool(self.bench.sqooner("export", "big"), flags)
    }

    fn sqoop(&self, flags: &[&str]) -> Result<Vec<Command>> {
        self.tool(self.sqoop.command("export", "file:///", &self.bench.mysql, "big"), flags)
    }

    /// From files in the server's own dialect, so that it has nothing to convert.
    fn load_data(&self) -> Result<Vec<Command>> {
        self.reset(false)?;
        self.bench.mysql.sql("SET GLOBAL local_infile = ON")?;
        let loaders = (0..4).map(|part| {
            let file = self.files.with_file_name(format!("load-{part}"));
            // By another program, as a child's peak memory starts at ours.
            let mut convert = Command::new("sed");
            convert
                .arg(r"s/,null/,\\N/g; s/,true,/,1,/; s/,false,/,0,/")
                .arg(self.files.join(format!("part-m-{part:05}")));
            convert.stdout(File::create(&file)?).run()?;
            let load = format!(
                "LOAD DATA LOCAL INFILE '{}' INTO TABLE big.copy FIELDS TERMINATED BY ','",
                file.display()
            );
            let mut client = self.bench.client();
            client.args(["--local-infile", "--execute", &load]);
            Ok(client)
        });
        loaders.collect()
    }
}

pub fn insert(bench: &Bench) -> Result<()> {
    let (export, python) = (Export::new(bench)?, Python::fetch()?);
    let spark = || {
        export.reset(false)?;
        Ok(vec![bench.python_job(
            python.spark_submit()?,
            "spark_export",
            &bench.jdbc_url(),
            &export.files,
        )])
    };
    let check = &|| export.check();
    let contenders = [
        Contender { name: "Sqooner", prepare: &|| export.sqooner(&[]), check },
        Contender { name: "4 × `LOAD DATA`", prepare: &|| export.load_data(), check },
        Contender { name: "Sqoop", prepare: &|| export.sqoop(&[]), check },
        Contender { name: "Spark JDBC", prepare: &spark, check },
    ];
    compare(&format!("{} rows into an empty table", export.rows), bench.runs, &contenders)
}

pub fn change(bench: &Bench) -> Result<()> {
    bench.mysql.sql("CREATE TABLE IF NOT EXISTS big.staged LIKE big.items")?;
    let upsert = ["--update-key", "id", "--update-mode", "allowinsert"];
    let staging = ["--staging-table", "staged", "--clear-staging-table"];
    // Our flags, and Sqoop's nearest.
    let modes: [(&str, &[&str], &[&str]); 5] = [
        ("`--commit-every 10000`", &["--commit-every", "10000"], &[]),
        ("`--staging-table`", &staging, &staging),
        ("Upsert, all rows changed", &upsert, &upsert),
        ("The same with `newer-wins`", &["--update-key", "id", "--strategy", NEWER_WINS], &upsert),
        ("Update, all rows changed", &upsert[..2], &upsert[..2]),
    ];
    print_heading(&format!("Exports of {} rows, wall s", bench.rows / 3), &["Sqooner", "Sqoop"]);
    for (name, ours, sqoops) in modes {
        // Sqoop would use the record class that it made for another mode.
        let export = Export::new(bench)?;
        let check = &|| export.check();
        let contenders = [
            Contender { name: "Sqooner", prepare: &|| export.sqooner(ours), check },
            Contender { name: "Sqoop", prepare: &|| export.sqoop(sqoops), check },
        ];
        print_row(name, &wall_times(bench.runs, &contenders)?);
    }
    Ok(())
}
