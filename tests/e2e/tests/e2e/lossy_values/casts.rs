//! Casts keep every value, or reject its row.

use crate::support::*;

const NUMBERS: &str = "CREATE TABLE t (id INT PRIMARY KEY, n INT, big BIGINT, price DECIMAL(30, 20), d DOUBLE, s TEXT, f FLOAT);
    INSERT INTO t VALUES (1, 16777216, 9007199254740992, 0.1, 0.5, '1.25', 123456792),
    (2, 16777217, 9007199254740993, 0.10000000000000000001, 0.123456789012, '1e-60', 1.5)";

#[test]
fn numeric_casts_reject_values_that_they_would_round() {
    let case = Case::new(NUMBERS);
    for (column, java_type, data_type, expected) in [
        ("n", "Float", "float32", "1.6777216E7"),
        ("big", "Double", "float64", "9.007199254740992E15"),
        ("price", "Double", "float64", "0.1"),
        ("price", "Float", "float32", "0.1"),
        ("d", "Float", "float32", "0.5"),
        ("s", "Float", "float32", "1.25"),
        ("f", "Long", "int64", "123456792"),
    ] {
        for cast in [
            format!("--map-column-java {column}={java_type}"),
            format!("--transform map:cast={column}={data_type}"),
        ] {
            let flags = format!("--table t -m 1 --columns {column} {cast}");
            assert_eq!(case.imported(&format!("{flags} --where id=1")), [expected], "{cast}");
            case.import(&format!("{flags} --delete-target-dir"))
                .fails_with(&[&format!("column `{column}` of the row with id = 2")]);
        }
    }
    for option in ["constant=x=16777217,cast=x=float32", "default=f=16777217"] {
        case.import(&format!("--table t --delete-target-dir --transform map:{option}"))
            .fails_with(&["`16777217` is not a number that float32 holds exactly"]);
    }
}

#[test]
fn hive_column_types_reject_values_that_they_would_round() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, s TEXT, whole TEXT, price DECIMAL(12, 2));
        INSERT INTO t VALUES (1, 16777216, '0.1', '7', 12.5), (2, 123456790, '16777217', '1.00000000000001', 1234567.89)",
    );
    let case = case.with_hive(&HIVE_2);
    for (column, hive_type, expected) in [
        ("n", "FLOAT", "1.6777216E7"),
        ("s", "FLOAT", "0.1"),
        ("whole", "INT", "7"),
        ("price", "FLOAT", "12.5"),
    ] {
        let flags = format!(
            "--table t -m 1 --columns {column} --hive-table t_{column} --as-parquetfile --map-column-hive {column}={hive_type}"
        );
        case.hive_import(&format!("{flags} --where id=1")).succeeds();
        case.hive_import(&flags).fails_with(&["the row with id = 2", "does not fit"]);
        assert_eq!(case.hql(&format!("SELECT * FROM t_{column}")), [expected]);
    }
}

#[test]
fn hive_column_types_over_hbase_are_checked() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, n INT) SELECT 1 AS id, 300 AS n");
    let case = case.with_hive(&HIVE_2).with_hbase();
    let flags =
        format!("--table t --hbase-table {} --column-family f --hbase-create-table", case.database);
    case.hive_import(&format!("{flags} --map-column-hive n=TINYINT"))
        .fails_with(&["`300` does not fit"]);
    assert!(case.hive_tables().is_empty());
    case.hive_import(&format!("{flags} --map-column-hive n=SMALLINT")).succeeds();
    assert_eq!(case.hive_columns("t"), ["id int", "n smallint"]);
}
