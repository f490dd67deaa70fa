//! A commit keeps an existing directory and its attributes, and new files get its policies.

use std::fs;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use sqooner_testbed::{Hdfs, Run};

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, k INT, at DATETIME DEFAULT '2020-01-01');
    INSERT INTO t (id, k) VALUES (1, 1), (2, 1)";
const SOURCE: &str = "--table t -m 1";
const MERGE: &str = "--incremental lastmodified --check-column at --merge-key id";

static CLUSTER: LazyLock<Hdfs> = LazyLock::new(|| Hdfs::start_with_policies().unwrap());

#[track_caller]
fn run_tool(class: &str, arguments: &str) -> String {
    CLUSTER.tool(class).args(words(arguments)).run().unwrap()
}

#[track_caller]
fn run_shell(arguments: &str) -> String {
    run_tool("fs.FsShell", arguments)
}

/// Returns a case whose Hive table `t` is in `CLUSTER`, at the case's target.
fn create_case(hive_flags: &str) -> Case<'static> {
    let mut case = Case::new(TABLE).with_hive(&HIVE_2);
    case.hdfs = Some(&CLUSTER);
    let location = format!("{}{}", CLUSTER.uri(), case.target());
    case.hive_import(&format!(
        "{SOURCE} --where id=1 --external-table-dir {location} {hive_flags}"
    ))
    .succeeds();
    case
}

#[test]
fn hive_overwrite_keeps_attributes_and_moves_old_files_to_the_trash() {
    for (hive_flags, partition) in [("", ""), ("--hive-partition-key k", "/k=1")] {
        let case = create_case(hive_flags);
        let directory = format!("{}{partition}", case.target());
        run_tool("hdfs.tools.DFSAdmin", &format!("-setQuota 100 {directory}"));
        run_tool(
            "hdfs.tools.ECAdmin",
            &format!("-setPolicy -path {directory} -policy XOR-2-1-1024k"),
        );
        run_tool("hdfs.tools.DFSAdmin", &format!("-allowSnapshot {directory}"));
        run_shell(&format!("-createSnapshot {directory} before"));

        case.hive_import(&format!("{SOURCE} --where id=2 --hive-overwrite")).succeeds();
        assert_eq!(case.hql("SELECT id FROM t"), ["2"]);
        let listing = run_shell(&format!("-ls -e {directory}"));
        assert!(
            listing.lines().any(|line| line.contains("XOR-2-1") && line.contains("part-m-")),
            "{listing}"
        );
        assert!(!listing.contains(".sqooner"), "{listing}");
        assert!(run_shell(&format!("-count -q {directory}")).trim_start().starts_with("100 "));
        let old_files =
            format!("{directory}/.snapshot/before/part* .Trash/Current{directory}/part*");
        let old_rows = run_shell(&format!("-cat {old_files}"));
        assert_eq!(old_rows.lines().map(|line| &line[..1]).collect::<Vec<_>>(), ["1", "1"]);
    }
}

#[test]
fn every_directory_import_keeps_the_directory_and_applies_its_policies() {
    let mut case = Case::new(TABLE);
    case.hdfs = Some(&CLUSTER);
    let target = case.target();
    case.imported(SOURCE);
    run_tool("hdfs.tools.ECAdmin", &format!("-setPolicy -path {target} -policy XOR-2-1-1024k"));
    run_shell(&format!("-setfattr -n user.team -v sales {target}"));
    case.imported(&format!("{SOURCE} --where id=1"));
    case.import(&format!("{SOURCE} --where id=2 --append")).succeeds();
    case.import(&format!("{SOURCE} --where id=1 {MERGE}")).succeeds();
    assert_eq!(case.lines().len(), 2);
    let listing = run_shell(&format!("-ls -e {target}/part*"));
    assert!(
        listing.lines().count() == 2 && listing.lines().all(|line| line.contains("XOR-2-1")),
        "{listing}"
    );
    assert!(run_shell(&format!("-getfattr -d {target}")).contains("sales"));
}

