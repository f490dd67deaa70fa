//! A case with a Hive database of the same name as its MySQL one.

use std::process::Command;

use sqooner_testbed::{Hive, Python, Run, workspace};

use super::*;

pub fn on_both_hives(setup: &str, test: impl Fn(&Case)) {
    for hive in [&HIVE_2, &HIVE_4] {
        eprintln!("With Hive {:?}", hive.version);
        test(&Case::new(setup).with_hive(hive));
    }
}

impl<'a> Case<'a> {
    pub fn with_hive(self, hive: &'a Hive) -> Self {
        hive.sql(&format!("CREATE DATABASE {}", self.database)).unwrap();
        Self { hive: Some(hive), hdfs: self.hdfs.or_else(|| Some(&HDFS)), ..self }
    }

    /// Runs statements in Hive's own driver. Returns the sorted rows, with `|` between the values.
    #[track_caller]
    pub fn hql(&self, statements: &str) -> Vec<String> {
        let rows = self.hive.unwrap().sql(&format!("USE {}; {statements}", self.database)).unwrap();
        sorted(rows.iter().map(|row| row.replace('\t', "|")))
    }

    pub fn hive_tables(&self) -> Vec<String> {
        self.hql("SHOW TABLES")
    }

    /// Each column and partition key, as `name type`.
    pub fn hive_columns(&self, table: &str) -> Vec<String> {
        let lines = self.hive.unwrap().sql(&format!("DESCRIBE {}.{table}", self.database)).unwrap();
        let columns = lines.iter().take_while(|line| !line.trim().is_empty());
        columns
            .map(|line| line.split('\t').take(2).map(str::trim).collect::<Vec<_>>().join(" "))
            .collect()
    }

    /// The directory of the Hive database.
    pub fn warehouse(&self) -> String {
        format!("/{:?}/warehouse/{}.db", self.hive.unwrap().version, self.database)
    }

    pub fn hive_import(&self, flags: &str) -> Command {
        self.command(
            "import",
            &format!(
                "{flags} --hive-import --hive-database {} --report report.json",
                self.database
            ),
        )
    }

    pub fn hive_export(&self, hive_table: &str, flags: &str) -> Command {
        self.command(
            "export",
            &format!("{flags} --hcatalog-database {} --hcatalog-table {hive_table}", self.database),
        )
    }

    /// The sorted rows of each query, as Spark SQL gives them.
    pub fn spark_sql(&self, queries: &[String]) -> Vec<Vec<String>> {
        let mut spark = self.hive.unwrap().spark_submit(&Python::fetch().unwrap()).unwrap();
        spark
            .arg(workspace().join("tests/e2e/tests/e2e/spark_sql.py"))
            .arg(self.path("spark.json"));
        spark.arg(format!("USE {}", self.database)).args(queries).run().unwrap();
        let results: Vec<Vec<String>> =
            serde_json::from_slice(&fs::read(self.path("spark.json")).unwrap()).unwrap();
        results.into_iter().skip(1).map(sorted).collect()
    }
}
