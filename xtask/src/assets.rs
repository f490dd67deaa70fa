//! Builds `host/assets/`: the built-in components, the WIT and the kits for new plugins. They are committed, so
//! that the packaged crate is whole and installs without a WebAssembly toolchain.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use sqooner_testbed::{build_components, workspace};
use walkdir::WalkDir;

const SOURCES: [&str; 3] = ["plugins", "sdk", "wit"];
const COPIES: [(&str, &str); 6] = [
    ("wit", "wit"),
    ("sdk/src", "kits/rust/library/sdk/src"),
    ("sdk/examples", "kits/rust/kinds"),
    ("sdk/project", "kits/rust/project"),
    ("sdk/python", "kits/python"),
    ("sdk/js", "kits/js"),
];
const DIGEST_FILE: &str = "host/assets/sources.sha256";

pub fn build() -> Result<()> {
    let (root, assets) = (workspace(), workspace().join("host/assets"));
    let plugins: Vec<_> = fs::read_dir(root.join("plugins"))?
        .map(|entry| Ok(entry?.file_name().display().to_string()))
        .collect::<Result<_>>()?;
    let components = build_components(&plugins)?;

    if assets.exists() {
        fs::remove_dir_all(&assets)?;
    }
    for (from, to) in COPIES {
        for file in files(&root.join(from))?.iter().filter(|file| !is_test(file)) {
            let copy = assets.join(to).join(file.strip_prefix(root.join(from))?);
            fs::create_dir_all(copy.with_file_name(""))?;
            fs::copy(file, copy)?;
        }
    }
    fs::write(assets.join("kits/rust/library/sdk/Cargo.toml.in"), standalone_sdk_manifest()?)?;
    for (name, component) in plugins.iter().zip(components) {
        fs::write(assets.join(format!("{name}.wasm")), component)?;
    }
    Ok(fs::write(root.join(DIGEST_FILE), source_digest()?)?)
}

/// The SDK's name and dependencies, without what it takes from this workspace.
fn standalone_sdk_manifest() -> Result<String> {
    let manifest = fs::read_to_string(workspace().join("sdk/Cargo.toml"))?;
    let dependencies = manifest.split("\n\n").find(|part| part.starts_with("[dependencies]"));
    let package = format!(
        "[package]\nname = \"sqooner-sdk\"\nversion = \"{}\"\nedition = \"2024\"",
        env!("CARGO_PKG_VERSION")
    );
    Ok(format!("{package}\n\n{}\n", dependencies.context("the SDK has no dependencies")?))
}

fn is_test(file: &Path) -> bool {
    file.ends_with("tests.rs")
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        WalkDir::new(folder).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(entries
        .into_iter()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.is_file())
        .collect())
}

fn source_digest() -> Result<String> {
    let mut digest = Sha256::new();
    for folder in SOURCES {
        for file in files(&workspace().join(folder))?.iter().filter(|file| !is_test(file)) {
            digest.update(file.strip_prefix(workspace())?.as_os_str().as_encoded_bytes());
            digest.update(fs::read(file)?);
        }
    }
    Ok(hex::encode(digest.finalize()) + "\n")
}

#[test]
fn the_committed_components_were_built_from_this_source() {
    let built_from = fs::read_to_string(workspace().join(DIGEST_FILE)).unwrap();
    assert_eq!(built_from, source_digest().unwrap(), "run `cargo assets` and commit host/assets");
}
