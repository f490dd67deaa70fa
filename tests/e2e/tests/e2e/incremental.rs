//! Each new row is imported once: by a value that a script passes on, or by a saved job's mark.

use sqooner_testbed::Sqoop;

use crate::support::*;
use crate::user_commands::{keywords, sqoop};

const IDS: &str = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT)";
const TIMES: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT, at DATETIME)";
const BY_ID: &str = "--table t --incremental append --check-column id";
const BY_TIME: &str = "--table t --columns id,v --incremental lastmodified --check-column at";

/// The three lines that tell the next run's flags.
fn hint(log: &str) -> Vec<&str> {
    let lines = log.lines().filter_map(|line| line.split_once("INFO tool.ImportTool: "));
    lines.map(|(_, text)| text).filter(|text| text.trim_start().starts_with("--")).collect()
}

fn next_value(outcome: Outcome) -> String {
    hint(&outcome.stderr)[2].trim_start_matches("  --last-value ").to_owned()
}

#[test]
fn a_users_command_runs() {
    let mut case = Case::new("").with_hdfs();
    let target = case.target();
    case.database = "mysql".into();
    let line = format!(
        "sqoop import $C --table help_keyword --target-dir {target} --incremental append --check-column help_keyword_id -m1"
    );
    let highest = next_value(sqoop(&case, &format!("{line} --last-value 500")).succeeds());
    assert_eq!(highest, case.sql("SELECT MAX(help_keyword_id) FROM help_keyword").trim());
    let again = sqoop(&case, &format!("{line} --last-value {highest}")).succeeds();
    assert!(hint(&again.logs("No new rows detected since last import.").stderr).is_empty());
    assert_eq!(hdfs_names(&HDFS, &target), ["_SUCCESS", "part-m-00000"]);
    assert_eq!(
        sorted(HDFS.fs(&["-cat", &format!("{target}/*")]).unwrap().lines()),
        keywords("CONCAT(help_keyword_id, ',', name)", "WHERE help_keyword_id > 500")
    );
}

#[test]
fn the_rows_and_the_hint_are_sqoops() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, money DECIMAL(6, 2), day DATE, at DATETIME(3));
         INSERT INTO t VALUES (1, 1.5, '2020-01-01', '2020-01-01 10:00:00'), (2, 2.5, '2020-01-02', '2020-01-01 10:00:01.250')",
    );
    let real = Sqoop::fetch().unwrap();
    real.turn_log_on().unwrap();
    let starts = [
        ("append", "id", "1"),
        ("append", "money", "1.5"),
        ("append", "day", "2020-01-01"),
        ("append", "at", "2020-01-01 10:00:00"),
        ("lastmodified", "at", "2020-01-01 10:00:00"),
    ];
    for (mode, column, last) in starts {
        let flags = format!(
            "--table t --columns id -m 1 --incremental {mode} --check-column {column} --last-value '{last}'"
        );
        let [ours, theirs] =
            ["ours", "theirs"].map(|side| case.path(&format!("{side}-{mode}-{column}")));
        let log = case.command("import", &flags).arg("--target-dir").arg(&ours).succeeds().stderr;
        let mut peer = real.command("import", "file:///", &MYSQL, &case.database);
        let said = peer.args(words(&flags)).arg("--target-dir").arg(&theirs).output().unwrap();
        let peers_log = String::from_utf8([said.stdout, said.stderr].concat()).unwrap();
        // The clock has moved on between the two.
        let masked = |line: &&str| match mode {
            "append" => line.to_string(),
            _ => line.replace(|digit: char| digit.is_ascii_digit(), "0"),
        };
        let [hint, peers_hint] =
            [&log, &peers_log].map(|log| hint(log).iter().map(masked).collect::<Vec<_>>());
        assert_eq!((hint.len(), &hint), (3, &peers_hint), "{peers_log}");
        let rows = [ours, theirs]
            .map(|directory| std::fs::read_to_string(directory.join("part-m-00000")).unwrap());
        assert_eq!(rows[0], rows[1]);
    }
}

