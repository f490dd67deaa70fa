//! All readers see one moment.

use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use sqooner_testbed::{Flavor, MySql, PASSWORD, Run, USER, wait_until};

use crate::support::*;

const TOTAL: i64 = 100 * 1000;

/// A hundred accounts behind a relay that spreads the readers' starts over time, so that any gap
/// in the guarantee shows.
fn bank(server: &MySql) -> Case<'_> {
    let setup = format!(
        "CREATE TABLE accounts (id INT PRIMARY KEY, balance BIGINT) SELECT n AS id, 1000 AS balance FROM {};
         CREATE VIEW balances AS SELECT * FROM accounts;
         CREATE TABLE running (flag INT);
         DELIMITER //
         CREATE PROCEDURE transfer() WHILE EXISTS (SELECT * FROM running) DO
           START TRANSACTION;
           UPDATE accounts SET balance = balance - 1 WHERE id = 1;
           UPDATE accounts SET balance = balance + 1 WHERE id = 100;
           COMMIT;
           DO SLEEP(0.001);
         END WHILE //",
        numbers(100)
    );
    let mut case = Case::on(server, &setup);
    let starts = AtomicU64::new(0);
    let proxy = Proxy::to(server.port, move |_, bytes, _| {
        if String::from_utf8_lossy(bytes).contains("START TRANSACTION") {
            std::thread::sleep(Duration::from_millis(
                starts.fetch_add(1, Ordering::SeqCst) % 5 * 25,
            ));
        }
        true
    });
    case.port = proxy.port;
    case
}

fn while_money_moves(case: &Case, test: impl FnOnce()) {
    case.sql("INSERT INTO running VALUES (1)");
    let mut mover =
        case.server.client().args([&case.database, "-e", "CALL transfer()"]).spawn().unwrap();
    wait_until("money moves", || case.sql("SELECT balance FROM accounts WHERE id = 1") != "1000\n")
        .unwrap();
    test();
    case.sql("DELETE FROM running");
    assert!(mover.wait().unwrap().success());
}

/// The total of the imported balances, and the guarantee that the report names.
fn audit(case: &Case, flags: &str) -> (i64, String) {
    let lines = case.imported(flags);
    assert_eq!((lines.len(), case.parts().len()), (100, 4));
    let total =
        lines.iter().map(|line| line.split_once(',').unwrap().1.parse::<i64>().unwrap()).sum();
    (total, case.report()["consistency"].as_str().unwrap().to_owned())
}

#[test]
fn the_total_holds_while_money_moves() {
    for server in both_servers() {
        let case = bank(server);
        while_money_moves(&case, || {
            for source in [
                "--table accounts",
                "--table balances",
                "--query 'SELECT * FROM balances WHERE $CONDITIONS'",
            ] {
                assert_eq!(
                    audit(&case, &format!("{source} --validate")),
                    (TOTAL, "locked-snapshot".into())
                );
            }
            // Without the guarantee, this test can see a wrong total. It need not in every run, as
            // one connection may get both ends of the table.
            wait_until("a relaxed import sees a wrong total", || {
                let (total, guarantee) = audit(&case, "--table accounts --relaxed-isolation");
                assert_eq!(guarantee, "relaxed");
                total != TOTAL
            })
            .unwrap();
        });
    }
}

#[test]
fn a_user_who_may_not_lock_gets_a_proof_or_one_reader() {
    let with_logs: [(_, &[&str]); 2] = [
        (Flavor::MySql, &["--gtid-mode=ON", "--enforce-gtid-consistency"]),
        (Flavor::MariaDb, &["--log-bin=log"]),
    ];
    for (flavor, options) in with_logs {
        let server = MySql::start(flavor, options).unwrap();
        let case = bank(&server).with_account("SELECT");
        // The proof needs to see that the binary log has no filter.
        assert_eq!(audit(&case, "--table accounts"), (TOTAL, "one-reader".into()));
        case.sql(&format!("GRANT REPLICATION CLIENT ON *.* TO {}", case.user));
        assert_eq!(audit(&case, "--table accounts"), (TOTAL, "proven-snapshot".into()));
        while_money_moves(&case, || {
            assert_eq!(audit(&case, "--table accounts"), (TOTAL, "one-reader".into()))
        });
    }
}

