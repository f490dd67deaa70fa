//! The job store: saved jobs with their marks and runs, and the service's queue.

mod chunks;
mod database;
mod queue;
mod run;

use anyhow::{Context, Result, ensure};
pub use database::Place;
pub use queue::{State, Submission};
pub use run::Run;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::database::Database;
use crate::incremental::Mark;
use crate::problem::problem;

/// The versions of the JSON values in the store. The tables have their migrations.
const DEFINITION_VERSION: u32 = 1;
const WATERMARK_VERSION: u32 = 2;
const MAX_NAME_BYTES: usize = 200;

/// A command line, which is the one form of a job that later releases must still take.
#[derive(Serialize, Deserialize)]
pub struct Definition {
    pub tool: String,
    /// In a saved job, each is `--flag` or `--flag=value`.
    pub arguments: Vec<String>,
}

pub struct Job {
    pub definition: Definition,
    pub mark: Option<Mark>,
    /// Whether a run was cut off as it published, so that the next must see if it did.
    pub is_unsettled: bool,
}

/// A run's number, start, seconds, outcome, rows, last value and error.
pub type PastRun = [Option<String>; 7];

pub struct Store(Database);

impl Store {
    pub fn open(place: Place) -> Result<Self> {
        let shown = place.to_string();
        Database::open(place)
            .map(Self)
            .with_context(|| format!("cannot open the job store {shown}"))
    }

    pub fn create(&mut self, name: &str, definition: &Definition) -> Result<()> {
        ensure!(
            (1..=MAX_NAME_BYTES).contains(&name.len())
                && !name.contains(char::is_control)
                && name.trim() == name,
            "a job's name is up to {MAX_NAME_BYTES} bytes on one line, with no space at its ends"
        );
        let insert = "INSERT INTO sqooner_jobs (name, definition, runs) VALUES (?, ?, 0)";
        let created =
            self.0.change(&[(insert, &[Some(name), Some(&pack(definition, DEFINITION_VERSION)?)])]);
        if created.is_err() && self.names()?.iter().any(|known| known == name) {
            let hint = "`sqooner job --delete` removes it, with its mark";
            return Err(problem(format!("Job {name} already exists"), hint));
        }
        created.map(drop)
    }

    pub fn names(&mut self) -> Result<Vec<String>> {
        let rows = self.0.rows("SELECT name FROM sqooner_jobs ORDER BY name", &[])?;
        Ok(rows.into_iter().filter_map(|[name]| name).collect())
    }

    pub fn job(&mut self, name: &str) -> Result<Job> {
        let definition = self.get_definition(name)?;
        let [mark, pending] = self.get_watermark_columns(name)?;
        Ok(Job {
            definition,
            mark: self.read_chunked(name, mark)?,
            is_unsettled: pending.is_some(),
        })
    }

    /// Returns the columns `mark` and `pending` as they are stored.
    fn get_watermark_columns(&mut self, name: &str) -> Result<[Option<String>; 2]> {
        let sql = "SELECT mark, pending FROM sqooner_jobs WHERE name = ?";
        self.0
            .rows(sql, &[Some(name)])?
            .pop()
            .with_context(|| format!("the job `{name}` was deleted"))
    }

    pub fn get_definition(&mut self, name: &str) -> Result<Definition> {
        let sql = "SELECT definition FROM sqooner_jobs WHERE name = ?";
        let Some([definition]) = self.0.rows(sql, &[Some(name)])?.pop() else {
            let names = self.names()?;
            let hint = match crate::problem::closest(name, names.iter().map(String::as_str)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("`sqooner job --list` shows the jobs in {}", self.0.place),
            };
            return Err(problem(format!("Cannot restore missing job {name}"), hint));
        };
        unpack(&definition.unwrap_or_default(), DEFINITION_VERSION)
    }

    pub fn delete(&mut self, name: &str) -> Result<bool> {
        self.0.lock(name)?;
        let statements = [
            "DELETE FROM sqooner_jobs WHERE name = ?",
            "DELETE FROM sqooner_runs WHERE job = ?",
            "DELETE FROM sqooner_chunks WHERE job = ?",
        ];
        let values = [Some(name)];
        Ok(self.0.change(&statements.map(|sql| (sql, &values[..])))? > 0)
    }

    /// The oldest first.
    pub fn history(&mut self, name: &str) -> Result<Vec<PastRun>> {
        self.get_definition(name)?;
        let sql = "SELECT CAST(number AS CHAR), started, CAST(seconds AS CHAR), outcome, \
                   CAST(row_count AS CHAR), mark, error FROM sqooner_runs WHERE job = ? ORDER BY number";
        self.0.rows(sql, &[Some(name)])
    }
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    value: T,
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%FT%TZ").to_string()
}

fn pack(value: &impl Serialize, version: u32) -> Result<String> {
    Ok(serde_json::to_string(&Versioned { version, value })?)
}

fn unpack<T: DeserializeOwned>(json: &str, max_version: u32) -> Result<T> {
    let Versioned { version, value: serde::de::IgnoredAny } = serde_json::from_str(json)?;
    if version > max_version {
        return Err(problem("a newer Sqooner saved this job", "run it with that one"));
    }
    Ok(serde_json::from_str::<Versioned<T>>(json)?.value)
}
