//! A file system that refuses each call outside a tenant's grant, whatever path led to it.

use std::sync::Arc;

use anyhow::Result;

use super::{Entry, FileReader, FileSystem, FileWriter, Status, local};
use crate::grant::Grant;
use crate::runtime::Cancel;

pub struct Confined {
    pub inner: Arc<dyn FileSystem>,
    pub grant: &'static Grant,
}

impl Confined {
    fn check<'a>(&self, path: &'a str) -> Result<&'a str> {
        let root = self.inner.root_uri();
        let stays_inside =
            || local::absolute(path).is_ok_and(|real| self.grant.has_path(root, &real));
        match self.grant.has_path(root, path) && (root != local::ROOT || stays_inside()) {
            true => Ok(path),
            false => Err(self.grant.path_refusal("the path")),
        }
    }
}

impl FileSystem for Confined {
    fn root_uri(&self) -> &str {
        self.inner.root_uri()
    }

    fn is_granted(&self, path: &str) -> bool {
        self.check(path).is_ok()
    }

    fn has_directory_policies(&self) -> bool {
        self.inner.has_directory_policies()
    }

    fn status(&self, path: &str) -> Result<Option<Status>> {
        self.inner.status(self.check(path)?)
    }

    fn list(&self, directory: &str) -> Result<Vec<Entry>> {
        self.inner.list(self.check(directory)?)
    }

    fn open(&self, path: &str) -> Result<Box<dyn FileReader>> {
        self.inner.open(self.check(path)?)
    }

    fn create(&self, path: &str, cancel: &Cancel) -> Result<Box<dyn FileWriter>> {
        self.inner.create(self.check(path)?, cancel)
    }

    fn make_dirs(&self, path: &str) -> Result<()> {
        self.inner.make_dirs(self.check(path)?)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.inner.rename(self.check(from)?, self.check(to)?)
    }

    fn get_inode(&self, path: &str) -> Result<Option<u64>> {
        self.inner.get_inode(self.check(path)?)
    }

    fn exchange(&self, first: &str, second: &str) -> Result<()> {
        self.inner.exchange(self.check(first)?, self.check(second)?)
    }

    fn link(&self, from: &str, to: &str) -> Result<()> {
        self.inner.link(self.check(from)?, self.check(to)?)
    }

    fn move_to_trash(&self, path: &str, original_path: &str) -> Result<()> {
        self.inner.move_to_trash(self.check(path)?, self.check(original_path)?)
    }

    fn copy_access(&self, from: &str, to: &str) -> Result<()> {
        self.inner.copy_access(self.check(from)?, self.check(to)?)
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.inner.remove(self.check(path)?)
    }

    fn removes_trees_atomically(&self) -> bool {
        self.inner.removes_trees_atomically()
    }

    fn remove_empty_dir(&self, path: &str) -> Result<()> {
        self.inner.remove_empty_dir(self.check(path)?)
    }

    fn hold(&self, path: &str) -> Result<Box<dyn Send + Sync>> {
        self.inner.hold(self.check(path)?)
    }

    fn is_held(&self, path: &str) -> Result<bool> {
        self.inner.is_held(self.check(path)?)
    }
}
