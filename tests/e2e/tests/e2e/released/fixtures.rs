//! Restores the fixtures in `tests/golden/0.1`, whose README describes their format.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Map, Value};
use sqooner_testbed::{Run, fetch, workspace};

use crate::support::*;

pub fn get_fixture_path(name: &str) -> PathBuf {
    workspace().join("tests/golden/0.1").join(name)
}

/// Returns the sorted fixture names in `directory`, each prefixed with it.
pub fn list_fixtures(directory: &str) -> Vec<String> {
    let names = names_in(&get_fixture_path(directory));
    assert!(!names.is_empty(), "{directory} has no fixtures");
    names.iter().map(|name| format!("{directory}/{name}")).collect()
}

/// Creates a case whose database is the one that the fixtures were generated from.
pub fn create_case() -> Case<'static> {
    Case::new(&fs::read_to_string(get_fixture_path("source.sql")).unwrap())
}

/// Reads a text fixture, and fills in its placeholders with the values of `case`.
pub fn read_fixture(case: &Case, name: &str) -> String {
    let root = case.path("").canonicalize().unwrap();
    fs::read_to_string(get_fixture_path(name))
        .unwrap()
        .replace("@ROOT@", root.to_str().unwrap())
        .replace("@PORT@", &case.port.to_string())
        .replace("@DATABASE@", &case.database)
}

/// Restores the snapshot `name` into `directory`, which is relative to the directory of `case`.
pub fn restore_snapshot(case: &Case, name: &str, directory: &str) {
    let root = case.path(directory);
    fs::create_dir_all(&root).unwrap();
    let entries: Map<String, Value> = serde_json::from_str(&read_fixture(case, name)).unwrap();
    for (path, entry) in &entries {
        restore_entry(&root.join(path), entry);
    }
    for path in entries.keys().filter(|path| path.ends_with("/commit.json")) {
        update_directory_lengths(case, &root, path);
    }
    for (path, entry) in &entries {
        let modified = UNIX_EPOCH + Duration::from_millis(entry["modified"].as_u64().unwrap());
        File::open(root.join(path)).unwrap().set_modified(modified).unwrap();
    }
}

fn restore_entry(path: &Path, entry: &Value) {
    if let Some(text) = entry["text"].as_str() {
        fs::write(path, text).unwrap();
    } else if let Some(digits) = entry["hex"].as_str() {
        fs::write(path, hex::decode(digits).unwrap()).unwrap();
    } else if let Some(name) = entry["component"].as_str() {
        fs::copy(get_fixture_path(&format!("components/{name}.wasm")), path).unwrap();
    } else if let Some(statements) = entry["sqlite"].as_array() {
        let dump: String = statements.iter().filter_map(Value::as_str).collect();
        let sqlite = fetch::on_path("sqlite3")
            .unwrap_or_else(|| fetch::conda(&["sqlite"]).unwrap().join("sqlite3"));
        Command::new(sqlite).arg("-bail").arg(path).run_with_input(&dump).unwrap();
    } else {
        fs::create_dir(path).unwrap();
    }
}

/// A commit record holds the length of each renamed directory, which depends on the file system.
fn update_directory_lengths(case: &Case, root: &Path, record_path: &str) {
    let record_path = root.join(record_path);
    let mut record: Value = serde_json::from_slice(&fs::read(&record_path).unwrap()).unwrap();
    for rename in record["renames"].as_array_mut().unwrap() {
        if rename["moved"]["is_dir"] != true {
            continue;
        }
        let [from, to] = ["from", "to"].map(|key| root.join(rename[key].as_str().unwrap()));
        // Both exist only after this rename, when a later one has reused `from`, or before it,
        // when an earlier one has yet to vacate `to`.
        let is_backup = to.file_name().unwrap().to_str().unwrap().starts_with("old");
        let candidates = if is_backup { [to, from] } else { [from, to] };
        let metadata = candidates.iter().find_map(|path| path.metadata().ok()).unwrap();
        rename["moved"]["length"] = if case.hdfs.is_some() { 0 } else { metadata.len() }.into();
    }
    fs::write(record_path, serde_json::to_vec_pretty(&record).unwrap()).unwrap();
}

/// Creates the Hive table `table` from the definition `hive/DEFINITION.sql`, at `location`.
pub fn create_hive_table(case: &Case, definition: &str, table: &str, location: &str) {
    let ddl = read_fixture(case, &format!("hive/{definition}.sql"));
    let (_, columns_onward) = ddl.trim().trim_end_matches(';').split_once('(').unwrap();
    let ddl =
        columns_onward.replace("TBLPROPERTIES", &format!("LOCATION '{location}' TBLPROPERTIES"));
    case.hql(&format!("CREATE TABLE {table} ({}", ddl.replace('\n', " ")));
}
