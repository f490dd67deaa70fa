//! A new author's way, as `docs/writing-plugins.md` gives it, and the store.

use std::fs;

use sqooner_testbed::{PASSWORD, Run, USER, workspace};

use crate::against_sqoop::EVERY_TYPE;
use crate::support::*;

const CUSTOMERS: &str = "CREATE TABLE customers (id INT PRIMARY KEY, email TEXT, seen DATETIME);
    INSERT INTO customers VALUES (1, 'a@example.com', '2020-01-02 03:04:05'), (2, NULL, NULL), (3, '', NULL)";

/// What `plugin test` shows of each kind's template.
const KINDS: [(&str, &str); 5] = [
    ("source-codec", "| 3         | NULL          | NULL"),
    ("format", r#"id="1" email="a@example.com""#),
    ("naming", "table raw_customers, columns raw_id, raw_email, raw_seen"),
    ("row-key", "| /3 "),
    ("export-strategy", "FillNull email, FillNull seen"),
];

fn login(case: &Case) -> String {
    format!("--connect {} --username {USER} --password {PASSWORD}", case.url())
}

/// Runs the guide's first commands in a shell, and then tries the other kinds' templates.
fn follow_the_guide(language: &str) -> Case<'static> {
    let case = Case::new(CUSTOMERS);
    fs::create_dir_all(case.path("bin")).and(fs::create_dir(case.path("empty"))).unwrap();
    std::os::unix::fs::symlink(BINARY, case.path("bin/sqooner")).unwrap();
    let guide = fs::read_to_string(workspace().join("docs/writing-plugins.md")).unwrap();
    let commands = guide.split("```sh\n").nth(1).unwrap().split("```").next().unwrap();
    let commands = commands
        .replace("--lang rust", &format!("--lang {language}"))
        .replace("--connect jdbc:mysql://db/shop --username etl -P", &login(&case));
    let script = format!("PATH={}:$PATH\n{commands}", case.path("bin").display());
    let shown = case.author_shell("empty", "sh").args(["-efc", &script]).succeeds().stdout;
    for part in ["| first@example.com", "| ***@example.com", " rows/s", "Installed hide@0.1.0#"] {
        assert!(shown.contains(part), "{shown}");
    }
    assert_eq!(
        lines_in(&case.path("empty/hide/out")),
        ["1,***@example.com,2020-01-02 03:04:05.0", "2,null,null", "3,***,null"]
    );

    for (kind, expected) in KINDS {
        case.plugin("", &format!("new {kind} --kind {kind} --lang {language}")).succeeds();
        let shown = case
            .plugin(kind, &format!("test {} --table customers", login(&case)))
            .succeeds()
            .stdout;
        assert!(shown.contains(expected) && shown.contains("Speed: "), "{shown}");
    }
    case
}

/// A plugin that reads and writes each value, as `source` does, changes none.
fn every_type_survives(case: &Case, file: &str, source: &str) {
    case.sql(EVERY_TYPE);
    case.write(&format!("empty/hide/{file}"), source);
    case.plugin("empty/hide", "install")
        .fails_with(&["hide 0.1.0 is already installed, with other code"]);
    case.plugin("empty/hide", "install hide.wasm --force").succeeds();
    let flags = "--table every_type --format jsonl";
    assert_eq!(case.imported(&format!("{flags} --transform hide")), case.imported(flags));
}

#[test]
fn in_rust() {
    let case = follow_the_guide("rust");
    assert!(
        case.author_shell("empty/hide", "cargo").arg("test").run().unwrap().contains("1 passed")
    );
    case.write("empty/hide/src/lib.rs", "fn broken(");
    case.plugin("empty/hide", "build").fails_with(&["src/lib.rs:1", "`cargo` failed"]);
}

#[test]
fn in_python() {
    let case = follow_the_guide("python");
    let source = fs::read_to_string(case.path("empty/hide/plugin.py")).unwrap();
    let start = source.split("class Transform").next().unwrap();
    let copier = "class Transform(RowTransform):
    def start(self, options, columns):
        self.fails = options.get('column')
        for field in columns.fields:
            columns.change(field.name)

    def row(self, row):
        if self.fails:
            row[self.fails]";
    every_type_survives(&case, "plugin.py", &format!("{start}{copier}"));
    case.plugin("empty/hide", "test hide --set column=absent").fails_with(&[
        "row 1",
        "the plugin `hide` failed",
        "KeyError: 'absent' at plugin.py:",
    ]);
}

