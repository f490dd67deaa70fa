//! Concurrent DDL, stalled clients and server outages on the source database.

mod changed_tables;
mod helpers;
mod metadata_locks;
mod outages;
mod random_ddl;
mod urls;

use crate::support::*;

#[test]
fn generated_invisible_primary_key_is_imported_only_by_name() {
    let case = Case::new(
        "SET sql_generate_invisible_primary_key = ON;
         CREATE TABLE t (v CHAR(1)); INSERT INTO t VALUES ('a'), ('b'), ('c'), ('d')",
    );
    assert_eq!(case.imported("--table t --validate"), ["a", "b", "c", "d"]);
    assert!(case.report()["tables"][0]["split"].as_str().unwrap().contains("my_row_id"));
    case.verify("--table t");
    case.command("import-all-tables", "--warehouse-dir all").succeeds();
    assert_eq!(lines_in(&case.path("all/t")), ["a", "b", "c", "d"]);
    assert_eq!(case.imported("--table t --columns v,my_row_id"), ["a,1", "b,2", "c,3", "d,4"]);
}

#[test]
fn invisible_columns_are_left_out_but_can_filter_and_split() {
    for server in both_servers() {
        let case = Case::on(
            server,
            "CREATE TABLE t (a INT, hidden INT INVISIBLE, b INT);
             INSERT INTO t (a, hidden, b) VALUES (1, 2, 3), (4, 5, 6)",
        );
        assert_eq!(case.imported("--table t --split-by hidden"), ["1,3", "4,6"]);
        assert_eq!(case.imported("--table t --where hidden=5"), ["4,6"]);
        assert_eq!(case.imported("--table t --columns hidden,a"), ["2,1", "5,4"]);
    }
}
