//! Runs each writer on a thread, and feeds them until the files end or one fails.

use std::sync::{Arc, mpsc};
use std::thread::{self, ScopedJoinHandle};

use anyhow::Result;

use super::read::Reading;
use super::route::{self, Share};
use super::writer::Writer;
use crate::plugin::Count;
use crate::runtime::{self, Interrupted};

/// Enough that one writer's run of keys does not starve the others.
const SHARES_AHEAD: usize = 8;

pub fn feed(reading: Reading, writers: &mut [Writer]) -> Result<Vec<Count>> {
    let reading = Reading { cancel: &reading.cancel.child_token(), ..reading };
    let Some(stretches) = route::stretches(reading.plan, writers.len()) else {
        return by_key(reading, writers);
    };
    thread::scope(|scope| {
        let threads = writers.iter_mut().zip(stretches).map(|(writer, chunks)| {
            spawn(scope, reading, move || {
                let counts = reading.read(chunks, 1, |rows| {
                    let all = (0..rows.batch.rows()).collect();
                    runtime::check(reading.cancel).and_then(|()| writer.take((Arc::new(rows), all)))
                })?;
                writer.finish().map(|()| counts)
            })
        });
        join(threads.collect())
    })
}

fn by_key(reading: Reading, writers: &mut [Writer]) -> Result<Vec<Count>> {
    let (Reading { plan, cancel, .. }, count) = (reading, writers.len());
    thread::scope(|scope| {
        let started = writers.iter_mut().map(|writer| {
            let (sender, shares) = mpsc::sync_channel::<Option<Share>>(SHARES_AHEAD);
            // `None` ends the rows. A channel that merely closes means that the reader failed.
            let work = move || loop {
                match runtime::check(cancel)
                    .and_then(|()| Ok(shares.recv().map_err(|_| Interrupted)?))?
                {
                    Some(share) => writer.take(share)?,
                    None => return writer.finish().map(|()| Vec::new()),
                }
            };
            (sender, spawn(scope, reading, work))
        });
        let (senders, mut threads): (Vec<_>, Vec<_>) = started.unzip();
        threads.push(spawn(scope, reading, move || {
            let send =
                |writer: usize, share| senders[writer].send(share).map_err(|_| Interrupted.into());
            let mut turn = 0;
            let counts = reading.read(&plan.chunks, plan.job.writers.get(), |rows| {
                let (shares, rows) =
                    (route::deal(&rows, &plan.routing_key, count, turn), Arc::new(rows));
                turn += 1;
                let mut shares =
                    shares.into_iter().enumerate().filter(|(_, share)| !share.is_empty());
                shares.try_for_each(|(writer, share)| send(writer, Some((rows.clone(), share))))
            })?;
            (0..count).try_for_each(|writer| send(writer, None)).map(|()| counts)
        }));
        join(threads)
    })
}

type Thread<'scope> = ScopedJoinHandle<'scope, Result<Vec<Count>>>;

/// A failure stops the other threads.
fn spawn<'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    reading: Reading<'scope>,
    work: impl FnOnce() -> Result<Vec<Count>> + Send + 'scope,
) -> Thread<'scope> {
    scope.spawn(move || work().inspect_err(|_| reading.cancel.cancel()))
}

fn join(threads: Vec<Thread>) -> Result<Vec<Count>> {
    let outcomes = threads
        .into_iter()
        .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    let mut outcomes: Vec<_> = outcomes.collect();
    // The cause is a failure that did not merely stop with the rest.
    outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(anyhow::Error::is::<Interrupted>));
    Ok(outcomes.into_iter().collect::<Result<Vec<_>>>()?.concat())
}
