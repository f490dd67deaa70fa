//! However a run ends, `--report` holds that run's outcome.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use rustix::process::Signal;

use crate::support::*;

const OLD_REPORT: &str = r#"{"version": 1, "succeeded": true, "error": null}"#;

#[track_caller]
fn assert_reports_failure(case: &Case, phrase: &str) {
    let report = case.report();
    assert_eq!(report["succeeded"], false, "{report}");
    assert_eq!(report["version"], 1);
    assert!(report["error"].as_str().unwrap().contains(phrase), "{report}");
}

/// Runs `command` over the report of an older, successful run.
#[track_caller]
fn assert_replaces_old_report(case: &Case, command: &mut Command, phrase: &str) {
    case.write("report.json", OLD_REPORT);
    command.fails_with(&[]);
    assert_reports_failure(case, phrase);
}

#[test]
fn errors_before_the_job_starts_are_reported() {
    let case = Case::new("");
    case.write("bad_quote", "--where\n'open\n--report\nreport.json\n");
    case.write("bad_flag", "--tabel\nt\n--report=report.json\n");
    for (line, phrase) in [
        ("import --tabel t --report report.json", "does not take `--tabel`"),
        ("import --report=report.json", "--connect"),
        ("export -report report.json --table", "Missing argument"),
        ("verify --report report.json -m many", "many"),
        ("improt --report report.json", "No such sqoop tool"),
        ("import --options-file absent --report report.json", "cannot read absent"),
        ("import --options-file bad_quote", "line 2 has a quote"),
        ("import --options-file bad_flag", "does not take `--tabel`"),
        ("import --server nowhere --report report.json", "--server is not a URL"),
        ("job --exec absent -- --report report.json", "absent"),
    ] {
        assert_replaces_old_report(&case, case.program("sqooner").args(words(line)), phrase);
    }
    let mut import = case.import("--table");
    assert_replaces_old_report(&case, import.arg(OsStr::from_bytes(b"\xff")), "not UTF-8");
}

#[test]
fn a_saved_job_reports_errors_in_its_overrides() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY)");
    case.save("--table t");
    assert!(!case.path("report.json").exists());
    assert_replaces_old_report(&case, &mut case.job("--exec j -- --tabel u"), "--tabel");
}

#[test]
fn a_run_that_a_signal_ends_leaves_a_failure_report() {
    let mut case = Case::new(&padded_table(20_000));
    for signals in
        [&[Signal::KILL][..], &[Signal::HUP], &[Signal::TERM], &[Signal::INT, Signal::TERM]]
    {
        let gate = Gate::before(case.server.port);
        case.port = gate.port;
        case.write("report.json", OLD_REPORT);
        let running = case.import("--table t -m 1").launch();
        gate.wait_for(1);
        assert_reports_failure(&case, "has not finished");
        signals.iter().for_each(|&signal| running.signal(signal));
        assert_ne!(running.end().code, Some(0));
        gate.open();
        assert_reports_failure(&case, if signals == [Signal::TERM] { "interrupted" } else { "" });
    }
}

#[test]
fn a_pipe_or_a_descriptor_gets_one_report_and_a_symlink_is_followed() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY)");
    let import = |flags: &str| {
        case.command("import", &format!("--target-dir out --delete-target-dir {flags}"))
    };
    let parse_outcome =
        |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap()["succeeded"].clone();
    assert_eq!(parse_outcome(&import("--table t --report /dev/stdout").succeeds().stdout), true);
    assert_eq!(
        parse_outcome(&import("--tabel t --report /dev/stdout").fails_with(&[]).stdout),
        false
    );

    case.write("log", "earlier output\n");
    let log = fs::OpenOptions::new().append(true).open(case.path("log")).unwrap();
    let output = import("--table t --report /dev/fd/1").stdout(log).output().unwrap();
    assert!(output.status.success());
    let logged = fs::read_to_string(case.path("log")).unwrap();
    assert_eq!(parse_outcome(logged.strip_prefix("earlier output\n").unwrap()), true);

    std::os::unix::fs::symlink("report.json", case.path("link")).unwrap();
    import("--table t --report link").succeeds();
    assert!(case.path("link").is_symlink());
    assert_eq!(case.report()["succeeded"], true);
    import("--table t --report absent/report.json").fails_with(&["cannot write the report"]);
}
