//! Appends, dialects and the names of files.

use std::fs;

use crate::support::*;

const TABLE: &str =
    "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b')";

#[test]
fn appended_parts_are_numbered_on_under_any_base_name() {
    let case = Case::new(TABLE);
    case.import("--table t --append").succeeds();
    fs::write(case.path("data/out/part-r-00007.gz"), "").unwrap();
    case.import("-D mapreduce.output.basename=day2 --table t --append").succeeds();
    let names = [
        "_SUCCESS",
        "day2-m-00008",
        "day2-m-00009",
        "part-m-00000",
        "part-m-00001",
        "part-r-00007.gz",
    ];
    assert_eq!(names_in(case.target().as_ref()), names);
    assert_eq!(case.lines(), ["1,a", "1,a", "2,b", "2,b"]);
}

#[test]
fn an_append_in_another_dialect_is_refused() {
    let case = Case::new(TABLE);
    let tabs = r"--table t -m 1 --fields-terminated-by \t";
    case.imported("--table t");
    case.import(&format!("{tabs} --append")).fails_with(&["another dialect"]);
    case.imported(tabs);
    case.import("--table t --append").fails_with(&["another dialect"]);

    // Sqoop's directories have no marker.
    fs::remove_file(case.path("data/out/_DIALECT.v1.delimited.fields=%09")).unwrap();
    case.import(&format!("{tabs} --append")).succeeds();
    assert_eq!(case.lines(), ["1\ta", "1\ta", "2\tb", "2\tb"]);
}

#[test]
fn appends_that_race_all_land_or_fail_visibly() {
    let case = Case::new(TABLE);
    let running: Vec<_> = (0..8).map(|_| case.import("--table t --append").launch()).collect();
    let (landed, failed): (Vec<_>, Vec<_>) =
        running.into_iter().map(Running::end).partition(|run| run.code == Some(0));
    failed.into_iter().for_each(|run| drop(run.fails_with(&["another job is writing there"])));
    assert!(!landed.is_empty());
    assert_eq!(
        (case.lines().len(), case.beside_target()),
        (2 * landed.len(), vec!["out".to_owned()])
    );
}

#[test]
fn names_stay_names_in_sql_and_in_paths() {
    let case = Case::new(
        "CREATE TABLE `../a``b; --` (`x``, 1` INT PRIMARY KEY); INSERT INTO `../a``b; --` VALUES (7), (8)",
    );
    case.command("import-all-tables", "--warehouse-dir w").succeeds();
    assert_eq!(lines_in(&case.path("w/..%2Fa`b; --")), ["7", "8"]);
}

#[test]
fn one_bad_table_keeps_all_from_being_published() {
    let case =
        Case::new(&format!("{TABLE}; CREATE TABLE u (v TEXT); INSERT INTO u VALUES ('a,b')"));
    case.command("import-all-tables", "--warehouse-dir w")
        .fails_with(&["cannot import `u`", "row 1 of range 1"]);
    assert!(names_in(&case.path("w")).is_empty());
}

/// Version 1 of the commit record, as a killed replace leaves it. Later releases must read it.
#[test]
fn a_stored_commit_record_is_completed_and_a_newer_one_left_alone() {
    let case = Case::new(TABLE);
    let folder = case.path("data/.out.sqooner");
    fs::create_dir_all(folder.join("old")).unwrap();
    fs::create_dir(folder.join("run")).unwrap();
    fs::write(folder.join("run/part-m-00000"), "9,z\n").unwrap();
    fs::File::open(folder.join("run")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let moved = format!(
        r#"{{"is_dir": true, "length": {}, "modified": 0}}"#,
        folder.join("run").metadata().unwrap().len()
    );
    let record = format!(
        r#"{{"version": 1, "recovery": "finish", "renames": [
             {{"from": "out", "to": ".out.sqooner/old", "moved": {moved}}},
             {{"from": ".out.sqooner/run", "to": "out", "moved": {moved}}}]}}"#
    );
    fs::write(folder.join("commit.json"), record.replace(": 1,", ": 99,")).unwrap();
    case.import("--table t --append").fails_with(&["a newer Sqooner wrote it"]);
    fs::write(folder.join("commit.json"), record).unwrap();
    case.import("--table t --append").succeeds().logs("Completing the commit");
    assert_eq!(
        (case.lines(), case.beside_target()),
        (sorted(["1,a", "2,b", "9,z"]), vec!["out".to_owned()])
    );
}
