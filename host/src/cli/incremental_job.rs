//! From the flags of an incremental import, and a saved job's mark, to a job's options.

use anyhow::{Result, ensure};
use log::warn;

use super::definition::is_bare_path;
use super::flags::{Incremental, IncrementalMode, list};
use super::job::Saved;
use crate::fs::FileSystems;
use crate::hbase::Cluster;
use crate::hive::{self, Creation, Metastore};
use crate::incremental::{Binding, BindingKey, Mode, Options, Start};
use crate::job::{Directory, ImportJob, Source};
use crate::mysql::Selection;
use crate::problem::problem;
use crate::publish;

pub fn add(
    job: &mut ImportJob,
    flags: &Incremental,
    file_systems: &FileSystems,
    saved: Option<Saved>,
) -> Result<()> {
    let mode = flags.incremental.map(|mode| match mode {
        IncrementalMode::Append => Mode::Append,
        IncrementalMode::Lastmodified => Mode::LastModified,
    });
    let appends = mode == Some(Mode::Append) || job.output.mode == publish::Mode::Append;
    let mut merge_key = list(flags.merge_key.as_deref());
    if !merge_key.is_empty() && (appends || mode.is_none()) {
        warn!(
            "As in Sqoop, --merge-key has an effect only with --incremental lastmodified and without --append"
        );
        merge_key.clear();
    }
    let Some((mode, column)) = mode.zip(flags.check_column.clone()) else { return Ok(()) };
    if appends || !merge_key.is_empty() {
        job.output.mode = publish::Mode::Append;
    }
    if let Some(hive) = job.hive.as_ref().filter(|_| job.hbase.is_none()) {
        check_hive(hive, job.output.mode)?;
        merge_key.retain(|_| !hive.overwrite);
    }

    let hive_home =
        job.hive.as_ref().filter(|_| saved.is_some()).map(|hive| hive.choice.home.as_deref());
    let metastore = hive_home
        .map(|home| hive::Metastore::find(&file_systems.config, home))
        .transpose()?
        .flatten();
    let catalog =
        metastore.as_ref().map(|metastore| hive::HiveCatalog::new(metastore, file_systems));
    let access = catalog.as_ref().map_or(publish::Access::WRITER, |catalog| {
        catalog.extend_access(publish::Access::WRITER, 0)
    });
    let mark = saved.map(|saved| saved.run.mark(file_systems, access)).transpose()?.flatten();
    let start = match mark.filter(|_| saved.is_some_and(|saved| !saved.restarts)) {
        Some(mark) if mark.mode != mode || !mark.column.eq_ignore_ascii_case(&column) => {
            let message = format!(
                "the job's mark is for --incremental {} by `{}`",
                mark.mode.name(),
                mark.column
            );
            return Err(problem(message, "give a --last-value too, or create another job"));
        }
        Some(mut mark) => {
            if saved.is_some_and(|saved| saved.rebinds) {
                mark.binding = Binding::default();
            }
            Start::Mark(mark.into())
        }
        None => flags.last_value.clone().map_or(Start::Beginning, Start::Value),
    };
    let late_seconds = saved.map(|_| flags.late_window);
    let binding = saved.map(|saved| resolve_binding(job, saved, file_systems)).transpose()?;
    let binding = binding.unwrap_or_default();
    job.incremental = Some(Options { mode, column, start, merge_key, late_seconds, binding });
    Ok(())
}

/// Resolves the source and destination of this run. The flags of `--exec` may name another directory,
/// table or partition, so only the cluster that such a name is resolved in is bound.
fn resolve_binding(job: &ImportJob, saved: Saved, file_systems: &FileSystems) -> Result<Binding> {
    let mut binding = Binding::default();
    let Source::One(selection) = &job.source else { return Ok(binding) };
    let addresses = job.endpoint.addresses.iter();
    binding.add(BindingKey::Server, addresses.map(|(host, port)| format!("{host}:{port}")));
    binding.add(BindingKey::Database, [job.endpoint.database.clone().unwrap_or_default()]);
    let source = match selection {
        Selection::Table { name, filter: Some(filter), .. } => format!("{name} WHERE {filter}"),
        Selection::Table { name, .. } => name.clone(),
        Selection::Query(query) => query.clone(),
    };
    binding.add(BindingKey::Selection, [source.split_whitespace().collect::<Vec<_>>().join(" ")]);

    let config = &file_systems.config;
    if job.hbase.is_some() {
        binding.add(
            BindingKey::Zookeeper,
            Cluster::find(config)?.iter().flat_map(Cluster::get_addresses),
        );
    } else if let Some(hive) = &job.hive {
        let metastore = Metastore::find(config, hive.choice.home.as_deref())?;
        binding.add(BindingKey::Metastore, metastore.iter().flat_map(Metastore::get_addresses));
    } else {
        let directory = job.output.directory.of_table(selection.name(), file_systems)?;
        let (Directory::Exactly(path) | Directory::Below(path)) = &job.output.directory;
        if is_bare_path(path) {
            binding.add(BindingKey::DefaultFileSystem, [directory.fs.root_uri().to_owned()]);
        }
        if !saved.overrides_directory {
            binding.add(BindingKey::Directory, [directory.to_string()]);
        }
    }
    Ok(binding)
}

fn check_hive(hive: &hive::Options, mode: publish::Mode) -> Result<()> {
    let partition = &hive.choice.partition;
    let is_static = !partition.is_empty() && partition.iter().all(|(_, value)| value.is_some());
    if hive.creation == Creation::Afresh || (hive.overwrite && !is_static) {
        return Err(problem(
            "overwriting the Hive table would leave only the new rows in it",
            "keep the table, and use --merge-key for changed rows; or name one partition for the new rows",
        ));
    }
    ensure!(
        hive.overwrite || mode == publish::Mode::Append,
        "--incremental lastmodified into Hive needs --merge-key, or --append to keep every version of a row"
    );
    Ok(())
}
