//! Incomplete input is an error, and what writers leave by design is not.

use std::fs;

use super::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY)";

#[test]
fn empty_or_partial_files_are_errors_in_every_tool() {
    let case = Case::new(TABLE);
    case.write("new/part", "1\n");
    for (name, text, expected) in [
        ("part-1.parquet", "", "0 bytes"),
        ("part-1.snappy.orc", "", "0 bytes"),
        ("part-1.avro", "", "0 bytes"),
        ("part-1.gz", "", "0 bytes"),
        ("part-1.deflate", "", "0 bytes"),
        ("part-1.bz2", "", "0 bytes"),
        ("part-1.zst", "", "0 bytes"),
        ("part-1.parquet", "PAR1", "truncated"),
        ("part-1._COPYING_", "2\n", "incomplete copy"),
        ("part-1._COPYING_", "", "incomplete copy"),
        (".distcp.tmp.attempt_1", "2\n", "incomplete copy"),
        ("_temporary/0/task_1/part-1", "2\n", "uncommitted output"),
        ("_delta_log/0.json", "{}", "Delta Lake"),
    ] {
        case.write("old/part-0", "1\n");
        case.write(&format!("old/{name}"), text);
        let phrases = [name.split('/').next().unwrap(), expected];
        case.command("export", "--table t --export-dir old").fails_with(&phrases);
        case.command("verify", "--table t --target-dir old").fails_with(&phrases);
        create_merge_command(&case, "--merge-key id --columns id").fails_with(&phrases);
        fs::remove_dir_all(case.path("old")).unwrap();
    }
    case.write("in/a.txt", "1\n");
    case.write("in/b.txt._COPYING_", "2\n");
    for path in ["in/*", "in/*.txt", "in/b.txt._COPYING_"] {
        case.command("export", &format!("--table t --export-dir {path}"))
            .fails_with(&["b.txt._COPYING_ is an incomplete copy"]);
    }
    assert_eq!(case.rows("t"), "");
}

#[test]
fn empty_files_and_leftovers_of_completed_jobs_are_skipped() {
    let case = Case::new(TABLE);
    for flags in ["--as-parquetfile", "--as-avrodatafile", "--csv -z"] {
        import_query(&case, "SELECT 1 AS id", "in", flags);
        for name in ["000001_0", "part-r-00000", "part-2.snappy", "part-3.lz4", "_x._COPYING_"] {
            case.write(&format!("in/{name}"), "");
        }
        case.write("in/_temporary/0/task_1/part-9", "2\n");
        case.write("in/.hive-staging_1/-ext-10000/000000_0", "3\n");
        case.export("").succeeds();
        assert_eq!(drain_table(&case), "1\n", "{flags}");
    }
}

#[test]
fn import_without_rows_is_readable_in_every_codec() {
    let case = Case::new(TABLE);
    let text_formats = text::CODECS.map(|codec| format!("--compression-codec {codec}"));
    for flags in
        text_formats.iter().map(String::as_str).chain(["--as-parquetfile", "--as-avrodatafile"])
    {
        import_query(&case, "SELECT id FROM t", "in", flags);
        case.export("").succeeds().logs("Exported 0 records.");
    }
}
