//! Conventions of other programs' Avro, Parquet and ORC files that change a value.

pub mod avro_builder;
mod hive;

use std::fs;
use std::process::Command;

use sqooner_testbed::{Python, Run, workspace};

use self::avro_builder::{build_file, build_header, encode_bytes, encode_long, encode_longs};
use crate::against_sqoop::sqoop;
use crate::support::*;

const TIME_TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME(3))";
const TIME_FIELDS: &str = r#"{"name":"id","type":"int"},
    {"name":"day","type":{"type":"int","logicalType":"date"}},
    {"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}"#;
/// 2019-01-01 00:00:00 UTC.
const MILLIS_2019: i64 = 1_546_300_800_000;
/// 1880-01-01 00:00:00 UTC.
const MILLIS_1880: i64 = -2_840_140_800_000;
/// 1000-01-01 in the Julian calendar, which is 1000-01-06 in the proleptic one.
const JULIAN_DAY_1000: i64 = -354_280;
const MILLIS_PER_DAY: i64 = 86_400_000;

/// Runs a subcommand of `writers.py` in the directory of `case`, and returns its output.
pub fn run_writer(mut python: Command, case: &Case, subcommand: &str) -> String {
    python.arg(workspace().join("tests/e2e/tests/e2e/foreign_files/writers.py")).arg(subcommand);
    python.current_dir(case.path("")).run().unwrap()
}

pub fn write_bytes(case: &Case, name: &str, bytes: &[u8]) {
    case.write(name, "");
    fs::write(case.path(name), bytes).unwrap();
}

/// Exports `path` into the emptied table `t` with `TZ` set to `zone`, and returns the table's rows.
#[track_caller]
fn export_rows(case: &Case, path: &str, zone: &str) -> String {
    case.sql("DELETE FROM t");
    case.command("export", &format!("--table t --export-dir {path}")).env("TZ", zone).succeeds();
    case.rows("t")
}

#[test]
fn avro_decimal_attributes_are_read_as_hive_reads_them() {
    let case = Case::new("CREATE TABLE t (amount DECIMAL(10, 2))");
    let write_decimal = |attributes: &str, value: Vec<u8>| {
        let field = format!(r#"{{"name":"amount","type":["null",{{{attributes}}}]}}"#);
        let record = [encode_long(1), value].concat();
        write_bytes(&case, "in/0.avro", &build_file(&field, &[], &[record]));
    };
    let unscaled = 12345u16.to_be_bytes();
    for attributes in [
        r#""logicalType":"decimal","precision":"5","scale":"2""#,
        r#""logicalType":"decimal","precision":5,"scale":"2""#,
        r#""logicalType":"DECIMAL","precision":5,"scale":2"#,
        r#""logicalType":"decimal","scale":2"#,
    ] {
        write_decimal(&format!(r#""type":"bytes",{attributes}"#), encode_bytes(&unscaled));
        assert_eq!(export_rows(&case, "in", "UTC"), "123.45\n", "{attributes}");
    }
    let fixed =
        r#""type":"fixed","name":"f","size":3,"logicalType":"decimal","precision":"5","scale":"2""#;
    write_decimal(fixed, [&[0], &unscaled[..]].concat());
    assert_eq!(export_rows(&case, "in", "UTC"), "123.45\n");

    for scale in [r#""two""#, "-2", "2.5"] {
        let attributes = format!(r#""type":"bytes","logicalType":"decimal","scale":{scale}"#);
        write_decimal(&attributes, encode_bytes(&unscaled));
        case.export("").fails_with(&["0.avro", "invalid `scale`"]);
    }
}

#[test]
fn avro_uuid_and_enum_values_are_text() {
    let case = Case::new("CREATE TABLE t (id CHAR(36), state TEXT)");
    let fields = r#"{"name":"id","type":{"type":"string","logicalType":"uuid"}},
        {"name":"state","type":{"type":"enum","name":"e","symbols":["OLD","NEW"]}}"#;
    let uuid = "30313233-3435-3637-3839-616263646566";
    let record = [encode_bytes(uuid.as_bytes()), encode_long(1)].concat();
    write_bytes(&case, "in/0.avro", &build_file(fields, &[], &[record]));
    assert_eq!(export_rows(&case, "in", "UTC"), format!("{uuid}\tNEW\n"));
}

#[test]
fn avro_times_follow_the_writers_zone_and_calendar() {
    let case = Case::new(TIME_TABLE);
    let tokyo = ("writer.time.zone", "Asia/Tokyo");
    let legacy = ("writer.zone.conversion.legacy", "true");
    let spark_2 = ("org.apache.spark.version", "2.4.8");
    let ancient = JULIAN_DAY_1000 * MILLIS_PER_DAY;
    let examples: [(&[_], _, _); 11] = [
        (&[tokyo], MILLIS_2019, "2019-01-01\t2019-01-01 09:00:00"),
        (&[("writer.time.zone", "UTC")], MILLIS_2019, "2019-01-01\t2019-01-01 00:00:00"),
        (&[("writer.time.zone", "GMT+08:00")], MILLIS_2019, "2019-01-01\t2019-01-01 08:00:00"),
        (&[("writer.time.zone", "-03:30")], MILLIS_2019, "2019-01-01\t2018-12-31 20:30:00"),
        (&[("writer.time.zone", "PRC")], MILLIS_2019, "2019-01-01\t2019-01-01 08:00:00"),
        (&[], MILLIS_2019, "2019-01-01\t2018-12-31 18:00:00"),
        (&[tokyo], MILLIS_1880, "1880-01-01\t1880-01-01 09:18:59"),
        (&[tokyo, legacy], MILLIS_1880, "1880-01-01\t1880-01-01 09:00:00"),
        (&[tokyo, ("writer.proleptic", "false")], ancient, "1000-01-01\t1000-01-01 09:18:59"),
        (&[tokyo, ("writer.proleptic", "true")], ancient, "1000-01-06\t1000-01-06 09:18:59"),
        (&[spark_2], ancient + MILLIS_PER_DAY, "1000-01-02\t1000-01-01 18:00:00"),
    ];
    let write_time = |metadata: &[(&str, &str)], millis: i64| {
        let record = encode_longs(&[1, millis / MILLIS_PER_DAY, millis]);
        write_bytes(&case, "in/0.avro", &build_file(TIME_FIELDS, metadata, &[record]));
    };
    for (metadata, millis, expected) in examples {
        write_time(metadata, millis);
        let actual = export_rows(&case, "in", "America/Chicago");
        assert_eq!(actual, format!("1\t{expected}.000\n"), "{metadata:?}");
    }

    write_time(&[("writer.time.zone", "Mars/Olympus")], MILLIS_2019);
    case.export("").fails_with(&["0.avro", "`Mars/Olympus` is unknown"]);
    write_time(&[], MILLIS_1880);
    case.export("").env("TZ", "Asia/Tokyo").fails_with(&["0.avro", "is before 1900"]);
    write_time(&[], ancient);
    case.export("").env("TZ", "UTC").fails_with(&["0.avro", "is before 1582-10-15"]);
    case.sql("ALTER TABLE t MODIFY day TEXT, MODIFY at TEXT");
    case.export("").env("TZ", "UTC").fails_with(&["0.avro", "is before 1582-10-15"]);
}

#[test]
fn merge_keeps_each_avro_files_zone() {
    let case = Case::new(TIME_TABLE);
    let write_rows = |name: &str, zone: &str, ids: [i64; 2]| {
        let records = ids.map(|id| encode_longs(&[id, 0, MILLIS_2019]));
        write_bytes(&case, name, &build_file(TIME_FIELDS, &[("writer.time.zone", zone)], &records));
    };
    write_rows("old/0.avro", "Asia/Tokyo", [1, 2]);
    write_rows("new/0.avro", "Asia/Kolkata", [2, 3]);
    let flags = "merge --new-data new --onto old --target-dir merged --merge-key id";
    case.program("sqooner").args(words(flags)).succeeds();
    export_rows(&case, "merged", "UTC");
    assert_eq!(
        case.sql("SELECT id, TIME(at) FROM t ORDER BY id"),
        "1\t09:00:00.000\n2\t05:30:00.000\n3\t05:30:00.000\n"
    );
}

#[test]
fn avro_file_without_blocks_has_no_rows() {
    let case = Case::new(TIME_TABLE);
    write_bytes(&case, "in/0.avro", &build_header(&avro_builder::build_schema(TIME_FIELDS), &[]));
    assert_eq!(export_rows(&case, "in", "UTC"), "");
}

#[test]
fn spark_times_are_read_as_spark_shows_them() {
    let case =
        Case::new("CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME(6), ntz DATETIME(6))");
    run_writer(Python::fetch().unwrap().spark_submit().unwrap(), &case, "spark");
    let expected = fs::read_to_string(case.path("expected.tsv")).unwrap();
    let directories = fs::read_to_string(case.path("directories.txt")).unwrap();
    assert_eq!(directories.lines().count(), 11);
    for line in directories.lines() {
        let (directory, zone) = line.split_once(' ').unwrap();
        assert_eq!(export_rows(&case, directory, zone), expected, "{directory}");
    }
}

#[test]
fn pyarrow_times_are_proleptic_and_rounded_to_microseconds() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, day DATE, at DATETIME(6))");
    run_writer(Python::fetch().unwrap().command(), &case, "nanoseconds");
    for file in ["nanoseconds.orc", "version-0.11.orc", "nanoseconds.parquet"] {
        assert_eq!(
            export_rows(&case, file, "Asia/Tokyo"),
            "1\t1000-01-01\t2200-07-01 12:00:00.123457\n2\t9999-12-31\t1960-01-01 00:00:00.500000\n\
             3\tNULL\t1960-01-01 00:00:00.000001\n4\tNULL\tNULL\n",
            "{file}"
        );
        case.sql("DELETE FROM t");
        case.command("export", &format!("--table t --export-dir {file}"))
            .succeeds()
            .logs("rounded");
    }
}

#[test]
fn digits_that_a_cast_drops_are_counted_or_rejected() {
    let case = Case::new("CREATE TABLE t (n FLOAT)");
    let write_value = |avro_type: &str, value: Vec<u8>| {
        let field = format!(r#"{{"name":"n","type":"{avro_type}"}}"#);
        write_bytes(&case, "in/0.avro", &build_file(&field, &[], &[value]));
    };
    write_value("long", encode_long(16_777_217));
    case.export("").succeeds().logs("rounded");
    write_value("long", encode_long(16_777_216));
    assert!(!case.export("").succeeds().stderr.contains("rounded"));

    case.sql("ALTER TABLE t MODIFY n INT");
    write_value("string", encode_bytes(b"1.00000000000001"));
    case.export("").fails_with(&["does not fit"]);
    write_value("string", encode_bytes(b"1.00000000000000"));
    assert_eq!(export_rows(&case, "in", "UTC"), "1\n");
}

#[test]
fn sqoop_blobs_are_read_from_their_side_files() {
    let case = Case::new(
        "CREATE TABLE s (id INT PRIMARY KEY, a LONGBLOB, b MEDIUMBLOB); CREATE TABLE t LIKE s;
         INSERT INTO s VALUES (1, 'inline', NULL), (2, REPEAT('a', 70000), REPEAT('b', 100)),
             (3, '', REPEAT(X'00ff', 200)), (4, NULL, 'inline')",
    );
    let flags = format!(
        "--table s -m 1 --columns id,a,b --class-name {} --as-avrodatafile --inline-lob-limit 50",
        unique("Row")
    );
    sqoop(&case, "import")
        .args(words(&flags))
        .arg("--target-dir")
        .arg(case.path("in"))
        .run()
        .unwrap();
    case.export("").succeeds();
    let get_digests = |table| case.sql(&format!("SELECT id, MD5(a), MD5(b) FROM {table}"));
    assert_eq!(get_digests("t"), get_digests("s"));
    case.command("verify", "--table s --target-dir in").succeeds();

    case.command("import", "--table s --as-avrodatafile --where id=1 --target-dir new").succeeds();
    let merge = "merge --new-data new --onto in --target-dir merged --merge-key id";
    case.program("sqooner").args(words(merge)).fails_with(&["its BLOBs may be in"]);

    case.sql("DELETE FROM t");
    let name = names_in(&case.path("in/_lob")).pop().unwrap();
    let lob_file = case.path("in/_lob").join(name);
    let mut bytes = fs::read(&lob_file).unwrap();
    bytes.remove(1000);
    fs::write(&lob_file, bytes).unwrap();
    case.export("").fails_with(&["part-m-00000.avro", "does not end after 70000 bytes"]);
    fs::remove_dir_all(case.path("in/_lob")).unwrap();
    case.export("").fails_with(&["part-m-00000.avro", "cannot load the BLOB externalLob("]);
    assert_eq!(case.rows("t"), "");
}
