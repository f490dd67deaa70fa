//! Write Sqooner plugins in Rust.
//!
//! A plugin implements [`Plugin`] and the trait of its kind, such as [`transform::Transform`], and calls
//! that kind's export macro. It is built as a `cdylib` for `wasm32-unknown-unknown`, and its unit
//! tests run natively.

mod batch;
#[doc(hidden)]
pub mod bindings;
mod builder;
pub mod calendar;
mod cast;
mod data_type;
mod error;
pub mod export_strategy;
pub mod format;
pub mod host;
pub mod naming;
mod plugin;
pub mod row_key;
mod rows;
pub mod source_codec;
pub mod text;
pub mod transform;
mod value;
mod view;

pub use bindings::types::{
    Batch, Column, DataType, DecimalType, Error, Field, OptionError, RowError, Setting,
};
pub use builder::ColumnBuilder;
pub use cast::cast_exactly;
pub use ethnum::I256;
#[doc(hidden)]
pub use plugin::Exported;
pub use plugin::{Plugin, Settings};
pub use rows::DecodedRows;
pub use value::Value;
pub use view::{ColumnView, bit};

pub type Result<T> = std::result::Result<T, Error>;
