//! New rows replace old ones, in an import and in the `merge` tool.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use sqooner_testbed::{Python, Run, Sqoop, workspace};

use crate::against_sqoop::EVERY_TYPE;
use crate::support::*;

const MERGE: &str = "--table t --incremental lastmodified --check-column at --merge-key id";
const LATER: &str = "--last-value 2021-01-01";

fn table(rows: u32) -> String {
    format!(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, at DATETIME) SELECT n AS id, 'old' AS v, TIMESTAMP '2020-01-01 00:00:00' AS at FROM {}",
        numbers(rows)
    )
}

fn tool(case: &Case, flags: &str) -> Command {
    let mut merge = case.program("sqooner");
    merge.arg("merge").args(words(flags));
    merge
}

#[test]
fn every_type_survives_a_merge_in_every_format() {
    let formats = [
        "--as-parquetfile",
        "--as-avrodatafile --compression-codec snappy",
        "--format jsonl",
        "--csv -z",
        r"--enclosed-by ~ --escaped-by \\ --null-string \\N --compression-codec lz4",
    ];
    for format in formats {
        let case = Case::new(&format!(
            "{EVERY_TYPE} RENAME TABLE every_type TO t; ALTER TABLE t ADD at DATETIME DEFAULT '2020-01-01'"
        ));
        case.import(&format!("{MERGE} {format} -m 1")).succeeds();
        case.sql("UPDATE t SET v = 'a,\"b\n', at = '2022-01-01' WHERE id IN (2, 5); INSERT INTO t (id, at) VALUES (9, '2022-01-01')");
        case.import(&format!("{MERGE} {format} {LATER}")).succeeds().logs("replaced 2 row(s)");
        case.verify("--table t");
        assert_eq!(case.beside_target(), ["out"]);
    }
}

#[test]
fn other_libraries_read_what_was_merged() {
    let python = Python::fetch().unwrap();
    for format in ["parquet", "avrodata"] {
        let case = Case::new(&table(5000));
        case.import(&format!("{MERGE} --as-{format}file -m 2")).succeeds();
        case.sql("UPDATE t SET v = IF(id % 2, 'new', NULL), at = '2022-01-01' WHERE id % 7 = 0 OR id < 1200");
        case.import(&format!("{MERGE} --as-{format}file {LATER}")).succeeds();
        let mut reader = python.command();
        reader
            .arg(workspace().join("tests/e2e/tests/e2e/peers.py"))
            .args(["merged", &case.target()]);
        assert_eq!(
            sorted(reader.run().unwrap().lines()),
            sorted(case.sql("SELECT id, IFNULL(v, 'None') FROM t").lines())
        );
    }
}

#[test]
fn files_without_a_changed_key_are_left_alone() {
    let case = Case::new(&table(40));
    case.import(MERGE).succeeds();
    let inode = |name: &str| fs::metadata(case.path("data/out").join(name)).unwrap().ino();
    let before = ["part-m-00000", "part-m-00003"].map(inode);
    case.write("data/out/.part-m-00001.crc", "");
    case.sql("UPDATE t SET v = 'new', at = '2022-01-01' WHERE id BETWEEN 20 AND 30");
    case.import(&format!("{MERGE} {LATER}")).succeeds();
    assert_eq!(
        names_in(case.target().as_ref()),
        ["_SUCCESS", "part-m-00000", "part-m-00003", "part-m-00004", "part-r-00005"]
    );
    assert_eq!(["part-m-00000", "part-m-00003"].map(inode), before);
    case.verify("--table t");
}

#[test]
fn a_failed_merge_keeps_the_files_and_the_mark() {
    let case = Case::new(&table(3));
    case.save(&format!(r"{MERGE} -m 1 --null-string \\N --null-non-string \\N"));
    case.sql("UPDATE t SET v = NULL");
    case.exec();
    let (mark, good) = (case.last_value(), case.parts().concat());
    case.sql("UPDATE t SET v = 'new', at = '2022-01-01' WHERE id = 2");
    case.write("data/out/part-m-00000", &format!("{good}broken\n"));
    case.job("--exec j").fails_with(&["cannot merge", "line 4 of", "part-m-00000"]);
    assert_eq!((case.last_value(), case.lines().len()), (mark, 4));
    case.write("data/out/part-m-00000", &good);
    assert_eq!(case.exec(), 1);
    case.verify("--table t");
}

#[test]
fn a_key_that_is_not_unique_is_refused() {
    let case = Case::new(&format!("{}; UPDATE t SET v = id", table(3)));
    let by_v = MERGE.replace("--merge-key id", "--merge-key v");
    case.import(&by_v).succeeds();
    // Each side alone has this key once.
    case.sql("INSERT INTO t VALUES (4, '2', '2022-01-01')");
    case.import(&format!("{by_v} {LATER}")).fails_with(&["several rows have v = 2"]);
    case.import(&format!("{by_v},id {LATER}")).succeeds();
    case.verify("--table t");
    case.import(&format!("{MERGE} --transform map:cast=id=text"))
        .fails_with(&["a transform changes `id`"]);
}

