//! The sandbox and the compile cache.

use std::fs;

use sqooner_testbed::workspace;
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)";

/// A format whose `encode` runs `code` and then returns the text `ok`.
fn write_format(case: &Case, code: &str) {
    let module = format!(
        r#"(module
          (import "sqooner:plugin/host@0.1.0" "log" (func $log (param i32 i32 i32)))
          (memory (export "memory") 1)
          (data (i32.const 0) "odd1.0.0\01ok")
          ;; The description: a name, a version, one kind and no options.
          (data (i32.const 16) "\00\00\00\00\03\00\00\00\03\00\00\00\05\00\00\00\08\00\00\00\01")
          ;; The result of `encode`. That of `open`, at 128, is all zeros.
          (data (i32.const 64) "\00\00\00\00\09\00\00\00\02")
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
          (func $recurse call $recurse)
          (func (export "describe") (result i32) i32.const 16)
          (func (export "sqooner:plugin/format@0.1.0#open") (param i32 i32 i32 i32) (result i32) i32.const 128)
          (func (export "sqooner:plugin/format@0.1.0#read-preamble") (param i32 i32) (result i32) unreachable)
          (func (export "sqooner:plugin/format@0.1.0#find-record") (param i32 i32) (result i32) unreachable)
          (func (export "sqooner:plugin/format@0.1.0#decode") (param i32 i32 i32) (result i32) unreachable)
          (func (export "sqooner:plugin/format@0.1.0#encode") (param i32 i32 i32) (result i32) {code} i32.const 64))"#
    );
    let (mut module, mut wit) = (wat::parse_str(module).unwrap(), wit_parser::Resolve::default());
    let package = wit.push_dir(workspace().join("wit")).unwrap().0;
    let world = wit.select_world(&[package], Some("format-plugin")).unwrap();
    embed_component_metadata(&mut module, &wit, world, StringEncoding::UTF8, false).unwrap();
    fs::write(
        case.path("odd.wasm"),
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap(),
    )
    .unwrap();
}

#[test]
fn a_plugin_file_replaces_the_built_in() {
    let case = Case::new(TABLE);
    write_format(&case, "");
    assert_eq!(case.imported("--table t --format odd.wasm"), ["ok"]);
    assert_eq!(names_in(case.target().as_ref()), ["_DIALECT.v1.odd", "_SUCCESS", "part-m-00000"]);
    assert_eq!(case.imported("--table t --format delimited@0.1:lines=;"), ["1;"]);
}

#[test]
fn a_plugin_that_misbehaves_is_stopped_and_nothing_is_published() {
    let case = Case::new(TABLE);
    for (code, cause) in [
        ("(loop br 0)", "--plugin-timeout"),
        ("(loop (drop (memory.grow (i32.const 100))) br 0)", "--plugin-memory"),
        ("call $recurse", "stack"),
        ("unreachable", "unreachable"),
        ("(i32.store (i32.const 72) (i32.const 0x7fffffff))", "out of bounds"),
        ("(loop (call $log (i32.const 1) (i32.const 0) (i32.const 3)) br 0)", "logs too much"),
    ] {
        write_format(&case, code);
        let outcome = case
            .import("--table t --format odd.wasm --plugin-timeout 1")
            .fails_with(&["the plugin `odd` was stopped", cause]);
        assert!(outcome.stderr.len() < 100_000 && case.beside_target().is_empty());
    }
}

const TEXTS: &str = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT) SELECT 1 AS id, 'a' AS v";

#[test]
fn an_unruly_transform_changes_nothing_in_an_import_or_an_export() {
    let case = Case::new(TEXTS).with_plugin("unruly");
    case.write("in/rows", "2,b\n");
    for (vice, cause) in [
        ("loop --plugin-timeout 1", "--plugin-timeout"),
        ("hoard --plugin-memory 64", "--plugin-memory"),
        ("recurse", "stack"),
        ("trap", "unreachable"),
        ("panic", "unruly/src/lib.rs:"),
        ("panic", "on purpose"),
        ("flood", "one call logged over 64 MiB"),
        ("short", "returned a malformed batch"),
        ("bytes", "returned a malformed batch"),
        ("stray", "it names a row that is not there"),
        ("twin", "two columns are named `ID`"),
        ("sql", "is not 1 to 64 letters"),
        ("nothing", "it needs 1 to 4096 columns"),
        ("tell,secret=env:SQOONER_PASSWORD", "the secret is ***"),
    ] {
        let flags = format!("--transform unruly.wasm:vice={vice}");
        for mut job in [case.import(&format!("--table t {flags}")), case.export(&flags)] {
            assert!(job.fails_with(&["the plugin `unruly`", cause]).stderr.len() < 100_000);
        }
    }
    assert!(case.beside_target().is_empty() && case.rows("t") == "1\ta\n");
}

