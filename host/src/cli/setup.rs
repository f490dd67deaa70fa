//! What an installation needs beside the binary: Sqoop's names, completions and manual pages.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result};
use clap_complete::Shell;
use log::warn;

use super::commands::Commands;
use crate::problem::problem;

/// Those of our tools that Sqoop has a script for.
const SCRIPTS: &str = "create-hive-table eval export help import import-all-tables job \
                       list-databases list-tables merge version";

/// Makes all the links or none, and replaces nothing that works.
pub fn link(directory: &Path) -> Result<()> {
    let program = env::current_exe()?.canonicalize()?;
    let names = SCRIPTS.split(' ').map(|tool| format!("sqoop-{tool}")).chain(["sqoop".into()]);
    let links: Vec<_> = names.map(|name| directory.join(name)).collect();
    let is_ours = |link: &Path| link.canonicalize().is_ok_and(|found| found == program);
    if let Some(other) = links.iter().find(|link| link.exists() && !is_ours(link)) {
        return Err(problem(
            format!("{} is another program", other.display()),
            "move it away, or name a directory that comes before it on PATH",
        ));
    }
    let make = || {
        fs::create_dir_all(directory)?;
        for link in links.iter().filter(|link| !link.exists()) {
            // It led to a binary that has since moved.
            if link.is_symlink() {
                fs::remove_file(link)?;
            }
            std::os::unix::fs::symlink(&program, link)?;
        }
        io::Result::Ok(())
    };
    make().with_context(|| format!("cannot make links in {}", directory.display()))?;
    let path = env::var_os("PATH").unwrap_or_default();
    let first = env::split_paths(&path).map(|entry| entry.join("sqoop")).find(|file| file.exists());
    if !first.is_some_and(|first| is_ours(&first)) {
        warn!("To have scripts find them, put {} first on PATH", directory.display());
    }
    let made = format!("{} links in {}", links.len(), directory.display());
    Ok(writeln!(io::stdout(), "{made} lead to {}", program.display())?)
}

pub fn completions(shell: Shell, commands: &Commands) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut commands.all.clone(), commands.all.get_name(), &mut script);
    Ok(io::stdout().write_all(&script)?)
}

pub fn manual(directory: &Path, commands: &Commands) -> Result<()> {
    let all = commands.all.clone().version(env!("CARGO_PKG_VERSION"));
    fs::create_dir_all(directory)
        .and_then(|()| clap_mangen::generate_to(all, directory))
        .with_context(|| format!("cannot write to {}", directory.display()))
}
