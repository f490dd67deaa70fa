//! The end of the writers' transactions, and the truth about the table if that goes wrong.

use anyhow::Result;

use super::writer::Writer;
use super::{Plan, route};
use crate::problem::with_hint;

/// All are sent before any is awaited, to keep short the time in which only some are done.
pub fn together(writers: &mut [Writer]) -> Result<()> {
    let sent: Vec<_> = writers.iter_mut().map(Writer::send_commit).collect();
    let answers: Vec<_> = writers
        .iter_mut()
        .zip(sent)
        .map(|(writer, sent)| sent.and_then(|()| writer.await_commit()))
        .collect();
    answers.into_iter().collect()
}

/// Waits for each rollback, so that no lock outlives it. A dead connection's is the server's job.
pub fn roll_back(writers: &mut [Writer]) {
    for writer in writers {
        let _ = writer.connection.recover() && writer.connection.execute("ROLLBACK").is_ok();
    }
}

pub fn may_have_changed_table(writers: &[Writer]) -> bool {
    writers.iter().any(|writer| writer.is_in_doubt || writer.committed.total() > 0)
}

/// Adds to `error` which rows are in the table.
pub fn with_state(plan: &Plan, writers: &[Writer], error: anyhow::Error) -> anyhow::Error {
    let table = &plan.target.name;
    if !may_have_changed_table(writers) {
        let but = if plan.target.is_procedure {
            ", but for what the procedure committed itself"
        } else {
            ""
        };
        return error.context(format!("no row was written{but}"));
    }
    let place = |origin: Option<(usize, u64)>| {
        let places = origin.map(|(file, position)| plan.dataset.places(file, &[position]));
        places.and_then(Result::ok).unwrap_or_default().concat()
    };
    let shares = writers.iter().enumerate().map(|(index, writer)| {
        let (share, open) = (route::describe(plan, index, writers.len(), &place(writer.first_sent)), writer.uncommitted.total());
        let sure = match writer.committed.total() {
            0 => format!("of {share}, none is known to be written"),
            rows => format!("of {share}, the {rows} up to {} are written", place(writer.last_committed)),
        };
        match writer.is_in_doubt && open > 0 {
            true => format!("\n    {sure}; the {open} up to {} are all written or all not, so look for that one", place(writer.last_sent)),
            false => format!("\n    {sure}"),
        }
    });
    let error =
        error.context(format!("{table} holds a part of the rows:{}", shares.collect::<String>()));
    with_hint(
        error,
        "with --update-key and --update-mode allowinsert, running the job again is safe",
    )
}