#[test]
fn in_javascript() {
    let case = follow_the_guide("js");
    let source = fs::read_to_string(case.path("empty/hide/plugin.js")).unwrap();
    let start = source.split("export const transform").next().unwrap();
    let copier = "export const transform = rowTransform(({ column }, columns) => {
        columns.fields.forEach(({ name }) => columns.change(name));
        return (row) => { if (column == 'absent') row[column].length; if (column) row[column] = 0.5; };
    });";
    every_type_survives(&case, "plugin.js", &format!("{start}{copier}"));
    case.plugin("empty/hide", "test hide:column=absent").fails_with(&[
        "row 1",
        "the plugin `hide` failed",
        "TypeError",
    ]);
    case.plugin("empty/hide", "test hide:column=id")
        .fails_with(&["the number 0.5 does not fit int64"]);
}

#[test]
fn a_sample_may_be_as_a_spreadsheet_saves_it() {
    let case = Case::new("");
    case.write("sample.csv", "\u{feff}id;card\r\n1;12,345\r\n");
    let shown =
        case.plugin("", "test mask:last=card --input-fields-terminated-by ;").succeeds().stdout;
    assert!(shown.contains("| id: int64 |") && shown.contains("| *2*345 "), "{shown}");
}

/// The example `luhn`, with another version in its description.
fn luhn_as(case: &Case, version: &str) -> String {
    let mut bytes = fs::read(case.path("luhn.wasm")).unwrap();
    // The WIT's version follows an @.
    let at = bytes
        .windows(6)
        .position(|window| window[0] != b'@' && window.ends_with(b"0.1.0"))
        .unwrap();
    bytes[at + 1..at + 6].copy_from_slice(version.as_bytes());
    let file = format!("luhn-{version}.wasm");
    fs::write(case.path(&file), bytes).unwrap();
    file
}

#[test]
fn the_store_resolves_versions_and_pins() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY, card TEXT) SELECT 1 AS id")
        .with_plugin("luhn");
    for version in ["1.2.0", "1.9.1", "2.0.0", "1.9.1"] {
        case.plugin("", &format!("install {}", luhn_as(&case, version))).succeeds();
    }
    let installed = || {
        let listed = case.plugin("", "list").succeeds().stdout;
        assert!(listed.contains("built-in transform"));
        listed
            .lines()
            .filter_map(|line| Some(line.strip_suffix("  installed")?.to_owned()))
            .collect::<Vec<_>>()
    };
    let [oldest, _, newest] = &installed()[..] else { panic!("three are installed") };
    let digest = |pinned: &str| pinned.split_once('#').unwrap().1.to_owned();
    let import = |name: &str| {
        case.import(&format!("--table t --delete-target-dir --transform {name}:column=card"))
    };
    for (name, version) in [
        ("luhn", "2.0.0"),
        ("luhn@^1.2", "1.9.1"),
        ("luhn@~1.2", "1.2.0"),
        (oldest, "1.2.0"),
        (&format!("luhn#{:.12}", digest(oldest)), "1.2.0"),
    ] {
        import(name).succeeds();
        assert_eq!(case.report()["plugins"][1]["version"], version);
    }
    import("luhn@3").fails_with(&["no installed version fits", "1.9.1#"]);
    import("lunh").fails_with(&["did you mean `luhn`?"]);
    import(&format!("luhn.wasm#{}", digest(newest))).fails_with(&["not the pinned one"]);
    assert!(
        case.plugin("", "inspect luhn@1")
            .succeeds()
            .stdout
            .contains("Version: 1.9.1\nKind:    transform")
    );

    // The layout of version 1.
    fs::copy(
        case.path("luhn.wasm"),
        case.path(&format!("store/v1/luhn/2.0.0.{}.wasm", digest(newest))),
    )
    .unwrap();
    import("luhn").fails_with(&["its file in the store is damaged"]);
    case.plugin("", "remove luhn@1.2.0").succeeds();
    assert_eq!(installed().len(), 2);
    case.plugin("", "remove ../v1/luhn").fails_with(&["is not installed"]);
    case.plugin("", "remove luhn").succeeds();
    assert!(installed().is_empty());
    case.plugin("", "install mask").fails_with(&["is the name of a built-in"]);
}
