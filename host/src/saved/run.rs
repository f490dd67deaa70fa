//! One run of a saved job.
//!
//! The mark and the data live apart, and no transaction spans both. So the next mark is stored as
//! pending before the commit, whose last step leaves a receipt. That mark holds if the receipt exists.

use std::cell::RefCell;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use log::warn;
use serde::{Deserialize, Serialize};

use super::chunks::write_chunked;
use super::database::Statement;
use super::{Definition, Store, WATERMARK_VERSION, pack};
use crate::fs::{FileSystems, Location};
use crate::incremental::Mark;
use crate::publish::{self, Access, Stage};

const KEPT_RUNS: u64 = 1000;

pub struct Run {
    pub name: String,
    pub definition: Definition,
    /// A run that lost its lock is told by this from the one that took it.
    number: String,
    began: Instant,
    store: RefCell<Store>,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    mark: Mark,
    /// URIs.
    target: String,
    receipt: String,
}

impl Run {
    pub fn begin(mut store: Store, name: &str) -> Result<Self> {
        store.0.lock(name)?;
        let definition = store.get_definition(name)?;
        let job = Some(name);
        let (now, kept) = (super::now(), KEPT_RUNS.to_string());
        store.0.change(&[
            ("UPDATE sqooner_jobs SET runs = runs + 1 WHERE name = ?", &[job]),
            ("UPDATE sqooner_runs SET outcome = 'killed' WHERE job = ? AND outcome = 'running'", &[job]),
            (
                "DELETE FROM sqooner_runs WHERE job = ? AND number <= (SELECT runs - ? FROM sqooner_jobs WHERE name = ?)",
                &[job, Some(&kept), job],
            ),
            (
                "INSERT INTO sqooner_runs (job, number, started, outcome) SELECT name, runs, ?, 'running' FROM sqooner_jobs WHERE name = ?",
                &[Some(&now), job],
            ),
        ])?;
        let numbers =
            store.0.rows("SELECT CAST(runs AS CHAR) FROM sqooner_jobs WHERE name = ?", &[job])?;
        let number = numbers.into_iter().find_map(|[number]| number).context("the job has gone")?;
        Ok(Self {
            name: name.to_owned(),
            definition,
            number,
            began: Instant::now(),
            store: store.into(),
        })
    }

    /// First settles the commit of a run that was cut off.
    pub fn mark(&self, file_systems: &FileSystems, access: Access) -> Result<Option<Mark>> {
        let [stored, pending] = self.store.borrow_mut().get_watermark_columns(&self.name)?;
        let pending = self.store.borrow_mut().read_chunked(&self.name, pending)?;
        if let Some(Pending { mark, target, receipt }) = pending {
            let receipt = file_systems.resolve(&receipt)?;
            publish::recover_commit(&file_systems.resolve(&target)?, access)
                .context("cannot settle the job's last run")?;
            if receipt.status()?.is_some() {
                warn!(
                    "The job's last run published its rows before it was cut off; moving the mark"
                );
                return self.advance(&mark, Some(&receipt)).map(|()| Some(mark));
            }
            self.forget_pending()?;
        }
        self.store.borrow_mut().read_chunked(&self.name, stored)
    }

    /// Comes before `stage` is committed.
    pub fn expect(&self, mark: &Mark, stage: &Stage) -> Result<()> {
        let pending = Pending {
            mark: mark.clone(),
            target: stage.target.to_string(),
            receipt: stage.get_receipt().to_string(),
        };
        self.set(
            "UPDATE sqooner_jobs SET pending = ? WHERE name = ? AND runs = ?",
            Some(&pack(&pending, WATERMARK_VERSION)?),
            &[],
        )
    }

    /// Comes once the rows are published. After a kill at any step, the next run ends the work.
    pub fn advance(&self, mark: &Mark, receipt: Option<&Location>) -> Result<()> {
        let history = [mark.last.as_deref(), Some(&self.name), Some(&self.number)];
        let moved = self.set(
            "UPDATE sqooner_jobs SET mark = ? WHERE name = ? AND runs = ?",
            Some(&pack(mark, WATERMARK_VERSION)?),
            &[("UPDATE sqooner_runs SET mark = ? WHERE job = ? AND number = ?", &history)],
        );
        moved.context("the rows are published, and the job's next run will move the mark")?;
        receipt.map_or(Ok(()), |receipt| {
            publish::discard(receipt).and_then(|()| self.forget_pending())
        })
    }

    fn forget_pending(&self) -> Result<()> {
        self.set("UPDATE sqooner_jobs SET pending = ? WHERE name = ? AND runs = ?", None, &[])
    }

    /// `outcome` holds the rows that were moved, or the error.
    pub fn end(self, outcome: Result<u64, String>) -> Result<()> {
        let seconds = format!("{:.3}", self.began.elapsed().as_secs_f64());
        let (word, rows) =
            outcome.as_ref().map_or(("failed", None), |rows| ("succeeded", Some(rows.to_string())));
        let error = outcome.as_ref().err().map(String::as_str);
        self.change(&[(
            "UPDATE sqooner_runs SET outcome = ?, seconds = ?, row_count = ?, error = ? WHERE job = ? AND number = ?",
            &[Some(word), Some(&seconds), rows.as_deref(), error, Some(&self.name), Some(&self.number)],
        )])
        .map(drop)
    }

    /// Runs `sql`, which stores `json` unless a newer run has begun, and `others` in one transaction.
    fn set(&self, sql: &'static str, json: Option<&str>, others: &[Statement]) -> Result<()> {
        let found = write_chunked(&self.name, json, |column, chunk_statements| {
            let values = [column, Some(&self.name), Some(&self.number)];
            self.change(&[&[(sql, &values[..])], others, chunk_statements].concat())
        })?;
        ensure!(found == 1, "this run lost its lock on the job, and another has begun");
        Ok(())
    }

    /// The connection may have died during the run, and each change can be made twice.
    fn change(&self, statements: &[Statement]) -> Result<u64> {
        let database = &mut self.store.borrow_mut().0;
        database.change(statements).or_else(|_| database.change(statements))
    }
}
