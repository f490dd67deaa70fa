//! Commands from published accounts of Sqoop in use, run as `sqoop` and read back by Hadoop.

use std::process::Command;

use sqooner_testbed::{PASSWORD, SMALL_TABLES_SQL, USER};

use crate::support::*;

/// `$C` is the login for the case's database, and `$HOST` the URL without one.
pub fn sqoop(case: &Case, line: &str) -> Command {
    let host = format!("--username {USER} --connect jdbc:mysql://127.0.0.1:{}/", case.port);
    let line = line
        .replace("$C ", &format!("$HOST{} --password {PASSWORD} ", case.database))
        .replace("$HOST", &host);
    let words = words(&line);
    let mut sqoop = case.program(&words[0]);
    sqoop.args(&words[1..]).env("HADOOP_USER_NAME", whoami());
    sqoop
}

fn whoami() -> String {
    sqooner::hadoop::user_name()
}

fn system_database() -> Case<'static> {
    let mut case = Case::new("").with_hdfs();
    case.database = "mysql".into();
    case
}

fn cat(glob: &str) -> Vec<String> {
    sorted(HDFS.fs(&["-cat", glob]).unwrap().lines())
}

pub fn keywords(select: &str, filter: &str) -> Vec<String> {
    let rows = MYSQL
        .client()
        .args(["--raw", "-e", &format!("SELECT {select} FROM mysql.help_keyword {filter}")])
        .output();
    let rows = sorted(String::from_utf8(rows.unwrap().stdout).unwrap().lines());
    assert!(!rows.is_empty());
    rows
}

#[test]
fn looking_around() {
    let case = Case::new(&format!("{SMALL_TABLES_SQL} CREATE VIEW seen AS SELECT 1"));
    assert_eq!(
        sqoop(&case, "sqoop list-tables $C ").succeeds().stdout,
        "seen\nservers\nusers\nvmLog\nvms\n"
    );
    let databases = sqoop(&case, &format!("sqoop list-databases $HOST --password {PASSWORD}"))
        .succeeds()
        .stdout;
    assert!(
        ["mysql", &case.database].iter().all(|name| databases.lines().any(|line| line == *name))
    );
    let help = sqoop(&case, "sqoop help import").succeeds().stdout;
    assert!(
        ["Where to write:", "--split-by", "Examples:"].iter().all(|part| help.contains(part)),
        "{help}"
    );
}

#[test]
fn a_table_goes_to_the_users_home() {
    let expected = keywords("CONCAT(help_keyword_id, ',', name)", "");
    sqoop(&system_database(), "sqoop import $C --table help_keyword -m 1")
        .succeeds()
        .logs(&format!("INFO mapreduce.ImportJobBase: Retrieved {} records.", expected.len()))
        .logs(" KB in ")
        .logs(&format!("{}/user/{}/help_keyword", HDFS.uri(), whoami()));
    assert_eq!(hdfs_names(&HDFS, "help_keyword"), ["_SUCCESS", "part-m-00000"]);
    assert_eq!(cat("help_keyword/part-m-00000"), expected);
}

#[test]
fn two_mappers_write_tabs() {
    let line = r"sqoop import $C --table help_keyword --target-dir /user/x/k1 --fields-terminated-by '\t' -m 2";
    sqoop(&system_database(), line).succeeds();
    let names = ["_DIALECT.v1.delimited.fields=%09", "_SUCCESS", "part-m-00000", "part-m-00001"];
    assert_eq!(hdfs_names(&HDFS, "/user/x/k1"), names);
    assert_eq!(cat("/user/x/k1/*"), keywords("*", ""));
}

#[test]
fn a_filter_and_a_column_list() {
    for (flags, select) in [
        ("/sqoop/x/o1", "CONCAT(help_keyword_id, ',', name)"),
        ("/sqoop/x/o2 --columns name", "name"),
    ] {
        let line = format!("sqoop import $C --table help_keyword -m 1 --target-dir {flags}");
        sqoop(&system_database(), &line).args(["--where", "name='STRING' "]).succeeds();
        assert_eq!(cat(&format!("{}/*", &flags[..11])), keywords(select, "WHERE name = 'STRING'"));
    }
}

#[test]
fn a_query_without_a_database() {
    let line = format!(
        r#"sqoop import $HOST --password {PASSWORD} --target-dir /user/x/q --query
           'select help_keyword_id,name from mysql.help_keyword where $CONDITIONS and name = "STRING"'
           --split-by help_keyword_id --fields-terminated-by '\t' -m 4"#
    );
    sqoop(&system_database(), &line).succeeds();
    assert_eq!(cat("/user/x/q/*"), keywords("*", "WHERE name = 'STRING'"));
}

#[test]
fn a_password_file_on_hdfs_and_a_replaced_directory() {
    let case = Case::new(
        "CREATE TABLE user_info (id INT PRIMARY KEY, name TEXT, password TEXT, intStatus INT);
         INSERT INTO user_info VALUES (1, 'admin', '123', 1), (2, 'guest', '456', 0)",
    )
    .with_hdfs();
    std::fs::write(case.path("password"), format!("{PASSWORD}\n")).unwrap();
    HDFS.fs(&["-mkdir", "-p", "/user/hadoop/user_info/stale"]).unwrap();
    HDFS.fs(&["-put", case.path("password").to_str().unwrap(), "/user/hadoop/.password"]).unwrap();
    let line = format!(
        "sqoop import $HOST{} --password-file /user/hadoop/.password --table user_info --columns name,password,intStatus
         --target-dir /user/hadoop/user_info --delete-target-dir --fields-terminated-by , -m 1",
        case.database
    );
    sqoop(&case, &line).succeeds();
    assert_eq!(cat("/user/hadoop/user_info/*"), ["admin,123,1", "guest,456,0"]);
    assert_eq!(hdfs_names(&HDFS, "/user/hadoop"), [".password", "user_info"]);
}

#[test]
fn all_tables_go_to_a_warehouse() {
    let case = Case::new(SMALL_TABLES_SQL).with_hdfs();
    let all = "sqoop-import-all-tables $C --as-textfile --warehouse-dir";
    sqoop(&case, &format!("{all} /output/")).succeeds();
    assert_eq!(hdfs_names(&HDFS, "/output"), ["servers", "users", "vmLog", "vms"]);
    assert_eq!(
        ["servers", "vmLog", "vms"].map(|table| cat(&format!("/output/{table}/*")).len()),
        [3, 23, 8]
    );
    // Sqoop writes a YEAR in any table but the first as a date.
    assert_eq!(
        cat("/output/users/*"),
        sorted((1..=13).map(|n| format!("{n},user{n},{},{}", n % 2 == 1, 2000 + n)))
    );

    let some = sqoop(&case, &format!("{all} /some --exclude-tables vmLog,users")).succeeds();
    assert_eq!(some.stdout, "Skipping table: users\nSkipping table: vmLog\n");
    assert_eq!(hdfs_names(&HDFS, "/some"), ["servers", "vms"]);
    sqoop(&case, &format!("{all} /none --exclude-tables vmlog"))
        .fails_with(&["did you mean `vmLog`?"]);
    for flag in ["--table", "--split-by", "--columns", "--where"] {
        sqoop(&case, &format!("{all} /none {flag} x"))
            .fails_with(&[&format!("Unrecognized argument: {flag}")]);
    }
}
