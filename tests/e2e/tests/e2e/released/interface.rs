//! The flags of each tool, and the keys of `--report`.

use std::collections::BTreeMap;
use std::mem::discriminant;

use serde_json::Value;

use super::fixtures::*;
use crate::support::*;

const UNKNOWN_FLAG: &str = "--no-such-flag";

#[test]
fn every_flag_is_still_accepted() {
    let case = Case::new("");
    // Each flag's value is `1`, which `--options-file` reads.
    case.write("1", "");
    let run_tool = |line: String| case.program("sqooner").args(words(&line)).launch().end();
    let tools: BTreeMap<String, Vec<String>> =
        serde_json::from_str(&read_fixture(&case, "flags.json")).unwrap();
    for (tool, flags) in tools {
        let prints_help =
            |flags: &str| run_tool(format!("{tool} {flags} --help")).stdout.contains("Usage:");
        if !prints_help(UNKNOWN_FLAG) {
            // This tool validates all of its flags before it prints its help.
            let outcome = run_tool(format!("{tool} {} --help", flags.join(" ")));
            assert!(outcome.stdout.contains("Usage:"), "{tool}: {}", outcome.stderr);
            continue;
        }
        // The parser reports the first argument that it rejects.
        for flag in flags {
            run_tool(format!("{tool} {flag} {UNKNOWN_FLAG}"))
                .fails_with(&[&format!("unexpected argument '{UNKNOWN_FLAG}'")]);
        }
    }
}

/// Checks that `actual` has every key of `expected`, with a value of the same JSON type.
fn check_schema(path: &str, actual: &Value, expected: &Value) {
    if expected.is_null() {
        return;
    }
    assert_eq!(discriminant(actual), discriminant(expected), "{path} is {actual}");
    match expected {
        Value::Object(fields) => {
            for (key, expected) in fields {
                let path = format!("{path}.{key}");
                let actual = actual.get(key).unwrap_or_else(|| panic!("{path} is missing"));
                check_schema(&path, actual, expected);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            check_schema(&format!("{path}[0]"), &actual[0], &items[0]);
        }
        Value::Number(number) => assert_eq!(actual.is_u64(), number.is_u64(), "{path} is {actual}"),
        Value::Bool(_) => assert_eq!(actual, expected, "{path}"),
        _ => {}
    }
}

#[test]
fn every_report_key_keeps_its_name_and_type() {
    let case = create_case();
    let runs: Vec<Value> = serde_json::from_str(&read_fixture(&case, "reports.json")).unwrap();
    for run in runs {
        let command = run["command"].as_str().unwrap();
        let (tool, flags) = command.split_once(' ').unwrap();
        case.write("report.json", "");
        case.command(tool, &format!("{flags} --report report.json")).launch().end();
        assert_eq!(case.report()["version"], 1);
        check_schema(&format!("`{command}`: report"), &case.report(), &run["report"]);
    }
}