#[test]
fn a_limit_takes_rows_in_order_with_their_ties() {
    for server in both_servers() {
        let types = [
            ("BIGINT UNSIGNED", "18446744073709551000 + k", "append"),
            ("DECIMAL(9, 3)", "k / 8 - 1", "append"),
            ("FLOAT", "k / 10 - 0.15", "append"),
            ("DATE", "DATE '2020-02-27' + INTERVAL k DAY", "lastmodified --append"),
            (
                "TIMESTAMP(6) NULL",
                "TIMESTAMP '2020-01-01 00:00:00' + INTERVAL k MICROSECOND",
                "lastmodified --append",
            ),
            (
                "DATETIME",
                "TIMESTAMP '2020-01-01 23:59:57' + INTERVAL k SECOND",
                "lastmodified --append",
            ),
        ];
        for (of, value, mode) in types {
            let setup = format!(
                "CREATE TABLE t (id INT PRIMARY KEY, c {of}) SELECT n AS id, {value} AS c FROM (SELECT n, (12 - n) DIV 3 AS k FROM {}) x",
                numbers(12)
            );
            let flags = format!(
                "--table t --columns id --check-column c --limit 4 --validate --incremental {mode}"
            );
            let (scripted, saved, mut last) =
                (Case::on(server, &setup), Case::on(server, &setup), String::new());
            saved.save(&flags);
            for expected in [7..=12, 1..=12] {
                last = format!(
                    "--last-value '{}'",
                    next_value(scripted.import(&format!("{flags} {last}")).succeeds())
                );
                assert_eq!(saved.exec(), 6, "{of}");
                assert_eq!(
                    [scripted.lines(), saved.lines()],
                    [sorted(expected.clone()), sorted(expected)],
                    "{of}"
                );
            }
            scripted.import(&format!("{flags} {last}")).succeeds().logs("No new rows");
            assert_eq!(saved.exec(), 0);
        }
    }
}

#[test]
fn an_id_that_commits_late_is_imported_once() {
    for server in both_servers() {
        let case = Case::on(server, IDS);
        case.save(BY_ID);
        let first = case.begin("INSERT INTO t (v) VALUES (1)");
        case.sql("INSERT INTO t (v) VALUES (2)");
        let third = case.begin("INSERT INTO t (v) VALUES (3), (4)");
        case.sql("INSERT INTO t (v) VALUES (5)");
        assert_eq!((case.exec(), case.last_value().unwrap()), (2, "5".into()));
        third.commit();
        assert_eq!(case.exec(), 2);
        first.commit();
        assert_eq!([case.exec(), case.exec()], [1, 0]);
        case.verify("--table t");
    }
}

#[test]
fn a_time_that_commits_late_is_imported_once() {
    for flags in ["--append", "--merge-key id"] {
        let case = Case::new(TIMES);
        case.save(&format!("{BY_TIME} {flags}"));
        let late = case.begin("INSERT INTO t VALUES (1, 1, '2020-01-01 10:00:00')");
        case.sql("INSERT INTO t VALUES (2, 2, '2020-01-01 10:00:01')");
        assert_eq!(case.exec(), 1);
        late.commit();
        assert_eq!([case.exec(), case.exec()], [1, 0]);
        assert_eq!(case.lines(), ["1,1", "2,2"]);

        // Within the same second, and then back again.
        for value in [9, 2] {
            case.sql(&format!("UPDATE t SET v = {value} WHERE id = 2"));
            assert_eq!(case.exec(), 1);
        }
        case.sql("ALTER TABLE t ADD added INT");
        assert_eq!(case.exec(), 0);
    }
}

#[test]
fn equal_rows_of_a_table_without_a_key_are_counted() {
    let case = Case::new(
        "CREATE TABLE t (batch INT NOT NULL, v INT); INSERT INTO t VALUES (1, 1), (1, 1), (2, 1)",
    );
    case.save("--table t --incremental append --check-column batch");
    assert_eq!(case.exec(), 3);
    case.sql("INSERT INTO t VALUES (1, 1), (2, 1), (2, 1)");
    assert_eq!([case.exec(), case.exec()], [3, 0]);
    case.verify("--table t");
}

#[test]
fn many_gaps_are_asked_for_in_few_ranges() {
    let case = Case::new(&format!("{IDS}; INSERT INTO t (id) SELECT 2 * n FROM {}", numbers(3000)));
    case.save(BY_ID);
    assert_eq!(case.exec(), 3000);
    case.sql("INSERT INTO t VALUES (-5, 1), (7, 1), (5999, 1), (6001, 1)");
    assert_eq!([case.exec(), case.exec()], [4, 0]);
    case.verify("--table t");
}

#[test]
fn past_the_window_nothing_is_read_again() {
    for flags in [BY_ID, "--table t --incremental lastmodified --check-column at --append"] {
        let case = Case::new(&format!(
            "{TIMES}; INSERT INTO t VALUES (1, 1, '2020-01-01'), (3, 1, '2020-01-01')"
        ));
        case.save(&format!("{flags} --late-window 1"));
        case.exec();
        case.sql("DO SLEEP(2); INSERT INTO t VALUES (2, 1, '2020-01-01')");
        // However long it is until the next run, that one still looks.
        assert_eq!(case.exec(), 1);
        assert!(!case.job("--exec j").succeeds().stderr.contains("Reading with"));
    }
}

