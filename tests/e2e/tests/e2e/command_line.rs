//! What a person or a script sees.

use std::fs;

use sqooner_testbed::{PASSWORD, SMALL_TABLES_SQL};

use crate::support::*;

#[test]
fn help_and_version_exit_as_sqoops_do() {
    let case = Case::new("");
    let run = |name: &str, line: &str| case.program(name).args(words(line)).launch().end();
    assert!(
        run("sqoop", "help")
            .succeeds()
            .stdout
            .starts_with("usage: sqoop COMMAND [ARGS]\n\nAvailable commands:\n")
    );
    assert!(run("sqooner", "import --help").fails_with(&[]).stdout.contains("--target-dir <DIR>"));
    assert!(run("sqooner", "").fails_with(&[]).stdout.contains("list-tables"));
    assert!(run("sqoop-version", "").succeeds().stdout.starts_with("Sqoop 1.4.7\nSqooner 0."));
    assert!(run("sqooner", "--version").succeeds().stdout.starts_with("Sqooner 0."));
    run("sqoop", "imprt").fails_with(&["No such sqoop tool: imprt", "did you mean `import`?"]);
    run("sqoop", "codegen").fails_with(&["no Java classes"]);
    run("sqoop", "import --table t").fails_with(&["--connect"]);
}

#[test]
fn a_mistyped_flag_gets_a_suggestion_and_gives_no_password_away() {
    let case = Case::new("");
    case.import("--table t --feilds-terminated-by , -m 1").fails_with(&[
        "Unrecognized argument: --feilds-terminated-by",
        "Unrecognized argument: -m",
        "did you mean --fields-terminated-by?",
    ]);
    let slips = [
        "--pasword $",
        "--pass=$",
        "-p$",
        "-P $",
        "--password two $",
        "stray --password $",
        "stray jdbc:mysql://u:$@h/",
        "stray x?password=$",
    ];
    for slip in slips {
        case.import(&slip.replace('$', PASSWORD)).fails_with(&["Unrecognized argument: "]);
    }
}

#[test]
fn an_options_file_can_hold_the_tool_and_flags_without_effect() {
    let case = Case::new(SMALL_TABLES_SQL);
    let options = format!(
        "\u{feff}# nightly\r\nimport\r\n--connect\r\n{}\r\n\r\n--username\r\n{}\r\n--where\r\nhost <> \\\r\n  'rack-2'\r\n--outdir\r\n/x\r\n",
        case.url(),
        case.user
    );
    fs::write(case.path("options"), options).unwrap();
    let line = format!(
        "--options-file options -table={}.servers --columns ' HOST , src_id' -m1 --password {PASSWORD}",
        case.database
    );
    case.program("sqooner").args(words(&line)).succeeds();
    assert_eq!(
        lines_in(&case.path(&format!("{}.servers", case.database))),
        ["rack-1,1", "rack-3,3"]
    );
}

#[test]
fn a_dry_run_shows_the_plan_and_writes_nothing() {
    let case = Case::new(SMALL_TABLES_SQL);
    case.sql("ANALYZE TABLE users");
    let shown =
        case.import("--table users --columns login,active -m 2 --dry-run").succeeds().stdout;
    let expected = format!(
        "Source:      mysql://etl@127.0.0.1:{}/{db}
Readers:     up to 2
Codec:       mysql 0.1.0

Table:       users, about 13 rows
Destination: file://{} (new)
Format:      delimited 0.1.0
Columns:
  login   TEXT               -> text
  active  TINYINT(1)         -> boolean
Splits:      2 (by `id`, from a sample)
  SELECT `login`, `active`, `id` FROM `{db}`.`users` WHERE `id` < 7
  SELECT `login`, `active`, `id` FROM `{db}`.`users` WHERE `id` >= 7
",
        case.port,
        case.target(),
        db = case.database
    );
    assert_eq!(shown, expected);
    assert!(!case.path("data").exists());
}

#[test]
fn the_report_says_what_was_done() {
    let case = Case::new(SMALL_TABLES_SQL);
    case.imported("--table vms -m 2");
    let (report, bytes) = (case.report(), case.parts().concat().len());
    assert_eq!((&report["version"], &report["succeeded"]), (&1.into(), &true.into()));
    assert_eq!(report["plugins"][1]["name"], "delimited");
    let table = serde_json::json!({
        "name": "vms", "destination": format!("file://{}", case.target()), "split": "by `id`, from a sample",
        "rows": 8, "replaced": 0, "bytes": bytes, "files": ["part-m-00000", "part-m-00001"], "counters": [],
    });
    assert_eq!(report["tables"][0], table);
}

#[test]
fn eval_commits_and_runs_one_statement_unless_told() {
    let mut case = Case::new(SMALL_TABLES_SQL);
    case.command("eval", "--query 'DELETE FROM vms WHERE id > 5'")
        .succeeds()
        .logs("3 row(s) updated.");
    assert_eq!(case.sql("SELECT COUNT(*) FROM vms"), "5\n");
    case.command("eval", "-e 'DO 1; DROP TABLE vms'").fails_with(&["1064"]);
    case.parameters += "&allowMultiQueries=true";
    assert_eq!(
        case.command("eval", "-e 'SELECT 1; DO 2; SELECT 3'").succeeds().stdout.lines().count(),
        10
    );
}
