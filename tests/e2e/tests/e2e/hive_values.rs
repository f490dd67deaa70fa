//! Hive's own driver and Spark read back the values that MySQL holds.

use crate::against_sqoop::EVERY_TYPE;
use crate::support::*;

const FORMATS: [&str; 3] = ["textfile", "parquetfile", "avrodatafile"];

const SPECIAL_VALUES: &str = r"
    INSERT INTO every_type (id, big_u, whole_u, tiny_u, v, vb, dt6, day, clock, money) VALUES
    (6, 18446744073709551615, 4294967295, 255, 'null', 'QUJD', '2021-03-14 02:30:00.000001', '1582-10-15', '-838:59:59', -0.01);
    UPDATE every_type SET day = '1600-01-01', dt = '1600-01-01' WHERE id = 2";

/// Each column as an expression for MySQL and one for Hive, which give the same text but for zeros.
fn expressions(case: &Case) -> [String; 2] {
    let columns = case.sql("DESCRIBE every_type");
    let pairs = columns.lines().map(|line| {
        let [name, declared] = [0, 1].map(|index| line.split('\t').nth(index).unwrap());
        let is = |kinds: &str| kinds.split(' ').any(|kind| declared.contains(kind));
        match name {
            "flag" | "one_bit" => [format!("{name} + 0"), format!("CAST({name} AS INT)")],
            "latin" | "j" => {
                [format!("HEX(CONVERT({name} USING utf8mb4))"), format!("HEX({name})")]
            }
            _ if is("char text enum set binary blob geometry") => {
                [0; 2].map(|_| format!("HEX({name})"))
            }
            _ => [name.to_owned(), format!("CAST({name} AS STRING)")],
        }
    });
    let (mysql, hive): (Vec<_>, Vec<_>) = pairs.map(|[mysql, hive]| (mysql, hive)).unzip();
    [mysql.join(", "), hive.join(", ")]
}

fn without_spare_zeros(rows: Vec<String>) -> Vec<String> {
    let value = |text: &str| match text.parse::<f64>() {
        Ok(number) if text.len() < 24 && text.contains(['e', 'E', '.']) => number.to_string(),
        _ if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').into(),
        _ if text.len() > 1 && text.trim_matches('0').is_empty() => "0".into(),
        Ok(_) if text != "0" => text.trim_start_matches('0').into(),
        _ => text.to_owned(),
    };
    sorted(rows.iter().map(|row| row.split(['|', '\t']).map(value).collect::<Vec<_>>().join("|")))
}

#[test]
fn every_type_reads_back_in_hive_and_spark_and_exports_again() {
    on_both_hives(&format!("{EVERY_TYPE}{SPECIAL_VALUES}"), |case| {
        let [in_mysql, in_hive] = expressions(case);
        let expected = without_spare_zeros(sorted(
            case.sql(&format!("SELECT {in_mysql} FROM every_type")).lines(),
        ));
        assert_eq!(expected.len(), 6);
        for format in FORMATS {
            let mut import = case.hive_import(&format!(
                "--table every_type --hive-table {format} --as-{format} --validate"
            ));
            import.env("TZ", "America/Chicago").succeeds();
            assert_eq!(
                without_spare_zeros(case.hql(&format!("SELECT {in_hive} FROM {format}"))),
                expected,
                "{format}"
            );

            case.sql("DROP TABLE IF EXISTS back; CREATE TABLE back LIKE every_type");
            case.hive_export(format, "--table back").env("TZ", "Asia/Tokyo").succeeds();
            assert_eq!(
                case.sql(&format!("SELECT {in_mysql} FROM back")),
                case.sql(&format!("SELECT {in_mysql} FROM every_type")),
                "{format}"
            );
        }
        for rows in case.spark_sql(&FORMATS.map(|format| format!("SELECT {in_hive} FROM {format}")))
        {
            assert_eq!(without_spare_zeros(rows), expected);
        }
        let has = |table, columns: &[&str]| {
            columns.iter().all(|column| case.hive_columns(table).contains(&(*column).into()))
        };
        assert!(has(
            "textfile",
            &[
                "tiny_u smallint",
                "whole_u bigint",
                "big_u decimal(20,0)",
                "wide string",
                "dt6 string",
                "vb binary"
            ]
        ));
        assert!(has(
            "parquetfile",
            &["dt6 timestamp", "day date", "money decimal(10,2)", "f float"]
        ));
    });
}

