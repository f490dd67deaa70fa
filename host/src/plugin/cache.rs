//! Compiles components, and keeps the machine code in a directory that only the user can write.

use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::Result;
use log::{debug, info};
use wasmtime::component::Component;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::sandbox::ENGINE;
use super::store::user_directory;
use crate::problem::OrHint;

const SLOW_BYTES: usize = 4 << 20;

pub fn compile(wasm: &[u8], sha256: &str) -> Result<Component> {
    let engine =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(ENGINE.precompile_compatibility_hash());
    let file =
        private_directory().map(|directory| directory.join(format!("{sha256}-{engine:016x}")));
    if let Some(component) = file.as_deref().and_then(load) {
        return Ok(component);
    }
    if wasm.len() > SLOW_BYTES {
        info!("Compiling a large plugin; later runs use the cached code");
    }
    let component = Component::from_binary(&ENGINE, wasm)
        .hint("a plugin is a whole WebAssembly component, not a core module or precompiled code")?;
    if let Some(Err(error)) = file.map(|file| store(&file, &component)) {
        debug!("Cannot cache a compiled plugin: {error}");
    }
    Ok(component)
}

/// Jobs under a scheduler may have no usable home. They then compile on every run.
fn private_directory() -> Option<PathBuf> {
    let directory = user_directory("XDG_CACHE_HOME", ".cache")?.join("compiled");
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).ok()?;
    let metadata = fs::metadata(&directory).ok()?;
    let is_private =
        metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0;
    is_private.then_some(directory)
}

/// An entry is the code, then its checksum. It is mapped, not copied: a Python plugin's is 40 MB.
fn load(path: &Path) -> Option<Component> {
    let file = File::open(path).ok()?;
    let (mut hasher, mut checksum) = (Xxh3::new(), [0; 16]);
    let code = (&file).take(file.metadata().ok()?.len().checked_sub(16)?);
    io::copy(&mut BufReader::with_capacity(256 << 10, code), &mut hasher).ok()?;
    (&file).read_exact(&mut checksum).ok()?;
    if hasher.digest128().to_le_bytes() != checksum {
        return None;
    }
    // SAFETY: only this user can write the directory, the checksum shows that these are the bytes
    // that `store` got from wasmtime, and an entry is replaced but never changed.
    #[allow(unsafe_code)]
    unsafe { Component::deserialize_file(&ENGINE, path) }.ok()
}

fn store(file: &Path, component: &Component) -> Result<()> {
    let code = component.serialize()?;
    let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
    draft.write_all(&code)?;
    draft.write_all(&xxh3_128(&code).to_le_bytes())?;
    draft.persist(file)?;
    Ok(())
}
