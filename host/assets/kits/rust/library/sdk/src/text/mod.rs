//! Values as text, in the forms that Sqoop writes.

mod digits;
mod float;
mod quick;
mod read;
mod write;

pub(crate) use quick::push_usual;
pub use read::{expected_form, parse, parse_rounding};
pub use write::{Window, alphabet, append, append_date_time, max_length, write};

#[cfg(test)]
mod tests;
