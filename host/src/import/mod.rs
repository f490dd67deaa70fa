//! An import from start to end: plan, stage, read, check, commit.

mod append;
mod directory;
mod hbase;
mod hive;
mod keys;
mod load;
mod merge;
mod part;
mod plan;
mod read;
mod resume;
mod run;
mod sink;
pub mod spark;
mod table;
mod validate;

pub use directory::DirectorySink;
pub use hbase::HBaseSink;
pub use hive::HiveSink;
pub use keys::protect_keys;
pub use plan::{Plan, Purpose};
pub use run::run;
pub use sink::Sink;
pub use table::TablePlan;
