//! From the import tools' flags to a job.

use std::num::{NonZeroU64, NonZeroUsize};

use anyhow::{Result, ensure};
use log::warn;

use super::flags::{self, CreateHiveTable, HBase, Import, ImportAllTables, Shape, Shared, list};
use super::job::Saved;
use super::{Session, hive_job, incremental_job};
use crate::files::{Compression, FileFormat};
use crate::fs::path_segment;
use crate::hadoop::Config;
use crate::job::{Directory, Executor, ImportJob, Output, Source};
use crate::mysql::{Pace, SplitOptions};
use crate::publish::{Mode, marker};

/// Smaller files are a typing error, and would swamp a NameNode.
const MIN_FILE_BYTES: u64 = 16 << 10;

pub fn one(flags: &Import, session: &Session, saved: Option<Saved>) -> Result<ImportJob> {
    let mut job = job(&flags.shared, session, Source::One(flags.source.selection()))?;
    add_hbase(&mut job, &flags.hbase, &flags.source, session)?;
    if let Some(hbase) = job.hbase.as_mut().filter(|hbase| hbase.key.is_empty()) {
        hbase.key.extend(flags.split_by.clone());
    }
    let has_home = job.hive.is_some() || job.hbase.is_some() || flags.target_dir.is_some();
    ensure!(has_home || flags.source.query.is_none(), "--query needs --target-dir");
    job.split = SplitOptions {
        column: flags.split_by.clone(),
        boundary_query: flags.boundary_query.clone(),
        max_width: flags.split_limit.and_then(|width| NonZeroU64::new(width.try_into().ok()?)),
    };
    if let Some(directory) = &flags.target_dir {
        job.output.directory = Directory::Exactly(directory.clone());
    }
    if flags.append {
        job.output.mode = Mode::Append;
    }
    incremental_job::add(&mut job, &flags.increment, &session.file_systems, saved)?;
    Ok(job)
}

pub fn all(flags: &ImportAllTables, session: &Session) -> Result<ImportJob> {
    let job = job(
        &flags.shared,
        session,
        Source::AllTables { except: list(flags.exclude_tables.as_deref()) },
    )?;
    let has_one_name = job.hive.as_ref().is_some_and(|hive| hive.choice.table.is_some());
    ensure!(
        !has_one_name,
        "each table gets a Hive table of its own name; choose only --hive-database"
    );
    Ok(job)
}

pub fn definition(flags: &CreateHiveTable, session: &Session) -> Result<ImportJob> {
    let mut job = shaped(&flags.shape, true, session, Source::One(flags.source.selection()))?;
    add_hbase(&mut job, &flags.hbase, &flags.source, session)?;
    Ok(job)
}

fn add_hbase(
    job: &mut ImportJob,
    flags: &HBase,
    source: &flags::Source,
    session: &Session,
) -> Result<()> {
    job.hbase = hive_job::hbase(flags, &session.file_systems.config)?;
    ensure!(
        job.hbase.is_none() || job.format.text().is_some(),
        "HBase's cells hold text, not Parquet or Avro"
    );
    let is_nameless =
        source.query.is_some() && job.hive.as_ref().is_some_and(|hive| hive.choice.table.is_none());
    ensure!(!is_nameless, "--query needs --hive-table");
    Ok(())
}

fn job(flags: &Shared, session: &Session, source: Source) -> Result<ImportJob> {
    let job = shaped(&flags.shape, false, session, source)?;
    Ok(ImportJob {
        readers: flags.workers.count(),
        executor: if flags.executor == "spark" { Executor::Spark } else { Executor::Local },
        relaxed_isolation: flags.relaxed_isolation,
        limit: flags.limit,
        resumes: flags.resume,
        pace: flags.pace.limits(),
        validate: flags.validate,
        output: Output {
            directory: flags.warehouse_dir.clone().map_or(job.output.directory, Directory::Below),
            mode: if flags.delete_target_dir { Mode::Replace } else { Mode::Create },
            ..job.output
        },
        ..job
    })
}

/// A job with one reader and the usual directory.
fn shaped(
    flags: &Shape,
    defines_only: bool,
    session: &Session,
    source: Source,
) -> Result<ImportJob> {
    let config = &session.file_systems.config;
    ensure!(
        !config.is("sqoop.bigdecimal.format.string", "false"),
        "sqoop.bigdecimal.format.string=false is not available: decimals have no exponent"
    );
    let max_file_bytes = flags.files.max_file_size.map(|size| size.as_u64());
    ensure!(
        max_file_bytes.is_none_or(|bytes| bytes >= MIN_FILE_BYTES),
        "--max-file-size must be at least 16KiB"
    );
    let base_name = config.get("mapreduce.output.basename").unwrap_or("part".into());
    ensure!(
        !base_name.starts_with(['_', '.']),
        "mapreduce.output.basename would make the files hidden"
    );

    let mut codec = flags.values.source_codec.clone();
    codec.set("tinyint1-is-boolean", session.login.tinyint1_is_boolean);
    codec.set("zero-dates", session.login.zero_dates);
    for mapping in list(flags.values.map_column_java.as_deref()) {
        codec.set("java-type", Some(mapping));
    }
    let mut format = format(flags)?;
    Ok(ImportJob {
        endpoint: session.login.endpoint.clone(),
        source,
        split: SplitOptions::default(),
        readers: NonZeroUsize::MIN,
        executor: Executor::Local,
        relaxed_isolation: false,
        limit: None,
        incremental: None,
        resumes: false,
        pace: Pace::default(),
        validate: false,
        codec,
        transforms: flags.plugins.transform.clone(),
        hive: hive_job::hive(&flags.hive, defines_only, &mut format)?,
        hbase: None,
        format,
        compression: compression(flags, config)?,
        plugin_limits: flags.plugins.sandbox.limits(),
        output: Output {
            directory: Directory::Below(".".into()),
            mode: Mode::Create,
            max_file_bytes: max_file_bytes.and_then(NonZeroU64::new),
            base_name: path_segment(&base_name),
            mark_success: !config.is("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false"),
        },
    })
}

/// Parquet outranks Avro, which outranks text.
fn format(Shape { files, text, values, .. }: &Shape) -> Result<FileFormat> {
    let mut plugin = text.format.clone().map_or_else(|| marker::DEFAULT_FORMAT.parse(), Ok)?;
    plugin.settings.extend(text.settings());
    plugin.set(
        "hive-delims",
        values.hive_delims_replacement.as_deref().or(values.hive_drop_import_delims.then_some("")),
    );
    plugin.set("allow-ambiguous", values.allow_ambiguous_text.then_some(true));
    if !files.as_parquetfile && !files.as_avrodatafile {
        return Ok(FileFormat::Text(plugin));
    }
    if text.format.is_some() || !plugin.settings.is_empty() {
        warn!("Flags for text have no effect on Parquet and Avro, as in Sqoop");
    }
    Ok(if files.as_parquetfile { FileFormat::Parquet } else { FileFormat::Avro })
}

fn compression(flags: &Shape, config: &Config) -> Result<Option<Compression>> {
    const PROPERTY: &str = "mapreduce.output.fileoutputformat.compress";
    let configured =
        || config.get(&format!("{PROPERTY}.codec")).map(|class| class.parse()).transpose();
    Ok(match flags.files.compression_codec {
        Some(chosen) => Some(chosen),
        None if flags.files.compress => Some(Compression::Gzip),
        None if config.is(PROPERTY, "true") => Some(configured()?.unwrap_or(Compression::Deflate)),
        None => None,
    })
}