#[test]
fn text_holds_line_breaks_delimiters_and_null_tokens() {
    let setup = r"CREATE TABLE t (id INT PRIMARY KEY, v TEXT, price DECIMAL(17, 2));
        INSERT INTO t (id, v) VALUES (1, 'a\nb'), (2, 'a\r\nb'), (3, CONCAT('a', CHAR(1))), (4, 'a\\'), (5, '\\N'), (6, ''), (7, NULL);
        UPDATE t SET price = 99999999999999.99";
    on_both_hives(setup, |case| {
        let expected = sorted(
            case.sql("SELECT CONCAT_WS('|', id, IFNULL(HEX(v), 'NULL'), price) FROM t").lines(),
        );
        for flags in ["", "-z", "--fields-terminated-by a --escaped-by ~ --null-string NA"] {
            case.hive_import(&format!("--table t {flags}")).succeeds();
            assert_eq!(case.hql("SELECT id, HEX(v), price FROM t"), expected, "{flags}");

            // The directory says how to read it.
            case.sql("DROP TABLE IF EXISTS back; CREATE TABLE back LIKE t");
            case.command("export", &format!("--table back --export-dir {}/t", case.warehouse()))
                .succeeds();
            assert_eq!(case.rows("back"), case.rows("t"));
            case.hql("DROP TABLE t");
        }
    });
}

#[test]
fn a_value_that_hive_would_change_stops_the_job() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, bits BIT(8), tiny TINYINT UNSIGNED, price DECIMAL(20, 2), name TEXT, day DATE, dt DATETIME(6));
        INSERT INTO t VALUES (1, 1, 127, 12.5, '药水', '2020-01-02', '2020-01-02 03:04:05.678'),
        (2, 2, 128, 123456789012345678.91, 'a\nb', '1000-01-01', '2020-01-02 03:04:05.678901')";
    on_both_hives(setup, |case| {
        for (column, definition, shown, reason) in [
            ("bits", "BOOLEAN)", "true", "`2` does not fit"),
            ("tiny", "TINYINT)", "127", "`128` does not fit"),
            ("price", "DOUBLE)", "12.5", "`123456789012345678.91` does not fit"),
            ("name", "VARCHAR(2)) STORED AS PARQUET", "药水", "is too long"),
            ("name", "STRING)", "药水", "--hive-drop-import-delims"),
            ("day", "DATE) STORED AS PARQUET", "2020-01-02", "before 1582"),
            ("dt", "TIMESTAMP) STORED AS AVRO", "2020-01-02 03:04:05.678", "no whole millisecond"),
            // As Sqoop's Parquet has it.
            ("dt", "BIGINT) STORED AS PARQUET", "1577934245678", "no whole millisecond"),
        ] {
            case.hql(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({column} {definition}"));
            let import = |flags| {
                case.hive_import(&format!("--table t --columns {column} --hive-overwrite {flags}"))
            };
            import("--where id=1 --validate").env("TZ", "UTC").succeeds();
            import("").fails_with(&[&format!("column `{column}` of the row with id = 2"), reason]);
            assert_eq!(case.hql("SELECT * FROM t"), [shown]);
        }
    });
}

#[test]
fn zero_dates_and_tinyint1_are_not_hidden() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1), day DATE) SELECT 1 AS id, 2 AS flag, '0000-00-00' AS day",
    );
    let mut case = case.with_hive(&HIVE_2);
    case.hive_import("--table t").fails_with(&["tinyInt1isBit=false"]);
    assert!(case.hive_tables().is_empty());
    case.parameters += "&tinyInt1isBit=false";
    case.hive_import("--table t").succeeds().logs("Column `day` of `t`: 1 zero dates");
    assert_eq!(case.hql("SELECT * FROM t"), ["1|2|NULL"]);
}
