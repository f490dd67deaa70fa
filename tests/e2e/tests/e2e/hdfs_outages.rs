//! A stalled HDFS ends the job with an error, and a short outage does not.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sqooner_testbed::{Hdfs, wait_until};

use crate::support::*;

/// Returns a relay to the NameNode that passes nothing on from the first request that contains
/// `method`, and a flag that is set from then on.
fn stall_namenode_at(method: &'static str) -> (Proxy, Arc<AtomicBool>) {
    let is_stalled = Arc::new(AtomicBool::new(false));
    let flag = is_stalled.clone();
    let proxy = Proxy::to(HDFS.port, move |_, bytes, _| {
        flag.fetch_or(String::from_utf8_lossy(bytes).contains(method), SeqCst);
        while flag.load(SeqCst) {
            std::thread::park();
        }
        true
    });
    (proxy, is_stalled)
}

#[test]
fn stalled_namenode_times_out() {
    let case = Case::new(&padded_table(3)).with_hdfs();
    case.imported("--table t --limit 2");
    for method in ["getListing", "addBlock", "rename2"] {
        let (proxy, _) = stall_namenode_at(method);
        let flags =
            format!("-fs hdfs://127.0.0.1:{} -D ipc.client.rpc-timeout.ms=1500", proxy.port);
        case.import(&format!("{flags} --table t -m 1 --delete-target-dir"))
            .fails_with(&["did not respond within 1.5s", "ipc.client.rpc-timeout.ms"]);
    }
    assert_eq!(case.lines(), padded_lines(2));
}

#[test]
fn sigterm_ends_a_job_whose_namenode_is_stalled() {
    let case = Case::new(&padded_table(3)).with_hdfs();
    let (proxy, is_stalled) = stall_namenode_at("addBlock");
    let flags = format!("-fs hdfs://127.0.0.1:{} -D ipc.client.rpc-timeout.ms=3600000", proxy.port);
    let running = case.import(&format!("{flags} --table t -m 1")).launch();
    wait_until("the NameNode stalls", || is_stalled.load(SeqCst)).unwrap();
    running.signal(Signal::TERM);
    running.end().fails_with(&["the job was interrupted"]);
    assert_eq!(case.report()["succeeded"], false);
    assert_eq!(case.imported("--table t"), padded_lines(3));
}

#[test]
fn short_namenode_outage_is_retried_at_each_phase() {
    let case = Case::new(&padded_table(3)).with_hdfs();
    case.imported("--table t --limit 2");
    for method in ["getListing", "addBlock", "rename2"] {
        // The request reaches the NameNode, but its response is lost.
        let outage_start = OnceLock::new();
        let proxy = Proxy::to(HDFS.port, move |_, bytes, _| match outage_start.get() {
            None if String::from_utf8_lossy(bytes).contains(method) => {
                outage_start.set(Instant::now()).is_ok()
            }
            start => start.is_none_or(|start| start.elapsed() > Duration::from_secs(3)),
        });
        let flags = format!("-fs hdfs://127.0.0.1:{} --table t -m 1", proxy.port);
        assert_eq!(case.imported(&flags), padded_lines(3), "{method}");
    }
}

#[test]
fn export_survives_a_datanode_restart() {
    let hdfs = Hdfs::start().unwrap();
    let mut case = Case::new(&format!("{}; CREATE TABLE copy LIKE t", padded_table(1000)));
    case.hdfs = Some(&hdfs);
    case.imported("--table t");
    hdfs.kill_datanode();
    let is_opened = Arc::new(AtomicBool::new(false));
    let flag = is_opened.clone();
    let proxy = Proxy::to(hdfs.port, move |_, bytes, _| {
        flag.fetch_or(String::from_utf8_lossy(bytes).contains("getBlockLocations"), SeqCst);
        true
    });
    let directory = format!("hdfs://127.0.0.1:{}{}", proxy.port, case.target());
    let running = case
        .command("export", &format!("--verbose --table copy --export-dir {directory}"))
        .launch();
    wait_until("the export opens a file", || is_opened.load(SeqCst)).unwrap();
    hdfs.start_datanode().unwrap();
    running.end().succeeds().logs("Asking HDFS again");
    assert_eq!(case.rows("copy"), case.rows("t"));
}
