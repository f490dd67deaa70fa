//! No value is changed unnoticed, and bad rows can be set aside.

use crate::export::PAIRS;
use crate::support::*;

#[test]
fn the_server_changes_no_value_unnoticed_whatever_its_mode() {
    for server in both_servers() {
        for (definition, value, stored) in [
            ("TINYINT(1)", "2", Some("2")),
            ("TINYINT(1)", "true", Some("1")),
            ("TEXT CHARACTER SET utf8mb4", "🕶\u{fe0f}", Some("🕶\u{fe0f}")),
            ("INT AUTO_INCREMENT UNIQUE", "0", Some("0")),
            ("ENUM('2', '1')", "1", Some("1")),
            ("TEXT CHARACTER SET utf8mb3", "🕶\u{fe0f}", None),
            ("TEXT CHARACTER SET latin1", "药", None),
            ("VARCHAR(2)", "abc", None),
            ("VARCHAR(2)", "ab ", None),
            ("MEDIUMINT", "8388608", None),
            ("INT", "1.5", None),
            ("INT NOT NULL", "null", None),
            ("TIMESTAMP NOT NULL", "null", None),
            ("TIMESTAMP NULL", "1960-01-01 00:00:00", None),
            ("DECIMAL(3, 1)", "99.96", None),
            ("DATE", "01/02/03", None),
            ("DATE", "2020-01-02 03:04:05", None),
            ("YEAR", "20", None),
            ("ENUM('a', 'b')", "2", None),
            ("SET('a', 'b')", "c", None),
            ("BIT(2)", "4", None),
        ] {
            let mut case = Case::on(server, &format!("CREATE TABLE t (id INT, v {definition})"));
            case.parameters += "&sessionVariables=sql_mode=''";
            case.write("in/a", &format!("\n1,{value}\n"));
            match stored {
                Some(_) => case.export("").succeeds(),
                None => case
                    .export("")
                    .fails_with(&["column `v` in line 2 of file:///", "no row was written"]),
            };
            assert_eq!(
                case.rows("t"),
                stored.map_or(String::new(), |stored| format!("1\t{stored}\n")),
                "{definition}"
            );
        }
    }
}

#[test]
fn fractions_are_rounded_as_mysql_does_and_counted() {
    for server in both_servers() {
        let case = Case::on(
            server,
            "CREATE TABLE t (m DECIMAL(4, 2), at DATETIME, clock TIME(1), f DOUBLE(5, 1))",
        );
        case.write("in/a", "-1.005,2020-12-31 23:59:59.5,-00:00:00.25,1.26\n1.5000,2020-01-01 00:00:00.0,00:00:01,2.5\n");
        case.export("").succeeds().logs("Column `m` of `t`: 1 values rounded");
        assert_eq!(
            case.rows("t"),
            "-1.01\t2021-01-01 00:00:00\t-00:00:00.3\t1.3\n1.50\t2020-01-01 00:00:00\t00:00:01.0\t2.5\n"
        );
        let counters = case.report()["export"]["counters"].as_array().unwrap().clone();
        assert!(counters.len() == 4 && counters.iter().all(|counter| counter["count"] == 1));
    }
}

#[test]
fn bad_rows_can_be_set_aside_mended_and_exported_again() {
    let case = Case::new(PAIRS);
    case.write(
        "in/a.csv",
        "a,id\r\nfine,2\r\n\"two\nlines\",x\r\nagain,1\r\nfar too long,3\r\nfine,4",
    );
    case.export("--csv --max-errors 2 --rejects bad").fails_with(&["more than 2 rows are bad"]);
    assert!(case.rows("t") == "1\tz\ta\n" && !case.path("bad").exists());

    case.export("--csv --max-errors 3 --rejects bad").succeeds().logs("3 bad row(s) are set aside");
    assert_eq!(case.counts(), [2, 0, 0, 0, 0, 3]);
    let reasons = std::fs::read_to_string(case.path("bad/_ERRORS")).unwrap();
    assert!(
        ["column `id` in line 3 of", "\nline 5 of", "column `a` in line 6 of"]
            .iter()
            .all(|place| reasons.contains(place)),
        "{reasons}"
    );
    let bad = std::fs::read_to_string(case.path("bad/part-r-00000")).unwrap();
    case.write(
        "bad/part-r-00000",
        &bad.replace(",x", ",5").replace(",1", ",6").replace("far too ", ""),
    );
    case.command("export", "--table t --export-dir bad").succeeds();
    assert_eq!(
        case.sql("SELECT id, a FROM t WHERE id IN (3, 5, 6)"),
        "3\tlong\n5\ttwo\\nlines\n6\tagain\n"
    );
}

#[test]
fn bad_rows_of_parquet_are_set_aside_as_json_lines() {
    let case = Case::new(
        "CREATE TABLE s (id TEXT, day DATE); INSERT INTO s VALUES ('1', NULL), ('two', '2020-01-02'); CREATE TABLE t (id INT, day DATE)",
    );
    case.command("import", "--table s --target-dir in --as-parquetfile").succeeds();
    case.export("").fails_with(&["column `id` in row 2 of", "`two` does not fit"]);
    case.export("--max-errors 1 --rejects bad").succeeds();
    assert_eq!(
        std::fs::read_to_string(case.path("bad/part-r-00000")).unwrap(),
        "{\"id\":\"two\",\"day\":\"2020-01-02\"}\n"
    );
    case.write("bad/part-r-00000", "{\"id\":\"2\",\"day\":\"2020-01-02\"}\n");
    case.command("export", "--table t --export-dir bad").succeeds();
    assert_eq!(case.rows("t"), "1\tNULL\n2\t2020-01-02\n");
}

#[test]
fn a_value_that_the_server_only_warns_about_stops_the_job() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, v TINYTEXT)");
    let value = |id| if id == 150 { format!("x{:300}", "") } else { "x".to_owned() };
    case.write("in/a", &(1..=1000).map(|id| format!("{id},{}\n", value(id))).collect::<String>());
    case.export("").fails_with(&["the server changed a value", "column 'v'"]);
    assert_eq!(case.rows("t"), "");
}
