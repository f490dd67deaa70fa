//! Short ways to make the errors of `wit/types.wit`.

use crate::{Error, OptionError, RowError};

impl Error {
    pub fn option(key: &str, message: impl Into<String>) -> Self {
        Self::BadOption(OptionError { key: key.to_owned(), message: message.into() })
    }
}

impl RowError {
    /// An error that the caller places with [`RowError::at`].
    pub fn new(message: impl Into<String>) -> Self {
        Self { row: 0, column: None, message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn at(self, row: usize, column: usize) -> Self {
        Self { row: row as u32, column: Some(column as u32), ..self }
    }
}

impl From<RowError> for Error {
    fn from(error: RowError) -> Self {
        Self::BadRow(error)
    }
}
