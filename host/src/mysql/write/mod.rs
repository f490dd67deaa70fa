//! What writing rows needs from MySQL: the table's shape, the SQL and its parameters.

mod fit;
mod parameters;
mod privileges;
mod statement;
mod target;

pub use fit::fit;
pub use parameters::{Execution, Values};
pub use statement::{Statement, Verb};
pub use target::{Target, TargetColumn};

/// No value is cut, replaced or made up, whatever the server's own mode is.
pub const STRICT_SESSION: &str = "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION', autocommit = 0";
