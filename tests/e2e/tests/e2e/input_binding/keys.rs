//! No row is matched or routed by a key that has lost information.

use std::fs;

use super::*;

fn get_writer_count(case: &Case) -> u64 {
    case.report()["export"]["writers"].as_u64().unwrap()
}

#[test]
fn rounded_key_never_matches_another_row() {
    for (column_type, existing, finer) in [
        ("DECIMAL(4, 2)", "1.00", "1.004"),
        ("DATETIME", "2024-01-01 00:00:01", "2024-01-01 00:00:00.6"),
        ("DOUBLE(4, 2)", "1.00", "1.004"),
    ] {
        let case = Case::new(&format!(
            "CREATE TABLE t (k {column_type} PRIMARY KEY, v TEXT); INSERT INTO t VALUES ('{existing}', 'old')"
        ));
        for format in ["", "--as-parquetfile"] {
            import_query(&case, &format!("SELECT '{finer}' AS k, 'new' AS v"), "in", format);
            for flags in
                ["--update-key k", "--strategy upsert", "--strategy upsert --commit-every 1"]
            {
                case.export(flags).fails_with(&["key column `k`", "would be rounded"]);
                assert_eq!(case.rows("t"), format!("{existing}\told\n"), "{flags}");
            }
        }
        case.sql("DELETE FROM t");
        case.export("").succeeds();
        assert_eq!(case.rows("t"), format!("{existing}\tnew\n"));
    }
}

#[test]
fn timestamp_keys_that_collapse_are_rejected() {
    let case = Case::new("CREATE TABLE t (k DATETIME PRIMARY KEY, v INT)");
    // Both instants are 01:30 in New York.
    run_pyarrow(
        &case,
        "def write_file(path, key, key_type):\n  \
           import os; os.makedirs(os.path.dirname(path))\n  \
           pq.write_table(pa.table({'k': pa.array([key], key_type), 'v': [1]}), path)\n\
         write_file('instants/old/a.parquet', 1730611800000, pa.timestamp('ms', 'UTC'))\n\
         write_file('instants/new/a.parquet', 1730615400000, pa.timestamp('ms', 'UTC'))\n\
         write_file('nanos/old/a.parquet', 1100, pa.timestamp('ns'))\n\
         write_file('nanos/new/a.parquet', 1200, pa.timestamp('ns'))\n\
         write_file('mixed/old/a.parquet', 1000, pa.int64())\n\
         write_file('mixed/new/a.parquet', 1000, pa.timestamp('ms'))",
    );
    let merge = |directory: &str, zone: &str| {
        let mut command = create_merge_command(&case, "--merge-key k");
        command.current_dir(case.path(directory)).env("TZ", zone).launch().end()
    };
    merge("nanos", "UTC").fails_with(&["key column `k`", "would be rounded"]);
    merge("mixed", "UTC").fails_with(&["`k` is a number in", "but a timestamp in"]);
    merge("instants", "America/New_York").fails_with(&["two instants have the local time"]);
    merge("instants", "UTC").succeeds().logs("of which 0 replace old ones");

    let mut export = case.command("export", "--table t --export-dir instants/* --strategy upsert");
    export.env("TZ", "America/New_York").fails_with(&["two instants have the local time"]);
    export.env("TZ", "UTC").succeeds();
    assert_eq!(case.rows("t"), "2024-11-03 05:30:00\t1\n2024-11-03 06:30:00\t1\n");
}

#[test]
fn merge_keys_that_differ_in_trailing_zeros_are_never_guessed() {
    let case = Case::new("");
    for (old, new) in [
        ("1.5,x,old\n", "1.50,x,new\n"),
        ("2020-01-02 03:04:05.0,x,old\n", "2020-01-02 03:04:05,x,new\n"),
        ("1.0,2,old\n", "1,2.0,new\n"),
    ] {
        case.write("old/part", old);
        case.write("new/part", new);
        create_merge_command(&case, "--merge-key a,b --columns a,b,v")
            .fails_with(&["trailing zeros"]);
        assert!(!fs::exists(case.path("out")).unwrap());
    }
    case.write("old/part", "1.1,old\n1.10,old\n");
    case.write("new/part", "1.10,new\n");
    create_merge_command(&case, "--merge-key a --columns a,v").succeeds();
    assert_eq!(lines_in(&case.path("out")), ["1.1,old", "1.10,new"]);
}

#[test]
fn last_row_wins_among_keys_that_the_server_treats_as_equal() {
    for server in both_servers() {
        for (columns, expected_writers) in [
            ("g INT, k VARCHAR(9) COLLATE utf8mb4_general_ci, v INT, PRIMARY KEY (k)", 1),
            ("g INT, k VARCHAR(9) COLLATE utf8mb4_general_ci, v INT, PRIMARY KEY (g, k)", 4),
        ] {
            let case = Case::on(server, &format!("CREATE TABLE t ({columns})"));
            let lines = (0..300).map(|n| format!("{0},e{n},1\n{0},é{n},2\n", n << 12));
            case.write("in/part", &lines.collect::<String>());
            case.export("-m 4 --strategy upsert --commit-every 10").succeeds();
            assert_eq!(case.sql("SELECT COUNT(*), SUM(v) FROM t"), "300\t600\n");
            assert_eq!(get_writer_count(&case), expected_writers, "{columns}");
        }
    }
}

#[test]
fn account_that_cannot_see_triggers_gets_one_writer() {
    for server in both_servers() {
        let case = Case::on(
            server,
            "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE audit (n SERIAL, id INT);
             CREATE TRIGGER log_row AFTER INSERT ON t FOR EACH ROW INSERT INTO audit (id) VALUES (NEW.id)",
        )
        .with_account("SELECT, INSERT");
        case.write("in/part", &(1..=20).map(|n| format!("{}\n", n << 12)).collect::<String>());
        case.export("-m 4").succeeds().logs("trigger");
        assert_eq!(get_writer_count(&case), 1);
        assert_eq!(case.sql("SELECT id FROM audit ORDER BY n"), drain_table(&case));

        case.sql("DROP TRIGGER log_row");
        for scope in ["t".to_owned(), format!("{}.*", case.database), "*.*".to_owned()] {
            case.sql(&format!("DELETE FROM t; GRANT TRIGGER ON {scope} TO {}", case.user));
            case.export("-m 4").succeeds();
            assert_eq!(get_writer_count(&case), 4, "{scope}");
            case.sql(&format!("REVOKE TRIGGER ON {scope} FROM {}", case.user));
        }
    }
}
