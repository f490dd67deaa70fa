//! The metastore, ZooKeeper and the service, when they stall, restart or send damaged responses.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use rustix::process::Signal;
use sqooner_testbed::wait_until;

use crate::support::*;

const ONE_ROW: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT) SELECT 1 AS id, 2 AS v";

/// A loopback server that answers its first request with fixed bytes, and then stalls.
struct MockServer {
    port: u16,
    connection_count: Arc<AtomicUsize>,
}

impl MockServer {
    fn start(mut response: Vec<u8>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let connection_count = Arc::new(AtomicUsize::new(0));
        let counter = connection_count.clone();
        thread::spawn(move || {
            let mut connections: Vec<TcpStream> = Vec::new();
            for mut connection in listener.incoming().flatten() {
                if connection.read(&mut [0; 4096]).is_ok_and(|length| length > 0) {
                    let _ = connection.write_all(&std::mem::take(&mut response));
                }
                connections.push(connection);
                counter.fetch_add(1, SeqCst);
            }
        });
        Self { port, connection_count }
    }

    fn wait_for_connections(&self, count: usize) {
        wait_until("the client connects", || self.connection_count.load(SeqCst) >= count).unwrap();
    }
}

fn format_metastore_flags(port: u16) -> String {
    format!("-D hive.metastore.uris=thrift://127.0.0.1:{port} --table t")
}

fn format_hbase_flags(case: &Case, zookeeper_port: u16) -> String {
    format!(
        "-D hbase.zookeeper.quorum=127.0.0.1:{zookeeper_port} --table t --hbase-table {} --column-family f --hbase-create-table",
        case.database
    )
}

