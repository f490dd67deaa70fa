//! Proof that a copy is right, or where it is not.

use std::fs;

use crate::support::*;

fn verdict(case: &Case, flags: &str) -> String {
    case.command("verify", &format!("--table t --target-dir {} {flags}", case.target()))
        .fails_with(&["differ"])
        .stdout
}

#[test]
fn a_changed_byte_a_missing_row_and_a_repeated_row_are_caught() {
    let case = Case::new(&padded_table(5000));
    case.imported("--table t -m 1");
    let (file, row) = (case.path("data/out/part-m-00000"), format!("\n777,{}", "x".repeat(200)));
    let right = fs::read_to_string(&file).unwrap();
    for (changed, expected) in [
        (
            row.replace("7,x", "7,y"),
            "Different: 5000 rows in the table, 5000 in the files\nDiffering columns: pad\n  id = 777 differs in pad\n",
        ),
        (
            String::new(),
            "Different: 5000 rows in the table, 4999 in the files\n  id = 777 is missing from the files\n",
        ),
        (
            row.repeat(2),
            "Different: 5000 rows in the table, 5001 in the files\n  id = 777 occurs 2 time(s) in the files and 1 in the table\n",
        ),
    ] {
        fs::write(&file, right.replace(&row, &changed)).unwrap();
        assert_eq!(verdict(&case, ""), expected);
    }
    fs::write(&file, right.replace("\n777,", "\n7x7,")).unwrap();
    assert!(verdict(&case, "").contains("column `id` in line 777 of"));
}

#[test]
fn every_format_shows_a_difference_with_or_without_a_key() {
    for flags in ["--as-parquetfile", "--as-avrodatafile", "--format jsonl -z", "--csv"] {
        let case = Case::new(
            "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT); INSERT INTO t VALUES (1, 'x', NULL), (2, 'y', NULL)",
        );
        case.import(&format!("--table t {flags}")).succeeds();
        case.sql("UPDATE t SET a = IF(id = 1, 'y', 'x')");
        assert!(
            verdict(&case, "").contains("Differing columns: a\n"),
            "two rows swapped their values"
        );
        case.sql("UPDATE t SET a = IF(id = 1, 'x', 'y'), b = IF(id = 1, '', NULL); ALTER TABLE t DROP PRIMARY KEY");
        let found = verdict(&case, "");
        assert!(
            found.contains("Differing columns: b\n")
                && found.contains("id = 1, a = \"x\", b = NULL is missing from the table"),
            "{found}"
        );
    }
}

#[test]
fn validate_reads_the_staged_files_back() {
    let case = Case::new(
        r"CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a\nb'), (2, '')",
    );
    case.import("--table t --validate --allow-ambiguous-text")
        .fails_with(&["Validation failed", "line 2 of"]);
    assert!(case.beside_target().is_empty());
    assert_eq!(
        case.imported("--table t --validate --hive-drop-import-delims --null-string ''"),
        ["1,ab", "2,"]
    );
}
