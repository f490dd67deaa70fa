//! A late commit is found however many rows or gaps lie above it.

use crate::jobs::shared_store;
use crate::support::*;

/// Imports `row_count` rows whose check column has the value `expression` of their number `n`.
/// A row with the number 0 then commits late, and must be the only one that the next run imports.
fn check_late_row(
    column: &str,
    expression: &str,
    mode: &str,
    row_count: u32,
    store: &str,
) -> Case<'static> {
    let case = Case::new(&format!(
        "CREATE TABLE t (checked {column}, n INT); INSERT INTO t SELECT {expression}, n FROM {}",
        numbers(row_count)
    ));
    let flags = format!(
        "--table t --columns n --incremental {mode} --check-column checked --target-dir out"
    );
    case.job(&format!("{store} --create j {}", case.saved_import(&flags))).succeeds();
    let execute_job = || {
        case.job(&format!("{store} --exec j")).succeeds();
        case.report()["tables"][0]["rows"].clone()
    };
    let late =
        case.begin(&format!("INSERT INTO t SELECT {expression}, n FROM (SELECT 0 AS n) late"));
    assert_eq!(execute_job(), row_count);
    late.commit();
    assert_eq!(execute_job(), 1);
    assert_eq!(parts_in(&case.path("out")).last().unwrap(), "0\n");
    case
}

#[test]
fn late_time_is_found_below_510_000_rows() {
    let store_case = Case::new("");
    let store = shared_store(&store_case);
    let time = "TIMESTAMP '2020-01-01 00:00:00' + INTERVAL n DIV 1000 SECOND";
    let case = check_late_row("DATETIME", time, "lastmodified --append", 510_000, &store);

    // No statement holds the whole watermark, and only the current one is kept.
    let statistics =
        "SELECT COUNT(DISTINCT value_id), COUNT(*) > 4, MAX(LENGTH(content)) FROM sqooner_chunks";
    assert_eq!(store_case.sql(statistics), "1\t1\t1048576\n");
    case.job(&format!("{store} --delete j")).succeeds();
    assert_eq!(store_case.rows("sqooner_chunks"), "");
}

#[test]
fn late_null_is_found_among_510_000_others() {
    check_late_row("DATETIME", "NULL", "lastmodified --append", 510_000, "");
}

#[test]
fn late_number_is_found_below_110_000_rows() {
    check_late_row("BIGINT", "n DIV 2", "append", 110_000, "");
}

#[test]
fn late_id_is_found_below_110_000_gaps() {
    check_late_row("BIGINT PRIMARY KEY", "2 * n", "append", 110_000, "");
}

#[test]
fn zero_late_window_keeps_the_watermark_small() {
    for column in ["BIGINT PRIMARY KEY", "BIGINT"] {
        let case = Case::new(&format!(
            "CREATE TABLE t (id {column}) SELECT 2 * n AS id FROM {}",
            numbers(5000)
        ));
        let store = shared_store(&case);
        let import =
            case.saved_import("--table t --incremental append --check-column id --target-dir out");
        case.job(&format!("{store} --create j {import}")).succeeds();
        case.job(&format!("{store} --exec j -- --late-window 0")).succeeds();
        assert_eq!(case.sql("SELECT LENGTH(mark) < 1000 FROM sqooner_jobs"), "1\n");
        case.sql("INSERT INTO t VALUES (10001)");
        case.job(&format!("{store} --exec j")).succeeds().logs("Retrieved 1 records.");
    }
}
