//! One behaviour for both file systems, and commits over one that breaks at each step.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use sqooner::fs::{Entry, FileReader, FileSystem, FileSystems, FileWriter, Location, Status};
use sqooner::hadoop::Config;
use sqooner::publish::{Mode, Stage};
use sqooner::runtime::Cancel;

use crate::support::*;

fn on_both(test: impl Fn(Location)) {
    let (local, file_systems) =
        (tempfile::tempdir().unwrap(), FileSystems::new(Config::default(), true));
    for root in [local.path().display().to_string(), format!("{}/{}", HDFS.uri(), unique("fs"))] {
        test(file_systems.resolve(&root).unwrap());
    }
}

fn names(directory: &Location) -> Vec<String> {
    sorted(directory.list().unwrap().into_iter().map(|entry| entry.name))
}

#[test]
fn files_are_written_read_moved_and_removed() {
    on_both(|root| {
        let (directory, file) = (root.join("a/b c"), root.join("a/b c/药=%20"));
        assert!(directory.status().unwrap().is_none() && names(&directory).is_empty());
        assert!(file.write(Vec::new()).is_err(), "its directory is missing");
        directory.make_dirs().unwrap();
        file.write(b"first".to_vec()).unwrap();
        file.write(b"2nd".to_vec()).unwrap();
        assert_eq!([2, usize::MAX].map(|limit| file.read(limit).unwrap()), [&b"2n"[..], b"2nd"]);

        let status = file.status().unwrap();
        root.join("taken").make_dirs().unwrap();
        assert!(directory.rename(&root.join("taken")).is_err());
        file.rename(&root.join("a/moved")).unwrap();
        assert_eq!(root.join("a/moved").status().unwrap(), status);
        assert!(root.fs.remove_empty_dir(&root.join("a").path).is_err());
        root.join("a").remove().unwrap();
        root.join("a").remove().unwrap();
        assert_eq!(names(&root), ["taken"]);
    });
}

#[test]
fn a_held_file_is_seen_by_another_client() {
    on_both(|root| {
        root.make_dirs().unwrap();
        let other = FileSystems::new(Config::default(), true).resolve(&root.to_string()).unwrap();
        let is_held = |name| other.fs.is_held(&root.join(name).path).unwrap();
        let _guard = root.fs.hold(&root.join("held").path).unwrap();
        root.join("free").write(Vec::new()).unwrap();
        assert_eq!(["held", "free", "missing"].map(is_held), [true, false, false]);
    });
}

/// Refuses the changes numbered in `fails`. One that refuses all from some point on has crashed.
struct Breaking {
    inner: Arc<dyn FileSystem>,
    changes: AtomicUsize,
    fails: std::ops::Range<usize>,
}

impl Breaking {
    fn change(&self) -> Result<&dyn FileSystem> {
        ensure!(
            !self.fails.contains(&self.changes.fetch_add(1, Ordering::SeqCst)),
            "broken on purpose"
        );
        Ok(&*self.inner)
    }
}

impl FileSystem for Breaking {
    fn root_uri(&self) -> &str {
        self.inner.root_uri()
    }
    fn has_directory_policies(&self) -> bool {
        self.inner.has_directory_policies()
    }
    fn get_inode(&self, path: &str) -> Result<Option<u64>> {
        self.inner.get_inode(path)
    }
    fn exchange(&self, first: &str, second: &str) -> Result<()> {
        self.change()?.exchange(first, second)
    }
    fn link(&self, from: &str, to: &str) -> Result<()> {
        self.change()?.link(from, to)
    }
    fn status(&self, path: &str) -> Result<Option<Status>> {
        self.inner.status(path)
    }
    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        self.inner.list(directory)
    }
    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        self.inner.open(path)
    }
    fn create(&self, path: &str, cancel: &Cancel) -> Result<Box<dyn FileWriter>> {
        self.change()?.create(path, cancel)
    }
    fn make_dirs(&self, path: &str) -> Result<()> {
        self.change()?.make_dirs(path)
    }
    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.change()?.rename(from, to)
    }
    fn copy_access(&self, from: &str, to: &str) -> Result<()> {
        self.inner.copy_access(from, to)
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.change()?.remove(path)
    }
    fn removes_trees_atomically(&self) -> bool {
        self.inner.removes_trees_atomically()
    }
    fn remove_empty_dir(&self, path: &str) -> Result<()> {
        self.change()?.remove_empty_dir(path)
    }
    fn hold(&self, path: &str) -> Result<Box<dyn Send + Sync>> {
        self.change()?.hold(path)
    }
    fn is_held(&self, path: &str) -> Result<bool> {
        self.inner.is_held(path)
    }
}

