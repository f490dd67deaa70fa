//! Carries a plan out. Unless the job says otherwise, no writer commits before all have finished.

use anyhow::Result;
use log::{info, warn};

use super::feed::feed;
use super::read::Reading;
use super::rejects::Rejects;
use super::writer::{UnreadWarning, Writer};
use super::{Plan, commit, staging};
use crate::files::Compression;
use crate::mysql::{Connection, Error, Pace, Throttle};
use crate::plugin::Count;
use crate::plugin::wit::DataType;
use crate::problem::{problem, summarise};
use crate::progress::Progress;
use crate::publish::{Mode, Stage};
use crate::report::ExportReport;
use crate::runtime::{self, Cancel, Interrupted, RUNTIME};

const ATTEMPTS: u32 = 5;

/// Fills in `report` as it goes, so that a failed run has one too.
pub fn run(
    plan: &Plan,
    progress: &Progress,
    report: &mut ExportReport,
    retries: &mut u32,
    cancel: &Cancel,
) -> Result<()> {
    let rejects_stage =
        plan.rejects.as_ref().map(|directory| Stage::open(directory, Mode::Create)).transpose()?;
    staging::prepare(plan, cancel)?;
    if needs_validation_pass(plan) {
        info!("Checking the files first, as written rows cannot be rolled back");
        let rejects = Rejects::new(plan);
        let throttle = &Throttle::new(Pace::default(), &plan.job.endpoint);
        Reading { plan, rejects: &rejects, progress, throttle, cancel }.read(
            &plan.chunks,
            plan.job.writers.get(),
            |_| Ok(()),
        )?;
    }
    report.writers = if plan.one_writer.is_some() { 1 } else { plan.job.writers.get() };
    if let Some(reason) = plan.one_writer.filter(|_| plan.job.writers.get() > 1) {
        info!("Writing with one connection: {reason}");
    }
    let mut run = Run { plan, progress, report, rejects_stage, cancel };
    loop {
        let Some(error) = run.attempt(*retries)? else { break };
        warn!("All is rolled back and runs again, with one connection: {}", summarise(&error));
        run.report.writers = 1;
        progress.reset();
        runtime::back_off(cancel, *retries)?;
        *retries += 1;
    }
    let Some(table) = &plan.final_table else { return Ok(()) };
    let staged = std::mem::take(&mut report.rows);
    staging::migrate(plan, table, staged.total(), cancel)?;
    report.rows = staged;
    Ok(())
}

/// Returns true if rows could be committed before a fault in them shows. A codec's checksum and a
/// rounded key are only found after the rows have been passed on.
fn needs_validation_pass(plan: &Plan) -> bool {
    let is_compressed = plan.dataset.files.iter().any(|file| {
        file.text().is_some() && Compression::of_file(file.location.name()) != Compression::None
    });
    let has_fractional_key = plan.lookup_columns.iter().any(|&index| {
        use DataType::{Datetime, Decimal, Float32, Float64, Time};
        matches!(plan.fields[index].data_type, Datetime | Decimal(_) | Float32 | Float64 | Time)
    });
    !plan.target.has_transactions
        || (plan.job.commit_every.is_some() && (is_compressed || has_fractional_key))
}

/// With `--commit-every`, each writer has committed all its rows when it finishes.
fn commits_at_end(plan: &Plan) -> bool {
    plan.job.commit_every.is_none()
}

struct Run<'a> {
    plan: &'a Plan,
    progress: &'a Progress,
    report: &'a mut ExportReport,
    rejects_stage: Option<Stage>,
    cancel: &'a Cancel,
}

