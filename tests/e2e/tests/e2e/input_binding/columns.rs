//! No value reaches another column, and no column is padded with NULL.

use std::fs;

use super::*;

#[test]
fn short_records_in_hive_directory_are_rejected() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT, c TEXT); INSERT INTO t VALUES (1, 'a', 'b', 'c')",
    );
    case.write("in/_DIALECT.v1.delimited.fields=%01.hive=true", "");
    case.write("in/part-m-00000", "1\u{1}x\u{1}\\N\n");
    case.export("--strategy upsert").fails_with(&["line 1 of", "3 field(s), not 4", "--columns"]);
    let verification = case.command("verify", "--table t --target-dir in").fails_with(&["differ"]);
    assert!(verification.stdout.contains("3 field(s), not 4"), "{}", verification.stdout);
    assert_eq!(case.rows("t"), "1\ta\tb\tc\n");
    case.export("--strategy upsert --columns id,a,b").succeeds();
    assert_eq!(case.rows("t"), "1\tx\tNULL\tc\n");
}

#[test]
fn cleaned_name_never_binds_to_another_column() {
    let case = Case::new("CREATE TABLE t (id INT, `a-b` TEXT, a_b TEXT, `姓名` TEXT, `年龄` TEXT)");
    case.write("in/part", "id,a_b\n1,x\n");
    case.export("--csv --columns 'id,a-b'").fails_with(&["no column `a-b`"]);
    case.write("in/part", "id,a_b,a-b\n1,x,y\n");
    case.export("--csv --columns 'id,a-b'").succeeds();
    assert_eq!(drain_table(&case), "1\ty\tNULL\tNULL\tNULL\n");
    case.write("in/part", "id,___\n1,x\n");
    case.export("--csv").fails_with(&["no column `___`"]);
    case.sql("ALTER TABLE t DROP a_b, DROP `年龄`");
    case.write("in/part", "id,___,a_b\n1,x,y\n");
    case.export("--csv").succeeds();
    assert_eq!(drain_table(&case), "1\ty\tx\n");
}

#[test]
fn headerless_file_does_not_take_column_order_of_another_file() {
    let case = Case::new("CREATE TABLE t (a TEXT, b TEXT)");
    import_query(&case, "SELECT 'b1' AS b, 'a1' AS a", "in/1", "--csv");
    import_query(&case, "SELECT 'a2' AS a, 'b2' AS b", "in/2", "");
    let export = |flags| case.command("export", &format!("--table t --export-dir in/* {flags}"));
    export("").fails_with(&["names its columns, but", "--columns"]);
    export("--columns a,b").succeeds();
    assert_eq!(case.rows("t"), "a1\tb1\na2\tb2\n");
}

#[test]
fn rejected_parquet_rows_do_not_overwrite_other_columns() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, v TINYINT, note TEXT); INSERT INTO t VALUES (1, 0, 'kept')",
    );
    import_query(&case, "SELECT 1 AS id, 999 AS v", "in", "--as-parquetfile");
    case.export("--strategy upsert --max-errors 1 --rejects bad").succeeds();
    let rejected = fs::read_to_string(case.path("bad/part-r-00000")).unwrap();
    case.write("bad/part-r-00000", &rejected.replace("999", "9"));
    case.command("export", "--table t --export-dir bad --strategy upsert").succeeds();
    assert_eq!(case.rows("t"), "1\t9\tkept\n");
}

#[test]
fn invisible_columns_are_bound_only_by_name() {
    for server in both_servers() {
        let case =
            Case::on(server, "CREATE TABLE t (hidden INT DEFAULT 7 INVISIBLE, id INT, v TEXT)");
        case.write("in/part", "1,a\n");
        case.export("").succeeds();
        case.write("in/part", "id,hidden\n2,8\n");
        case.export("--csv").succeeds();
        assert_eq!(case.sql("SELECT id, v, hidden FROM t ORDER BY id"), "1\ta\t7\n2\tNULL\t8\n");
    }
}

#[test]
fn staging_table_does_not_swap_columns() {
    let case = Case::new(
        "CREATE TABLE t (id INT, a TEXT, b TEXT); CREATE TABLE swapped (n INT, b TEXT, a TEXT);
         CREATE TABLE renamed (n INT, a TEXT, c TEXT)",
    );
    case.write("in/part", "1,x,y\n");
    case.export("--staging-table swapped").fails_with(&["`b` of", "would be copied to `a`"]);
    case.export("--staging-table renamed").succeeds();
    assert_eq!(case.rows("t"), "1\tx\ty\n");
}

#[test]
fn hive_table_properties_decide_binding() {
    let case = Case::new("CREATE TABLE t (a TEXT, b TEXT, c TEXT)").with_hive(&HIVE_4);
    let directory = format!("/{}/files", case.database);
    import_query(&case, "SELECT 'first' AS b, 'second' AS a", &directory, "--as-parquetfile");
    let create_table = |name: &str, format: &str, properties: &str| {
        case.hql(&format!(
            "CREATE EXTERNAL TABLE {name} (a STRING, b STRING, c STRING) STORED AS {format} LOCATION '{directory}' {properties}"
        ))
    };
    create_table("by_name", "PARQUET", "");
    create_table("by_index", "PARQUET", "TBLPROPERTIES ('parquet.column.index.access'='true')");
    for (table, expected) in [("by_name", "second|first|NULL"), ("by_index", "first|second|NULL")] {
        assert_eq!(case.hql(&format!("SELECT * FROM {table}")), [expected]);
        case.hive_export(table, "--table t").succeeds();
        assert_eq!(drain_table(&case).trim().replace('\t', "|"), expected);
    }
    create_table("as_text", "TEXTFILE", "");
    case.hive_export("as_text", "--table t")
        .fails_with(&["is Parquet, but the table is stored as text"]);

    // The metastore knows that this record predates the third column.
    import_query(&case, "SELECT 'x' AS a, 'y' AS b", &directory, r"--fields-terminated-by \001");
    case.hive_export("as_text", "--table t").succeeds();
    assert_eq!(drain_table(&case), "x\ty\tNULL\n");
}
