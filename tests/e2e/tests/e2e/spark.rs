//! Imports on a real standalone Spark cluster with two workers.

use std::fs;
use std::process::Command;
use std::sync::{Mutex, MutexGuard};

use rustix::process::{Pid, Signal, kill_process};
use sqooner_testbed::{Run, SMALL_TABLES_SQL};

use crate::support::*;

/// The flags that lead to the cluster. An application takes all of it, so the tests take turns.
fn on_spark() -> (String, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let quick = "-XX:TieredStopAtLevel=1";
    let flags = format!(
        "--executor spark -D spark.master={} -D spark.ui.enabled=false \
         -D spark.executor.extraJavaOptions={quick} -D spark.driver.extraJavaOptions={quick}",
        SPARK.url
    );
    (flags, TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
}

/// The process id of an attempt's executor, from the attempt's directory.
fn executor_of_an_attempt(case: &Case) -> String {
    let pattern = format!("{}/.sqooner-*.scratch", case.target());
    let attempts = HDFS.fs(&["-ls", "-C", &pattern]).unwrap();
    let task = attempts.lines().next().unwrap().rsplit('-').nth(1).unwrap();
    let status = fs::read_to_string(format!("/proc/{task}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().to_owned()
}

#[test]
fn an_import_equals_the_local_one_though_an_executor_is_killed() {
    const PASSWORD: &str = "only-for-spark";
    const KEY: &str = "a-key-for-the-mask";
    let mut case = Case::new(&padded_table(60_000)).with_account("SELECT").with_hdfs().with_spark();
    case.sql(&format!("ALTER USER {} IDENTIFIED BY '{PASSWORD}'", case.user));
    case.write("password", PASSWORD);
    case.variables.push(("MASK", KEY.into()));
    fs::create_dir(case.path("events")).unwrap();
    let shared = format!(
        "--password-file file://{} --transform mask:hash=pad,key=env:MASK",
        case.path("password").display()
    );
    let local = case.imported(&format!("--table t {shared}"));

    let ((spark, _turn), gate) = (on_spark(), Gate::before(case.port));
    case.port = gate.port;
    let events = format!(
        "-D spark.eventLog.enabled=true -D spark.eventLog.compress=false -D spark.eventLog.dir={}",
        case.path("events").display()
    );
    let flags =
        format!("--table t --delete-target-dir --validate --verbose {shared} {spark} {events}");
    let mut import = case.import(&flags);
    let log = fs::File::create(case.path("log")).unwrap();
    let mut running = import.stderr(log).spawn().unwrap();
    gate.wait_for(4);
    let executor = executor_of_an_attempt(&case);
    assert!(fs::read_link(format!("/proc/{executor}/cwd")).unwrap().starts_with(SPARK.directory()));
    let processes = Command::new("ps").args(["-eww", "-o", "args"]).run().unwrap();
    assert!(processes.contains("--as-spark-task") && !processes.contains(PASSWORD));
    kill_process(Pid::from_raw(executor.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    gate.open();
    let (status, log) = (running.wait().unwrap(), fs::read_to_string(case.path("log")).unwrap());
    assert!(status.success() && log.contains("ExecutorLostFailure"), "{log}");

    assert_eq!(case.lines(), local);
    case.verify(&format!("--table t {shared}"));
    assert_eq!(case.beside_target(), ["out"]);
    assert_eq!(case.report()["consistency"], "relaxed");
    // Spark's pages are made from its events.
    let mut search = Command::new("grep");
    search.args(["-rlF", "-e", PASSWORD, "-e", KEY]).args([
        SPARK.directory(),
        case.path("events"),
        case.path("log"),
    ]);
    assert_eq!(String::from_utf8(search.output().unwrap().stdout).unwrap(), "");
    assert!(!names_in(&case.path("events")).is_empty());
}

#[test]
fn plugins_and_tokens_are_shipped_for_a_hive_table_under_kerberos() {
    let table = "CREATE TABLE t (id INT PRIMARY KEY, card TEXT, `order` DECIMAL(5,2));
                 INSERT INTO t VALUES (1, '4111111111111111', 1.5), (2, '4111111111111112', 2), (3, NULL, 3)";
    let case =
        Case::new(table).with_kerberos().with_hive(&SECURED_HIVE).with_spark().with_plugin("luhn");
    SECURED_HDFS.fs(&["-chmod", "777", &case.warehouse()]).unwrap();
    let (keytab, (spark, _turn)) = (case.keytab("1day"), on_spark());
    let flags = "--table t --as-parquetfile --hive-partition-key day --hive-partition-value one \
                 --transform luhn.wasm:column=card,bad=drop";
    case.hive_import(&format!("{flags} --keytab {keytab} {spark}"))
        .succeeds()
        .logs("Retrieved 2 records");
    assert_eq!(case.hql("SELECT id, order1, day FROM t"), ["1|1.50|one", "3|3.00|one"]);
}

#[test]
fn all_tables_and_a_saved_increment_arrive() {
    let case = Case::new(&format!("{SMALL_TABLES_SQL}; {}", padded_table(50))).with_spark();
    let (spark, _turn) = on_spark();
    case.command("import-all-tables", &format!("--warehouse-dir far {spark}")).succeeds();
    case.command("import-all-tables", "--warehouse-dir near").succeeds();
    for table in names_in(&case.path("near")) {
        assert_eq!(
            lines_in(&case.path("far").join(&table)),
            lines_in(&case.path("near").join(&table))
        );
    }

    let job = |line: &str| case.job(line).succeeds();
    let login = format!("--connect {} --username {}", case.url(), case.user);
    let increment =
        format!("--table t --incremental append --check-column id --target-dir {}", case.target());
    job(&format!("--create t -- import {login} {increment}"));
    case.sql("DELETE FROM t WHERE id IN (7, 50)");
    job("--exec t");
    case.sql("INSERT INTO t VALUES (7, REPEAT('x', 200)), (50, REPEAT('x', 200))");
    job(&format!("--exec t -- {spark}")).logs("Retrieved 2 records");
    job("--exec t").logs("No new rows");
    assert_eq!(case.lines(), padded_lines(50));
}

#[test]
fn a_bad_row_is_named_and_nothing_is_published() {
    let change = "UPDATE t SET pad = IF(id = 40, '药,é', '药水') WHERE id IN (30, 40)";
    let case = Case::new(&format!("{}; {change}", padded_table(50))).with_spark();
    let (spark, _turn) = on_spark();
    // Text reaches the tasks unharmed, or no row would match.
    case.import(&format!("--split-by id {spark}"))
        .args(["--query", "SELECT * FROM t WHERE pad LIKE '药%' AND $CONDITIONS"])
        .fails_with(&["the row with id = 40", "--escaped-by"]);
    assert!(case.beside_target().is_empty());
}

#[test]
fn what_cannot_be_safe_or_cannot_start_is_refused() {
    let case = Case::new(SMALL_TABLES_SQL).with_hive(&HIVE_4);
    let flags = "--executor spark --table vms";
    case.export("--executor spark").fails_with(&["must all commit together"]);
    case.import(&format!("{flags} --resume")).fails_with(&["Spark itself repeats"]);
    case.import(&format!("{flags} --hbase-table t --column-family f"))
        .fails_with(&["cannot write to HBase"]);
    case.hive_import(&format!("{flags} --hive-partition-key id"))
        .fails_with(&["dynamic partitions"]);
    case.import(flags).env("SPARK_HOME", case.path("")).fails_with(&["set SPARK_HOME"]);
    let case = case.with_spark();
    case.import(&format!("{flags} -D spark.master=nowhere"))
        .fails_with(&["Spark gave up", "Master must"]);
    assert!(case.beside_target().is_empty());
}
