//! A file system and a catalog in memory, which each job reaches through a client that can crash.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use sqooner::fs::{Entry, FileReader, FileSystem, FileWriter, Status};
use sqooner::publish::{Catalog, Registration, TableBackup, TableState};
use sqooner::runtime::Cancel;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Hdfs,
    /// No directory with a policy can be renamed, as with snapshots or the sticky bit.
    HdfsWithoutDirectoryRenames,
    Local,
    /// Like NFS.
    LocalWithoutExchange,
}

impl Kind {
    pub fn is_hdfs(self) -> bool {
        matches!(self, Self::Hdfs | Self::HdfsWithoutDirectoryRenames)
    }
}

#[derive(Clone, Default)]
pub struct Node {
    pub is_dir: bool,
    pub inode: u64,
    /// A directory's own policy, or the one that a file inherited when it was created.
    pub policy: Option<u64>,
    pub content: Vec<u8>,
    modified: u64,
    /// The crash flag of the job that holds this file as a lock.
    holder: Weak<Arc<AtomicBool>>,
}

pub struct Table {
    pub commit_id: Option<String>,
    definition: String,
    /// Each partition's directory, by name.
    pub partitions: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct State {
    /// By absolute path, without the root.
    pub nodes: BTreeMap<String, Node>,
    pub table: Option<Table>,
    inode_count: u64,
}

pub const TABLE_DIRECTORY: &str = "/w/t";

fn get_parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

impl State {
    fn is_directory(&self, path: &str) -> bool {
        path.len() <= 1 || self.nodes.get(path).is_some_and(|node| node.is_dir)
    }

    /// Returns the entries at any depth below `directory`, with their relative paths.
    pub fn iterate_below(&self, directory: &str) -> impl Iterator<Item = (&str, &Node)> {
        let prefix = format!("{}/", directory.trim_end_matches('/'));
        let nodes = self.nodes.range(prefix.clone()..);
        nodes.map_while(move |(path, node)| Some((path.strip_prefix(&prefix)?, node)))
    }

    fn insert(&mut self, path: &str, node: Node) {
        self.inode_count += 1;
        // A coarse clock gives files that were written in quick succession the same time.
        let modified = self.inode_count / 8;
        self.nodes.insert(path.to_owned(), Node { inode: self.inode_count, modified, ..node });
    }

    pub fn make_dirs(&mut self, path: &str) -> Result<()> {
        if !self.is_directory(path) {
            ensure!(!self.nodes.contains_key(path), "{path} is a file");
            self.make_dirs(get_parent(path))?;
            self.insert(path, Node { is_dir: true, ..Node::default() });
        }
        Ok(())
    }

    pub fn create_file(&mut self, path: &str, content: Vec<u8>) -> Result<()> {
        ensure!(self.is_directory(get_parent(path)), "the parent of {path} is missing");
        let ancestors = std::iter::successors(Some(path), |path| Some(get_parent(path)));
        let mut ancestors = ancestors.skip(1).take_while(|ancestor| !ancestor.is_empty());
        let policy = ancestors.find_map(|ancestor| self.nodes[ancestor].policy);
        self.insert(path, Node { content, policy, ..Node::default() });
        Ok(())
    }

    /// Removes a tree, and returns its nodes with the suffixes of their paths.
    fn detach_tree(&mut self, path: &str) -> Vec<(String, Node)> {
        let mut suffixes: Vec<_> =
            self.iterate_below(path).map(|(name, _)| format!("/{name}")).collect();
        suffixes.push(String::new());
        let detach_node =
            |suffix: String| Some((suffix.clone(), self.nodes.remove(&format!("{path}{suffix}"))?));
        suffixes.into_iter().filter_map(detach_node).collect()
    }

    fn attach_tree(&mut self, path: &str, tree: Vec<(String, Node)>) {
        self.nodes.extend(tree.into_iter().map(|(suffix, node)| (format!("{path}{suffix}"), node)));
    }

    pub fn create_table(&mut self, definition: &str, commit_id: Option<&str>) -> Result<()> {
        ensure!(self.table.is_none(), "the table exists");
        self.table = Some(Table {
            commit_id: commit_id.map(str::to_owned),
            definition: definition.to_owned(),
            partitions: BTreeMap::new(),
        });
        // Hive's metastore creates the directories of new tables and partitions.
        self.make_dirs(TABLE_DIRECTORY)
    }

    pub fn add_partition(&mut self, name: &str, directory: &str) -> Result<()> {
        let partitions = &mut self.table.as_mut().context("the table is missing")?.partitions;
        ensure!(!partitions.contains_key(name), "the partition {name} exists");
        partitions.insert(name.to_owned(), directory.to_owned());
        self.make_dirs(directory)
    }

