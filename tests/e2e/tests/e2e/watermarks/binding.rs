//! A watermark advances only for the source and the destination that it is bound to.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)";
const BY_ID: &str = "--table t --incremental append --check-column id";

/// Saves the job `j`, runs it once, and then inserts a second row.
fn prepare_job(case: &Case, flags: &str) {
    case.job(&format!("--create j {}", case.saved_import(&format!("{BY_ID} {flags}")))).succeeds();
    assert_eq!(case.exec(), 1);
    case.sql("INSERT INTO t VALUES (2, 2)");
}

#[test]
fn missing_hadoop_configuration_never_redirects_to_the_local_disk() {
    let case = Case::new(TABLE).with_hdfs();
    let directory = &case.database;
    for (name, flags) in [("j", BY_ID), ("full", "--table t --delete-target-dir")] {
        let import = case.saved_import(&format!("{flags} --target-dir {directory}/{name}"));
        case.job(&format!("--create {name} {import}")).succeeds();
    }
    let check_rejected = || {
        for flags in ["j".into(), "full".into(), format!("j -- --warehouse-dir {directory}")] {
            case.job(&format!("--exec {flags}"))
                .env_remove("HADOOP_CONF_DIR")
                .fails_with(&["resolves to the local disk", "HADOOP_CONF_DIR"]);
        }
        assert!(!case.path(directory).exists());
    };
    check_rejected();
    assert_eq!(case.exec(), 1);
    case.sql("INSERT INTO t VALUES (2, 2)");
    check_rejected();
    case.job("--fs file:/// --exec j").fails_with(&["bound to the destination directory `hdfs://"]);
    case.job(&format!("--fs file:/// --exec j -- --target-dir {directory}"))
        .fails_with(&["bound to the default file system `hdfs://"]);
    // A relative path starts at the user's home directory.
    case.job("--exec j").env("HADOOP_USER_NAME", "other").fails_with(&["/user/other/"]);
    assert_eq!(case.last_value().unwrap(), "1");
    assert_eq!(case.exec(), 1);
    assert_eq!(HDFS.fs(&["-cat", &format!("{directory}/j/*")]).unwrap(), "1,1\n2,2\n");
}

#[test]
fn changed_symlink_needs_a_rebind() {
    let case = Case::new(TABLE);
    for directory in ["first", "second"] {
        fs::create_dir(case.path(directory)).unwrap();
    }
    symlink("first", case.path("link")).unwrap();
    prepare_job(&case, "--target-dir link/out");
    fs::remove_file(case.path("link")).unwrap();
    symlink("second", case.path("link")).unwrap();
    case.job("--exec j").fails_with(&["first/out`, but this run uses", "second/out", "--rebind"]);
    case.job("--exec j --rebind").succeeds();
    case.sql("INSERT INTO t VALUES (3, 3)");
    assert_eq!(case.exec(), 1);
    assert_eq!(lines_in(&case.path("second/out")), ["2,2", "3,3"]);
}

#[test]
fn explicit_directory_holds_for_one_run() {
    let case = Case::new(TABLE);
    prepare_job(&case, "--target-dir out");
    case.job("--exec j -- --target-dir other").succeeds();
    case.sql("INSERT INTO t VALUES (3, 3)");
    assert_eq!(case.exec(), 1);
    assert_eq!(lines_in(&case.path("out")), ["1,1", "3,3"]);
    assert_eq!(lines_in(&case.path("other")), ["2,2"]);
}

#[test]
fn changed_source_is_rejected() {
    let case = Case::new(&format!("{TABLE}; CREATE TABLE u LIKE t; INSERT INTO u VALUES (9, 9)"));
    prepare_job(&case, "--target-dir out");
    let other_database = Case::new(TABLE);
    let database = &case.database;
    MARIADB.sql(&format!("CREATE DATABASE {database}; USE {database}; {TABLE}")).unwrap();
    for (flags, phrase) in [
        ("--table u".to_owned(), "source table or query `t`, but this run uses `u`"),
        ("--where v>5".into(), "`t WHERE v>5`"),
        ("--query 'SELECT * FROM u'".into(), "`SELECT * FROM u`"),
        (format!("--connect {}", other_database.url()), "source database"),
        (format!("--connect {}?useSSL=false", MARIADB.url(database)), "source server"),
    ] {
        case.job(&format!("--exec j -- {flags}")).fails_with(&[phrase, "--rebind"]);
    }

    // The same server is recognized under another address.
    let proxy = Proxy::to(case.port, |_, _, _| true);
    let url = format!("jdbc:mysql://127.0.0.1:{}/{database}?useSSL=false", proxy.port);
    case.job(&format!("--exec j -- --connect {url}")).succeeds();
    assert_eq!(case.exec(), 0);

    case.job("--exec j --rebind -- --table u").succeeds();
    case.job("--exec j").fails_with(&["`u`, but this run uses `t`"]);
    case.job("--exec j -- --last-value 2").succeeds();
    assert_eq!(case.exec(), 0);
    assert_eq!(lines_in(&case.path("out")), ["1,1", "2,2", "9,9"]);
}

#[test]
fn changed_time_zone_is_rejected() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP); INSERT INTO t VALUES (1, NOW())",
    );
    case.save("--table t --incremental lastmodified --check-column at --append");
    assert_eq!(case.exec(), 1);
    case.job(&format!(
        "--exec j -- --connect {}&sessionVariables=time_zone=%27-11:30%27",
        case.url()
    ))
    .fails_with(&["session time zone", "`-11:30`"]);
}

#[test]
fn changed_metastore_needs_a_rebind() {
    let case = Case::new(TABLE).with_hive(&HIVE_2);
    prepare_job(&case, &format!("--hive-import --hive-database {}", case.database));
    let proxy = Proxy::to(HIVE_2.port, |_, _, _| true);
    let execute = format!("-Dhive.metastore.uris=thrift://127.0.0.1:{} --exec j", proxy.port);
    case.job(&execute).fails_with(&["bound to the Hive metastore"]);
    case.job(&format!("{execute} --rebind")).succeeds();
    assert_eq!(case.hql("SELECT id FROM t"), ["1", "2"]);
}

#[test]
fn changed_hbase_cluster_is_rejected() {
    let case = Case::new(TABLE).with_hbase();
    prepare_job(
        &case,
        &format!("--hbase-table {} --column-family f --hbase-create-table", case.database),
    );
    case.job("-Dzookeeper.znode.parent=/other --exec j")
        .fails_with(&["bound to the HBase cluster"]);
    assert_eq!(case.exec(), 1);
}
