//! From the paths that users type to a place on a file system.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use percent_encoding::percent_encode_byte;

use super::confined::Confined;
use super::hdfs::Hdfs;
use super::hdfs_calls::{OUTAGE_TIMEOUT, retry_transient};
use super::local::{self, Local};
use super::{Entry, FileSystem, FileWriter, Input, Status};
use crate::grant;
use crate::hadoop::{Config, user_name};
use crate::problem::problem;
use crate::runtime::Cancel;

pub struct FileSystems {
    pub config: Config,
    /// Whether a bare path is local when no default file system is configured. A script that was
    /// written for a cluster must not fill the local disk because cron lost a variable.
    local_by_default: bool,
    clusters: Mutex<HashMap<String, Arc<dyn FileSystem>>>,
}

impl FileSystems {
    pub fn new(config: Config, local_by_default: bool) -> Self {
        Self { config, local_by_default, clusters: Mutex::default() }
    }

    /// A relative path starts at the user's HDFS home, or at the local working directory.
    pub fn resolve(&self, typed: &str) -> Result<Location> {
        let Some(grant) = grant::current() else { return self.find(typed) };
        // No server has been asked yet. The message is the same whatever is there.
        match self.find(typed).ok().filter(|found| grant.has_path(found.fs.root_uri(), &found.path))
        {
            Some(Location { fs, path }) => {
                Ok(Location { fs: Arc::new(Confined { inner: fs, grant }), path })
            }
            None => Err(grant.path_refusal(&format!("the path `{typed}`"))),
        }
    }

    fn find(&self, typed: &str) -> Result<Location> {
        if typed.trim().is_empty() {
            return Err(problem("a path is empty", "check the variables of the calling script"));
        }
        let default = self.config.get("fs.defaultFS");
        let default = default.as_deref().map(|uri| match split_uri(uri) {
            _ if uri == "local" => ("file", ""),
            Some((scheme, authority, _)) => (scheme, authority),
            None => ("hdfs", uri),
        });
        let (scheme, authority, path) = match (split_uri(typed), default) {
            (Some((scheme, "", path)), Some(default)) if scheme == default.0 => {
                (scheme, default.1, path)
            }
            (Some(complete), _) => complete,
            (None, Some((scheme, authority))) => (scheme, authority, typed),
            (None, None) if self.local_by_default => ("file", "", typed),
            (None, None) => return Err(no_default(typed)),
        };
        match (scheme.to_ascii_lowercase().as_str(), authority) {
            ("file", "" | "localhost") => {
                Ok(Location::new(Arc::new(Local), &local::absolute(path)?))
            }
            ("file", _) => Err(problem(
                format!("`{typed}` names a host"),
                "a local path has three slashes, as in file:///data/out",
            )),
            ("hdfs" | "viewfs", "") => Err(no_default(typed)),
            (scheme @ ("hdfs" | "viewfs"), _) => {
                let fs = self.cluster(format!("{scheme}://{authority}"))?;
                if path.starts_with('/') {
                    return Ok(Location::new(fs, path));
                }
                let homes = self.config.get("dfs.user.home.dir.prefix").unwrap_or("/user".into());
                Ok(Location::new(fs, &format!("{homes}/{}/{path}", user_name())))
            }
            (scheme, _) => Err(problem(
                format!("`{scheme}:` paths are not supported"),
                "use an hdfs://, viewfs:// or file:// path",
            )),
        }
    }

    fn cluster(&self, uri: String) -> Result<Arc<dyn FileSystem>> {
        if let Some(grant) =
            grant::current().filter(|grant| grant.paths.iter().all(|(root, _)| *root != uri))
        {
            return Err(grant.path_refusal(&uri));
        }
        let mut clusters = self.clusters.lock().unwrap();
        if !clusters.contains_key(&uri) {
            clusters.insert(uri.clone(), Arc::new(Hdfs::connect(&uri, &self.config)?));
        }
        Ok(clusters[&uri].clone())
    }
}

fn no_default(typed: &str) -> anyhow::Error {
    problem(
        format!("no Hadoop configuration says which cluster `{typed}` is on"),
        "set HADOOP_CONF_DIR, pass -fs hdfs://NAMENODE:PORT, or write the path with hdfs://NAMENODE:PORT or file://",
    )
}

/// The scheme, authority and path. As in Hadoop, the path is not percent-decoded.
fn split_uri(uri: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = uri.split_once(':')?;
    if scheme.contains('/') || !rest.starts_with('/') {
        return None;
    }
    let Some(rest) = rest.strip_prefix("//") else { return Some((scheme, "", rest)) };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    Some((scheme, authority, if path.is_empty() { "/" } else { path }))
}

/// A name, such as a table's, as one part of a path that leads nowhere else.
pub fn path_segment(name: &str) -> String {
    let only_dots = name.bytes().all(|byte| byte == b'.');
    let characters = name.chars().map(|character| match character {
        '/' | ':' | '\0'..='\x1f' => percent_encode_byte(character as u8).to_owned(),
        '.' if only_dots => percent_encode_byte(b'.').to_owned(),
        other => other.to_string(),
    });
    characters.collect()
}

