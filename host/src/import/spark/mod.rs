//! Has Spark read an import's ranges. Each attempt at one writes to a directory of its own, and
//! the client takes the files of the attempts that Spark reports.

mod order;
mod submit;
mod task;

use std::time::Instant;

use anyhow::{Context, Result, bail};
use log::info;
pub use task::{ARGUMENT, run_task};

use self::order::{Answer, Order};
use self::submit::Driver;
use super::load::{Load, Tally, Workers};
use super::plan::failure;
use crate::fs::FileSystems;
use crate::job::ImportJob;
use crate::mysql::Consistency;
use crate::problem::problem;
use crate::report::Report;

/// Refuses what needs one process to see all rows.
pub fn check(job: &ImportJob) -> Result<()> {
    let refused = [
        (job.hbase.is_some(), "write to HBase, whose row keys are checked in one place"),
        (job.resumes, "--resume; Spark itself repeats a failed task"),
    ];
    match refused.iter().find(|(holds, _)| *holds) {
        Some((_, what)) => Err(refusal(what)),
        None => Ok(()),
    }
}

pub fn refusal(what: &str) -> anyhow::Error {
    problem(format!("on Spark, an import cannot {what}"), "leave --executor out")
}

/// Each table's tallies.
pub(super) fn read(
    workers: Workers,
    loads: &[Box<dyn Load + '_>],
    file_systems: &FileSystems,
    report: &mut Report,
) -> Result<Vec<Vec<Tally>>> {
    let plan = workers.plan;
    let shipment = tempfile::tempdir()?;
    let orders = Order::all(plan, loads, file_systems, shipment.path())?;
    let consistency = if orders.len() > 1 { Consistency::Relaxed } else { Consistency::OneReader };
    info!("Reading {} range(s) on Spark: {}", orders.len(), consistency.describe());
    report.consistency = Some(consistency);

    let mut driver =
        Driver::start(&file_systems.config, shipment.path(), plan.job.readers, workers.cancel)?;
    let began = Instant::now();
    driver.send(orders.iter().map(|(_, order)| order))?;
    let mut tallies: Vec<_> = plan.tables.iter().map(|_| Vec::new()).collect();
    for _ in &orders {
        let (number, answer) = driver.next_answer()?;
        let (index, order) = &orders[number];
        let take = || {
            let (attempt, mut tally) = match answer {
                Answer::Done { attempt, part } => {
                    let attempt = file_systems.resolve(&order.attempts)?.join(&attempt);
                    (attempt.clone(), part.into_tally(&attempt))
                }
                Answer::Failed(explanation) => bail!("{explanation}"),
            };
            let staged = loads[*index].place().expect("it has an order").0;
            for file in &mut tally.files {
                let kept = staged.join(file.name());
                file.rename(&kept)
                    .with_context(|| format!("cannot take the files in {attempt}"))?;
                *file = kept;
            }
            workers.progress.add(tally.rows, tally.bytes);
            Ok(tally)
        };
        tallies[*index].push(take().with_context(|| failure(&plan.tables[*index].scan.name))?);
    }
    info!("Spark has read every range in {:.2} s", began.elapsed().as_secs_f64());
    Ok(tallies)
}
