//! Log lines on standard error, in the form that Sqoop's have.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::MultiProgress;
use log::{Level, LevelFilter, Log, Metadata, Record};

/// Keeps log lines and the progress bar from overwriting each other.
pub static TERMINAL: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Our own targets, and those of Sqoop's lines that we repeat.
const OURS: [&str; 5] = ["sqooner", "sqoop", "tool", "mapreduce", "manager"];

static IS_SERVICE: AtomicBool = AtomicBool::new(false);

struct Logger;

pub fn start() {
    log::set_logger(&Logger).expect("this is the only logger");
    set_verbose(false);
}

pub fn set_verbose(verbose: bool) {
    log::set_max_level(if verbose { LevelFilter::Debug } else { LevelFilter::Info });
}

/// The service checks its tenants' flags, and what is said of those is for them.
pub fn show_only_service() {
    IS_SERVICE.store(true, Ordering::Relaxed);
}

pub fn print(lines: &[u8]) {
    // A log that nobody reads any more must not end the job.
    let _ = TERMINAL.suspend(|| io::stderr().write_all(lines));
}

impl Log for Logger {
    /// Libraries may log secrets at their lower levels, and warn of things that we get over.
    fn enabled(&self, metadata: &Metadata) -> bool {
        if IS_SERVICE.load(Ordering::Relaxed) {
            return ["sqooner::service", "sqoop::"]
                .iter()
                .any(|own| metadata.target().starts_with(own));
        }
        let is_ours = metadata.target().split("::").next().is_some_and(|root| OURS.contains(&root));
        is_ours || (metadata.level() <= Level::Warn && log::max_level() == LevelFilter::Debug)
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let time = jiff::ZonedDateTime::now().strftime("%y/%m/%d %H:%M:%S");
            let source = record.target().split("::").take(2).collect::<Vec<_>>().join(".");
            let line = format!("{time} {} {source}: {}\n", record.level(), record.args());
            print(line.as_bytes());
        }
    }

    fn flush(&self) {}
}
