//! A saved job's arguments: without secrets, good from any directory, and open to overrides.

use std::any::TypeId;
use std::path::{self, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use clap::{Arg, Command};
use log::warn;
use regex::Regex;

use crate::fs::FileSystems;
use crate::plugin::PluginRef;
use crate::problem::problem;

/// Paths that are on the default file system, unless they say otherwise.
const DATA_PATHS: [&str; 8] = [
    "export-dir",
    "external-table-dir",
    "new-data",
    "onto",
    "password-file",
    "rejects",
    "target-dir",
    "warehouse-dir",
];
/// The flags that name an import's destination directory.
pub const DIRECTORY_FLAGS: [&str; 2] = ["--target-dir", "--warehouse-dir"];
const PASSWORD_FLAGS: [&str; 4] = ["--password", "--password-file", "--password-alias", "-P"];

pub fn flag_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(flag, _)| flag)
}

pub fn argument<'a>(tool: &'a Command, word: &str) -> Option<&'a Arg> {
    let long = flag_of(word).strip_prefix("--")?;
    tool.get_arguments().find(|argument| argument.get_long() == Some(long))
}

pub fn to_save(
    tool: &Command,
    mut words: Vec<String>,
    file_systems: &FileSystems,
) -> Result<Vec<String>> {
    drop_passwords(&mut words, file_systems)?;
    let has_place = words.iter().any(|word| {
        ["--target-dir", "--warehouse-dir", "--hive-import", "--hcatalog-table", "--hbase-table"]
            .contains(&flag_of(word))
    });
    if tool.get_name().starts_with("import") && !has_place {
        words.push("--warehouse-dir=.".to_owned());
    }
    words.into_iter().map(|word| anchored(tool, word, file_systems)).collect()
}

fn drop_passwords(words: &mut Vec<String>, file_systems: &FileSystems) -> Result<()> {
    static IN_URL: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
        [(r"(//[^:?]*):[^?]*@", "$1@"), (r"(?i)([?&])[^=&]*password\s*=[^&]*&?", "$1")]
            .map(|(pattern, kept)| (Regex::new(pattern).expect("the pattern is valid"), kept))
    });
    let typed = words.clone();
    words.retain(|word| flag_of(word) != "--password");
    for word in words.iter_mut().filter(|word| flag_of(word) == "--connect") {
        for (pattern, kept) in IN_URL.iter() {
            while pattern.is_match(word) {
                *word = pattern.replace(word, *kept).trim_end_matches(['?', '&']).to_owned();
            }
        }
    }
    let alias = words.iter().find_map(|word| word.strip_prefix("--password-alias="));
    let mut properties =
        words.iter().filter_map(|word| Some(flag_of(word.strip_prefix("-D=")?).trim()));
    let is_secret = |name: &&str| {
        let is_named_so = ["password", "secret", "secret.key", "token"]
            .iter()
            .any(|end| name.to_lowercase().ends_with(end));
        (is_named_so && !name.ends_with(".record.password")) || Some(*name) == alias
    };
    if let Some(name) = properties.find(is_secret) {
        let hint = "put it into a site file, or one that -conf names";
        return Err(problem(
            format!("the property {name} looks secret, and no secret is saved"),
            hint,
        ));
    }
    if *words == typed || words.iter().any(|word| PASSWORD_FLAGS.contains(&flag_of(word))) {
        return Ok(());
    }
    if file_systems.config.is("sqoop.metastore.client.record.password", "true") {
        let hint = "save the job with --password-file or --password-alias, or run it with SQOONER_PASSWORD";
        return Err(problem(
            "sqoop.metastore.client.record.password is set, but no password is ever saved",
            hint,
        ));
    }
    warn!(
        "The password is not saved. Each run takes SQOONER_PASSWORD or asks for it; --password-file needs neither"
    );
    words.push("-P".to_owned());
    Ok(())
}