#[test]
fn hive_reads_merged_tables_whose_rows_change_partition() {
    on_both_hives(&table(6), |case| {
        let ways = [
            ("a", ""),
            ("b", "--as-parquetfile --hive-partition-key v"),
            ("c", "--as-avrodatafile"),
        ];
        let import = |more: &str| {
            for (name, flags) in ways {
                case.hive_import(&format!("{MERGE} --hive-table {name} {flags} {more}")).succeeds();
            }
        };
        case.sql("UPDATE t SET v = 'gone' WHERE id = 6");
        import("");
        case.sql(r"UPDATE t SET v = 'new', at = '2022-01-01' WHERE id IN (2, 6)");
        import(LATER);
        for (name, _) in ways {
            assert_eq!(
                case.hql(&format!("SELECT id, v, at FROM {name}").replace(" at ", " `at` ")),
                sorted(case.sql("SELECT CONCAT_WS('|', id, v, at) FROM t").lines().map(|row| {
                    match name {
                        "a" | "c" => format!("{row}.0"),
                        _ => row.to_owned(),
                    }
                })),
                "{name}"
            );
        }
    });
}

#[test]
fn the_tool_takes_sqoops_own_files_and_class() {
    let case = Case::new(&table(5));
    let real = Sqoop::fetch().unwrap();
    let import = |name: &str, filter: &str| {
        let mut import = real.command("import", "file:///", &MYSQL, &case.database);
        import.args(words(
            r"--table t --columns v,id --class-name my.Row -m 2 --fields-terminated-by \t --where",
        ));
        import.arg(filter).arg("--target-dir").arg(case.path(name)).run().unwrap();
    };
    // One path starts with the other, which makes Sqoop take old rows for new.
    import("data_old", "id < 5");
    case.sql("UPDATE t SET v = 'new'");
    import("data", "id > 2");
    let flags = "--new-data data --onto data_old --target-dir merged --merge-key id --class-name my.Row --jar-file";
    tool(&case, flags).arg("missing.jar").fails_with(&["does not name its columns", "--columns"]);
    tool(&case, flags).arg(real.jar("my.Row")).succeeds().logs("of which 2 replace old ones");
    assert_eq!(names_in(&case.path("merged")), ["_SUCCESS", "part-r-00000"]);
    assert_eq!(lines_in(&case.path("merged")), ["new\t3", "new\t4", "new\t5", "old\t1", "old\t2"]);
}

#[test]
fn the_tool_merges_each_format_to_a_new_directory_or_in_place() {
    for format in ["--as-parquetfile", "--as-avrodatafile", "--csv -z"] {
        let case = Case::new(&table(20));
        case.import(&format!("--table t {format}")).succeeds();
        case.sql("UPDATE t SET v = 'new' WHERE id > 17; INSERT INTO t VALUES (21, 'new', NULL)");
        case.command("import", &format!("--table t --where id>17 {format} --target-dir new"))
            .succeeds();
        for target in ["merged", "data/out"] {
            tool(
                &case,
                &format!("--new-data new --onto data/out --merge-key ID --target-dir {target}"),
            )
            .succeeds();
            case.command("verify", &format!("--table t --target-dir {target}")).succeeds();
        }
    }
}

#[test]
fn the_tool_refuses_what_would_lose_a_row() {
    let case = Case::new("");
    let cases = [
        ("1,a\n1,b\n", "2,c\n", "have the same `id`"),
        ("1,a\n", "1,b\n2,c\n1,d\n", "line 1 of"),
        ("1.0,a\n", "1,b\n", "differ only by `.0`"),
        ("null,a\n", "1,b\n", "is NULL in line 1"),
        ("1,a\n", "1;b\n", "the record has 1 field(s)"),
    ];
    for (new, old, phrase) in cases {
        case.write("new/part", new);
        case.write("old/part", old);
        tool(&case, "--new-data new --onto old --target-dir out --merge-key id --columns id,v")
            .fails_with(&[phrase]);
        assert!(!case.path("out").exists());
    }
}

#[test]
fn random_files_merge_as_a_map_would() {
    let (case, mut random) = (Case::new(""), fastrand::Rng::with_seed(11));
    for round in 0..12 {
        let mut expected = std::collections::BTreeMap::new();
        for side in ["old", "new"] {
            let mut keys: Vec<_> =
                (0..if round == 0 { 400_000 } else { 60 }).filter(|_| random.bool()).collect();
            random.shuffle(&mut keys);
            for (file, keys) in keys.chunks(keys.len() / random.usize(1..4) + 1).enumerate() {
                let lines = keys.iter().map(|&key| {
                    let line = format!("{side}{},{key}", "é".repeat(random.usize(..30)));
                    expected.insert(key, line.clone());
                    line
                });
                let lines: Vec<_> = lines.collect();
                let end = ["\n", "\r\n"][random.usize(..2)];
                case.write(
                    &format!("{round}/{side}/{file}"),
                    &(lines.join(end) + ["", end][random.usize(..2)]),
                );
            }
        }
        tool(&case, &format!("--new-data {round}/new --onto {round}/old --target-dir {round}/out --merge-key k --columns v,k")).succeeds();
        assert!(
            sorted(parts_in(&case.path(&format!("{round}/out"))).concat().lines())
                == sorted(expected.values()),
            "{round}"
        );
    }
}
