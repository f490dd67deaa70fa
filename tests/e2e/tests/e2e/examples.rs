//! Each example takes a built-in's place, and changes the result.

use sqooner_testbed::workspace;

use crate::support::*;

#[test]
fn geometry_comes_as_mysqls_own_text() {
    let shapes = [
        "POINT(1 2.5)",
        "LINESTRING(0 0,1 1)",
        "POLYGON((0 0,1 0,1 1,0 0))",
        "MULTIPOINT((1 1),(2 2))",
        "GEOMETRYCOLLECTION(POINT(1 1),MULTIPOLYGON(((0 0,1 0,1 1,0 0))))",
        "GEOMETRYCOLLECTION EMPTY",
    ];
    let values =
        shapes.map(|shape| format!("(ST_GeomFromText('{shape}'), '2020-01-02')")).join(",");
    let case =
        Case::new(&format!("CREATE TABLE t (g GEOMETRY, day DATE); INSERT INTO t VALUES {values}"))
            .with_plugin("wkt");
    let flags = r"--table t --fields-terminated-by \t";
    let expected = sorted(case.sql("SELECT ST_AsText(g), day FROM t").lines());
    assert_ne!(case.imported(flags), expected);
    assert_eq!(case.imported(&format!("{flags} --source-codec wkt.wasm")), expected);
}

#[test]
fn fixed_width_records_go_out_and_come_back() {
    let setup = "CREATE TABLE source (id INT PRIMARY KEY, name TEXT, price DECIMAL(5, 2)); CREATE TABLE t LIKE source;
        INSERT INTO source VALUES (1, 'a,药', 1.5), (22, NULL, NULL)";
    let case = Case::new(setup).with_plugin("fixed-width");
    case.plugin("", "install fixed-width.wasm").succeeds();
    assert_eq!(
        case.imported("--table source --format fixed-width:widths=3/4/5 --validate"),
        ["1  a,药 1.50 ", "22          "]
    );
    // The directory's marker names the plugin and its widths.
    case.command("export", &format!("--table t --export-dir {}", case.target())).succeeds();
    assert_eq!(case.rows("t"), case.rows("source"));
}

#[test]
fn names_turn_to_snake_case_and_keys_put_the_newest_first() {
    let setup = "CREATE TABLE vmLog (sensorID INT, takenAt DATETIME, v INT, PRIMARY KEY (sensorID, takenAt));
        INSERT INTO vmLog VALUES (1, '2020-01-01', 1), (1, '2021-01-01', 2)";
    let case = Case::new(setup)
        .with_hive(&HIVE_4)
        .with_hbase()
        .with_plugin("snake-case")
        .with_plugin("newest-first");
    case.hive_import("--table vmLog").succeeds();
    case.hive_import("--table vmLog --naming snake-case.wasm").succeeds();
    assert_eq!(case.hive_columns("vmlog"), ["sensorid int", "takenat string", "v int"]);
    assert_eq!(case.hive_columns("vm_log"), ["sensor_id int", "taken_at string", "v int"]);
    for (plugin, first, cells) in [("composite", "f:v=1", 2), ("newest-first.wasm", "f:v=2", 6)] {
        let table = unique("log");
        case.command("import", &format!("--table vmLog --hbase-table {table} --column-family f --hbase-create-table --row-key {plugin}")).succeeds();
        let found = HBASE.ask(&format!("cells {table}")).unwrap();
        assert!(found.len() == cells && found[cells / 2 - 1].ends_with(first), "{found:?}");
    }
}

#[test]
fn the_python_and_javascript_transforms_run_in_one_chain() {
    let case = Case::new(
        "CREATE TABLE t (id INT PRIMARY KEY, born DATE, url TEXT);
         INSERT INTO t VALUES (1, '1987-03-04', 'https://example.com/a?token=1'), (2, NULL, 'http://example.org'), (3, NULL, NULL)",
    );
    case.install_project(&workspace().join("examples/python/age-band"));
    case.install_project(&workspace().join("examples/js/split-url"));
    let flags = "--table t --transform age-band --transform split-url";
    assert_eq!(
        case.imported(flags),
        [
            "1,https://example.com/a,1980s,example.com,/a",
            "2,http://example.org/,null,example.org,/"
        ]
    );
    let fails = |phrases| case.import(&format!("{flags} --delete-target-dir")).fails_with(phrases);
    case.sql("UPDATE t SET url = 'nonsense' WHERE id = 2");
    fails(&["the row with id = 2", "the plugin `split-url` rejects it", "it is no URL"]);
    case.sql("UPDATE t SET url = NULL, born = '1800-01-01' WHERE id = 2");
    fails(&["the row with id = 2", "the plugin `age-band` rejects it", "before 1900"]);
}
