//! An export from start to end: plan, read in order, route by key, write, commit together.

mod commit;
mod concurrency;
mod feed;
mod plan;
mod read;
mod refusal;
mod rejects;
mod route;
mod run;
mod source;
mod staging;
mod writer;

pub use plan::Plan;
pub use run::run;
