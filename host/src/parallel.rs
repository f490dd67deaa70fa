//! Runs tasks on a bounded number of threads, and stops them all at the first failure.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::thread;

use anyhow::Result;

use crate::runtime::{self, Cancel, Interrupted};

/// The results, in the order of `tasks`. The first error triggers `cancel`, and is the one returned.
pub fn map<'a, T: Sync, R: Send>(
    tasks: &'a [T],
    threads: usize,
    cancel: &Cancel,
    work: impl Fn(&'a T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (next, results, failure) = (AtomicUsize::new(0), Mutex::new(Vec::new()), Mutex::new(None));
    let worker = || {
        // A panic must not leave the others running.
        let on_panic = cancel.drop_guard_ref();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(task) = tasks.get(index) else { break };
            match runtime::check(cancel).and_then(|()| work(task)) {
                Ok(result) => results.lock().unwrap().push((index, result)),
                Err(error) => {
                    failure.lock().unwrap().get_or_insert(error);
                    cancel.cancel();
                    break;
                }
            }
        }
        on_panic.disarm();
    };
    thread::scope(|scope| (0..threads.min(tasks.len())).for_each(|_| drop(scope.spawn(worker))));
    if let Some(error) = failure.into_inner().unwrap() {
        return Err(error);
    }
    let mut results = results.into_inner().unwrap();
    results.sort_by_key(|&(index, _)| index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

/// Lets up to `threads` tasks produce ahead, while `consume` gets all items in the order of
/// `tasks`. `produce` should stop when its sender fails.
pub fn in_order<T: Sync, I: Send, R: Send>(
    tasks: &[T],
    threads: usize,
    produce: impl Fn(&T, &dyn Fn(I) -> Result<()>) -> Result<R> + Sync,
    mut consume: impl FnMut(I) -> Result<()>,
) -> Result<Vec<R>> {
    const ITEMS_AHEAD: usize = 16;
    thread::scope(|scope| {
        let mut starters = tasks.iter().map(|task| {
            let ((sender, items), produce) = (mpsc::sync_channel(ITEMS_AHEAD), &produce);
            (
                items,
                scope.spawn(move || {
                    produce(task, &|item| sender.send(item).map_err(|_| Interrupted.into()))
                }),
            )
        });
        let mut running: VecDeque<_> = starters.by_ref().take(threads).collect();
        let mut results = Vec::new();
        while let Some((items, producer)) = running.pop_front() {
            items.into_iter().try_for_each(&mut consume)?;
            results.push(producer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            running.extend(starters.next());
        }
        Ok(results)
    })
}
