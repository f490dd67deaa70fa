//! The toolchains that build plugins in Rust, Python and JavaScript, and lint the last two.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::components::wasm_toolchain;
use crate::{Run, fetch, python};

pub struct Guests {
    /// A `PATH` with them all.
    pub path: OsString,
    /// It holds `node_modules`.
    pub node_project: PathBuf,
}

impl Guests {
    pub fn fetch() -> Result<Self> {
        let node =
            fetch::on_path("npm").is_none().then(|| fetch::conda(&["nodejs=26"])).transpose()?;
        let usual = env::var_os("PATH").unwrap_or_default();
        let mut folders: Vec<_> =
            wasm_toolchain()?.into_iter().chain(node).chain(env::split_paths(&usual)).collect();
        let manifest = Path::new(env!("CARGO_MANIFEST_DIR")).join("node/package.json");
        let node_project = fetch::cached_for("node", &manifest, |folder| {
            fs::create_dir(folder)?;
            fs::copy(&manifest, folder.join("package.json"))?;
            let mut npm = Command::new("npm");
            npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]);
            npm.env("PATH", env::join_paths(&folders)?).current_dir(folder).run().map(drop)
        })?;
        folders
            .splice(0..0, [python::environment("guests")?, node_project.join("node_modules/.bin")]);
        Ok(Self { path: env::join_paths(folders)?, node_project })
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", &self.path);
        command
    }
}
