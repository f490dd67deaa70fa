//! Servers that come in pairs.

use std::time::Duration;

use sqooner_testbed::{Hdfs, Run, SMALL_TABLES_SQL, free_port};

use crate::support::*;

const ROWS: u32 = 60_000;

/// Kills the active NameNode when the import has been halfway for `pause`.
fn import_through_a_failover(case: &mut Case, flags: &str, pause: Duration) {
    case.imported(&format!("--table t --where 'id < 3' -m 1 {flags}"));
    let gate = Gate::before(case.port);
    let direct = std::mem::replace(&mut case.port, gate.port);
    // Small blocks make it ask the new NameNode for more.
    let flags = format!("--table t --delete-target-dir -D dfs.blocksize=1048576 {flags}");
    let running = case.import(&flags).launch();
    gate.wait_for(4);
    std::thread::sleep(pause);
    case.hdfs.unwrap().fail_over().unwrap();
    gate.open();
    running.end().succeeds();
    assert_eq!(case.lines(), padded_lines(ROWS));
    assert_eq!(case.beside_target(), ["out"]);
    case.port = direct;
}

#[test]
fn an_import_survives_the_death_of_the_active_namenode() {
    let pair = Hdfs::start_as_pair(None).unwrap();
    let mut case = Case::new(&padded_table(ROWS));
    case.hdfs = Some(&pair);
    import_through_a_failover(&mut case, "", Duration::ZERO);
    // This finds the first NameNode dead.
    case.verify("--table t");
}

#[test]
fn the_new_namenode_gets_a_new_ticket_and_takes_the_pairs_token() {
    let pair = Hdfs::start_as_pair(Some(&KDC.realm)).unwrap();
    let mut case = Case::new(&padded_table(ROWS)).with_kerberos();
    case.hdfs = Some(&pair);
    let tokens = case.path("tokens").display().to_string();
    pair.tool("hdfs.tools.DelegationTokenFetcher").arg(&tokens).run().unwrap();
    let flags = format!("--keytab {}", case.keytab("12sec"));
    import_through_a_failover(&mut case, &flags, Duration::from_secs(14));
    case.variables.push(("HADOOP_TOKEN_FILE_LOCATION", tokens));
    // This finds the first NameNode dead.
    case.verify("--table t");
}

#[test]
fn the_second_metastore_is_used_if_the_first_is_down() {
    let case = Case::new(SMALL_TABLES_SQL).with_hive(&HIVE_4);
    let [down, up] =
        [free_port().unwrap(), HIVE_4.port].map(|port| format!("thrift://127.0.0.1:{port}"));
    case.hive_import(&format!("--table servers -D hive.metastore.uris={down},{up}")).succeeds();
    assert_eq!(case.hql("SELECT host FROM servers"), ["rack-1", "rack-2", "rack-3"]);
}
