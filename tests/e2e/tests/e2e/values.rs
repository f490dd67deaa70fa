//! Values that tools of this kind damage.

use sqooner_testbed::{Flavor, MySql};

use crate::against_sqoop::EVERY_TYPE;
use crate::support::*;

fn one_column<'a>(server: &'a MySql, definition: &str, values: &[&str]) -> Case<'a> {
    let rows: Vec<_> =
        values.iter().zip(1..).map(|(value, id)| format!("({id}, {value})")).collect();
    Case::on(
        server,
        &format!(
            "CREATE TABLE t (id INT PRIMARY KEY, v {definition}); INSERT INTO t VALUES {}",
            rows.join(", ")
        ),
    )
}

#[test]
fn mariadb_gives_what_mysql_gives() {
    let [mysql, mariadb] = both_servers().map(|server| {
        Case::on(server, EVERY_TYPE).imported("--table every_type --mysql-delimiters")
    });
    assert_eq!(mariadb, mysql);
    let own_types = "CREATE TABLE t (u UUID, a INET6); INSERT INTO t VALUES ('123e4567-e89b-12d3-a456-426655440000', '::1')";
    assert_eq!(
        Case::on(&MARIADB, own_types).imported("--table t"),
        ["123e4567-e89b-12d3-a456-426655440000,::1"]
    );
}