/// A scheduler runs the job in another directory, where a relative path would lead elsewhere.
fn anchored(tool: &Command, word: String, file_systems: &FileSystems) -> Result<String> {
    let Some((argument, (flag, value))) = argument(tool, &word).zip(word.split_once('=')) else {
        return Ok(word);
    };
    let parses = |of: TypeId| argument.get_value_parser().type_id() == of;
    let names_a_file = || {
        value.parse::<PluginRef>().is_ok_and(|plugin| plugin.origin.to_string().ends_with(".wasm"))
    };
    if parses(TypeId::of::<PathBuf>()) || (parses(TypeId::of::<PluginRef>()) && names_a_file()) {
        let base = if value.starts_with('/') {
            String::new()
        } else {
            format!("{}/", path::absolute(".")?.display())
        };
        return Ok(format!("{flag}={base}{value}"));
    }
    let location =
        DATA_PATHS.contains(&&flag[2..]).then(|| file_systems.resolve(value).ok()).flatten();
    Ok(
        match location
            .filter(|location| location.fs.root_uri() == "file://" && !value.starts_with("file:"))
        {
            // As typed, since a link may later lead elsewhere.
            Some(_) => format!("{flag}=file://{}", path::absolute(value)?.display()),
            None => word,
        },
    )
}

/// Returns true if `path` has no scheme, so that the default file system decides where it leads.
pub fn is_bare_path(path: &str) -> bool {
    path.split_once(":/").is_none_or(|(scheme, _)| scheme.contains('/'))
}

/// Fails if a path that was saved for a cluster leads to the local disk, as when the site files are
/// missing. [`to_save`] gives each local path its scheme, so all other saved paths are on a cluster.
pub fn check_default_file_system(
    saved: &[String],
    effective: &[String],
    file_systems: &FileSystems,
) -> Result<()> {
    let is_explicit = effective.iter().any(|word| {
        ["--fs=", "-D=fs.defaultFS=", "-D=fs.default.name="]
            .iter()
            .any(|start| word.starts_with(start))
    });
    let is_saved_for_cluster = |flag: &str| {
        list_data_paths(saved).any(|(saved_flag, path)| {
            let is_same_role = saved_flag == flag
                || [saved_flag, flag].iter().all(|flag| DIRECTORY_FLAGS.contains(flag));
            is_same_role && !path.starts_with("file:")
        })
    };
    let is_local =
        |path| file_systems.resolve(path).is_ok_and(|location| location.fs.root_uri() == "file://");
    let redirected = list_data_paths(effective)
        .find(|&(flag, path)| is_bare_path(path) && is_saved_for_cluster(flag) && is_local(path));
    match redirected.filter(|_| !is_explicit) {
        Some((flag, path)) => Err(problem(
            format!(
                "the job was saved for a Hadoop cluster, but `{flag} {path}` now resolves to the local disk"
            ),
            "set HADOOP_CONF_DIR as it was for --create; to use the local disk, pass --fs file:/// or a file:// path",
        )),
        None => Ok(()),
    }
}

/// Returns each flag of [`DATA_PATHS`] among `words`, with its value.
fn list_data_paths(words: &[String]) -> impl Iterator<Item = (&str, &str)> {
    let flags = words.iter().filter_map(|word| word.split_once('='));
    flags.filter(|(flag, _)| DATA_PATHS.contains(&flag.trim_start_matches('-')))
}

/// An override takes the place of the same flag, and of those that it cannot stand beside.
pub fn overridden(tool: &Command, saved: &[String], overrides: Vec<String>) -> Vec<String> {
    let excludes = |a: &Arg, b: &Arg| tool.get_arg_conflicts_with(a).contains(&b);
    let replaces = |new: &String, old: &String| match (argument(tool, new), argument(tool, old)) {
        _ if [new, old].iter().all(|word| PASSWORD_FLAGS.contains(&flag_of(word))) => true,
        // Dropping it would turn an increment into all rows.
        _ if flag_of(old) == "--incremental" && flag_of(new) != "--incremental" => false,
        (Some(new), Some(old)) => {
            (new == old && new.get_id() != "conf") || excludes(new, old) || excludes(old, new)
        }
        _ => false,
    };
    let has_variable = std::env::var_os("SQOONER_PASSWORD").is_some();
    let kept = saved.iter().filter(|&old| {
        !(overrides.iter().any(|new| replaces(new, old)) || (old == "-P" && has_variable))
    });
    kept.chain(&overrides).cloned().collect()
}
