//! Distinct keys of the source never become one row key, merge key or partition.

use std::process::Command;

use crate::support::*;

const LOSSY_KEYS: [(&str, [&str; 2], &str); 6] = [
    (
        "DATETIME",
        ["2020-01-02 00:00:00", "2020-01-02 11:00:00"],
        "--map-column-java k=java.sql.Date",
    ),
    ("DATE", ["0001-01-01", "0000-00-00"], "--source-codec mysql:zero-dates=round"),
    ("VARCHAR(9)", ["7", "007"], "--map-column-java k=Integer"),
    ("VARCHAR(9)", ["true", "yes"], "--map-column-java k=Boolean"),
    ("INT", ["16777216", "16777217"], "--map-column-java k=Float"),
    ("DOUBLE", ["0.1", "0.10000000149011612"], "--map-column-java k=Float"),
];

/// Gives the rows with `v` = 1 and 2 a check column, of which [`MERGE`] selects the second.
const ADD_CHECK_COLUMN: &str = "SET sql_mode = ''; ALTER TABLE t ADD changed DATETIME; UPDATE t SET changed = '2020-01-01' + INTERVAL v YEAR";
const MERGE: &str =
    "--incremental lastmodified --check-column changed --last-value 2021-06-01 --merge-key";

/// Creates `t`, whose rows have the keys `k` and the versions `v` = 1 and 2.
fn create_table(key_type: &str, [first, second]: [&str; 2]) -> Case<'static> {
    Case::new(&format!(
        "CREATE TABLE t (k {key_type} PRIMARY KEY, v INT); INSERT INTO t VALUES ('{first}', 1), ('{second}', 2)"
    ))
}

fn import_into_hbase(case: &Case, flags: &str) -> Command {
    let table = &case.database;
    case.command(
        "import",
        &format!(
            "--table t -m 1 --hbase-table {table} --column-family f --hbase-create-table {flags}"
        ),
    )
}

fn list_cells(case: &Case) -> Vec<String> {
    HBASE.ask(&format!("cells {}", case.database)).unwrap()
}

#[test]
fn a_lossy_hbase_row_key_is_an_error() {
    for (key_type, keys, flags) in LOSSY_KEYS {
        let case = create_table(key_type, keys).with_hbase();
        import_into_hbase(&case, &format!("{flags} --where v=1")).succeeds();
        let expected = list_cells(&case);
        assert_eq!(expected.len(), 1);
        for filter in ["", "--where v=2"] {
            import_into_hbase(&case, &format!("{flags} {filter}"))
                .fails_with(&["column `k` of the row with k = "]);
            assert_eq!(list_cells(&case), expected, "{flags}");
        }
    }
}

#[test]
fn an_increment_cannot_overwrite_the_hbase_row_of_another_key() {
    const INCREMENT: &str = "--incremental append --check-column v --last-value 1";
    let case = Case::new(
        "CREATE TABLE t (a VARCHAR(9), b VARCHAR(9), v INT, PRIMARY KEY (a, b)); INSERT INTO t VALUES ('a_b', 'c', 1), ('a', 'b_c', 2)",
    );
    let case = case.with_hbase();
    import_into_hbase(&case, "--where v=1").succeeds();
    import_into_hbase(&case, INCREMENT).fails_with(&["several rows have the row key `a_b_c`"]);
    assert_eq!(list_cells(&case), ["a_b_c f:v=1"]);

    let case = create_table("VARCHAR(9)", ["x", " x"]).with_hbase();
    import_into_hbase(&case, "--transform map:trim=k --where v=1").succeeds();
    import_into_hbase(&case, &format!("--transform map:trim=k {INCREMENT}"))
        .fails_with(&["several rows have the row key `x`"]);
    case.sql("UPDATE t SET k = ' y' WHERE v = 2");
    import_into_hbase(&case, &format!("--transform map:trim=k {INCREMENT}")).succeeds();
    assert_eq!(list_cells(&case), ["x f:v=1", "y f:v=2"]);
}