    pub fn back_up_table(&self) -> Option<TableBackup> {
        let Table { definition, partitions, .. } = self.table.as_ref()?;
        let partitions = partitions.iter().map(|(name, directory)| format!("{name} {directory}"));
        Some(TableBackup { definition: definition.clone(), partitions: partitions.collect() })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// This call and all later ones fail, and the job's locks expire.
    Crash,
    /// This call fails without effect.
    Error,
    /// This call takes effect, and then fails.
    LostResponse,
}

/// Runs before each call, with the call's index. It may run other jobs, and choose a fault.
pub type Hook = Box<dyn Fn(usize) -> Option<Fault> + Send + Sync>;

#[derive(Clone)]
pub struct Client(Arc<Connection>);

struct Connection {
    state: Arc<Mutex<State>>,
    kind: Kind,
    hook: Mutex<Arc<Hook>>,
    call_count: AtomicUsize,
    has_crashed: Arc<AtomicBool>,
}

impl Client {
    pub fn new(state: &Arc<Mutex<State>>, kind: Kind) -> Self {
        Self(Arc::new(Connection {
            state: state.clone(),
            kind,
            hook: Mutex::new(Arc::new(Box::new(|_| None))),
            call_count: AtomicUsize::new(0),
            has_crashed: Arc::default(),
        }))
    }

    /// Counts the calls from zero again.
    pub fn set_hook(&self, hook: Hook) {
        *self.0.hook.lock().unwrap() = Arc::new(hook);
        self.0.call_count.store(0, Relaxed);
    }

    pub fn has_crashed(&self) -> bool {
        self.0.has_crashed.load(Relaxed)
    }

    pub fn run_call<T>(
        &self,
        operation: impl FnOnce(&mut MutexGuard<State>) -> Result<T>,
    ) -> Result<T> {
        ensure!(!self.has_crashed(), "injected crash");
        let hook = self.0.hook.lock().unwrap().clone();
        let fault = hook(self.0.call_count.fetch_add(1, Relaxed));
        self.0.has_crashed.store(fault == Some(Fault::Crash), Relaxed);
        ensure!(!matches!(fault, Some(Fault::Crash | Fault::Error)), "injected {fault:?}");
        let result = operation(&mut self.0.state.lock().unwrap());
        ensure!(fault.is_none(), "injected {fault:?}");
        result
    }
}

fn get_status(node: &Node) -> Status {
    Status { is_dir: node.is_dir, length: node.content.len() as u64, modified: node.modified }
}

impl FileSystem for Client {
    fn root_uri(&self) -> &str {
        "memory://"
    }

    fn has_directory_policies(&self) -> bool {
        self.0.kind.is_hdfs()
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        self.run_call(|state| Ok(state.nodes.get(path).map(get_status)))
    }

    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        self.run_call(|state| {
            let children = state.iterate_below(directory).filter(|(name, _)| !name.contains('/'));
            Ok(children
                .map(|(name, node)| Entry { name: name.to_owned(), status: get_status(node) })
                .collect())
        })
    }

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        let content = self
            .run_call(|state| Ok(state.nodes.get(path).context("no such file")?.content.clone()))?;
        Ok(Box::new(Reader(content.into())))
    }

    fn create(&self, path: &str, _: &Cancel) -> Result<Box<dyn FileWriter>> {
        self.run_call(|state| state.create_file(path, Vec::new()))?;
        Ok(Box::new(Writer { client: self.clone(), path: path.to_owned() }))
    }

    fn make_dirs(&self, path: &str) -> Result<()> {
        self.run_call(|state| state.make_dirs(path))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.run_call(|state| {
            let node = state.nodes.get(from).with_context(|| format!("{from} is missing"))?;
            let is_pinned = node.is_dir
                && node.policy.is_some()
                && self.0.kind == Kind::HdfsWithoutDirectoryRenames;
            ensure!(!is_pinned, "{from} has snapshots");
            ensure!(!state.nodes.contains_key(to), "{to} exists");
            ensure!(state.is_directory(get_parent(to)), "the parent of {to} is missing");
            let tree = state.detach_tree(from);
            state.attach_tree(to, tree);
            Ok(())
        })
    }

    fn get_inode(&self, path: &str) -> Result<Option<u64>> {
        match self.0.kind.is_hdfs() {
            true => Ok(None),
            false => self.run_call(|state| Ok(state.nodes.get(path).map(|node| node.inode))),
        }
    }