#[test]
fn rows_without_a_value_are_imported_once_or_named() {
    for server in both_servers() {
        let setup = format!(
            "{TIMES}; INSERT INTO t VALUES (1, 1, NULL), (2, 2, '0000-00-00'), (3, 3, '2020-01-01'), (4, 4, '2999-01-01')"
        );
        let case = Case::on(server, &setup);
        case.save(&format!("{BY_TIME} --append"));
        assert_eq!(case.exec(), 3);
        case.sql("INSERT INTO t VALUES (5, 5, NULL), (6, 6, NOW())");
        assert_eq!([case.exec(), case.exec()], [2, 0]);
        assert_eq!(case.lines(), ["1,1", "2,2", "3,3", "5,5", "6,6"]);
        case.import(&format!("{BY_TIME} --append --last-value 2990-01-01"))
            .succeeds()
            .logs("3 row(s) have no value in `at`");
    }
}

#[test]
fn an_emptied_table_keeps_the_mark() {
    let case = Case::new(&format!("{IDS}; INSERT INTO t VALUES (1, 1), (2, 2)"));
    case.save(BY_ID);
    case.exec();
    case.sql("DELETE FROM t");
    case.job("--exec j").succeeds().logs("No row reaches the last value");
    assert_eq!(case.last_value().unwrap(), "2");
    case.sql("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)");
    assert_eq!(case.exec(), 1);
}

#[test]
fn a_query_and_a_filter_are_narrowed_from_outside() {
    for source in [
        "--query 'SELECT id, v FROM t WHERE v = 1 OR v = 3 AND $CONDITIONS'",
        "--table t --where 'v = 1 OR v = 3'",
    ] {
        let case = Case::new(&format!("{IDS}; INSERT INTO t (v) VALUES (1), (2), (3), (1), (2)"));
        let flags = format!("{source} --incremental APPEND --check-column ID --last-value 1");
        assert_eq!(next_value(case.import(&flags).succeeds()), "4");
        assert_eq!(case.lines(), ["3,3", "4,1"]);
    }
}

#[test]
fn what_would_lose_rows_is_refused() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, at DATETIME); INSERT INTO t VALUES (1, 'a', '2020-01-01')",
    );
    case.import(BY_TIME).succeeds();
    let refusals = [
        (BY_TIME.to_owned(), "--merge-key"),
        (format!("{BY_ID} --delete-target-dir"), "cannot be used with"),
        (format!("{BY_ID} --hive-import --hive-overwrite"), "only the new rows"),
        (format!("{BY_TIME} --hive-import"), "needs --merge-key"),
        (format!("{BY_ID} --last-value '1 OR 1'"), "is no value of `id`"),
        (format!("{BY_TIME} --append --last-value 01/02/2020"), "2024-12-31"),
        ("--table t --incremental append --check-column v".into(), "does not tell new from old"),
        ("--table t --incremental lastmodified --check-column id".into(), "no DATE"),
        ("--table t --incremental append".into(), "--check-column"),
        (
            "--query 'SELECT * FROM t LIMIT 5' --incremental append --check-column id".into(),
            "--limit",
        ),
    ];
    for (flags, phrase) in refusals {
        case.import(&flags).fails_with(&[phrase]);
    }
    assert_eq!(case.lines(), ["1,a"]);
}

#[test]
fn hbase_gets_only_the_changed_rows() {
    let case = Case::new(&format!(
        "{TIMES}; INSERT INTO t VALUES (1, 1, '2020-01-01'), (2, 2, '2020-01-01')"
    ))
    .with_hbase();
    let flags =
        format!("{BY_TIME} --hbase-table {} --column-family f --hbase-create-table", case.database);
    case.save(&flags);
    assert_eq!(case.exec(), 2);
    case.sql("UPDATE t SET v = 7, at = NOW() WHERE id = 2");
    assert_eq!([case.exec(), case.exec()], [1, 0]);
    assert_eq!(
        sorted(HBASE.ask(&format!("cells {}", case.database)).unwrap()),
        ["1 f:v=1", "2 f:v=7"]
    );
}

#[test]
fn a_partition_is_overwritten_only_once() {
    let case = Case::new(&format!("{IDS}; INSERT INTO t VALUES (1, 1)")).with_hive(&HIVE_2);
    case.save(&format!(
        "{BY_ID} --hive-import --hive-database {} --hive-overwrite --hive-partition-key day --hive-partition-value mon",
        case.database
    ));
    assert_eq!([case.exec(), case.exec()], [1, 0]);
    case.sql("INSERT INTO t VALUES (2, 2)");
    case.job("--exec j").fails_with(&["holds the last run's rows"]);
    case.job("--exec j -- --hive-partition-value tue").succeeds();
    assert_eq!(case.hql("SELECT * FROM t"), ["1|1|mon", "2|2|tue"]);
}
