//! Bad rows: they end the job, or are set aside in files that can be mended and exported again.

use std::collections::{BTreeMap, HashSet};
use std::sync::Mutex;

use anyhow::{Context, Result};
use arrow_schema::DataType as Arrow;

use super::Plan;
use crate::files::{Dataset, Record, Rejection};
use crate::plugin::wit::Setting;
use crate::plugin::wit::{DataType, Field};
use crate::plugin::{Format, Kind, Plugin};
use crate::problem::summarise;
use crate::publish::{Stage, marker};
use crate::runtime::Cancel;

const PART_PREFIX: &str = "part-r-";
/// Hidden, so that an export of the directory passes it by.
const REASONS: &str = "_ERRORS";
/// Lists the exported columns as a JSON array. An export of JSON Lines would otherwise set the
/// table's other columns to NULL.
const COLUMN_LIST: &str = "_REJECTED_COLUMNS";
/// The format for rows of Parquet, Avro and ORC, which cannot be mended in an editor.
const READABLE_FORMAT: &str = "jsonl";

/// Returns the columns that were exported when the rows of `dataset` were rejected, if they are recorded.
pub fn read_column_list(dataset: &Dataset) -> Result<Option<Vec<String>>> {
    let Some(file) =
        dataset.files.first().filter(|file| file.location.name().starts_with(PART_PREFIX))
    else {
        return Ok(None);
    };
    let list = file.location.join("..").join(COLUMN_LIST);
    if list.status()?.is_none() {
        return Ok(None);
    }
    let names = serde_json::from_slice(&list.read(usize::MAX)?);
    names.map(Some).with_context(|| format!("cannot parse {list}"))
}

pub struct Rejects<'a> {
    plan: &'a Plan,
    /// By file and position.
    rows: Mutex<BTreeMap<(usize, u64), Rejection>>,
}

impl<'a> Rejects<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, rows: Mutex::default() }
    }

    /// Fails with the row's place and fault, once there are more than the job allows.
    pub fn add(&self, rejection: Rejection) -> Result<()> {
        let (mut rows, allowed) = (
            self.rows.lock().unwrap(),
            self.plan.job.rejects.as_ref().map_or(0, |rejects| rejects.max_rows),
        );
        let key = (rejection.file, rejection.position);
        if rows.len() < allowed || rows.contains_key(&key) {
            rows.insert(key, rejection);
            return Ok(());
        }
        let error = self.plan.dataset.explain(rejection);
        Err(if allowed == 0 {
            error
        } else {
            error.context(format!("more than {allowed} rows are bad"))
        })
    }

    pub fn holds(&self, file: usize, position: u64) -> bool {
        self.rows.lock().unwrap().contains_key(&(file, position))
    }

    pub fn count(&self) -> u64 {
        self.rows.lock().unwrap().len() as u64
    }

    /// Writes a file for each input file that had bad rows, and one with the reasons.
    pub fn stage(&self, stage: &Stage, cancel: &Cancel) -> Result<()> {
        let Plan { dataset, stored_fields: fields, job, target, .. } = self.plan;
        let (rows, mut reasons) = (self.rows.lock().unwrap(), String::new());
        let readable = Plugin::load(&READABLE_FORMAT.parse()?, Kind::Format, job.plugin_limits)?;
        let mut partition_paths = HashSet::new();
        for (number, of_file) in
            rows.values().collect::<Vec<_>>().chunk_by(|a, b| a.file == b.file).enumerate()
        {
            let file = &dataset.files[of_file[0].file];
            let (format, preamble) = file.text().unwrap_or((&readable, &[]));
            let positions: Vec<_> = of_file.iter().map(|rejection| rejection.position).collect();
            let mut bytes = preamble.to_vec();
            for (rejection, place) in
                of_file.iter().zip(dataset.places(of_file[0].file, &positions)?)
            {
                reasons += &format!(
                    "{}: {}\n",
                    rejection.heading(&place),
                    summarise(&rejection.error).replace('\n', "\\n")
                );
                match &rejection.record {
                    Record::Text(text) => bytes.extend(text),
                    Record::Values(values) => {
                        let typed = fields.iter().zip(values).map(|(field, value)| {
                            match value.data_type() {
                                Arrow::Utf8 => Field { data_type: DataType::Text, ..field.clone() },
                                _ => field.clone(),
                            }
                        });
                        bytes.extend(
                            Format::open(format, &typed.collect::<Vec<_>>(), cancel)?
                                .encode(values)?,
                        );
                    }
                }
            }
            // Records of text do not hold their partition values, so they keep those directories.
            let partition_path = file.text().map_or_default(|_| file.get_partition_path(fields));
            let directory = stage.get_staged_path(&partition_path);
            if partition_paths.insert(partition_path) {
                directory.make_dirs()?;
                let settings =
                    format.options.iter().cloned().map(|(key, value)| Setting { key, value });
                marker::dialect(&format.identity.name, &settings.collect::<Vec<_>>())?
                    .map(|name| directory.join(&name).write(Vec::new()))
                    .transpose()?;
                let names: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
                if file.text().is_none() && names != target.list_visible_columns() {
                    directory.join(COLUMN_LIST).write(serde_json::to_vec(&names)?)?;
                }
            }
            directory.join(&format!("{PART_PREFIX}{number:05}")).write(bytes)?;
        }
        stage.get_staged_path(REASONS).write(reasons.into_bytes())
    }
}
