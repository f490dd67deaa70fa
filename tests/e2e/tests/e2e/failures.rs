//! Exit code 1, a message that says what to do, and no change to existing data.

use std::process::Command;

use sqooner_testbed::{PASSWORD, Run, free_port};

use crate::support::*;

#[test]
fn mistakes_are_explained_and_the_old_data_stays() {
    let case = Case::new(&padded_table(2)).with_hdfs();
    case.imported("--table t");
    let cases: [(&str, &[&str]); 11] = [
        (
            "--table t --password wrong",
            &["Access denied", "hint: check --username and the password"],
        ),
        (
            "--table orders",
            &["cannot import `orders`", "no such table", "hint: `sqooner list-tables`"],
        ),
        ("--table T", &["did you mean `t`?"]),
        ("--table t --columns id,padd", &["no column `padd`", "did you mean `pad`?"]),
        ("--table t --split-by x", &["--split-by", "the columns are id, pad"]),
        ("--table t --where 'id >'", &["MySQL error 1064", "hint: mend the SQL"]),
        ("--query 'SELECT * FROM t WHERE '", &["MySQL error 1064", r"write \$CONDITIONS"]),
        ("--query 'SELECT id, id FROM t'", &["two columns are named `id`"]),
        ("--query 'DELETE FROM t'", &["--query takes a SELECT"]),
        ("--query 'SELECT (SELECT id FROM t) AS many'", &["more than 1 row"]),
        ("--table t --limit 0", &["--limit"]),
    ];
    for (flags, phrases) in cases {
        case.import(&format!("{flags} --delete-target-dir")).fails_with(phrases);
    }
    case.import("--table t").fails_with(&[
        "Import failed: ",
        "already exists",
        "--delete-target-dir",
    ]);
    assert_eq!(case.report()["succeeded"], false);
    assert_eq!((case.lines(), case.beside_target()), (padded_lines(2), vec!["out".to_owned()]));
}

#[test]
fn a_failed_validation_publishes_nothing() {
    let case = Case::new(&padded_table(5));
    // The variable lets five rows through once, and none after that.
    let query = "SELECT id FROM t WHERE (@seen := IFNULL(@seen, 0) + 1 + 0 * id) <= 5";
    case.import(&format!("--query '{query}' -m 1 --validate"))
        .fails_with(&["Validation failed: 5 rows were read"]);
    assert!(case.beside_target().is_empty());
}

#[test]
fn a_full_local_disk() {
    let case = Case::new(&padded_table(20_000));
    let import = case.command("import", "--table t --target-dir disk/out --delete-target-dir");
    let script = r#"mkdir disk && mount -t tmpfs -o size=1m small disk && "$@" --limit 2 || exit 9
                    "$@"; code=$?; ls -A disk; cat disk/out/*; exit $code"#;
    let mut own_mounts = Command::new("unshare");
    own_mounts
        .args(["--map-root-user", "--mount", "sh", "-c", script, "sh", BINARY])
        .args(import.get_args());
    own_mounts
        .envs(import.get_envs().map(|(name, value)| (name, value.unwrap())))
        .current_dir(case.path(""));
    let outcome = own_mounts.fails_with(&["No space left on device", "hint: free some space"]);
    assert_eq!(outcome.stdout, format!("out\n{}\n", padded_lines(2).join("\n")));
}

#[test]
fn a_full_hdfs_quota() {
    let case = Case::new(&padded_table(20_000)).with_hdfs();
    case.imported("--table t --limit 2");
    HDFS.tool("hdfs.tools.DFSAdmin")
        .args(["-setSpaceQuota", "3m", &format!("/{}", case.database)])
        .run()
        .unwrap();
    case.import("-D dfs.blocksize=1m --table t -m 1 --delete-target-dir")
        .fails_with(&["quota", "hint: free some space"]);
    assert_eq!((case.lines(), case.beside_target()), (padded_lines(2), vec!["out".to_owned()]));
}

#[test]
fn a_namenode_that_is_stopped_or_stops() {
    let case = Case::new(&padded_table(2)).with_hdfs();
    case.imported("--table t");
    let stopped = std::sync::atomic::AtomicBool::new(false);
    let stops_at_first_block = Proxy::to(HDFS.port, move |_, bytes, _| {
        let now = String::from_utf8_lossy(bytes).contains("addBlock");
        !(stopped.fetch_or(now, std::sync::atomic::Ordering::SeqCst) || now)
    });
    for port in [free_port().unwrap(), stops_at_first_block.port] {
        let flags = format!(
            "-fs hdfs://127.0.0.1:{port} -D ipc.client.rpc-timeout.ms=10000 --table t --limit 1 --delete-target-dir"
        );
        case.import(&flags).fails_with(&[
            &format!("hdfs://127.0.0.1:{port}"),
            "check that the NameNode is running",
        ]);
    }
    assert_eq!(case.lines(), padded_lines(2));
}

#[test]
fn a_directory_that_the_user_may_not_write() {
    let case = Case::new(&padded_table(2)).with_hdfs();
    case.import("--table t")
        .env("HADOOP_USER_NAME", "stranger")
        .fails_with(&["Permission denied", "parent must be writable"]);
}

#[test]
fn sqoop_does_not_fall_back_on_the_local_disk() {
    let case = Case::new(&padded_table(2));
    let sqoop = |target: &str| {
        let mut sqoop = case.program("sqoop");
        sqoop
            .args(case.command("import", "--table t --target-dir").get_args())
            .arg(target)
            .env("SQOONER_PASSWORD", PASSWORD);
        sqoop
    };
    sqoop("out").fails_with(&["no Hadoop configuration", "HADOOP_CONF_DIR"]);
    sqoop("").fails_with(&["a path is empty"]);
    sqoop(&format!("file://{}", case.target())).succeeds();
    sqoop(&format!("{}/{}", HDFS.uri(), case.database)).succeeds();
}

#[test]
fn eval_fails_if_the_rows_are_cut_short() {
    let case = Case::new(&padded_table(5));
    let fails_at_the_third_row = "SELECT id, (SELECT 1 FROM t u WHERE u.id < t.id) FROM t";
    let outcome =
        case.command("eval", "-e").arg(fails_at_the_third_row).fails_with(&["more than 1 row"]);
    assert!(outcome.stdout.contains("| 2 "), "{}", outcome.stdout);
}