#[test]
fn a_lossy_merge_key_is_an_error() {
    let dropped_line_break = ("VARCHAR(9)", ["ab", r"a\nb"], "--hive-drop-import-delims");
    for (key_type, keys, flags) in LOSSY_KEYS.into_iter().chain([dropped_line_break]) {
        let case = create_table(key_type, keys);
        case.sql(ADD_CHECK_COLUMN);
        let flags = format!("--table t -m 1 {flags}");
        let expected = case.imported(&format!("{flags} --where v=1"));
        case.import(&format!("{flags} {MERGE} k")).fails_with(&["`k`"]);
        assert_eq!(case.lines(), expected, "{flags}");
    }
}

/// Makes the account's sessions use a zone in which 01:00 to 02:00 of 2020-11-01 occurs twice.
fn use_zone_with_repeated_hour(case: &mut Case) {
    let zone = format!("Test/{}", case.database);
    case.sql(&format!(
        "INSERT INTO mysql.time_zone (Use_leap_seconds) VALUES ('N'); SET @id = LAST_INSERT_ID();
        INSERT INTO mysql.time_zone_name VALUES ('{zone}', @id);
        INSERT INTO mysql.time_zone_transition_type VALUES (@id, 0, 0, 0, 'STD'), (@id, 1, 3600, 1, 'DST');
        INSERT INTO mysql.time_zone_transition VALUES (@id, 1590000000, 1), (@id, 1604192400, 0)"
    ));
    case.parameters += &format!("&sessionVariables=time_zone='{zone}'");
}

#[test]
fn timestamp_keys_in_the_repeated_hour_are_an_error() {
    let mut case = Case::new(
        "SET time_zone = '+00:00'; CREATE TABLE t (k TIMESTAMP PRIMARY KEY, v INT);
        INSERT INTO t VALUES ('2020-11-01 00:30:00', 1), ('2020-11-01 01:30:00', 2)",
    )
    .with_hbase();
    case.sql(ADD_CHECK_COLUMN);
    use_zone_with_repeated_hour(&mut case);
    import_into_hbase(&case, "")
        .fails_with(&["several rows have the row key `2020-11-01 01:30:00.0`"]);
    let expected = case.imported("--table t -m 1 --where v=1");
    case.import(&format!("--table t -m 1 {MERGE} k"))
        .fails_with(&["several rows get the same --merge-key k"]);
    assert_eq!(case.lines(), expected);
}

#[test]
fn a_lossy_partition_key_or_hive_merge_key_is_an_error() {
    let case = Case::new(
        "CREATE TABLE t (v INT PRIMARY KEY, code VARCHAR(9) UNIQUE, created DATETIME, day DATE);
        INSERT INTO t VALUES (1, '7', '2020-01-02', NULL), (2, '007', '2020-01-02 11:00:00', '0000-00-00')",
    );
    let case = case.with_hive(&HIVE_2);
    for (key, flags) in [
        ("code", "--map-column-hive code=INT"),
        ("created", "--map-column-java created=java.sql.Date"),
        ("day", ""),
    ] {
        let flags = format!(
            "--table t -m 1 --columns v,{key} --hive-table by_{key} --hive-partition-key {key} --hive-overwrite {flags}"
        );
        case.hive_import(&format!("{flags} --where v=1")).succeeds();
        case.hive_import(&format!("{flags} --where v=2"))
            .fails_with(&[&format!("column `{key}` of the row with v = 2"), "is a key"]);
        assert_eq!(case.hql(&format!("SELECT v FROM by_{key}")), ["1"]);
    }
    case.sql(ADD_CHECK_COLUMN);
    let flags = "--table t -m 1 --columns v,code --map-column-hive code=INT";
    case.hive_import(&format!("{flags} --where v=1")).succeeds();
    case.hive_import(&format!("{flags} {MERGE} code")).fails_with(&["`007` is a key"]);
    assert_eq!(case.hql("SELECT * FROM t"), ["1|7"]);
}
