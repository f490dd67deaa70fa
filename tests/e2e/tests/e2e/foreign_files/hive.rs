//! Exports of Hive tables, compared with what Hive itself reads.

use super::avro_builder::{build_file, build_schema, encode_bytes, encode_longs};
use super::*;

const TIME_COLUMNS: &str = "(id INT, `day` DATE, `at` TIMESTAMP)";

/// Creates an external table over a copy of the local directory `table`.
fn upload_table(case: &Case, table: &str, definition: &str, properties: &str) {
    let location = format!("{}/{table}", case.warehouse());
    HDFS.fs(&["-put", case.path(table).to_str().unwrap(), &location]).unwrap();
    case.hql(&format!(
        "CREATE EXTERNAL TABLE {table} {definition} LOCATION '{location}' {properties}"
    ));
}

fn create_avro_table(case: &Case, table: &str, columns: &str, properties: &str, files: &[Vec<u8>]) {
    for (index, bytes) in files.iter().enumerate() {
        write_bytes(case, &format!("{table}/{index}.avro"), bytes);
    }
    upload_table(case, table, &format!("{columns} STORED AS AVRO"), properties);
}

fn declare_schema(fields: &str) -> String {
    format!("TBLPROPERTIES ('avro.schema.literal'='{}')", build_schema(fields).replace('\n', ""))
}

/// Exports `hive_table` into `t`, and returns the rows in the form of [`Case::hql`].
#[track_caller]
fn export_table(case: &Case, hive_table: &str) -> Vec<String> {
    case.sql("DELETE FROM t");
    case.hive_export(hive_table, "--table t").env("TZ", "UTC").succeeds();
    sorted(case.rows("t").replace('\t', "|").lines())
}

#[test]
fn avro_table_times_equal_hives() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME)");
    let case = case.with_hive(&HIVE_4);
    let mut metadata_sets = vec![Vec::new()];
    for zone in ["Asia/Tokyo", "America/Los_Angeles", "Asia/Shanghai", "GMT+08:00"] {
        for (proleptic, legacy) in [("true", "false"), ("false", "false"), ("false", "true")] {
            metadata_sets.push(vec![
                ("writer.time.zone", zone),
                ("writer.proleptic", proleptic),
                ("writer.zone.conversion.legacy", legacy),
            ]);
        }
    }
    // From the year 1000 to the year 9000.
    let mut random = fastrand::Rng::with_seed(1);
    let mut ids = 0..;
    let files = metadata_sets.iter().map(|metadata| {
        let day_ranges =
            [-354_000..-142_000, -141_000..-25_567, -25_567..25_000, 25_000..2_500_000];
        let records = day_ranges.iter().cycle().take(40).map(|days| {
            let day = random.i64(days.clone());
            let millis = day * MILLIS_PER_DAY + random.i64(0..86_400) * 1000;
            encode_longs(&[ids.next().unwrap(), day, millis])
        });
        build_file(TIME_FIELDS, metadata, &records.collect::<Vec<_>>())
    });
    create_avro_table(&case, "times", TIME_COLUMNS, "", &files.collect::<Vec<_>>());
    assert_eq!(export_table(&case, "times"), case.hql("SELECT * FROM times"));
}

#[test]
fn avro_table_schema_supplies_defaults_aliases_and_types() {
    let file_fields = r#"{"name":"id","type":"int"}, {"name":"old_name","type":"string"},
        {"name":"dropped","type":"long"}, {"name":"since","type":"int"}, {"name":"ts","type":"long"},
        {"name":"code","type":{"type":"string","logicalType":"varchar","maxLength":6}},
        {"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}}"#;
    let record = [
        encode_longs(&[1]),
        encode_bytes(b"Ada"),
        encode_longs(&[9, 17_897, MILLIS_2019]),
        encode_bytes(b"abcdef"),
        encode_bytes(&12345u16.to_be_bytes()),
    ];
    let files = [build_file(file_fields, &[], &[record.concat()])];
    let table_fields = r#"{"name":"id","type":"long"},
        {"name":"name","type":"string","aliases":["old_name"]},
        {"name":"since","type":{"type":"int","logicalType":"date"}},
        {"name":"ts","type":{"type":"long","logicalType":"timestamp-millis"}},
        {"name":"code","type":{"type":"string","logicalType":"varchar","maxLength":3}},
        {"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":1}},
        {"name":"country","type":"string","default":"NZ"},
        {"name":"score","type":["int","null"],"default":7},
        {"name":"ratio","type":"double","default":0.25},
        {"name":"note","type":["null","string"],"default":null}"#;
    let case = Case::new(
        "CREATE TABLE t (id INT, name TEXT, since DATE, ts DATETIME, code TEXT, amount DECIMAL(5, 1),
             country TEXT, score INT, ratio DOUBLE, note TEXT)",
    );
    let case = case.with_hive(&HIVE_4);
    create_avro_table(&case, "evolved", "", &declare_schema(table_fields), &files);
    let expected = ["1|Ada|2019-01-01|2019-01-01 00:00:00|abc|123.5|NZ|7|0.25|NULL"];
    assert_eq!(case.hql("SELECT * FROM evolved"), expected);
    assert_eq!(export_table(&case, "evolved"), expected);

    for (table, field, message) in [
        ("required", r#"{"name":"country","type":"string"}"#, "the field has no default"),
        ("cased", r#"{"name":"Code","type":"string","default":""}"#, "the case differs"),
    ] {
        let properties = declare_schema(&format!(r#"{{"name":"id","type":"int"}},{field}"#));
        create_avro_table(&case, table, "", &properties, &files);
        case.hive_export(table, "--table t").fails_with(&["0.avro", message]);
    }
}

#[test]
fn import_follows_a_decimal_whose_scale_is_a_string() {
    let case = Case::new(
        "CREATE TABLE t (amount DECIMAL(5, 2) PRIMARY KEY); INSERT INTO t VALUES (123.45)",
    );
    let case = case.with_hive(&HIVE_4);
    let field = r#"{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":"5","scale":"2"}}"#;
    case.hql(&format!("CREATE TABLE t STORED AS AVRO {}", declare_schema(field)));
    case.hive_import("--table t -m 1").succeeds();
    assert_eq!(case.hql("SELECT * FROM t"), ["123.45"]);
}

#[test]
fn parquet_table_times_equal_hives() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME)");
    let case = case.with_hive(&HIVE_4);
    run_writer(Python::fetch().unwrap().command(), &case, "hive-parquet");
    upload_table(&case, "times", &format!("{TIME_COLUMNS} STORED AS PARQUET"), "");
    let expected = case.hql("SELECT * FROM times");
    assert_eq!(expected.len(), 360);
    assert_eq!(export_table(&case, "times"), expected);
}
