//! Plugins for the tests: this workspace's crates, and projects built by the program itself.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use sqooner_testbed::{Guests, build_components};

use super::*;

static CRATES: LazyLock<HashMap<String, Vec<u8>>> = LazyLock::new(|| {
    let names = words("fixed-width ledger luhn newest-first snake-case unruly wkt");
    names.clone().into_iter().zip(build_components(&names).unwrap()).collect()
});

static GUESTS: LazyLock<Guests> = LazyLock::new(|| Guests::fetch().unwrap());

impl Case<'_> {
    /// Writes the crate's component as `NAME.wasm`.
    pub fn with_plugin(self, name: &str) -> Self {
        fs::write(self.path(&format!("{name}.wasm")), &CRATES[name]).unwrap();
        self
    }

    /// `sqooner plugin WORDS` in `directory`, for an author who has the toolchains.
    pub fn plugin(&self, directory: &str, line: &str) -> Command {
        let mut command = self.author_shell(directory, BINARY);
        command.arg("plugin").args(words(line));
        command
    }

    pub fn author_shell(&self, directory: &str, program: &str) -> Command {
        let mut command = GUESTS.command(program);
        command.current_dir(self.path(directory)).env("SQOONER_PLUGINS", self.path("store"));
        // Projects share what they can, as each would otherwise build the SDK's dependencies.
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR"));
        command.env("XDG_CACHE_HOME", kept).env("CARGO_TARGET_DIR", kept.join("projects"));
        command
    }

    /// Builds a copy of a project in Python or JavaScript, and installs it.
    pub fn install_project(&self, project: &Path) {
        let copy = unique("project");
        fs::create_dir(self.path(&copy)).unwrap();
        for name in names_in(project).iter().filter(|name| project.join(name).is_file()) {
            fs::copy(project.join(name), self.path(&copy).join(name)).unwrap();
        }
        self.plugin(&copy, "install").succeeds();
    }
}
