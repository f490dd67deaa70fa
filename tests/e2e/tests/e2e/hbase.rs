//! Imports into a real HBase, read back by its Java client.

use std::process::Command;

use sqooner_testbed::{Run, Sqoop};

use crate::against_sqoop::EVERY_TYPE;
use crate::support::*;
use crate::user_commands::{keywords, sqoop};

/// Into the table that is named as the database.
fn import(case: &Case, flags: &str) -> Command {
    case.command(
        "import",
        &format!(
            "{flags} --table t --hbase-table {} --column-family f --report report.json",
            case.database
        ),
    )
}

fn ask(case: &Case, verb: &str, argument: &str) -> Vec<String> {
    HBASE.ask(&format!("{verb} {} {argument}", case.database)).unwrap()
}

fn cells(table: &str) -> Vec<String> {
    sorted(HBASE.ask(&format!("cells {table}")).unwrap())
}

#[test]
fn users_commands_run() {
    let mut case = Case::new("CREATE TABLE T (ID INT PRIMARY KEY, etl_date DATE, APPLY_ID TEXT); INSERT INTO T VALUES (1, '2020-01-02', 'a')").with_hbase();
    let line = "sqoop import $C --table T --hbase-table H --column-family family --hbase-row-key ID --hbase-create-table";
    sqoop(&case, line).succeeds().logs("Retrieved 1 records.");
    assert_eq!(cells("H"), ["1 family:APPLY_ID=a", "1 family:etl_date=2020-01-02"]);

    HBASE.ask("namespace ns").unwrap();
    let line = "sqoop import -D sqoop.hbase.add.row.key=true $C --table T --column-family c --hbase-row-key etl_date,APPLY_ID --hbase-create-table";
    sqoop(&case, &format!("{line} --hbase-table ns:H --hbase-bulkload"))
        .succeeds()
        .logs("ordinary writes");
    assert_eq!(
        cells("ns:H"),
        ["APPLY_ID=a", "ID=1", "etl_date=2020-01-02"].map(|cell| format!("2020-01-02_a c:{cell}"))
    );
    sqoop(&case, &format!("{line} --hbase-table H"))
        .succeeds()
        .logs("Created the column family `c`");
    assert_eq!(cells("H").len(), 5);
    sqoop(&case, &format!("{line} --hbase-table none:H")).fails_with(&["create_namespace 'none'"]);

    case.database = "mysql".into();
    let line = "sqoop import $C --table help_keyword --hbase-table new_help_keyword --column-family person --hbase-row-key help_keyword_id";
    sqoop(&case, line).fails_with(&["it does not exist", "--hbase-create-table"]);
    HBASE.ask("create new_help_keyword person").unwrap();
    sqoop(&case, line).succeeds();
    assert_eq!(
        cells("new_help_keyword"),
        keywords("CONCAT(help_keyword_id, ' person:name=', name)", "")
    );
}

#[test]
fn every_type_gives_sqoops_cells() {
    // Sqoop stores the name of a Java object for a large BLOB.
    let setup = format!(
        "{EVERY_TYPE} RENAME TABLE every_type TO t; ALTER TABLE t DROP data, DROP medium_blob, DROP long_blob; DELETE FROM t WHERE id = 5"
    );
    let case = Case::new(&setup).with_hbase();
    let (mut peer, theirs) = (Sqoop::fetch().unwrap(), unique("sqoop"));
    peer.properties.extend(HBASE.client_settings());
    HBASE.ask(&format!("create {theirs} f")).unwrap();
    let flags = format!(
        "--table t -m 1 --hbase-table {theirs} --column-family f --hbase-row-key id,dt6,flag"
    );
    peer.command("import", "file:///", case.server, &case.database)
        .args(words(&flags))
        .run()
        .unwrap();
    import(&case, "--hbase-row-key id,dt6,flag --hbase-create-table --validate").succeeds();
    assert_eq!(cells(&theirs).len(), 4 * 38);
    assert_eq!(cells(&case.database), cells(&theirs));
}

#[test]
fn a_value_that_turns_null_leaves_no_older_version() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, w TEXT); INSERT INTO t (id, w) VALUES (1, NULL), (2, 'w')").with_hbase();
    ask(&case, "create", "f");
    for value in ["a", "b"] {
        case.sql(&format!("UPDATE t SET v = '{value}'"));
        import(&case, "").succeeds();
        assert_eq!(
            cells(&case.database),
            [format!("1 f:v={value}"), format!("2 f:v={value}"), "2 f:w=w".into()]
        );
    }
    case.sql("UPDATE t SET v = NULL");
    import(&case, "").succeeds().logs("1 rows that are absent from HBase");
    assert_eq!(cells(&case.database), ["2 f:w=w"]);
}

