//! The links, completions and manual pages of an installation.

use std::fs;
use std::process::Command;

use sqooner_testbed::Run;

use crate::support::*;

#[test]
fn links_answer_to_sqoops_names_and_replace_no_other_program() {
    let case = Case::new("");
    let link = |directory: &str| case.program("sqooner").args(["link", directory]).launch().end();
    case.write("taken/sqoop-export", "the real one");
    link("taken").fails_with(&["sqoop-export is another program"]);
    assert_eq!(names_in(&case.path("taken")), ["sqoop-export"]);

    link("new/bin").succeeds().logs("first on PATH");
    fs::remove_file(case.path("new/bin/sqoop")).unwrap();
    std::os::unix::fs::symlink("moved", case.path("new/bin/sqoop")).unwrap();
    link("new/bin").succeeds();
    let run = |name: &str, argument| {
        Command::new(case.path("new/bin").join(name)).arg(argument).launch().end()
    };
    assert!(run("sqoop", "version").succeeds().stdout.starts_with("Sqoop 1.4.7"));
    for name in names_in(&case.path("new/bin")) {
        let outcome = run(&name, "--help");
        assert!(outcome.stdout.contains("qoop") || name == "sqoop-help", "{name}: {outcome:?}");
    }
}

#[test]
fn bash_completes_tools_and_flags() {
    let case = Case::new("");
    let script = case.program("sqooner").args(["completions", "bash"]).succeeds().stdout;
    let complete = |words: &str, index: usize| {
        let ask = format!(
            r#"COMP_WORDS=({words}); COMP_CWORD={index}
               _sqooner sqooner "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[*]}}""#
        );
        Command::new("bash").run_with_input(&format!("{script}\n{ask}")).unwrap()
    };
    assert_eq!(complete("sqooner doc", 1), "doctor\n");
    assert_eq!(complete("sqooner import --delete-t", 2), "--delete-target-dir\n");
    assert_eq!(complete("sqooner import-all-tables --exclude-t", 2), "--exclude-tables\n");
    for shell in ["zsh", "fish"] {
        let script = case.program("sqooner").args(["completions", shell]).succeeds().stdout;
        assert!(script.contains("delete-target-dir"));
    }
}

#[test]
fn each_tool_has_a_manual_page() {
    let case = Case::new("");
    case.program("sqooner").args(["man", "man/man1"]).succeeds();
    let page = |name: &str| fs::read_to_string(case.path(&format!("man/man1/{name}.1"))).unwrap();
    assert!(page("sqooner").contains(r"sqooner\-import\-all\-tables(1)"));
    assert!(page("sqooner-import").contains(r"\-\-delete\-target\-dir"));
    assert!(page("sqooner-plugin-new").contains(r"\-\-lang"));
}
