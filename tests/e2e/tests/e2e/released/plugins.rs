//! Built components still run from their store, and the templates still build with the current SDKs.

use std::fs;
use std::process::Command;

use sqooner_testbed::{PASSWORD, Run, USER};

use super::fixtures::*;
use crate::support::*;

/// Each plugin kind, and a part of what `plugin test` prints for its template.
const KINDS: [(&str, &str); 6] = [
    ("transform", "| ***@example.com"),
    ("source-codec", "| 3         | NULL          | NULL"),
    ("format", r#"id="1" email="a@example.com""#),
    ("naming", "table raw_customers, columns raw_id, raw_email, raw_seen"),
    ("row-key", "| /3 "),
    ("export-strategy", "FillNull email, FillNull seen"),
];

fn create_case_with_store() -> Case<'static> {
    let case = create_case();
    restore_snapshot(&case, "plugin-store.json", "");
    case
}

#[test]
fn store_lists_and_pins_its_components() {
    let case = create_case_with_store();
    let list = case.program("sqooner").args(["plugin", "list"]).succeeds().stdout;
    let installed: Vec<_> =
        list.lines().filter_map(|line| line.strip_suffix("  installed")).collect();
    assert_eq!(installed.len(), KINDS.len(), "{list}");
    let pinned = installed.iter().find(|name| name.starts_with("golden-transform@0.1.0#")).unwrap();
    assert_eq!(
        case.imported(&format!("--table customers --columns id,email --transform {pinned}")),
        ["1,***@example.com", "2,null", "3,***"]
    );
}

#[test]
fn source_codec_component_converts_values() {
    assert_eq!(
        create_case_with_store().imported("--table customers --source-codec golden-source-codec"),
        ["1,a@example.com,2020-01-02 03:04:05.0", "2,null,null", "3,null,null"]
    );
}

#[test]
fn format_component_encodes_rows() {
    assert_eq!(
        create_case_with_store()
            .imported("--table customers --columns id,email --format golden-format"),
        [r#"id="1" email="a@example.com""#, r#"id="2""#, r#"id="3" email="""#]
    );
}

#[test]
fn export_strategy_component_fills_null_columns() {
    let case = create_case_with_store();
    case.sql(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'old'), (2, NULL)",
    );
    case.write("in/part", "1,new\n2,new\n3,new\n");
    case.export("--update-key id --strategy golden-export-strategy").succeeds();
    assert_eq!(case.rows("t"), "1\told\n2\tnew\n3\tnew\n");
}

#[test]
fn naming_component_renames_hive_columns() {
    let case = create_case_with_store().with_hive(&HIVE_2);
    case.hive_import("--table keywords --naming golden-naming").succeeds();
    assert_eq!(case.hql("SELECT raw_id, raw_order FROM raw_keywords"), ["1|10"]);
}

#[test]
fn row_key_component_builds_hbase_keys() {
    let case = create_case_with_store().with_hbase();
    let table = &case.database;
    let destination = format!("--hbase-table {table} --column-family f --hbase-create-table");
    case.command("import", &format!("--table keywords {destination} --row-key golden-row-key"))
        .succeeds();
    let cells = HBASE.ask(&format!("cells {table}")).unwrap();
    assert!(cells.contains(&"/1 f:order=10".to_owned()), "{cells:?}");
}

/// Builds and runs a template. All share one project directory, so the Rust SDK is compiled once.
fn check_template(case: &Case, language: &str, (kind, expected): (&str, &str)) {
    let template = get_fixture_path(&format!("templates/{language}/golden-{kind}/."));
    Command::new("cp").arg("-R").arg(template).arg(case.path("project")).run().unwrap();
    let login = format!("--connect {} --username {USER} --password {PASSWORD}", case.url());
    let output =
        case.plugin("project", &format!("test {login} --table customers")).succeeds().stdout;
    assert!(output.contains(expected), "{language} {kind}: {output}");
}

#[test]
fn rust_templates_build_and_run() {
    let case = create_case();
    for kind in KINDS {
        check_template(&case, "rust", kind);
    }
}

/// Builds the transform, and each template that differs from the current one. These builds are
/// slow, and `authoring.rs` already runs the current templates.
fn check_script_templates(language: &str, source_file: &str) {
    let case = create_case();
    for (kind, expected) in KINDS {
        let name = format!("golden-{kind}");
        case.plugin("", &format!("new {name} --kind {kind} --lang {language}")).succeeds();
        let current = case.path(&name).join(source_file);
        let released = get_fixture_path(&format!("templates/{language}/{name}/{source_file}"));
        if kind == "transform" || fs::read(current).unwrap() != fs::read(released).unwrap() {
            check_template(&case, language, (kind, expected));
        }
    }
}

#[test]
fn python_templates_build_and_run() {
    check_script_templates("python", "plugin.py");
}

#[test]
fn javascript_templates_build_and_run() {
    check_script_templates("js", "plugin.js");
}
