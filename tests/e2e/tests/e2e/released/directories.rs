//! Data directories, their dialect markers, and the properties of Hive tables.

use super::fixtures::*;
use crate::support::*;

/// Each directory of `directories.json`, and the flags that wrote it.
const FORMATS: [(&str, &str); 9] = [
    ("default", ""),
    ("tabs", r"--fields-terminated-by \t --null-string \\N --null-non-string \\N"),
    ("csv", "--csv"),
    ("mysql", "--mysql-delimiters"),
    ("jsonl", "--format jsonl"),
    ("gzip", "--compress"),
    ("zstd", "--compression-codec zstd"),
    ("parquet", "--as-parquetfile"),
    ("avro", "--as-avrodatafile"),
];

#[track_caller]
fn check_export(case: &Case, directory: &str) {
    case.sql("DELETE FROM exported_customers");
    case.command("export", &format!("--table exported_customers --export-dir {directory} -m 1"))
        .succeeds();
    assert_eq!(case.rows("exported_customers"), case.rows("customers"), "{directory}");
}

#[test]
fn directories_are_exported_without_flags_and_accept_only_their_dialect() {
    let case = create_case();
    restore_snapshot(&case, "directories.json", "");
    for (directory, _) in FORMATS {
        check_export(&case, directory);
    }
    case.sql("INSERT INTO customers VALUES (4, 'b@example.com', NULL)");
    for (directory, flags) in FORMATS {
        let append =
            format!("--table customers --where id=4 -m 1 --append --target-dir {directory}");
        case.command("import", &format!("{append} --fields-terminated-by ;"))
            .fails_with(&[directory]);
        case.command("import", &format!("{append} {flags}")).succeeds();
        check_export(&case, directory);
    }
}

#[test]
fn hive_table_properties_bind_renamed_columns() {
    let case = create_case().with_hive(&HIVE_2);
    create_hive_table(&case, "keywords", "keywords", &format!("{}/keywords", case.warehouse()));

    // Only `sqooner.source.position_in_list` links this column to `order`.
    case.hive_import("--table keywords --columns order,id").succeeds();
    assert_eq!(case.hql("SELECT id, position_in_list FROM keywords"), ["1|10"]);
    case.sql("DELETE FROM keywords");
    case.hive_export("keywords", "--table keywords").succeeds();
    assert_eq!(case.rows("keywords"), "1\t10\n");

    // `sqooner.version` turns off binding by position.
    case.sql("ALTER TABLE keywords RENAME COLUMN `order` TO unrelated");
    case.hive_import("--table keywords").fails_with(&["`unrelated`"]);
}
