//! All files of a directory have the same columns.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT, at DATETIME); INSERT INTO t VALUES (1, 'a', 'b', '2020-01-01')";
const APPEND: &str = "--table t -m 1 --append";
const FORMATS: [&str; 6] =
    ["", "-z", "--csv", "--format jsonl", "--as-parquetfile", "--as-avrodatafile"];

fn list_column_markers(case: &Case) -> Vec<PathBuf> {
    let paths = fs::read_dir(case.target()).unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("_COLUMNS."))
        .collect()
}

fn remove_column_markers(case: &Case) {
    list_column_markers(case).iter().for_each(|path| fs::remove_file(path).unwrap());
}

#[test]
fn saved_append_names_an_added_column() {
    let case = Case::new(TABLE).with_hdfs();
    case.save("--table t --incremental append --check-column id");
    assert_eq!(case.exec(), 1);
    case.sql("ALTER TABLE t ADD COLUMN x INT AFTER id; INSERT INTO t (id, x) VALUES (2, 7)");
    case.job("--exec j").fails_with(&["column `x` was added at position 2", "--columns"]);
    assert_eq!(case.last_value().unwrap(), "1");
    case.job("--exec j -- --columns id,a,b,at").succeeds();
    assert_eq!(case.lines(), ["1,a,b,2020-01-01 00:00:00.0", "2,null,null,null"]);
}

#[test]
fn append_and_merge_name_each_change_in_each_format() {
    let case = Case::new(TABLE);
    for format in FORMATS {
        case.import(&format!("--table t -m 1 --delete-target-dir {format}")).succeeds();
        let files = names_in(case.target().as_ref());
        for (select_list, phrase) in [
            ("id, a, b, at, 1 AS x", "column `x` was added at position 5"),
            ("id, b, at", "column `a` was removed"),
            ("id, b, a, at", "column `b` moved from position 3 to 2"),
            ("id, a AS z, b, at", "column `a` was removed, column `z` was added at position 2"),
            ("id, id AS a, b, at", "column `a`"),
        ] {
            for mode in ["--append", "--incremental lastmodified --check-column at --merge-key id"]
            {
                case.import(&format!("--query 'SELECT {select_list} FROM t' -m 1 {mode} {format}"))
                    .fails_with(&["the columns differ", phrase]);
            }
        }
        assert_eq!(names_in(case.target().as_ref()), files);
        case.import(&format!("{APPEND} {format}")).succeeds();
    }
}

#[test]
fn text_accepts_a_widened_type_and_another_letter_case() {
    let case = Case::new(TABLE);
    case.import(APPEND).succeeds();
    case.sql("ALTER TABLE t MODIFY id BIGINT, RENAME COLUMN a TO A");
    case.import(APPEND).succeeds();
    assert_eq!((case.lines().len(), list_column_markers(&case).len()), (2, 1));
}

#[test]
fn directory_without_a_record_is_checked_by_its_data() {
    let case = Case::new(TABLE);
    for (format, columns, phrase) in [
        ("", "id,a,b", "4 field(s), not 3"),
        ("-z", "a,id,b,at", "column `id`"),
        ("--csv", "id,b,a,at", "column `b` moved"),
    ] {
        // Three of the four files have no rows.
        case.import(&format!("--table t --delete-target-dir {format}")).succeeds();
        remove_column_markers(&case);
        case.import(&format!("{APPEND} {format} --columns {columns}"))
            .fails_with(&["the columns differ", phrase]);
        case.import(&format!("{APPEND} {format}")).succeeds();
        assert_eq!(list_column_markers(&case).len(), 1);
    }
}

#[test]
fn record_ends_with_its_data() {
    let case = Case::new(TABLE);
    case.imported("--table t -m 1");
    case.imported("--table t -m 1 --columns id,a");
    case.import(&format!("{APPEND} --columns id,a")).succeeds();
    for name in ["part-m-00000", "part-m-00001"] {
        fs::remove_file(case.path("data/out").join(name)).unwrap();
    }
    for _ in 0..2 {
        case.import(&format!("{APPEND} --columns id,b")).succeeds();
    }
    assert_eq!(case.lines(), ["1,b", "1,b"]);
}

#[test]
fn wide_table_has_short_empty_markers() {
    let names: Vec<_> = (0..300).map(|index| format!("`{index}=列 a/b:c.d-e~f%`")).collect();
    let columns: String = names.iter().map(|name| format!(", {name} INT")).collect();
    let case = Case::new(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY{columns}); INSERT INTO t (id) VALUES (1)"
    ));
    for _ in 0..2 {
        case.import(APPEND).succeeds();
    }
    let markers = list_column_markers(&case);
    assert!(markers.len() > 1);
    for path in markers {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(name.len() <= 240 && !name.contains(['=', ':']), "{name}");
        assert_eq!(path.metadata().unwrap().len(), 0);
    }
    case.sql(&format!("ALTER TABLE t DROP {}", names[250]));
    case.import(APPEND).fails_with(&[&format!("column {} was removed", names[250])]);
}

#[test]
fn merge_tool_compares_and_keeps_the_record() {
    let case = Case::new(TABLE);
    for (directory, columns) in [("old", "id,a,b"), ("swapped", "id,b,a"), ("new", "id,a,b")] {
        case.command(
            "import",
            &format!("--table t -m 1 --columns {columns} --target-dir {directory}"),
        )
        .succeeds();
    }
    let merge = |new: &str| {
        let mut command = case.program("sqooner");
        command.args(words(&format!("merge --new-data {new} --onto old --target-dir data/out --merge-key id --columns id,a,b")));
        command
    };
    merge("swapped").fails_with(&["column `b` moved from position 3 to 2"]);
    merge("new").succeeds();
    case.import(&format!("{APPEND} --columns id,b,a")).fails_with(&["column `b` moved"]);
}
