//! Which rows are new since the last run, and what a saved job must remember to know that next time.

mod binding;
mod bounds;
mod clock;
mod gaps;
mod mark;
mod scale;
mod sieve;

pub use binding::{Binding, BindingKey};
pub use bounds::Increment;
pub use mark::Mark;
use serde::{Deserialize, Serialize};
pub use sieve::{Observed, Sieve};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Append,
    LastModified,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::LastModified => "lastmodified",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    pub mode: Mode,
    pub column: String,
    pub start: Start,
    /// If not empty, a new row replaces the old ones that have its values in these columns.
    pub merge_key: Vec<String>,
    /// For a saved job: how many seconds late a row may commit.
    pub late_seconds: Option<u32>,
    /// For a saved job: the source and destination of this run.
    pub binding: Binding,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Start {
    Beginning,
    /// As the user typed it.
    Value(String),
    Mark(Box<Mark>),
}

impl Start {
    fn get_watermark(&self) -> Option<&Mark> {
        if let Self::Mark(watermark) = self { Some(watermark) } else { None }
    }
}