#[test]
fn keys_that_would_overwrite_each_other_are_refused_before_the_first_write() {
    let setup = "CREATE TABLE t (a VARCHAR(9), b VARCHAR(9), v INT, PRIMARY KEY (a, b));
        INSERT INTO t VALUES ('a_b', 'c', 1), ('a', 'b_c', 2), ('a', '', NULL)";
    let case = Case::new(setup).with_hbase();
    for (flags, reason) in [
        ("", "several rows have the row key `a_b_c`"),
        ("--hbase-row-key a", "several rows have the row key `a`"),
        ("--split-by a", "several rows have the row key `a`"),
        ("--hbase-row-key b", "its row key has 0 bytes"),
        ("--hbase-row-key v", "column `v` of the row with a = "),
        ("--columns a,b", "sqoop.hbase.add.row.key=true"),
        ("--columns a,v", "the row key's columns must be imported"),
    ] {
        import(&case, &format!("{flags} --hbase-create-table")).fails_with(&[reason]);
    }
    assert_eq!(ask(&case, "exists", ""), ["false"]);
    let outcome = import(&case, "--row-key composite:escape=true --hbase-create-table").succeeds();
    assert!(!outcome.stderr.contains("Reading the row keys first"));
    assert_eq!(cells(&case.database), [r"a\_b_c f:v=1", r"a_b\_c f:v=2"]);
}

#[test]
fn a_new_table_is_split_evenly() {
    let case = Case::new(&padded_table(2000)).with_hbase();
    import(&case, "--hbase-create-table --hbase-regions 4 --row-key composite:salt=8,pad=6")
        .succeeds();
    let (cells, starts) = (cells(&case.database), ask(&case, "regions", ""));
    assert_eq!(cells.len(), 2000);
    assert!(cells.iter().any(|cell| cell.starts_with("0_000") || cell.starts_with("7_000")));
    let before = starts.iter().map(|start| cells.iter().filter(|cell| *cell < start).count());
    assert!(
        starts.len() == 4
            && before.zip([0, 500, 1000, 1500]).all(|(found, even)| found.abs_diff(even) < 100),
        "{starts:?}"
    );
}

#[test]
fn regions_that_split_and_move_during_an_import_lose_nothing() {
    let mut case = Case::new(&padded_table(60_000)).with_hbase();
    ask(&case, "create", "f");
    let gate = Gate::before(case.server.port);
    case.port = gate.port;
    let running = import(&case, "--verbose").launch();
    // Every writer now knows a region that is about to go.
    gate.wait_for(4);
    sqooner_testbed::wait_until("rows arrive", || !cells(&case.database).is_empty()).unwrap();
    ask(&case, "split", "4");
    ask(&case, "move", "");
    gate.open();
    // And again, with batches on their way.
    ask(&case, "move", "");
    running.end().succeeds().logs("Asking HBase again");
    assert_eq!(
        cells(&case.database),
        sorted((1..=60_000).map(|id| format!("{id} f:pad={}", "x".repeat(200))))
    );
}

#[test]
fn what_hbase_refuses_is_explained() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT) SELECT 7 AS id, REPEAT('x', 11000000) AS v",
    );
    import(&case, "").fails_with(&["HBASE_CONF_DIR"]);
    let closed = format!(
        "-D hbase.client.operation.timeout=500 -D hbase.zookeeper.quorum=127.0.0.1:{}",
        sqooner_testbed::free_port().unwrap()
    );
    import(&case, &closed).fails_with(&["from ZooKeeper at 127.0.0.1"]);
    assert!(import(&case, "--dry-run").succeeds().stdout.contains("Row key:     id by composite"));
    let case = case.with_hbase();
    import(&case, "-D zookeeper.znode.parent=/other").fails_with(&["zookeeper.znode.parent"]);
    ask(&case, "create", "g");
    import(&case, "").fails_with(&["no column family `f`, only g"]);
    import(&case, "--hbase-create-table")
        .fails_with(&["exceeds limit", "may hold some of the rows"]);
    ask(&case, "disable", "");
    import(&case, "").fails_with(&["it is disabled"]);
}

#[test]
fn one_command_maps_the_table_for_hive() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, checkCount INT, `order` TEXT, price DECIMAL(6, 2), ok TINYINT(1));
        INSERT INTO t VALUES (1, 7, '药', 1.25, 1), (2, NULL, 'b', NULL, 0)";
    for hive in [&HIVE_2, &HIVE_4] {
        let case = Case::new(setup).with_hive(hive).with_hbase();
        import(&case, "--hbase-create-table").succeeds();
        let name = &case.database;
        let create = |flags| {
            case.command("create-hive-table", &format!("--table t --hbase-table {name} --column-family f --hive-database {name} {flags}"))
        };
        create("").succeeds();
        create("").succeeds();
        create("--hbase-row-key id,ok").fails_with(&["already exists"]);
        let statement = create("--dry-run --hive-table u").succeeds().stdout;
        assert!(statement.contains("':key,f:checkCount,f:order,f:price,f:ok'"), "{statement}");
        // Only Hive 2's handler is to be had.
        if hive.version == sqooner_testbed::HiveVersion::Two {
            for (name, value) in HBASE.client_settings() {
                case.hql(&format!("SET {name}={value}"));
            }
            case.hql(statement.trim_end().trim_end_matches(';'));
            for table in ["t", "u"] {
                assert_eq!(
                    case.hql(&format!("SELECT id, checkcount, order1, price, ok FROM {table}")),
                    ["1|7|药|1.25|true", "2|NULL|b|NULL|false"]
                );
            }
        }
    }
}
