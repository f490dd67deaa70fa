//! `--resume`: notes among the staged files say which ranges are done, and outlast a failed run.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result};
use log::{info, warn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::load::{Done, Tally};
use super::{Sink, TablePlan};
use crate::fs::Location;
use crate::job::ImportJob;
use crate::plugin::Plugin;
use crate::problem::problem;
use crate::publish::{self, Stage};
use crate::scan::Scan;

const PLAN: &str = "plan.json";
const VERSION: u32 = 1;
const AFRESH: &str = "run it once without --resume, which discards the kept parts";
/// They change how a job runs, but not its result.
const FREE_OPTIONS: [&str; 3] = ["readers", "pace", "plugin_limits"];

/// What all attempts at one import share.
#[derive(Serialize, Deserialize)]
pub struct Attempts {
    version: u32,
    id: String,
    began: String,
    /// Digests of the schema, the options and the plugins.
    basis: BTreeMap<String, String>,
    first_number: Option<u64>,
    statements: Vec<String>,
    increment: String,
}

impl Attempts {
    /// Takes the ranges of an earlier attempt into `table`, if there was one.
    pub fn plan<'a>(
        job: &ImportJob,
        table: &mut TablePlan,
        plugins: impl Iterator<Item = &'a Plugin>,
    ) -> Result<Option<Self>> {
        let Some(target) = table.sink.resumable_target()? else { return Ok(None) };
        let basis = basis(job, &table.scan, &table.sink, plugins)?;
        let earlier = match publish::kept_notes(target)? {
            Some(notes) if notes.list()?.iter().any(|entry| entry.name != PLAN) => read(&notes)?,
            _ => None,
        };
        let Some(earlier) = earlier else {
            return Ok(Some(Self {
                version: VERSION,
                id: format!("{:016x}", fastrand::u64(..)),
                began: jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
                basis,
                first_number: None,
                statements: table.scan.statements.clone(),
                increment: serde_json::to_string(&table.increment)?,
            }));
        };
        let changed: Vec<_> = basis
            .keys()
            .filter(|&part| earlier.basis.get(part) != basis.get(part))
            .cloned()
            .collect();
        if !changed.is_empty() {
            let message = format!(
                "cannot resume the import of {}, as its {} changed",
                earlier.began,
                changed.join(" and its ")
            );
            return Err(problem(message, AFRESH));
        }
        table.scan.statements = earlier.statements.clone();
        table.increment = serde_json::from_str(&earlier.increment)?;
        if table.increment.is_some() {
            warn!(
                "This run completes the increment of {}; later rows come with the next",
                earlier.began
            );
        }
        Ok(Some(earlier))
    }

    /// The tallies of the ranges that are done. All other staged data is removed.
    pub(super) fn open(&self, stage: &Stage) -> Result<BTreeMap<usize, Tally>> {
        let (notes, first_number) =
            (stage.get_notes_directory(), Some(stage.first_part_number(&stage.target)?));
        let is_ours = |found: &Self| found.id == self.id && found.first_number == first_number;
        if read(&notes)?.filter(is_ours).is_none() {
            notes.remove()?;
            notes.make_dirs()?;
            let mut plan = serde_json::to_value(self)?;
            plan["first_number"] = json!(first_number);
            notes.join(PLAN).write(serde_json::to_vec(&plan)?)?;
        }
        let lengths: BTreeMap<_, _> = stage
            .files
            .list()?
            .into_iter()
            .map(|entry| (entry.name, entry.status.length))
            .collect();
        let mut tallies = BTreeMap::new();
        for entry in notes.list()? {
            let (Ok(range), note) = (entry.name.parse(), notes.join(&entry.name)) else { continue };
            // A kill can cut a note short.
            let done =
                serde_json::from_slice(&note.read(usize::MAX)?).ok().filter(|done: &Done| {
                    done.files.iter().map(|name| lengths.get(name)).sum::<Option<u64>>()
                        == Some(done.bytes)
                });
            match done {
                Some(done) => drop(tallies.insert(range, done.into_tally(&stage.files))),
                None => note.remove()?,
            }
        }
        let kept: HashSet<_> =
            tallies.values().flat_map(|tally| &tally.files).map(Location::name).collect();
        stage.remove_data(|name| kept.contains(name))?;
        if !tallies.is_empty() {
            let (done, all) = (tallies.len(), self.statements.len());
            info!("Resuming the import of {}: {done} of {all} parts are kept", self.began);
        }
        Ok(tallies)
    }
}

pub(super) fn note_done(stage: &Stage, range: usize, tally: &Tally) -> Result<()> {
    stage
        .get_notes_directory()
        .join(&range.to_string())
        .write(serde_json::to_vec(&Done::of(tally))?)
}

/// `None` if the plan was never written whole.
fn read(notes: &Location) -> Result<Option<Attempts>> {
    let file = notes.join(PLAN);
    let bytes = file.status()?.map(|_| file.read(usize::MAX)).transpose()?;
    let Ok(json) = serde_json::from_slice::<Value>(&bytes.unwrap_or_default()) else {
        return Ok(None);
    };
    if json["version"] != VERSION {
        return Err(problem(format!("another version of Sqooner wrote {file}"), AFRESH));
    }
    serde_json::from_value(json).with_context(|| format!("cannot read {file}"))
}

fn basis<'a>(
    job: &ImportJob,
    scan: &Scan,
    sink: &Sink,
    plugins: impl Iterator<Item = &'a Plugin>,
) -> Result<BTreeMap<String, String>> {
    let mut options = serde_json::to_value(job)?;
    FREE_OPTIONS.iter().for_each(|&name| options[name] = Value::Null);
    let stored = sink.files().map(|files| (&files.fields, &files.naming.dialect_marker));
    let format = sink.files().and_then(|files| files.writing.plugin.as_ref());
    let plugins: Vec<_> = plugins.map(Plugin::digest).chain(format.map(Plugin::digest)).collect();
    let parts = [
        ("schema", format!("{:?}", (&scan.columns, &scan.key))),
        ("source table", format!("{:?}", scan.tables.creation_times)),
        ("options", format!("{options} {sink}")),
        ("plugins", format!("{plugins:?} {}", env!("CARGO_PKG_VERSION"))),
        ("files' layout", format!("{stored:?}")),
    ];
    let digest = |text: String| format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()));
    Ok(parts.into_iter().map(|(part, text)| (part.to_owned(), digest(text))).collect())
}
