//! Reads and writes MySQL and MariaDB.
//!
//! All SQL travels over [`wire`], which gives each result column's precision, scale, length and
//! character set, and rows that cost no allocation.

mod catalog;
mod column;
mod ddl_probes;
mod endpoint;
mod error;
mod lock_monitor;
mod migrations;
mod pool;
mod relation;
mod retry;
mod rows;
mod schema;
mod snapshot;
mod snapshot_connection;
mod snapshot_proof;
mod split;
mod sql;
mod throttle;
mod wire;
pub mod write;

pub use catalog::{Catalog, Tables};
pub use column::{declared_type, source_column, source_columns};
pub use endpoint::{Endpoint, Secret, Tls, TlsMode};
pub use error::{Error, SchemaChanged};
pub use migrations::apply_migrations;
pub use mysql_common::packets::Column;
pub use pool::{Lost, Pool};
pub use relation::{Comments, Relation, Selection, position as column_position};
pub use retry::{is_connection_failure, retry, retry_if};
pub use rows::{RowReader, display_cell, display_value, pack_calendar, unpack_calendar};
pub use schema::Schema;
pub use snapshot::{Consistency, Snapshot};
pub use split::{SplitOptions, Splitter, has_fixed_zone};
pub use sql::{TableName, quote};
pub use throttle::{Pace, Throttle};
pub use wire::{Connection, Done, Reply};
