//! Restarted and stalled servers, and connections that stop delivering packets.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sqooner_testbed::{Flavor, MySql, PASSWORD, wait_until};

use super::helpers::*;
use crate::support::*;

const ROW_COUNT: u32 = 30_000;
/// It also shortens the liveness checks to their minimum.
const SHORT_TIMEOUT: &str = "&connectTimeout=2000";

#[test]
fn restart_is_retried_while_connecting_planning_and_reading() {
    let server = MySql::start(Flavor::MySql, &[]).unwrap();
    let [connecting, mut cataloging, mut planning, mut reading, mut verifying] =
        [(); 5].map(|()| Case::on(&server, &padded_table(ROW_COUNT)));
    verifying.imported("--table t");
    let breakpoints = [
        Breakpoint::set_at(&mut cataloging, "information_schema"),
        Breakpoint::set_at(&mut planning, "EXPLAIN"),
    ];
    let gates = [add_gate(&mut reading), add_gate(&mut verifying)];
    let mut jobs: Vec<_> = [&cataloging, &planning, &reading]
        .map(|case| case.import("--table t -m 2").launch())
        .into();
    let verify_flags = format!("--table t -m 2 --target-dir {}", verifying.target());
    jobs.push(verifying.command("verify", &verify_flags).launch());
    breakpoints.iter().for_each(Breakpoint::wait_until_reached);
    gates.iter().for_each(|gate| gate.wait_for(2));

    server.stop().unwrap();
    jobs.push(connecting.import("--table t").launch());
    jobs.push(connecting.command("list-tables", "").launch());
    let store =
        format!("--meta-connect {}&password={PASSWORD}&user={}", connecting.url(), connecting.user);
    jobs.push(connecting.job(&format!("--list {store}")).launch());
    breakpoints.iter().for_each(Breakpoint::resume);
    gates.iter().for_each(Gate::open);
    thread::sleep(Duration::from_secs(7));
    server.resume().unwrap();

    for job in jobs {
        wait_for_exit(job).succeeds().logs("Retrying for up to");
    }
    for case in [connecting, cataloging, planning, reading] {
        assert!(case.lines() == padded_lines(ROW_COUNT));
    }
}

#[test]
fn stalled_server_times_out_and_sigterm_interrupts_the_wait() {
    let server = MySql::start(Flavor::MariaDb, &[]).unwrap();
    let mut case = Case::on(&server, &padded_table(2));
    let reading = case.import("--query 'SELECT SLEEP(600) AS s FROM t'").launch();
    let mut cataloging_case = Case::on(&server, "");
    let breakpoint = Breakpoint::set_at(&mut cataloging_case, "SHOW TABLES");
    let cataloging = cataloging_case.command("list-tables", "").launch();
    case.parameters += SHORT_TIMEOUT;
    let evaluating = case.command("eval", "-e 'SELECT SLEEP(600)'").launch();
    wait_until("both queries run", || case.connections("SELECT SLEEP%").len() == 2).unwrap();
    breakpoint.wait_until_reached();

    kill_process(Pid::from_raw(server.get_pid().unwrap()).unwrap(), Signal::STOP).unwrap();
    breakpoint.resume();
    let connecting = case.command("list-databases", "").launch();
    wait_for_exit(evaluating).fails_with(&["the server is not responding"]);
    let jobs = [reading, cataloging, connecting];
    jobs.iter().for_each(|job| job.signal(Signal::TERM));
    for job in jobs {
        wait_for_exit(job).fails_with(&["the job was interrupted"]);
    }
    assert!(case.beside_target().is_empty());
}

#[test]
fn long_silent_query_does_not_time_out() {
    let jobs = both_servers().map(|server| {
        let mut case = Case::on(server, "CREATE TABLE t SELECT 1 AS n");
        case.parameters += SHORT_TIMEOUT;
        let running = case.import("--query 'SELECT SLEEP(9) AS s FROM t'").launch();
        (case, running)
    });
    for (case, running) in jobs {
        wait_for_exit(running).succeeds();
        assert_eq!(case.lines(), ["0"]);
        assert_eq!(case.report()["retries"], 0);
    }
}

#[test]
fn connection_that_drops_packets_is_replaced_and_its_session_killed() {
    let mut case = Case::new(&padded_table(ROW_COUNT)).with_account(READER_PRIVILEGES);
    case.parameters += SHORT_TIMEOUT;
    let has_stalled = AtomicBool::new(false);
    let has_sent_kill = Arc::new(AtomicBool::new(false));
    let kill_flag = has_sent_kill.clone();
    let proxy = Proxy::to(case.port, move |_, packet, offset| {
        kill_flag.fetch_or(
            packet.get(5..).is_some_and(|sql| sql.starts_with(b"KILL CONNECTION")),
            SeqCst,
        );
        if offset > 1 << 20 && !has_stalled.swap(true, SeqCst) {
            thread::sleep(Duration::MAX);
        }
        true
    });
    case.port = proxy.port;
    // A session is killed only if the server is clearly older than it.
    let uptime = "SHOW GLOBAL STATUS WHERE Variable_name = 'Uptime' AND Value > 3";
    wait_until("the server has run for 3 s", || !case.sql(uptime).is_empty()).unwrap();
    wait_for_exit(case.import("--table t -m 1").launch()).succeeds().logs("no packet arrives");
    assert!(case.lines() == padded_lines(ROW_COUNT));
    assert!(has_sent_kill.load(SeqCst));
}
