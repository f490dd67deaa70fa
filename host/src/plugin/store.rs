//! The installed plugins, as `v1/NAME/VERSION.SHA256.wasm`.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

use super::{Identity, PluginRef};
use crate::grant;
use crate::problem::problem;

const LAYOUT: &str = "v1";

pub struct Store {
    pub directory: PathBuf,
}

/// `$XDG_…_HOME/sqooner`, or that below its usual place in the home directory.
pub fn user_directory(variable: &str, usual: &str) -> Option<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(usual)))?.join("sqooner"))
}

impl Store {
    pub fn open() -> Result<Self> {
        let named =
            env::var_os("SQOONER_PLUGINS").filter(|path| !path.is_empty()).map(PathBuf::from);
        let root = named
            .or_else(|| Some(user_directory("XDG_DATA_HOME", ".local/share")?.join("plugins")));
        let homeless = || {
            problem(
                "there is no home directory for the plugin store",
                "set SQOONER_PLUGINS to a directory",
            )
        };
        Ok(Self::at(&root.ok_or_else(homeless)?))
    }

    pub fn at(root: &Path) -> Self {
        Self { directory: root.join(LAYOUT) }
    }

    /// The operator's store, if this is a tenant's process and the name is granted there.
    pub fn shared(name: &str) -> Option<Self> {
        let (root, names) = grant::current()?.shared_plugins.as_ref()?;
        names.iter().any(|granted| granted == name).then(|| Self::at(root))
    }

    pub fn all(&self) -> Result<Vec<Identity>> {
        let names = names_in(&self.directory)?;
        Ok(names.iter().map(|name| self.versions(name)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The newest comes last.
    pub fn versions(&self, name: &str) -> Result<Vec<Identity>> {
        let files = if Identity::is_name(name) {
            names_in(&self.directory.join(name))?
        } else {
            Vec::new()
        };
        let found = files.iter().filter_map(|file| {
            let (version, sha256) = file.strip_suffix(".wasm")?.rsplit_once('.')?;
            Some(Identity {
                name: name.to_owned(),
                version: version.parse().ok()?,
                sha256: sha256.to_owned(),
            })
        });
        let mut found: Vec<_> = found.collect();
        found.sort_by(|a, b| a.version.cmp(&b.version));
        Ok(found)
    }

    pub fn path(&self, plugin: &Identity) -> PathBuf {
        self.directory.join(&plugin.name).join(format!("{}.{}.wasm", plugin.version, plugin.sha256))
    }

    /// A version keeps its content, unless `replaces`.
    pub fn add(&self, plugin: &Identity, bytes: &[u8], replaces: bool) -> Result<()> {
        let mut rivals = self.versions(&plugin.name)?;
        rivals.retain(|other| other.version == plugin.version && other.sha256 != plugin.sha256);
        if !replaces && !rivals.is_empty() {
            let message =
                format!("{} {} is already installed, with other code", plugin.name, plugin.version);
            return Err(problem(message, "raise the plugin's version, or add --force"));
        }
        let path = self.path(plugin);
        let write = || {
            fs::create_dir_all(path.with_file_name(""))?;
            // Readable as any new file, since a store may be shared.
            let mut draft = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o644))
                .tempfile_in(path.with_file_name(""))?;
            draft.write_all(bytes)?;
            draft.as_file().sync_all()?;
            anyhow::Ok(draft.persist(&path)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        rivals.iter().try_for_each(|rival| self.remove(rival))
    }

    /// Takes `NAME` or `NAME@VERSIONS`, and returns what was removed.
    pub fn remove_matching(&self, typed: &str) -> Result<Vec<Identity>> {
        let doomed = self.matching(typed)?;
        doomed.iter().try_for_each(|plugin| self.remove(plugin)).map(|()| doomed)
    }

    pub fn matching(&self, typed: &str) -> Result<Vec<Identity>> {
        // Cargo's meaning of a bare version would take its successors too.
        let is_exact =
            typed.split_once('@').is_some_and(|(_, rest)| semver::Version::parse(rest).is_ok());
        let reference: PluginRef =
            if is_exact { typed.replacen('@', "@=", 1) } else { typed.to_owned() }.parse()?;
        let mut found = self.versions(&reference.origin.to_string())?;
        found.retain(|plugin| !typed.contains(['@', '#']) || reference.allows(plugin));
        if found.is_empty() {
            return Err(problem(
                format!("`{typed}` is not installed"),
                "`sqooner plugin list` shows what is",
            ));
        }
        Ok(found)
    }

    pub fn remove(&self, plugin: &Identity) -> Result<()> {
        let path = self.path(plugin);
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        // This fails, rightly, while other versions are there.
        let _ = fs::remove_dir(path.with_file_name(""));
        Ok(())
    }
}

fn names_in(directory: &Path) -> Result<Vec<String>> {
    let list = || {
        let entries = match fs::read_dir(directory) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(Vec::new());
            }
            other => other?,
        };
        entries
            .map(|entry| Ok(entry?.file_name().display().to_string()))
            .collect::<Result<Vec<_>>>()
    };
    let mut names = list().with_context(|| format!("cannot list {}", directory.display()))?;
    names.sort();
    Ok(names)
}