    fn exchange(&self, first: &str, second: &str) -> Result<()> {
        ensure!(self.0.kind == Kind::Local, "exchanges are not supported");
        self.run_call(|state| {
            ensure!(
                state.is_directory(first) && state.is_directory(second),
                "a directory is missing"
            );
            let [first_tree, second_tree] = [first, second].map(|path| state.detach_tree(path));
            state.attach_tree(first, second_tree);
            state.attach_tree(second, first_tree);
            Ok(())
        })
    }

    fn link(&self, from: &str, to: &str) -> Result<()> {
        self.run_call(|state| {
            ensure!(!state.nodes.contains_key(to), "{to} exists");
            let node = state.nodes.get(from).context("no such file")?.clone();
            state.nodes.insert(to.to_owned(), node);
            Ok(())
        })
    }

    fn move_to_trash(&self, path: &str, _: &str) -> Result<()> {
        if !self.0.kind.is_hdfs() {
            return self.remove(path);
        }
        self.run_call(|state| {
            state.inode_count += 1;
            let destination = format!("/trash{}", state.inode_count);
            let tree = state.detach_tree(path);
            state.attach_tree(&destination, tree);
            Ok(())
        })
    }

    fn remove(&self, path: &str) -> Result<()> {
        if !self.removes_trees_atomically() {
            for entry in self.list(path)? {
                self.remove(&format!("{path}/{}", entry.name))?;
            }
        }
        self.run_call(|state| Ok(state.detach_tree(path))).map(drop)
    }

    fn removes_trees_atomically(&self) -> bool {
        self.0.kind.is_hdfs()
    }

    fn remove_empty_dir(&self, path: &str) -> Result<()> {
        self.run_call(|state| {
            ensure!(state.iterate_below(path).next().is_none(), "{path} is not empty");
            state.nodes.remove(path);
            Ok(())
        })
    }

    fn hold(&self, path: &str) -> Result<Box<dyn Send + Sync>> {
        let guard = Arc::new(self.0.has_crashed.clone());
        self.run_call(|state| {
            state.create_file(path, Vec::new())?;
            state.nodes.get_mut(path).unwrap().holder = Arc::downgrade(&guard);
            Ok(())
        })?;
        Ok(Box::new(guard))
    }

    fn is_held(&self, path: &str) -> Result<bool> {
        self.run_call(|state| {
            let holder = state.nodes.get(path).and_then(|node| node.holder.upgrade());
            Ok(holder.is_some_and(|has_crashed| !has_crashed.load(Relaxed)))
        })
    }
}

struct Reader(Bytes);

impl FileReader for Reader {
    fn length(&self) -> u64 {
        self.0.len() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> Result<Bytes> {
        Ok(self.0.slice(offset as usize..offset as usize + length))
    }
}

struct Writer {
    client: Client,
    path: String,
}

impl FileWriter for Writer {
    fn write(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.client.run_call(|state| {
            state.nodes.get_mut(&self.path).context("the file was removed")?.content.extend(bytes);
            Ok(())
        })
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Catalog for Client {
    fn check_registration(&self, _: &Registration) -> Result<()> {
        Ok(())
    }

    fn get_table(&self, _: &str) -> Result<Option<TableState>> {
        self.run_call(|state| {
            Ok(state.table.as_ref().map(|table| TableState { commit_id: table.commit_id.clone() }))
        })
    }

    fn create_table(&self, definition: &str, commit_id: Option<&str>) -> Result<()> {
        self.run_call(|state| state.create_table(definition, commit_id))
    }

    fn check_table(&self, _: &str, _: &str) -> Result<()> {
        self.get_table("")?.map(drop).context("the table is missing")
    }

    fn drop_table(&self, _: &str) -> Result<()> {
        self.run_call(|state| state.table.take().map(drop).context("the table is missing"))
    }

    /// One call for each partition, like a metastore that takes only some at a time.
    fn add_partitions(&self, _: &str, names: &[String]) -> Result<()> {
        let add = |name: &String| {
            self.run_call(|state| state.add_partition(name, &format!("{TABLE_DIRECTORY}/{name}")))
        };
        names.iter().try_for_each(add)
    }

    fn drop_partitions(&self, _: &str, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| {
            self.run_call(|state| {
                Ok(state.table.as_mut().and_then(|table| table.partitions.remove(name)))
            })
            .map(drop)
        })
    }

    fn restore_partitions(&self, backup: &TableBackup) -> Result<()> {
        for (name, directory) in backup.partitions.iter().filter_map(|text| text.split_once(' ')) {
            self.run_call(|state| match &state.table {
                Some(table)
                    if table.definition == backup.definition
                        && !table.partitions.contains_key(name) =>
                {
                    state.add_partition(name, directory)
                }
                _ => Ok(()),
            })?;
        }
        Ok(())
    }
}