fn contains_text(bytes: &[u8], text: &str) -> bool {
    bytes.windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn calls_to_a_stalled_server_time_out() {
    let case = Case::new(ONE_ROW);
    let server = MockServer::start(Vec::new());
    let timeouts =
        "-D hive.metastore.client.socket.timeout=200ms -D hive.metastore.connect.retries=1";
    case.hive_import(&format!("{} {timeouts}", format_metastore_flags(server.port)))
        .fails_with(&["cannot reach the Hive metastore", "timed out after 200ms"]);
    let timeouts = "-D hbase.rpc.timeout=200 -D hbase.client.operation.timeout=500";
    case.command("import", &format!("{} {timeouts}", format_hbase_flags(&case, server.port)))
        .fails_with(&["from ZooKeeper at 127.0.0.1", "timed out after 200ms"]);
}

#[test]
fn sigterm_interrupts_a_call_to_a_stalled_server() {
    let case = Case::new(ONE_ROW);
    for is_hbase in [false, true] {
        let server = MockServer::start(Vec::new());
        let running = match is_hbase {
            true => case.command("import", &format_hbase_flags(&case, server.port)).launch(),
            false => case.hive_import(&format_metastore_flags(server.port)).launch(),
        };
        server.wait_for_connections(1);
        running.signal(Signal::TERM);
        running.end().fails_with(&["the job was interrupted"]);
    }
}

#[test]
fn sigterm_ends_the_client_of_a_stalled_service() {
    let case = Case::new("");
    let job = r#"{"id": "j1", "tool": "import", "state": "queued", "submitted": ""}"#;
    let response = format!(
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{job}",
        job.len()
    );
    let server = MockServer::start(response.into_bytes());
    let line = format!(
        "import --server http://127.0.0.1:{} --connect db --table t --report report.json",
        server.port
    );
    let running = case.program("sqooner").args(words(&line)).env("SQOONER_TOKEN", "token").launch();
    server.wait_for_connections(2);
    running.signal(Signal::TERM);
    running.end().fails_with(&["its id is j1"]);
    assert_eq!(case.report()["succeeded"], false);
}

#[test]
fn damaged_metastore_responses_are_errors() {
    let case = Case::new(ONE_ROW);
    let header = b"\x80\x01\x00\x02\x00\x00\x00\x07set_ugi\x00\x00\x00\x00";
    let many_booleans = [&b"\x0f\x00\x00\x02\x00\x60\x00\x00"[..], &[1; 0x60_0000]].concat();
    for (body, phrase) in [
        (b"\x0b\x00\x00\x7f\xff\xff\xff".to_vec(), "malformed"),
        (b"\x0b\x00\x00\xff\xff\xff\xff".to_vec(), "malformed"),
        (b"\x0f\x00\x00\x00\x00\x00\x00\x01".to_vec(), "malformed"),
        (b"\x0c\x00\x00".repeat(100), "levels deep"),
        (many_booleans, "has over 5000000 values"),
    ] {
        let server = MockServer::start([&header[..], &body].concat());
        case.hive_import(&format_metastore_flags(server.port)).fails_with(&[phrase]);
    }
}

#[test]
fn metastore_reads_are_retried_and_creates_are_sent_once() {
    let case = Case::new(ONE_ROW).with_hive(&HIVE_2);
    // Cuts the first two connections that send each of these calls.
    let methods = ["set_ugi", "get_table_req", "get_database"];
    let call_counts = Arc::new(methods.map(|_| AtomicUsize::new(0)));
    let counts = call_counts.clone();
    let proxy = Proxy::to(HIVE_2.port, move |direction, bytes, _| {
        let index = methods.iter().position(|method| contains_text(bytes, method));
        direction == Direction::ToClient
            || index.is_none_or(|index| counts[index].fetch_add(1, SeqCst) >= 2)
    });
    case.hive_import(&format_metastore_flags(proxy.port)).succeeds();
    assert!(call_counts.iter().all(|count| count.load(SeqCst) > 2));
    assert_eq!(case.hql("SELECT * FROM t"), ["1|2"]);

    let response_count = Arc::new(AtomicUsize::new(0));
    let count = response_count.clone();
    let proxy = Proxy::to(HIVE_2.port, move |direction, bytes, _| {
        let is_lost = direction == Direction::ToClient && contains_text(bytes, "create_table");
        count.fetch_add(is_lost.into(), SeqCst);
        !is_lost
    });
    case.hive_import(&format!("{} --hive-table u", format_metastore_flags(proxy.port)))
        .launch()
        .end();
    assert_eq!(response_count.load(SeqCst), 1);
}

#[test]
fn a_zookeeper_outage_is_retried() {
    let case = Case::new(ONE_ROW).with_hbase();
    let connection_count = Arc::new(AtomicUsize::new(0));
    let count = connection_count.clone();
    let proxy = Proxy::to(HBASE.zookeeper_port, move |direction, _, offset| {
        direction == Direction::ToClient
            || offset > 0
            || !matches!(count.fetch_add(1, SeqCst), 0..=2 | 4..=6)
    });
    case.command("import", &format_hbase_flags(&case, proxy.port)).succeeds();
    assert!(connection_count.load(SeqCst) > 7);
    assert_eq!(HBASE.ask(&format!("cells {}", case.database)).unwrap(), ["1 f:v=2"]);
}

#[test]
fn a_kdc_outage_is_retried() {
    let case = Case::new(ONE_ROW);
    let settings = std::fs::read_to_string(KDC.realm.settings()).unwrap();
    let kdc_address = settings.lines().find_map(|line| line.strip_prefix("kdc = 127")).unwrap();
    let kdc_port = kdc_address.rsplit(':').next().unwrap();
    let request_count = AtomicUsize::new(0);
    let proxy = Proxy::to(kdc_port.parse().unwrap(), move |_, _, _| {
        request_count.fetch_add(1, SeqCst) >= 2
    });
    case.write(
        "krb5.conf",
        &settings.replace(&format!(":{kdc_port}"), &format!(":{}", proxy.port)),
    );
    let flags =
        format!("-D hadoop.security.authentication=kerberos --keytab {}", case.keytab("1hour"));
    let outcome =
        case.command("doctor", &flags).env("KRB5_CONFIG", case.path("krb5.conf")).launch().end();
    assert!(outcome.stdout.contains("can log in with"), "{}{}", outcome.stdout, outcome.stderr);
}
