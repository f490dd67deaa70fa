//! A job that is told to spare the server is never quicker than it may be.

use std::process::Stdio;

use sqooner_testbed::{Flavor, MySql, wait_until};

use crate::support::*;

#[test]
fn rows_and_bytes_are_limited_over_all_connections() {
    let case = Case::new(&padded_table(10_000));
    let takes_two_seconds = |command: &mut std::process::Command| {
        command.succeeds();
        assert!(case.report()["seconds"].as_f64().unwrap() >= 2.0);
    };
    for limit in ["--max-rows-per-second 5000", "--max-bytes-per-second 1MB"] {
        takes_two_seconds(&mut case.command(
            "import",
            &format!("--table t --target-dir in --delete-target-dir --report report.json {limit}"),
        ));
        case.sql("DELETE FROM t");
        takes_two_seconds(&mut case.export(limit));
    }
    assert_eq!(case.sql("SELECT COUNT(*) FROM t"), "10000\n");
    case.import("--table t --max-bytes-per-second 0").fails_with(&["above 0"]);
}

#[test]
fn a_busy_server_slows_the_job_but_cannot_stop_it() {
    let server = MySql::start(Flavor::MySql, &["--event-scheduler=OFF"]).unwrap();
    let case = Case::on(&server, &padded_table(3000));
    let flags = "--table t -m 1 --max-threads-running 1 --delete-target-dir";
    assert!(!case.import(flags).succeeds().stderr.contains("busy"));
    let others = [(); 4].map(|()| {
        server.client().args(["-e", "DO SLEEP(600)"]).stderr(Stdio::null()).spawn().unwrap()
    });
    let sleepers =
        "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'DO SLEEP%'";
    wait_until("the others run", || case.sql(sleepers) == "4\n").unwrap();
    case.import(flags).succeeds().logs("The server is busy");
    assert_eq!(case.lines(), padded_lines(3000));
    for mut other in others {
        other.kill().and_then(|()| other.wait()).unwrap();
    }
}
