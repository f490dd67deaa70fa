//! Saved jobs continue from their stored watermarks and pending commits.

use super::fixtures::*;
use crate::jobs::shared_store;
use crate::support::*;

/// Each job, its stored last value, and the number of rows that `changes.sql` gives it.
const JOBS: [(&str, &str, u64); 6] = [
    ("by_id", "6", 3),
    ("by_datetime", "2020-01-01 10:00:00.0", 4),
    ("by_timestamp", "2020-01-01 10:00:00.25", 2),
    ("by_date", "2020-01-01", 2),
    ("by_decimal", "2.25", 2),
    ("by_double", "0.125", 2),
];

/// Runs a saved job, and returns the number of rows that it imported.
#[track_caller]
fn execute_job(case: &Case, store: &str, job: &str) -> u64 {
    case.job(&format!("{store} --exec {job} -- --report report.json")).succeeds();
    case.report()["tables"][0]["rows"].as_u64().unwrap()
}

#[track_caller]
fn verify_directory(case: &Case, table: &str) {
    case.command("verify", &format!("--table {table} --target-dir {table} -m 1")).succeeds();
}

fn check_watermarks(case: &Case, store: &str) {
    let get_output = |flags: &str| case.job(&format!("{store} {flags}")).succeeds().stdout;
    assert_eq!(get_output("--list").lines().skip(1).count(), JOBS.len() + 1);
    assert!(get_output("--exec tables").contains("customers\n"));
    case.sql(&read_fixture(case, "changes.sql"));
    for (job, last_value, row_count) in JOBS {
        let definition = get_output(&format!("--show {job}"));
        let expected = format!("incremental.last.value = {last_value}\n");
        assert!(definition.contains(&expected), "{definition}");
        assert_eq!(execute_job(case, store, job), row_count, "{job}");
        assert_eq!(execute_job(case, store, job), 0, "{job}");
        verify_directory(case, job);

        let history = get_output(&format!("--history {job}"));
        let runs: Vec<Vec<_>> = history.lines().map(|run| run.split('\t').collect()).collect();
        assert_eq!([runs[1][0], runs[1][3], runs[1][5]], ["1", "succeeded", last_value]);
        assert_eq!(runs[3][0], "3");
    }
}

#[test]
fn sqlite_store_continues_from_each_watermark_type() {
    let case = create_case();
    restore_snapshot(&case, "jobs/sqlite.json", "");
    check_watermarks(&case, "");
}

#[test]
fn mysql_store_continues_from_each_watermark_type() {
    let case = create_case();
    restore_snapshot(&case, "jobs/mysql.json", "");
    let store = Case::new(&read_fixture(&case, "jobs/mysql.sql"));
    check_watermarks(&case, &shared_store(&store));
}

#[test]
fn pending_commit_imports_each_row_once() {
    for (state, row_count) in [
        ("before-record", 3),
        ("before-renames", 3),
        ("before-receipt", 3),
        ("with-receipt", 0),
        ("watermark-advanced", 0),
        ("receipt-removed", 0),
    ] {
        let case = create_case();
        case.sql(&read_fixture(&case, "changes.sql"));
        restore_snapshot(&case, &format!("jobs/pending/{state}.json"), "");
        assert_eq!(execute_job(&case, "", "by_id"), row_count, "{state}");
        verify_directory(&case, "by_id");
        assert!(!case.path(".by_id.sqooner").exists(), "{state}");
    }
}

#[test]
fn watermark_protects_the_last_overwritten_partition() {
    let case = create_case().with_hive(&HIVE_2);
    restore_snapshot(&case, "jobs/hive-partition.json", "");
    let location = format!("file://{}", case.path("daily").canonicalize().unwrap().display());
    create_hive_table(&case, "daily", "daily", &location);
    case.hql("ALTER TABLE daily ADD PARTITION (day='mon')");
    case.sql(&read_fixture(&case, "changes.sql"));

    let execute = format!("--exec daily -- --hive-database {}", case.database);
    case.job(&execute).fails_with(&["day=mon", "--hive-overwrite"]);
    case.job(&format!("{execute} --hive-partition-value tue")).succeeds();
    assert_eq!(
        case.hql("SELECT id, day FROM daily"),
        ["1|mon", "2|tue", "3|mon", "5|tue", "6|mon", "7|tue"]
    );
}
