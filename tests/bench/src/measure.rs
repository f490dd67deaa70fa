//! Times contenders in turn, and prints their medians.

use std::io::{Read, Seek};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use wait4::Wait4;

/// Seconds of wall time, seconds of CPU time, and peak megabytes.
type Cost = [f64; 3];

const SLOW_SECONDS: f64 = 12.0;

pub struct Contender<'a> {
    pub name: &'a str,
    /// Makes way for a run, and returns the programs that run side by side in it.
    pub prepare: &'a dyn Fn() -> Result<Vec<Command>>,
    /// Fails unless the run's output is right.
    pub check: &'a dyn Fn() -> Result<()>,
}

pub fn compare(title: &str, runs: usize, contenders: &[Contender]) -> Result<()> {
    compare_within(SLOW_SECONDS, title, runs, contenders)
}

pub fn compare_within(
    slow_seconds: f64,
    title: &str,
    runs: usize,
    contenders: &[Contender],
) -> Result<()> {
    let costs = race(slow_seconds, runs, contenders)?;
    print_heading(title, &["Wall s", "CPU s", "Peak MB", "Wall ratio"]);
    for (contender, [wall, cpu, peak]) in contenders.iter().zip(&costs) {
        let ratio = wall / costs[0][0];
        print_row(
            contender.name,
            &[seconds(*wall), seconds(*cpu), format!("{peak:.0}"), format!("{ratio:.2}")],
        );
    }
    Ok(())
}

/// The contenders' wall times, for a row of a larger table.
pub fn wall_times(runs: usize, contenders: &[Contender]) -> Result<Vec<String>> {
    Ok(race(SLOW_SECONDS / 3.0, runs, contenders)?.iter().map(|cost| seconds(cost[0])).collect())
}

pub fn print_heading(title: &str, columns: &[&str]) {
    println!("\n| {title} | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()));
}

pub fn print_row(name: &str, cells: &[String]) {
    println!("| {name} | {} |", cells.join(" | "));
}

fn seconds(value: f64) -> String {
    format!("{value:.*}", if value < 0.2 { 3 } else { 2 })
}

/// A first round warms the caches and is not counted, except for a contender so slow that it runs
/// only then.
fn race(slow_seconds: f64, runs: usize, contenders: &[Contender]) -> Result<Vec<Cost>> {
    let mut costs = vec![Vec::new(); contenders.len()];
    for round in 0..=runs {
        for (contender, costs) in contenders.iter().zip(&mut costs) {
            if costs.first().is_some_and(|first: &Cost| first[0] > slow_seconds) {
                continue;
            }
            let cost = run((contender.prepare)()?).context(contender.name.to_owned())?;
            (contender.check)()
                .with_context(|| format!("{} wrote a wrong result", contender.name))?;
            costs.extend((round > 0 || cost[0] > slow_seconds).then_some(cost));
        }
    }
    Ok(costs.iter().map(|costs| medians(costs)).collect())
}

fn run(commands: Vec<Command>) -> Result<Cost> {
    let mut log = tempfile::tempfile()?;
    let began = Instant::now();
    let children = commands.into_iter().map(|mut command| command.stderr(log.try_clone()?).spawn());
    let (mut cpu, mut peak, mut succeeded) = (0.0, 0.0, true);
    for child in children.collect::<Result<Vec<_>, _>>()? {
        let end = child.wait4()?;
        cpu += (end.rusage.utime + end.rusage.stime).as_secs_f64();
        peak += end.rusage.maxrss as f64 / 1e6;
        succeeded &= end.status.success();
    }
    let wall = began.elapsed().as_secs_f64();
    let mut logged = String::new();
    log.rewind()?;
    log.read_to_string(&mut logged)?;
    ensure!(succeeded, "it failed:\n{logged}");
    Ok([wall, cpu, peak])
}

fn medians(costs: &[Cost]) -> Cost {
    std::array::from_fn(|measure| {
        let mut values: Vec<_> = costs.iter().map(|cost| cost[measure]).collect();
        values.sort_by(f64::total_cmp);
        values[values.len() / 2]
    })
}
