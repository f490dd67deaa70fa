//! Our bytes beside those of real Sqoop 1.4.7.

use std::process::Command;
use std::sync::LazyLock;

use sqooner_testbed::{Run, SMALL_TABLES_SQL, Sqoop};

use crate::support::*;

pub const EVERY_TYPE: &str = include_str!("every_type.sql");

static SQOOP: LazyLock<Sqoop> = LazyLock::new(|| Sqoop::fetch().unwrap());

pub fn sqoop(case: &Case, tool: &str) -> Command {
    SQOOP.command(tool, "file:///", case.server, &case.database)
}

/// Sqoop's file and ours, for the same flags.
fn both(case: &Case, table: &str, flags: &[&str]) -> [String; 2] {
    // On MySQL 8, Sqoop takes the columns in alphabetical order unless it is told them.
    let columns: Vec<_> = case
        .sql(&format!("DESCRIBE {table}"))
        .lines()
        .map(|line| line.split('\t').next().unwrap().to_owned())
        .collect();
    let (theirs, class) = (case.path(&unique("sqoop")), unique("Row"));
    let mut sqoop = sqoop(case, "import");
    sqoop.args([
        "--table",
        table,
        "-m",
        "1",
        "--columns",
        &columns.join(","),
        "--class-name",
        &class,
    ]);
    sqoop
        .args(flags.iter().filter(|flag| **flag != "--allow-ambiguous-text"))
        .arg("--target-dir")
        .arg(&theirs)
        .run()
        .unwrap();
    case.import(&format!("--table {table} -m 1 --delete-target-dir")).args(flags).succeeds();
    [std::fs::read_to_string(theirs.join("part-m-00000")).unwrap(), case.parts().concat()]
}

#[test]
fn every_type_gives_sqoops_bytes_in_each_dialect() {
    let case = Case::new(EVERY_TYPE);
    let null_tokens = ["--null-string", r"\\N", "--null-non-string", ""];
    let dialects: [&[&str]; 7] = [
        &["--allow-ambiguous-text"],
        &["--mysql-delimiters"],
        &["--fields-terminated-by", r"\t", "--escaped-by", r"\\"],
        &["--fields-terminated-by", " ", "--lines-terminated-by", ";", "--escaped-by", "~"],
        &[
            "--optionally-enclosed-by",
            r#"\""#,
            "--escaped-by",
            r"\\",
            "--fields-terminated-by",
            "|",
        ],
        &[&["--fields-terminated-by", r"\001", "--hive-drop-import-delims"], &null_tokens[..]]
            .concat(),
        &["--fields-terminated-by", r"\0x1f", "--hive-delims-replacement", "<br>"],
    ];
    for flags in dialects {
        let [theirs, ours] = both(&case, "every_type", flags);
        assert_eq!(ours, theirs, "{flags:?}");
    }

    let [theirs, ours] = both(&case, "every_type", &["--enclosed-by", "\"", "--escaped-by", r"\\"]);
    assert_eq!(ours, theirs.replace("\"null\"", "null"), "only the null token differs, being bare");
}

#[test]
fn mapped_columns_give_sqoops_bytes() {
    let case = Case::new(EVERY_TYPE);
    let mapping = "flag=Integer,tiny=String,whole=Double,small=Long,money=String,day=java.sql.Timestamp,\
                   dt=String,dt6=java.sql.Date,big=java.math.BigDecimal,j=String";
    let [theirs, ours] = both(
        &case,
        "every_type",
        &["--mysql-delimiters", "--map-column-java", mapping, "--null-string", "NIL"],
    );
    assert_eq!(ours, theirs);
}

/// The differences in values that `docs/sqoop-compatibility.md` lists.
#[test]
fn where_sqoop_damages_a_value_we_keep_it() {
    let case = Case::new(
        r"CREATE TABLE t (f FLOAT, clock TIME(3), bits BIT(8), missing TEXT, word TEXT, line TEXT);
          INSERT INTO t VALUES (16777216, '01:02:03.250', 200, NULL, 'null', 'a\rb')",
    );
    let flags = ["--mysql-delimiters", "--null-string", r"\\N"];
    let [theirs, ours] = both(&case, "t", &flags);
    assert_eq!(theirs, "1.67772E7,01:02:03,false,\\\\N,null,a\rb\n");
    assert_eq!(ours, "1.6777216E7,01:02:03.25,200,\\N,null,'a\rb'\n");
}

#[test]
fn eval_prints_sqoops_grid() {
    let case = Case::new(&format!("{SMALL_TABLES_SQL} {EVERY_TYPE}"));
    let query = "SELECT id, flag, one_bit, tiny, big, money, f, d, day, clock, dt, dt6, c, latin, body, e, \
                 (SELECT COUNT(*) FROM vms) AS a_label_of_more_than_twenty, 'x' FROM every_type WHERE id <> 3";
    let theirs = sqoop(&case, "eval").args(["-e", query]).run().unwrap();
    assert_eq!(case.command("eval", "-e").arg(query).succeeds().stdout, theirs);
}
