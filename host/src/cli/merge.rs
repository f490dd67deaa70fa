//! From `merge`'s flags to a job.

use anyhow::{Context, Result, ensure};
use log::info;

use super::flags::{Merge, list};
use super::record_class::RecordClass;
use super::{blame_signal, cancel_on_signal, file_systems, logging};
use crate::job::MergeJob;
use crate::merge;

/// Returns the rows of the result.
pub fn run(flags: &Merge, as_sqoop: bool) -> Result<u64> {
    logging::set_verbose(flags.general.verbose);
    let mut job = MergeJob {
        new_data: flags.new_data.clone(),
        onto: flags.onto.clone(),
        target: flags.target_dir.clone(),
        key: list(Some(&flags.merge_key)),
        columns: list(flags.columns.as_deref()),
        text: flags.input.options(),
        threads: flags.workers.count(),
        plugin_limits: flags.sandbox.limits(),
    };
    ensure!(!job.key.is_empty(), "--merge-key names no column");
    // Our imports make no jar, so a script's may be missing. Files that name their columns need none.
    let jar = flags.jar_file.as_ref().filter(|jar| job.columns.is_empty() && jar.exists());
    if let Some((jar, name)) = jar.zip(flags.class_name.as_ref()) {
        let class = RecordClass::read(jar, name);
        let class =
            class.with_context(|| format!("cannot read the class {name} in {}", jar.display()))?;
        job.columns = class.columns;
        job.text.settings.extend(class.settings);
    }
    let (file_systems, cancel) = (file_systems(&flags.hadoop, as_sqoop)?, cancel_on_signal()?);
    let merged =
        blame_signal(merge::tool::run(&job, &file_systems, &cancel, super::before_commit), &cancel);
    let merged = merged.context("cannot merge")?;
    let rows = merged.old_rows - merged.replaced_rows + merged.new_rows;
    info!(
        "Merged {} new row(s), of which {} replace old ones; {} now holds {rows}",
        merged.new_rows,
        merged.replaced_rows,
        file_systems.resolve(&job.target)?
    );
    Ok(rows)
}