#[test]
fn hive_overwrite_replaces_another_users_table_below_a_sticky_directory() {
    let case = create_case("");
    let target = case.target();
    run_shell(&format!("-chown -R owner {target}"));
    run_shell(&format!("-chmod 777 {target}"));
    run_shell(&format!("-chmod 1777 /{}", case.database));
    case.hive_import(&format!("{SOURCE} --where id=2 --hive-overwrite"))
        .env("HADOOP_USER_NAME", "loader")
        .succeeds();
    assert_eq!(case.hql("SELECT id FROM t"), ["2"]);
    assert_eq!(run_shell(&format!("-stat %u {target}")), "owner\n");
}

#[test]
fn local_replace_and_merge_never_leave_the_directory_absent() {
    let case = Case::new(TABLE);
    case.imported(SOURCE);
    let is_finished = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let importer = scope.spawn(|| {
            for flags in ["--delete-target-dir", MERGE].repeat(5) {
                case.import(&format!("{SOURCE} {flags}")).launch().end().succeeds();
            }
        });
        let watcher = scope.spawn(|| {
            while !is_finished.load(Ordering::Relaxed) {
                assert!(fs::exists(case.target()).unwrap());
            }
        });
        let imported = importer.join();
        is_finished.store(true, Ordering::Relaxed);
        imported.and(watcher.join()).unwrap();
    });
    assert_eq!(case.lines().len(), 2);
}

#[test]
fn local_merge_keeps_untouched_files_and_hidden_directories() {
    let case = Case::new(TABLE);
    case.imported("--table t -m 2");
    case.write("data/out/_notes/readme", "kept");
    case.sql("UPDATE t SET k = 7 WHERE id = 2");
    case.import(&format!("{SOURCE} --where id=2 {MERGE}")).succeeds();
    assert_eq!(fs::read_to_string(case.path("data/out/_notes/readme")).unwrap(), "kept");
    fs::remove_dir_all(case.path("data/out/_notes")).unwrap();
    assert_eq!(case.lines(), ["1,1,2020-01-01 00:00:00.0", "2,7,2020-01-01 00:00:00.0"]);
    assert!(case.path("data/out/part-m-00000").exists());
}

#[test]
fn hive_overwrite_of_an_encryption_zone_encrypts_the_new_files() {
    let mut case = Case::new(&format!("{TABLE}; CREATE TABLE copy LIKE t")).with_hive(&HIVE_2);
    case.hdfs = Some(&CLUSTER);
    let zone = case.target();
    let provider = run_tool("hdfs.tools.GetConf", "-confKey hadoop.security.key.provider.path");
    run_tool("crypto.key.KeyShell", &format!("create zone-key -provider {provider}"));
    run_shell(&format!("-mkdir -p {zone}"));
    run_tool("hdfs.tools.CryptoAdmin", &format!("-createZone -keyName zone-key -path {zone}"));
    let import = format!("{SOURCE} --external-table-dir {}{zone} --hive-overwrite", CLUSTER.uri());
    for id in [1, 2] {
        case.hive_import(&format!("{import} --where id={id}")).succeeds();
    }
    let trash = format!("{zone}/.Trash/{}/Current{zone}", sqooner::hadoop::user_name());
    let rows = run_shell(&format!("-cat {zone}/part* {trash}*/part*"));
    assert_eq!(rows.lines().map(|line| &line[..1]).collect::<Vec<_>>(), ["2", "1"]);
    let file = format!("{zone}/part-m-00000");
    let encryption =
        run_tool("hdfs.tools.CryptoAdmin", &format!("-getFileEncryptionInfo -path {file}"));
    assert!(encryption.contains("keyName: zone-key"), "{encryption}");
    case.hive_export("t", "--table copy").succeeds();
    assert_eq!(case.rows("copy"), "2\t1\t2020-01-01 00:00:00\n");
}
