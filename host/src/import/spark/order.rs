//! What a task is told, and what it answers. An order holds secrets, so it travels only as the
//! task's data.

use std::collections::BTreeMap;
use std::fs;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::refusal;
use crate::files::FileFormat;
use crate::fs::FileSystems;
use crate::hadoop::user_name;
use crate::import::load::{Done, Load};
use crate::import::{Plan, Sink, TablePlan};
use crate::job::{Executor, ImportJob, Source};
use crate::mysql::{Pace, Selection, SplitOptions};
use crate::plugin::{self, Module, Origin};

#[derive(Serialize, Deserialize)]
pub struct Order {
    /// For one table. The task plans it again, and must come to the same `shape`.
    pub job: ImportJob,
    pub shape: String,
    pub statement: String,
    pub increment: String,
    /// As the metastore is to have it.
    pub hive_table: Option<Vec<u8>>,
    /// The directory for the attempts' own.
    pub attempts: String,
    /// The first file's number, and the step to the next.
    pub numbers: (u64, usize),
    pub properties: Vec<(String, String)>,
    pub hadoop_user: String,
    pub secrets: Secrets,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Secrets {
    pub password: String,
    pub tls_key: String,
    /// A file of delegation tokens.
    pub tokens: Option<Vec<u8>>,
    /// By the place that an option names.
    pub of_plugins: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Done {
        attempt: String,
        part: Done,
    },
    /// Another attempt would end the same way.
    Failed(String),
}

impl Order {
    /// One for each range, with its table's index. The plugins that they need go to `shipment`.
    pub fn all(
        plan: &Plan,
        loads: &[Box<dyn Load + '_>],
        file_systems: &FileSystems,
        shipment: &Path,
    ) -> Result<Vec<(usize, Self)>> {
        let job = for_a_task(&plan.job, shipment)?;
        let (mut orders, mut tokens) = (Vec::new(), BTreeMap::new());
        for (index, (table, load)) in plan.tables.iter().zip(loads).enumerate() {
            let Some(((staged, first_number), stage)) = load.place().zip(load.stage()) else {
                return Err(refusal("fill dynamic partitions, whose rows are sorted in one place"));
            };
            let attempts = stage.get_scratch_directory();
            attempts.make_dirs()?;
            let root = staged.fs.root_uri().to_owned();
            if !tokens.contains_key(&root) {
                tokens.insert(root.clone(), staged.fs.delegate()?);
            }
            let secrets = Secrets {
                password: job.endpoint.password.0.clone(),
                tls_key: job.endpoint.tls.key.0.clone(),
                tokens: tokens[&root].clone(),
                of_plugins: plugin::secrets::known(),
            };
            let mut job = job.clone();
            if let Source::AllTables { .. } = job.source {
                job.source = Source::One(Selection::whole_table(table.scan.name.clone()));
            }
            let hive_table = match &table.sink {
                Sink::Hive(sink) => Some(sink.table.to_bytes()?),
                _ => None,
            };
            for (range, statement) in table.scan.statements.iter().enumerate() {
                let order = Self {
                    job: job.clone(),
                    shape: shape(table),
                    statement: statement.clone(),
                    increment: serde_json::to_string(&table.increment)?,
                    hive_table: hive_table.clone(),
                    attempts: attempts.to_string(),
                    numbers: (first_number + range as u64, table.scan.statements.len()),
                    properties: file_systems.config.all().collect(),
                    hadoop_user: user_name(),
                    secrets: secrets.clone(),
                };
                orders.push((index, order));
            }
        }
        Ok(orders)
    }
}

/// All that decides what a file holds, besides the plugins, which are pinned.
pub fn shape(TablePlan { scan, sink, .. }: &TablePlan) -> String {
    let files = sink
        .files()
        .map(|files| (&files.fields, &files.naming.dialect_marker, &files.naming.ending));
    format!("{:?}", (&scan.columns, &scan.key, &scan.tables.creation_times, files))
}

/// The job with one reader's share of its pace, and with files in `shipment` for its plugins.
fn for_a_task(whole: &ImportJob, shipment: &Path) -> Result<ImportJob> {
    let share = |rate: Option<NonZeroU64>| {
        NonZeroU64::new(rate?.get().div_ceil(whole.readers.get() as u64))
    };
    let others = whole.readers.get() as u32 - 1;
    let mut job = ImportJob {
        executor: Executor::Local,
        readers: NonZeroUsize::MIN,
        split: SplitOptions::default(),
        pace: Pace {
            rows_per_second: share(whole.pace.rows_per_second),
            bytes_per_second: share(whole.pace.bytes_per_second),
            threads_running: whole.pace.threads_running.map(|most| most.saturating_add(others)),
        },
        ..whole.clone()
    };
    let format = if let FileFormat::Text(format) = &mut job.format { Some(format) } else { None };
    let naming = job.hive.as_mut().map(|hive| &mut hive.choice.naming);
    for reference in job.transforms.iter_mut().chain([&mut job.codec]).chain(format).chain(naming) {
        let module = Module::load(reference, job.plugin_limits)?;
        if !module.is_built_in() {
            let file = format!("{}.wasm", module.identity.sha256);
            fs::write(shipment.join(&file), &module.bytes)?;
            reference.origin = Origin::File(file.into());
            reference.digest = Some(module.identity.sha256);
        }
    }
    Ok(job)
}