#[test]
fn extreme_values_are_exact() {
    let cases: [(&str, &[&str], &[&str]); 9] = [
        ("BIGINT UNSIGNED", &["18446744073709551615", "9223372036854775808"], &[]),
        ("INT UNSIGNED", &["4294967295"], &[]),
        ("TINYINT UNSIGNED", &["255"], &[]),
        ("DECIMAL(30, 30)", &["-0.000000000000000000000000000001"], &[]),
        ("DECIMAL(4, 4)", &["-0.9999", "0.0000"], &[]),
        ("FLOAT", &["16777216", "0.1", "1.17549435e-38"], &["1.6777216E7", "0.1", "1.1754944E-38"]),
        ("BIT(64)", &["0", "48", "18446744073709551615"], &[]),
        ("TIME(6)", &["'-838:59:59'", "'25:00:00.000001'"], &["-838:59:59", "25:00:00.000001"]),
        ("JSON", &[r#"'"药🕶"'"#], &[r#""药🕶""#]),
    ];
    for server in both_servers() {
        for (definition, values, texts) in cases {
            let expected = sorted(if texts.is_empty() { values } else { texts });
            assert_eq!(
                one_column(server, definition, values)
                    .imported("--table t --columns v --split-by v"),
                expected
            );
        }
    }
}

#[test]
fn times_are_the_servers_whatever_the_clients_zone() {
    let server = MySql::start(Flavor::MySql, &["--default-time-zone=+08:00"]).unwrap();
    let mut case = Case::on(
        &server,
        "CREATE TABLE t (ts TIMESTAMP, dt DATETIME);
         INSERT INTO t VALUES ('2021-03-02 17:54:25', '2021-03-02 17:54:25'), ('2021-03-14 02:30:00', '2021-03-14 02:30:00')",
    );
    case.sql("SET GLOBAL sql_select_limit = 1");
    case.parameters += "&serverTimezone=UTC";
    case.import("--table t").env("TZ", "America/Chicago").succeeds();
    // The second time does not exist in Chicago. The server's row limit must not hide it either.
    assert_eq!(
        case.lines(),
        [
            "2021-03-02 17:54:25.0,2021-03-02 17:54:25.0",
            "2021-03-14 02:30:00.0,2021-03-14 02:30:00.0"
        ]
    );
}

#[test]
fn tinyint1_beyond_true_and_false_stops_with_a_hint() {
    for server in both_servers() {
        let mut case = one_column(server, "TINYINT(1)", &["0", "1", "2", "-1", "NULL"]);
        case.import("--table t --columns v -m 1").fails_with(&[
            "column `v` of the row with id = 3",
            "holds 2",
            "tinyInt1isBit=false",
        ]);
        assert!(case.beside_target().is_empty());
        case.parameters += "&tinyInt1isBit=false";
        assert_eq!(case.imported("--table t --columns v"), ["-1", "0", "1", "2", "null"]);
    }
}

#[test]
fn zero_dates_are_null_and_counted_and_impossible_ones_stop() {
    for server in both_servers() {
        let mut case = one_column(
            server,
            "DATETIME",
            &["0", "'2020-01-02'", "0", "'2021-02-30'", "'2021-00-00'"],
        );
        case.import("--table t --where id<4")
            .succeeds()
            .logs("Column `v` of `t`: 2 zero dates imported as NULL");
        assert_eq!(case.lines(), ["1,null", "2,2020-01-02 00:00:00.0", "3,null"]);
        assert_eq!(case.report()["tables"][0]["counters"][0]["count"], 2);
        assert_eq!(case.imported("--query 'SELECT v FROM t WHERE id = 1'"), ["null"]);

        case.import("--table t -m 1 --delete-target-dir").fails_with(&[
            "id = 4",
            "2021-02-30",
            "--map-column-java v=String",
        ]);
        let impossible = ["2021-00-00 00:00:00.0", "2021-02-30 00:00:00.0"];
        assert_eq!(
            case.imported("--table t --columns v --where id>3 --map-column-java v=String"),
            impossible
        );
        assert_eq!(
            case.imported("--table t --where id=1 --source-codec mysql:zero-dates=text"),
            ["1,0000-00-00 00:00:00.0"]
        );
        case.parameters += "&zeroDateTimeBehavior=round";
        assert_eq!(case.imported("--table t --where id=1"), ["1,0001-01-01 00:00:00.0"]);
        case.parameters += "&zeroDateTimeBehavior=EXCEPTION";
        case.import("--table t --where id=1 --delete-target-dir").fails_with(&["0000-00-00"]);
    }
}

#[test]
fn a_huge_first_column_arrives_whole_among_small_rows() {
    for server in both_servers() {
        // The third row fills one frame of the protocol exactly.
        let case = Case::on(
            server,
            "CREATE TABLE t (data LONGBLOB, id INT PRIMARY KEY);
             INSERT INTO t VALUES ('a', 1), (REPEAT('b', 20 << 20), 2), (REPEAT('c', 0xffffff - 10), 3), ('d', 4)",
        );
        let hex = |pair: &str, count: usize| format!("{pair} ").repeat(count).trim_end().to_owned();
        let expected = [
            "61,1".into(),
            hex("62", 20 << 20) + ",2",
            hex("63", 0xff_ffff - 10) + ",3",
            "64,4".into(),
        ];
        assert!(case.imported("--table t -m 1") == expected);
        case.import("--table t --plugin-memory 64 --delete-target-dir")
            .fails_with(&["larger than 8 MiB", "--plugin-memory"]);
    }
}

#[test]
fn a_value_that_could_not_be_read_back_stops_the_job() {
    let case = one_column(&MYSQL, "TEXT", &["'a,b'", r"'a\nb'", "'null'", "'\"q'", "''", "NULL"]);
    for (flags, hint) in [
        ("id=1", "--escaped-by"),
        ("id=2", "--hive-drop-import-delims"),
        ("id=3", "--null-string"),
        ("id=4 --enclosed-by \"", "--escaped-by"),
    ] {
        let row = format!("column `v` of the row with id = {}", &flags[3..4]);
        case.import(&format!("--table t --columns v --where {flags}")).fails_with(&[
            &row,
            hint,
            "--allow-ambiguous-text",
        ]);
        assert!(case.beside_target().is_empty());
    }
    assert_eq!(case.imported("--table t --where id=1 --allow-ambiguous-text"), ["1,a,b"]);
    assert_eq!(case.imported("--table t --where id>4 --null-string ''"), ["5,", "6,"]);
    assert_eq!(
        case.report()["tables"][0]["counters"][0]["what"],
        "values that equal the null token"
    );
    assert_eq!(
        case.imported(
            r"--table t --where id=6 --null-string \\N --escaped-by \\ --enclosed-by '~'"
        ),
        [r"~6~,\N"]
    );
}

#[test]
fn columns_are_in_table_order_without_invisible_ones() {
    for server in both_servers() {
        let table = "CREATE TABLE t (z INT, `order` INT INVISIBLE, a INT AS (z + 2)); INSERT INTO t (z, `order`) VALUES (1, 2)";
        assert_eq!(Case::on(server, table).imported("--table t"), ["1,3"]);
    }
}

#[test]
fn mislabelled_text_can_be_mended_and_a_lossy_mapping_stops() {
    let case = one_column(&MYSQL, "VARCHAR(20) CHARACTER SET latin1", &["_binary'药水 €'"]);
    assert_eq!(case.imported("--table t --source-codec mysql:utf8-in-latin1=v"), ["1,药水 €"]);
    let case = one_column(&MYSQL, "DECIMAL(4, 2)", &["12", "12.5"]);
    assert_eq!(case.imported("--table t --where id=1 --map-column-java v=Integer"), ["1,12"]);
    case.import("--table t --map-column-java v=Integer --delete-target-dir")
        .fails_with(&["id = 2", "`12.50` does not fit"]);
}

#[test]
fn computed_columns_keep_their_values() {
    for server in both_servers() {
        let case = one_column(server, "DECIMAL(10, 2)", &["1", "99999999.99"]);
        let query = "SELECT SUM(v), AVG(v), MAX(v) / 3, COUNT(*), NULL, 1e0, 0x41, -0.5, DATE(20200102), 1 || 0 FROM t";
        let expected =
            "100000000.99,50000000.495000,33333333.330000,2,null,1.0,41,-0.5,2020-01-02,1";
        assert_eq!(case.imported(&format!("--query '{query}'")), [expected]);
    }
}