#[test]
fn a_replaced_directory_keeps_its_permissions() {
    let case = Case::new("CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 AS id");
    case.imported("--table t");
    std::fs::set_permissions(case.target(), PermissionsExt::from_mode(0o750)).unwrap();
    case.imported("--table t");
    assert_eq!(std::fs::metadata(case.target()).unwrap().permissions().mode() & 0o777, 0o750);
}

fn publish(target: &Location, mode: Mode, rows: [&str; 2]) -> Result<()> {
    let stage = Stage::open(target, mode)?;
    for (row, number) in rows.iter().zip(stage.first_part_number(target)?..) {
        stage.get_staged_path(&format!("part-m-{number:05}")).write(row.as_bytes().to_vec())?;
    }
    stage.commit()
}

fn rows(target: &Location) -> String {
    names(target)
        .iter()
        .filter(|name| !name.starts_with('.'))
        .map(|name| String::from_utf8(target.join(name).read(9).unwrap()).unwrap())
        .collect()
}

/// Returns whether the run succeeded, and whether it reached the first of `fails`.
fn publish_breaking(target: &Location, mode: Mode, fails: std::ops::Range<usize>) -> (bool, bool) {
    let fs = Arc::new(Breaking { inner: target.fs.clone(), changes: 0.into(), fails });
    let succeeded = publish(&Location::new(fs.clone(), &target.path), mode, ["c", "d"]).is_ok();
    (succeeded, fs.changes.load(Ordering::SeqCst) > fs.fails.start)
}

#[test]
fn a_commit_that_fails_at_any_step_changes_nothing() {
    on_both(|root| {
        for (mode, new) in [(Mode::Replace, "cd"), (Mode::Append, "abcd")] {
            let broke = (0..).take_while(|&step| {
                let target = root.join(&format!("{}/out", unique("step")));
                publish(&target, Mode::Create, ["a", "b"]).unwrap();
                let (succeeded, broke) = publish_breaking(&target, mode, step..step + 1);
                assert_eq!(
                    rows(&target),
                    if succeeded { new } else { "ab" },
                    "{mode:?}, step {step}"
                );
                broke
            });
            assert!(broke.count() > 8);
        }
    });
}

#[test]
fn a_local_commit_survives_a_crash_at_any_step_and_another_in_the_recovery() {
    let folder = tempfile::tempdir().unwrap();
    let root =
        FileSystems::new(Config::default(), true).resolve(folder.path().to_str().unwrap()).unwrap();
    for (mode, new) in [(Mode::Replace, "cd"), (Mode::Append, "abcd")] {
        for crashes in (0..15).flat_map(|first| (0..10).map(move |second| [first, second])) {
            let target = root.join(&format!("{}/out", unique("crash")));
            publish(&target, Mode::Create, ["a", "b"]).unwrap();
            if !crashes.iter().any(|&step| publish_breaking(&target, mode, step..usize::MAX).0) {
                publish(&target, mode, ["c", "d"]).unwrap();
                assert_eq!(names(&target.join("..")), ["out"]);
            }
            assert_eq!(rows(&target), new, "{mode:?}, crashes at {crashes:?}");
        }
    }
}