/// A path on a file system. Its methods are those of [`FileSystem`], with errors that name it.
#[derive(Clone)]
pub struct Location {
    pub fs: Arc<dyn FileSystem>,
    pub path: String,
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}", self.fs.root_uri(), self.path)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.fs.root_uri() == other.fs.root_uri()
    }
}

impl Location {
    pub fn new(fs: Arc<dyn FileSystem>, path: &str) -> Self {
        let mut parts = Vec::new();
        for part in path.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        Self { fs, path: format!("/{}", parts.join("/")) }
    }

    pub fn join(&self, relative: &str) -> Self {
        Self::new(self.fs.clone(), &format!("{}/{relative}", self.path))
    }

    /// Empty for the root.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Returns this path relative to `ancestor`, or `None` unless it lies below `ancestor`.
    pub fn strip_prefix(&self, ancestor: &Self) -> Option<&str> {
        let relative_path = self.path.strip_prefix(&ancestor.path)?.strip_prefix('/');
        relative_path.filter(|_| self.fs.root_uri() == ancestor.fs.root_uri())
    }

    /// Returns true if this path is `directory` or lies below it.
    pub fn is_within(&self, directory: &Self) -> bool {
        self == directory || self.strip_prefix(directory).is_some()
    }

    fn attempt<T>(
        &self,
        verb: &str,
        act: impl FnOnce(&dyn FileSystem, &str) -> Result<T>,
    ) -> Result<T> {
        act(&*self.fs, &self.path).with_context(|| format!("cannot {verb} {self}"))
    }

    pub fn status(&self) -> Result<Option<Status>> {
        self.attempt("look up", |fs, path| fs.status(path))
    }

    pub fn list(&self) -> Result<Vec<Entry>> {
        self.attempt("list", |fs, path| fs.list(path))
    }

    pub fn open(&self) -> Result<Input> {
        self.attempt("read", |fs, path| Ok(Input::new(fs.open(path)?)))
    }

    /// The first `limit` bytes.
    pub fn read(&self, limit: usize) -> Result<Vec<u8>> {
        let input = self.open()?;
        self.attempt("read", |_, _| Ok(input.read_up_to(0, limit)?.into()))
    }

    pub fn create(&self, cancel: &Cancel) -> Result<Box<dyn FileWriter>> {
        self.attempt("create", |fs, path| fs.create(path, cancel))
    }

    /// Writes a small file whole, and again after a short outage.
    pub fn write(&self, bytes: Vec<u8>) -> Result<()> {
        self.attempt("write", |fs, path| {
            retry_transient(OUTAGE_TIMEOUT, || {
                let mut file = fs.create(path, &Cancel::new())?;
                file.write(bytes.clone())?;
                file.close()
            })
        })
    }

    pub fn make_dirs(&self) -> Result<()> {
        self.attempt("create", |fs, path| fs.make_dirs(path))
    }

    pub fn rename(&self, to: &Self) -> Result<()> {
        self.attempt("move", |fs, path| fs.rename(path, &to.path))
    }

    pub fn exchange(&self, other: &Self) -> Result<()> {
        self.attempt("exchange", |fs, path| fs.exchange(path, &other.path))
    }

    pub fn move_to_trash(&self, original: &Self) -> Result<()> {
        self.attempt("remove", |fs, path| fs.move_to_trash(path, &original.path))
    }

    pub fn copy_access(&self, to: &Self) -> Result<()> {
        self.attempt("copy the permissions of", |fs, path| fs.copy_access(path, &to.path))
    }

    pub fn remove(&self) -> Result<()> {
        self.attempt("remove", |fs, path| fs.remove(path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_resolve_as_in_hadoop() {
        let mut config = Config::default();
        config.set("fs.defaultFS", "hdfs://127.0.0.1:1/");
        let file_systems = FileSystems::new(config, false);
        let resolve = |typed| file_systems.resolve(typed).map(|location| location.to_string());
        assert_eq!(resolve("/a//b/../k=v%20/").unwrap(), "hdfs://127.0.0.1:1/a/k=v%20");
        assert_eq!(resolve("hdfs:///a").unwrap(), "hdfs://127.0.0.1:1/a");
        assert_eq!(resolve("t").unwrap(), format!("hdfs://127.0.0.1:1/user/{}/t", user_name()));
        assert_eq!(resolve("file:/no/such").unwrap(), "file:///no/such");
        for refused in ["", "s3a://bucket/a", "file://tmp/a"] {
            assert!(resolve(refused).is_err(), "{refused}");
        }
    }

    #[test]
    fn names_cannot_leave_their_directory() {
        assert_eq!(["..", "../a:b", "药.1"].map(path_segment), ["%2E%2E", "..%2Fa%3Ab", "药.1"]);
    }
}
