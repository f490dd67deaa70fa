//! Each row is imported once across a change of the UTC offset. `SET timestamp` sets the clock.

use sqooner_testbed::MySql;

use crate::support::*;

/// 2023-11-05 02:00 EDT, when the clock returns to 01:00.
const FALL_BACK: i64 = 1_699_164_000;
/// 2024-03-10 02:00 EST, when the clock skips to 03:00.
const SPRING_FORWARD: i64 = 1_710_054_000;
/// Enough rows that the server reads a short range through the index.
const OLD_ROW_COUNT: u32 = 2000;
const SOURCE: &str = "--table t --columns id --check-column at -m 1";

/// Creates the table `t`, and a time zone that is named like the database and has New York's rules.
fn create_case(server: &'static MySql, column_type: &str) -> Case<'static> {
    let case = Case::on(server, "");
    case.sql(&format!(
        "INSERT INTO mysql.time_zone (Use_leap_seconds) VALUES ('N'); SET @zone = LAST_INSERT_ID();
         INSERT INTO mysql.time_zone_name VALUES (DATABASE(), @zone);
         INSERT INTO mysql.time_zone_transition_type VALUES (@zone, 0, -18000, 0, 'EST'), (@zone, 1, -14400, 1, 'EDT');
         INSERT INTO mysql.time_zone_transition VALUES (@zone, 1678604400, 1), (@zone, {FALL_BACK}, 0), (@zone, {SPRING_FORWARD}, 1);
         CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, at {column_type} NOT NULL DEFAULT CURRENT_TIMESTAMP, pad CHAR(99), KEY (at));
         INSERT INTO t (at) SELECT TIMESTAMP '2023-06-01 00:00:00' + INTERVAL n HOUR FROM {}; ANALYZE TABLE t",
        numbers(OLD_ROW_COUNT)
    ));
    case
}

fn insert_rows(case: &Case, instants: impl IntoIterator<Item = i64>) {
    let inserts = instants
        .into_iter()
        .map(|instant| format!("SET timestamp = {instant}; INSERT INTO t () VALUES ();"));
    case.sql(&format!("SET time_zone = '{}'; {}", case.database, inserts.collect::<String>()));
}

fn set_clock(case: &mut Case, instant: i64) {
    case.parameters = format!(
        "useSSL=false&sessionVariables=time_zone=%27{}%27,timestamp={instant}",
        case.database
    );
}

fn execute_job(case: &Case, name: &str) {
    case.job(&format!("--exec {name} -- --connect {}", case.url())).succeeds();
}

#[track_caller]
fn check_all_rows(case: &Case, directory: &str) {
    let expected = sorted(case.sql("SELECT id FROM t").lines());
    let actual = lines_in(&case.path(directory));
    let missing: Vec<_> = expected.iter().filter(|id| actual.binary_search(id).is_err()).collect();
    assert!(
        actual == expected,
        "{directory} has {} of {} rows, and lacks {missing:?}",
        actual.len(),
        expected.len()
    );
}

/// Inserts a row every five minutes around the transition, and runs each job at random times.
fn check_repeated_hour(mut case: Case, seed: u64) {
    let modes = [
        ("append", "--incremental append"),
        ("lastmodified", "--incremental lastmodified --append"),
        ("merge", "--incremental lastmodified --merge-key id"),
    ];
    for (name, mode) in modes {
        let import = case
            .saved_import(&format!("{SOURCE} {mode} --late-window 60 --target-dir saved-{name}"));
        case.job(&format!("--create {name} {import}")).succeeds();
    }
    let mut last_values = modes.map(|_| "0".to_owned());
    let mut random = fastrand::Rng::with_seed(seed);
    let mut instant = FALL_BACK - 4500;
    while instant < FALL_BACK + 4500 {
        let row_count = random.i64(1..=6);
        insert_rows(&case, (1..=row_count).map(|index| instant + 300 * index));
        instant += 300 * row_count;
        set_clock(&mut case, instant + random.i64(1..300));
        for ((name, mode), last_value) in modes.iter().zip(&mut last_values) {
            execute_job(&case, name);
            check_all_rows(&case, &format!("saved-{name}"));
            let flags = format!("{SOURCE} {mode} --last-value '{last_value}' --report report.json");
            case.command("import", &format!("{flags} --target-dir unsaved-{name}")).succeeds();
            *last_value = case.report()["incremental"]["last_value"].as_str().unwrap().to_owned();
        }
        check_all_rows(&case, "unsaved-merge");
    }
    for (name, _) in modes {
        check_all_rows(&case, &format!("unsaved-{name}"));
    }
}

#[test]
fn datetime_rows_of_the_repeated_hour_are_imported_once() {
    check_repeated_hour(create_case(&MYSQL, "DATETIME"), 1);
}

#[test]
fn timestamp_rows_of_the_repeated_hour_are_imported_once() {
    for (server, seed) in both_servers().into_iter().zip(2..) {
        check_repeated_hour(create_case(server, "TIMESTAMP"), seed);
    }
}

#[test]
fn merge_from_an_ambiguous_last_value_reads_both_occurrences() {
    let mut case = create_case(&MYSQL, "TIMESTAMP");
    case.sql("TRUNCATE t");
    // 01:40 EDT and 01:10 EST, which both follow 01:30 EDT.
    insert_rows(&case, [FALL_BACK - 1200, FALL_BACK + 600]);
    set_clock(&mut case, FALL_BACK + 86_400);
    let mode = "--incremental lastmodified --merge-key id --last-value '2023-11-05 01:30:00'";
    case.import(&format!("{SOURCE} {mode}")).succeeds();
    assert_eq!(case.lines(), ["1", "2"]);
}

#[test]
fn late_window_spans_the_skipped_hour() {
    let mut case = create_case(&MYSQL, "DATETIME");
    case.save(&format!("{SOURCE} --incremental lastmodified --append"));
    insert_rows(&case, [SPRING_FORWARD + 300]);
    set_clock(&mut case, SPRING_FORWARD + 600);
    execute_job(&case, "j");
    // This row commits 20 minutes after its time, 01:55, while the clock shows 03:15.
    insert_rows(&case, [SPRING_FORWARD - 300]);
    set_clock(&mut case, SPRING_FORWARD + 900);
    execute_job(&case, "j");
    check_all_rows(&case, "data/out");
}

#[test]
fn limited_merge_by_date_reads_the_current_day_again() {
    let mut case = create_case(&MYSQL, "DATETIME");
    case.sql("CREATE TABLE days (id INT PRIMARY KEY, day DATE); INSERT INTO days VALUES (1, '2023-11-05')");
    set_clock(&mut case, FALL_BACK + 36_000);
    let flags = "--table days --columns id --incremental lastmodified --check-column day --merge-key id --limit 1";
    case.import(flags).succeeds();
    case.sql("INSERT INTO days VALUES (2, '2023-11-05')");
    let last_value = case.report()["incremental"]["last_value"].as_str().unwrap().to_owned();
    case.import(&format!("{flags} --last-value '{last_value}'")).succeeds();
    assert_eq!(case.lines(), ["1", "2"]);
}
