//! A bar on a terminal, and a plain line now and then anywhere else.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use log::info;

use super::logging::TERMINAL;
use crate::grant;
use crate::progress::{Progress, Snapshot};
use crate::service::Workspace;

const BAR_EVERY: Duration = Duration::from_millis(100);
const LINE_EVERY: Duration = Duration::from_secs(5);

pub fn showing<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    let (running, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            if grant::current().is_some() {
                // The tenant's client shows it, and can do without.
                while ended.recv_timeout(BAR_EVERY) == Err(RecvTimeoutError::Timeout) {
                    let _ = Workspace::own().note_progress(progress.get());
                }
                return;
            }
            let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {msg}, {eta} left");
            let bar =
                TERMINAL.add(ProgressBar::new(1).with_style(style.expect("the template is valid")));
            let (began, period) =
                (Instant::now(), if bar.is_hidden() { LINE_EVERY } else { BAR_EVERY });
            while ended.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                let Snapshot { rows, bytes, expected_rows } = progress.get();
                let rate = HumanCount((rows as f64 / began.elapsed().as_secs_f64()) as u64);
                let size =
                    if bytes > 0 { format!(", {}", HumanBytes(bytes)) } else { String::new() };
                let status = format!("{} rows{size}, {rate} rows/s", HumanCount(rows));
                // The total is the server's estimate, so the end is not claimed before it comes.
                let total = expected_rows.max(rows + rows / 100 + 1);
                if bar.is_hidden() {
                    info!("About {}% done: {status}", rows * 100 / total);
                }
                bar.set_message(status);
                bar.set_length(total);
                bar.set_position(rows);
            }
            bar.finish_and_clear();
        });
        let _running = running;
        work(progress)
    })
}
