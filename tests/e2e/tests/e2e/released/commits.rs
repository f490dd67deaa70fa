//! A version 1 `commit.json` is recovered from each step of each type of commit.

use super::fixtures::*;
use crate::support::*;

const OLD_ROWS: [&str; 4] = ["1,old", "2,old", "3,old", "4,old"];
const NEW_ROWS: [&str; 3] = ["2,new", "3,new", "5,new"];
/// A replace is completed. An append or a merge is rolled back.
const DIRECTORY_SCENARIOS: [(&str, &[&str]); 3] =
    [("replace", &NEW_ROWS), ("append", &OLD_ROWS), ("merge", &OLD_ROWS)];

/// Restores each step of `scenario` into its own directory below `restored`, and returns their names.
fn restore_steps(case: &Case, scenario: &str) -> Vec<String> {
    let snapshots = list_fixtures(&format!("commits/{scenario}"));
    let directories = snapshots.iter().enumerate().map(|(step, snapshot)| {
        let directory = format!("{}_{step}", scenario.replace('-', "_"));
        restore_snapshot(case, snapshot, &format!("restored/{directory}"));
        directory
    });
    directories.collect()
}

/// Copies `restored` to HDFS with its modification times, and returns the new path.
fn upload_restored(case: &Case) -> String {
    let root = format!("/{}", case.database);
    HDFS.fs(&["-put", "-p", "-d", case.path("restored").to_str().unwrap(), &root]).unwrap();
    root
}

fn check_directory_recovery(case: &Case) {
    let scenarios = DIRECTORY_SCENARIOS.map(|(name, rows)| (restore_steps(case, name), rows));
    let root = if case.hdfs.is_some() { upload_restored(case) } else { "restored".into() };
    for directory in scenarios.iter().flat_map(|(directories, _)| directories) {
        let source = "--table next_items --columns id,label -m 1";
        case.command("import", &format!("{source} --append --target-dir {root}/{directory}/out"))
            .succeeds();
    }
    let recovered = case.path(if case.hdfs.is_some() { "downloaded" } else { "restored" });
    if let Some(hdfs) = case.hdfs {
        hdfs.fs(&["-get", &root, recovered.to_str().unwrap()]).unwrap();
    }
    for (directories, rows) in scenarios {
        for parent in directories.iter().map(|directory| recovered.join(directory)) {
            assert_eq!(lines_in(&parent.join("out")), [rows, &["9,next"]].concat(), "{parent:?}");
            assert_eq!(names_in(&parent), ["out"], "{parent:?}");
        }
    }
}

#[test]
fn local_directory_commits_are_recovered() {
    check_directory_recovery(&create_case());
}

#[test]
fn hdfs_directory_commits_are_recovered() {
    check_directory_recovery(&create_case().with_hdfs());
}

#[test]
fn hive_partition_commits_are_recovered() {
    let next_job = "--table next_items";
    let rolled_back = ["1|old|0", "2|old|0", "3|old|1", "4|old|1", "9|next|9"];
    let scenarios: [(&str, &str, &[&str]); 4] = [
        ("hive-overwrite", next_job, &["2|new|0", "3|new|1", "9|next|9"]),
        // The record cannot register the new partition, so this overwrite is rolled back.
        ("hive-overwrite-new-partition", next_job, &rolled_back),
        ("hive-append", next_job, &rolled_back),
        ("hive-merge", next_job, &rolled_back),
    ];
    let case = create_case().with_hive(&HIVE_2);
    let steps = scenarios.map(|(name, ..)| restore_steps(&case, name));
    let root = upload_restored(&case);
    for ((_, flags, expected), steps) in scenarios.iter().zip(&steps) {
        for table in [1, steps.len() / 2, steps.len() - 1].map(|step| &steps[step]) {
            // Adding a partition at its real location would create the directory that a commit moved.
            let staging = format!("{root}/{table}_definition");
            let location = format!("{}{root}/{table}/out", HDFS.uri());
            create_hive_table(&case, "items", table, &staging);
            case.hql(&format!("ALTER TABLE {table} ADD PARTITION (part=0) PARTITION (part=1)"));
            case.hql(&format!("ALTER TABLE {table} SET LOCATION '{location}'"));
            for part in 0..2 {
                case.hql(&format!(
                    "ALTER TABLE {table} PARTITION (part={part}) SET LOCATION '{location}/part={part}'"
                ));
            }
            case.hive_import(&format!("{flags} --columns id,label,part -m 1 --hive-table {table}"))
                .succeeds();
            assert_eq!(case.hql(&format!("SELECT * FROM {table}")), *expected, "{table}");
        }
    }
}

#[test]
fn resume_plan_is_rejected_and_then_discarded() {
    let case = create_case();
    restore_snapshot(&case, "resume.json", "data");
    case.sql("UPDATE resumed SET label = 'new'");
    case.import("--table resumed -m 2 --resume").fails_with(&["without --resume"]);
    assert!(!case.path("data/out").exists());
    case.import("--table resumed -m 2").succeeds();
    assert_eq!(case.lines(), ["1,new", "2,new", "3,new", "4,new"]);
    assert_eq!(case.beside_target(), ["out"]);
}