impl Run<'_> {
    /// Returns the error if the table is as it was and another attempt may work.
    fn attempt(&mut self, retries: u32) -> Result<Option<anyhow::Error>> {
        let (plan, count) = (self.plan, self.report.writers);
        // A signal closes the writers' sockets, but only until they begin to commit.
        let (sockets, rejects) = (Cancel::new(), Rejects::new(plan));
        let (signal, closer) = (self.cancel.clone().cancelled_owned(), sockets.clone());
        let relay = RUNTIME.spawn(async move {
            signal.await;
            closer.cancel();
        });
        let mut writers = Vec::new();
        let written = self.connect(&mut writers, &rejects, &sockets).and_then(|()| {
            writers.iter_mut().for_each(|writer| writer.is_first_attempt = retries == 0);
            self.write(&mut writers, &rejects)
        });
        relay.abort();
        let outcome = written.and_then(|()| runtime::check(self.cancel)).and_then(|()| {
            if commits_at_end(plan) { commit::together(&mut writers) } else { Ok(()) }
        });
        if plan.final_table.is_none() || outcome.is_ok() {
            writers.iter().for_each(|writer| self.report.rows += writer.committed);
        }
        let Err(error) = outcome else { return Ok(None) };

        commit::roll_back(&mut writers);
        let error = if self.cancel.is_cancelled() { Interrupted.into() } else { error };
        let may_pass = Error::is_deadlock(&error)
            || (count > 1 && Error::is_lock_timeout(&error))
            || Error::is_outage(&error)
            || error.is::<UnreadWarning>();
        // A procedure may have committed by itself, and published rejects cannot be written twice.
        let can_repeat = !commit::may_have_changed_table(&writers)
            && plan.target.has_transactions
            && !plan.target.is_procedure
            && self.report.rejects.is_none();
        if retries + 1 < ATTEMPTS && may_pass && can_repeat {
            Ok(Some(error))
        } else {
            Err(commit::with_state(plan, &writers, error))
        }
    }

    /// As many as the server allows, all to one server.
    fn connect<'w>(
        &mut self,
        writers: &mut Vec<Writer<'w>>,
        rejects: &'w Rejects,
        sockets: &Cancel,
    ) -> Result<()>
    where
        Self: 'w,
    {
        let is_alone = self.report.writers == 1;
        // Only the first connection waits for a server that is unavailable.
        let open_writer =
            |connect| Writer::open(self.plan, connect, is_alone, rejects, self.progress, sockets);
        writers.push(open_writer(Connection::open)?);
        for _ in 1..self.report.writers {
            match open_writer(Connection::open_once) {
                Ok(writer) if writer.connection.server == writers[0].connection.server => {
                    writers.push(writer)
                }
                _ => warn!("Going on with one connection fewer"),
            }
        }
        self.report.writers = writers.len();
        Ok(())
    }

    /// All that comes before the commit.
    fn write(&mut self, writers: &mut [Writer], rejects: &Rejects) -> Result<()> {
        let plan = self.plan;
        let throttle = &Throttle::new(plan.job.pace, &plan.job.endpoint);
        let counts = feed(
            Reading { plan, rejects, progress: self.progress, throttle, cancel: self.cancel },
            writers,
        )?;
        plan.dataset.snapshot.check_unchanged()?;
        self.report.counters = Count::totals(&counts);
        self.report.rejected = rejects.count();
        let unmatched: u64 = writers
            .iter()
            .map(|writer| writer.uncommitted.unmatched + writer.committed.unmatched)
            .sum();
        if plan.job.validate && unmatched + rejects.count() > 0 {
            let message = format!(
                "Validation failed: {unmatched} rows are unmatched and {} rejected",
                rejects.count()
            );
            return Err(problem(message, "drop --validate to accept that"));
        }
        // A connection that died while it waited must stop the others from committing.
        if commits_at_end(plan) {
            writers.iter_mut().try_for_each(|writer| writer.connection.execute("DO 0"))?;
        }
        // Rejects come first, so that no committed job can lose them.
        if let Some(stage) = self.rejects_stage.take_if(|_| rejects.count() > 0) {
            rejects.stage(&stage, self.cancel)?;
            stage.commit()?;
            self.report.rejects = plan.rejects.as_ref().map(ToString::to_string);
        }
        Ok(())
    }
}
