//! The commit protocol's invariants, under seeded schedules on an in-memory file system and catalog.

mod jobs;
mod memory;
mod model;
mod schedule;

use schedule::{Coverage, Schedule};

/// `SQOONER_COMMIT_SCHEDULES` sets the number of seeds.
#[test]
fn invariants_hold_under_crashes_concurrent_jobs_and_external_changes() {
    let schedule_count =
        std::env::var("SQOONER_COMMIT_SCHEDULES").map_or(10_000, |text| text.parse().unwrap());
    // Every seed runs, so that a failure shows how many of them break.
    let run_seeds = |first_seed| {
        let seeds = (first_seed..schedule_count).step_by(2);
        seeds.map(|seed| std::panic::catch_unwind(|| Schedule::run(seed)).ok()).collect::<Vec<_>>()
    };
    let results = std::thread::scope(|scope| {
        let odd_seeds = scope.spawn(|| run_seeds(1));
        run_seeds(0).into_iter().chain(odd_seeds.join().unwrap())
    });
    let results: Vec<_> = results.flatten().collect();
    assert_eq!(schedule_count - results.len() as u64, 0, "schedules failed");
    let sum = |get_count: fn(&Coverage) -> usize| results.iter().map(get_count).sum();
    let total = Coverage {
        commits: sum(|coverage| coverage.commits),
        crashes_with_pending_commit: sum(|coverage| coverage.crashes_with_pending_commit),
        concurrent_reads: sum(|coverage| coverage.concurrent_reads),
        conflicts: sum(|coverage| coverage.conflicts),
    };
    eprintln!("{schedule_count} schedules: {total:?}");
    assert!(
        total.commits > results.len() / 4 && total.crashes_with_pending_commit > results.len() / 10
    );
    assert!(total.concurrent_reads > 0 && total.conflicts > 0);
}
