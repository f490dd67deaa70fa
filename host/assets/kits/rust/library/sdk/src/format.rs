//! Plugins that turn batches into a file's bytes, and back.

use crate::bindings::format_world::exports::sqooner::plugin::format::Guest;
pub use crate::bindings::format_world::exports::sqooner::plugin::format::{
    Decoded, Layout, Preamble, RejectedRecord, Span,
};
use crate::bindings::manifest::{Description, Kind};
use crate::plugin::{Exported, describe, open_instance, with_instance};
use crate::{Batch, Field, Plugin, Result, Setting, Settings};

/// One instance serves one file.
pub trait Format: Plugin {
    fn open(settings: &Settings, fields: &[Field]) -> Result<(Self, Layout)>;

    fn encode(&mut self, batch: &Batch) -> Result<Vec<u8>>;

    /// Looks at the first 256 KiB of a file. By default it skips a byte order mark.
    fn read_preamble(&mut self, bytes: &[u8]) -> Result<Preamble> {
        Ok(Preamble { length: byte_order_mark(bytes) as u32, names: None })
    }

    /// The first place where a record certainly starts, in bytes from the middle of a file.
    fn find_record(&mut self, _bytes: &[u8]) -> Option<usize> {
        None
    }

    /// Reads the whole records in `bytes`. With `last`, no more bytes follow.
    fn decode(&mut self, bytes: &[u8], last: bool) -> Result<Decoded>;
}

/// The length of the UTF-8 byte order mark that `bytes` start with, or 0.
pub fn byte_order_mark(bytes: &[u8]) -> usize {
    if bytes.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 }
}

/// Exports a type that implements [`Format`].
#[macro_export]
macro_rules! export_format {
    ($format:ty) => {
        $crate::export_component!(format_world::export_format_world, $format);
    };
}

impl<P: Format> crate::bindings::format_world::Guest for Exported<P> {
    fn describe() -> Description {
        describe::<P>(Kind::Format)
    }
}

impl<P: Format> Guest for Exported<P> {
    fn open(settings: Vec<Setting>, fields: Vec<Field>) -> Result<Layout> {
        open_instance(|| P::open(&Settings(settings), &fields))
    }

    fn encode(batch: Batch) -> Result<Vec<u8>> {
        with_instance(|format: &mut P| format.encode(&batch))
    }

    fn read_preamble(bytes: Vec<u8>) -> Result<Preamble> {
        with_instance(|format: &mut P| format.read_preamble(&bytes))
    }

    fn find_record(bytes: Vec<u8>) -> Result<Option<u32>> {
        with_instance(|format: &mut P| Ok(format.find_record(&bytes).map(|at| at as u32)))
    }

    fn decode(bytes: Vec<u8>, last: bool) -> Result<Decoded> {
        with_instance(|format: &mut P| format.decode(&bytes, last))
    }
}