#[test]
fn wasi_gives_a_guest_no_capability() {
    let case = Case::new(TEXTS);
    case.install_project(&workspace().join("tests/unruly/python"));
    case.write("private", "unchanged");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, file) =
        (listener.local_addr().unwrap().port(), case.path("private").display().to_string());
    for (vice, cause) in [
        ("sleep", "it wanted to sleep for over 1s"),
        ("doze --plugin-timeout 2", "--plugin-timeout"),
        ("chatter --plugin-timeout 2", "--plugin-timeout"),
        (&format!("read,on={file}"), "FileNotFoundError"),
        (&format!("write,on={file}"), "FileNotFoundError"),
        (&format!("connect,on={port}"), "PermissionError"),
        ("variable,on=SQOONER_PASSWORD", "KeyError"),
        // Nor is one from the time of the build left in it.
        ("variable,on=PATH", "KeyError"),
    ] {
        let outcome = case
            .import(&format!("--table t --transform nosy:vice={vice}"))
            .fails_with(&["the plugin `nosy`", cause]);
        assert!(outcome.stderr.len() < 100_000 && case.beside_target().is_empty());
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && fs::read_to_string(file).unwrap() == "unchanged");
    assert!(
        case.import("--table t --transform nosy:vice=print,on=hello")
            .succeeds()
            .logs("nosy: hello")
            .stdout
            .is_empty()
    );
}

#[test]
fn what_is_not_a_fitting_plugin_is_refused() {
    let case = Case::new(TABLE);
    fs::write(case.path("core.wasm"), wat::parse_str("(module)").unwrap()).unwrap();
    let future = r#"(component (import "sqooner:plugin/host@0.2.0" (instance)))"#;
    fs::write(case.path("future.wasm"), wat::parse_str(future).unwrap()).unwrap();
    let whole = fs::read(workspace().join("host/assets/delimited.wasm")).unwrap();
    fs::write(case.path("cut.wasm"), &whole[..whole.len() / 2]).unwrap();
    case.import("--table t --dry-run").env("XDG_CACHE_HOME", case.path("cache")).succeeds();
    let cache = case.path("cache/sqooner/compiled");
    let entry = fs::read(cache.join(&names_in(&cache)[0])).unwrap();
    assert_eq!(&entry[..4], b"\x7fELF");
    fs::write(case.path("compiled.wasm"), &entry[..entry.len() - 16]).unwrap();
    let wants_files =
        r#"(component (import "wasi:filesystem/preopens@0.2.0" (instance (export "f" (func)))))"#;
    fs::write(case.path("files.wasm"), wat::parse_str(wants_files).unwrap()).unwrap();
    for (plugin, phrase) in [
        ("core.wasm", "a plugin is a whole WebAssembly component"),
        ("files.wasm", "may import only"),
        ("mysql", "it is not a format plugin"),
        ("csv", "`sqooner plugin list` shows the names"),
        ("cut.wasm", "a plugin is a whole WebAssembly component"),
        ("compiled.wasm", "not a core module or precompiled code"),
        ("future.wasm", "it was built for sqooner:plugin@0.2.0, and this Sqooner has 0.1.0"),
        ("delimited@2", "its version is 0.1.0"),
        ("delimited:feilds=;", "did you mean `fields`?"),
        ("delimited:fields=ab", "refuses its option `fields`"),
    ] {
        case.import(&format!("--table t --format {plugin}")).fails_with(&[phrase]);
    }
}

#[test]
fn compiled_code_is_kept_and_rebuilt_if_damaged() {
    let case = Case::new(TABLE);
    let run = || {
        case.import("--table t --delete-target-dir")
            .env("XDG_CACHE_HOME", case.path("cache"))
            .succeeds()
    };
    run();
    let cache = case.path("cache/sqooner/compiled");
    let [kept, damaged] =
        &names_in(&cache).iter().map(|name| cache.join(name)).collect::<Vec<_>>()[..]
    else {
        panic!("there is one entry for each plugin");
    };
    let (written, mut code) =
        (kept.metadata().unwrap().modified().unwrap(), fs::read(damaged).unwrap());
    code[10_000..20_000].fill(0xcc);
    fs::write(damaged, &code).unwrap();
    run();
    assert_eq!(kept.metadata().unwrap().modified().unwrap(), written);
    assert!(fs::read(damaged).unwrap() != code && case.lines() == ["1"]);
}
