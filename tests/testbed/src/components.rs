//! Builds this workspace's plugin crates as components.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use wit_component::ComponentEncoder;

use crate::{Run, fetch, workspace};

const TARGET: &str = "wasm32-unknown-unknown";

/// A component for each crate `sqooner-NAME`.
pub fn build_components(names: &[String]) -> Result<Vec<Vec<u8>>> {
    let target_dir = workspace().join("target/plugins");
    let bin = wasm_toolchain()?.unwrap_or_default();
    let mut cargo = Command::new(bin.join("cargo"));
    cargo.env("RUSTC", bin.join("rustc"));
    cargo.args(["build", "--locked", "--profile", "plugin", "--target", TARGET, "--target-dir"]);
    cargo.arg(&target_dir).args(names.iter().map(|name| format!("--package=sqooner-{name}")));
    // conda-forge's newest toolchain is older than the workspace asks for.
    cargo.arg("--ignore-rust-version");
    cargo.env("CARGO_ENCODED_RUSTFLAGS", compiler_flags()?.join("\x1f"));
    cargo.current_dir(workspace()).run_visibly()?;
    let components = names.iter().map(|name| {
        let module = fs::read(
            target_dir.join(format!("{TARGET}/plugin/sqooner_{}.wasm", name.replace('-', "_"))),
        )?;
        ComponentEncoder::default().validate(true).module(&module)?.encode()
    });
    components.collect()
}

/// The `bin` folder of conda-forge's toolchain, unless the user's own has the target.
pub fn wasm_toolchain() -> Result<Option<PathBuf>> {
    let libraries =
        Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]).run()?;
    let lacks_target = !Path::new(libraries.trim()).exists();
    lacks_target
        .then(|| fetch::conda(&["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"]))
        .transpose()
}

fn compiler_flags() -> Result<Vec<String>> {
    let default_home = || Some(env::home_dir()?.join(".cargo"));
    let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(default_home);
    let mut flags = vec!["-Ctarget-feature=+simd128".to_owned()];
    // Panic messages name source files, which must not give the builder's folders away.
    for registry in fs::read_dir(home.context("there is no Cargo home")?.join("registry/src"))? {
        flags.push(format!("--remap-path-prefix={}=crates", registry?.path().display()));
    }
    Ok(flags)
}