#[test]
fn proof_is_not_used_with_binlog_filter() {
    let with_filters: [(_, &[&str]); 2] = [
        (Flavor::MySql, &["--gtid-mode=ON", "--enforce-gtid-consistency", "--binlog-do-db=other"]),
        (Flavor::MariaDb, &["--log-bin=log", "--binlog-ignore-db=unlogged"]),
    ];
    for (flavor, options) in with_filters {
        let server = MySql::start(flavor, options).unwrap();
        let case = bank(&server);
        assert_eq!(audit(&case, "--table accounts"), (TOTAL, "locked-snapshot".into()));
        while_money_moves(&case, || {
            assert_eq!(audit(&case, "--table accounts"), (TOTAL, "locked-snapshot".into()))
        });
    }
}

#[test]
fn proof_is_not_used_on_replica_without_log_slave_updates() {
    let primary = MySql::start(Flavor::MariaDb, &["--log-bin=log"]).unwrap();
    let replica = MySql::start(Flavor::MariaDb, &["--log-bin=log", "--server-id=2"]).unwrap();
    primary.sql("RESET MASTER").unwrap();
    replica
        .sql(&format!(
            "CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = {}, MASTER_USER = '{USER}', \
             MASTER_PASSWORD = '{PASSWORD}'; START SLAVE",
            primary.port
        ))
        .unwrap();
    let writing_case = bank(&primary);
    let mut case = bank(&replica);
    case.database = writing_case.database.clone();
    while_money_moves(&writing_case, || {
        let moved = format!("SELECT 1 FROM {}.accounts WHERE balance < 1000", case.database);
        wait_until("the replica applies transfers", || {
            replica.sql(&moved).is_ok_and(|rows| !rows.is_empty())
        })
        .unwrap();
        assert_eq!(audit(&case, "--table accounts"), (TOTAL, "locked-snapshot".into()));
    });
}

#[test]
fn a_long_transaction_is_not_waited_for() {
    let case = bank(&MYSQL);
    let mut writer =
        case.server.client().arg(&case.database).stdin(Stdio::piped()).spawn().unwrap();
    let update = "BEGIN; UPDATE accounts SET balance = 0; DO GET_LOCK(DATABASE(), 0);\n";
    std::io::Write::write_all(writer.stdin.as_mut().unwrap(), update.as_bytes()).unwrap();
    wait_until("the update ran", || case.sql("SELECT IS_FREE_LOCK(DATABASE())") == "0\n").unwrap();
    assert_eq!(audit(&case, "--table accounts"), (TOTAL, "one-reader".into()));
    writer.wait().unwrap();
}

#[test]
fn writers_are_free_once_reading_has_begun() {
    let mut case = Case::new(&padded_table(30_000));
    let gate = Gate::before(case.port);
    case.port = gate.port;
    let running = case.import("--table t -m 2 --split-limit 10000 --validate").launch();
    gate.wait_for(2);
    case.server
        .client()
        .args([&case.database, "-e", "SET lock_wait_timeout = 1; DELETE FROM t"])
        .run()
        .unwrap();
    gate.open();
    running.end().succeeds().logs("Data successfully validated");
    assert!(case.lines() == padded_lines(30_000));
}

#[test]
fn a_limit_on_connections_means_fewer_readers() {
    let case = Case::new(&padded_table(100)).with_account("SELECT, LOCK TABLES");
    case.sql(&format!("ALTER USER {} WITH MAX_USER_CONNECTIONS 4", case.user));
    case.import("--table t -m 8").succeeds().logs("fewer connections");
    assert_eq!((case.lines(), case.parts().len()), (padded_lines(100), 8));
}
