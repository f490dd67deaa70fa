//! Writes text through a format plugin, and only records that an export can read back.

use std::io::Write;

use anyhow::Result;
use arrow_array::{ArrayRef, UInt32Array};
use arrow_select::take::take_arrays;

use super::{Encoder, Spool};
use crate::cells::bytes_in;
use crate::files::Compression;
use crate::plugin::wit::Field;
use crate::plugin::{BadRow, Count, Format, Plugin};
use crate::problem::with_hint;
use crate::publish::marker;
use crate::runtime::Cancel;

/// Readers skip one of these at the start of a file. A file whose first value starts with U+FEFF
/// therefore gets another before it.
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Text is assumed to be at most this many times as long as its values. JSON needs up to 6.
const MAX_EXPANSION: usize = 16;

/// Returns the length of the longest record that `plugin` is given to decode, and so of the longest
/// that an import may write. Delimited text has three bytes for each byte of a BLOB.
pub fn get_max_record_bytes(plugin: &Plugin) -> usize {
    3 * plugin.max_row_bytes()
}

pub struct Text {
    format: Format,
    /// `None` passes the plugin's bytes on without a copy.
    compressor: Option<Box<dyn Write>>,
    spool: Spool,
    max_row_bytes: usize,
    max_record_bytes: usize,
    /// Whether the next bytes start the file, and are those of a value.
    starts_with_value: bool,
}

impl Text {
    pub fn open(
        plugin: &Plugin,
        fields: &[Field],
        compression: Compression,
        cancel: &Cancel,
    ) -> Result<Self> {
        let format = Format::open(plugin, fields, cancel)?;
        let spool = Spool::default();
        let mut writer = compression.writer(spool.clone())?;
        writer.write_all(&format.layout.header)?;
        Ok(Self {
            starts_with_value: plugin.identity.name == marker::DEFAULT_FORMAT
                && format.layout.header.is_empty(),
            format,
            compressor: (compression != Compression::None).then_some(writer),
            spool,
            max_row_bytes: plugin.max_row_bytes(),
            max_record_bytes: get_max_record_bytes(plugin),
        })
    }

    /// Encodes a batch. One that could hold an oversized record is encoded row by row, to measure each.
    fn encode_records(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>> {
        if bytes_in(columns)? <= self.max_record_bytes / MAX_EXPANSION {
            return self.format.encode(columns);
        }
        let mut text = Vec::new();
        for row in 0..columns[0].len() {
            // A slice would pass the buffers of the whole batch to the plugin.
            let values = take_arrays(columns, &UInt32Array::from(vec![row as u32]), None)?;
            let record = self.encode_row(&values);
            text.extend(record.map_err(|error| BadRow::renumber(error, |_| row))?);
        }
        Ok(text)
    }

    fn encode_row(&mut self, values: &[ArrayRef]) -> Result<Vec<u8>> {
        check_length("values", bytes_in(values)?, self.max_row_bytes)?;
        let record = self.format.encode(values)?;
        check_length("text", record.len(), self.max_record_bytes)?;
        Ok(record)
    }
}

fn check_length(part: &str, length: usize, max_length: usize) -> Result<()> {
    if length <= max_length {
        return Ok(());
    }
    let message = format!(
        "the row has {length} bytes of {part}, but an export can read back at most {max_length}"
    );
    Err(with_hint(
        BadRow::new(0, None, message),
        "import as Parquet or Avro, or raise --plugin-memory for the import and the export",
    ))
}

impl Encoder for Text {
    fn encode(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>> {
        let mut bytes = self.encode_records(columns)?;
        if self.starts_with_value && bytes.starts_with(BYTE_ORDER_MARK) {
            bytes = [BYTE_ORDER_MARK, &bytes].concat();
        }
        self.starts_with_value &= bytes.is_empty();
        let Some(compressor) = &mut self.compressor else {
            let header = self.spool.take();
            return Ok(if header.is_empty() { bytes } else { [header, bytes].concat() });
        };
        compressor.write_all(&bytes)?;
        Ok(self.spool.take())
    }

    fn finish(self: Box<Self>) -> Result<(Vec<u8>, Vec<Count>)> {
        let Self { format, compressor, spool, .. } = *self;
        compressor.unwrap_or(Box::new(spool.clone())).write_all(&format.layout.footer)?;
        Ok((spool.take(), format.counts().collect()))
    }
}
