//! Text files, through a format plugin.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use serde::de::IgnoredAny;

use super::dialects::{Dialects, JSON_LINES_FORMAT};
use super::{Batch, Chunk, Record, Rejection};
use crate::files::Compression;
use crate::files::write::get_max_record_bytes;
use crate::fs::{Input, Location};
use crate::plugin::wit::Field;
use crate::plugin::{BadRow, Count, Format, Plugin};
use crate::problem::{problem, with_hint};
use crate::runtime::Cancel;

const BATCH_BYTES: usize = 256 << 10;
/// A chunk fits the queue of its reader. It is a whole number of search windows.
const CHUNK_BYTES: u64 = 4 << 20;
const SEARCH_WINDOW: usize = 16 << 10;

const LONG_RECORD_HINT: &str =
    "check the line delimiter and look for a quote that never closes, or raise --plugin-memory";

pub struct TextFile {
    pub plugin: Arc<Plugin>,
    pub preamble: Vec<u8>,
    pub names: Option<Vec<String>>,
    /// False if nothing but white space follows the preamble.
    pub has_records: bool,
    compression: Compression,
    can_split: bool,
}

impl TextFile {
    pub fn open(
        location: &Location,
        input: &Input,
        dialects: &Dialects,
        columns: &[Field],
        cancel: &Cancel,
    ) -> Result<Self> {
        let plugin = dialects.load_plugin(location)?;
        let compression = Compression::of_file(location.name());
        let mut start = Vec::new();
        plain_text(input, compression)?.take(BATCH_BYTES as u64).read_to_end(&mut start)?;
        let mut format = Format::open(&plugin, columns, cancel)?;
        let preamble = format.read_preamble(&start)?;
        // A position in the text must be one in the file.
        let can_split = input.length() > CHUNK_BYTES
            && input.read_up_to(0, start.len())? == start
            && format.find_record(&start)?.is_some();
        let has_records = start.len() == BATCH_BYTES
            || !start[preamble.length as usize..].trim_ascii().is_empty();
        start.truncate(preamble.length as usize);
        start.shrink_to_fit();
        Ok(Self {
            plugin,
            preamble: start,
            names: preamble.names,
            has_records,
            compression,
            can_split,
        })
    }

    /// Returns true for JSON Lines, where each record names its own fields.
    pub fn is_json_lines(&self) -> bool {
        self.plugin.identity.name == JSON_LINES_FORMAT
    }

    /// Returns the keys of the first record of JSON Lines, or none if that is not an object.
    pub fn read_first_json_keys(&self, input: &Input) -> Result<Vec<String>> {
        let text = self.open_records(input)?.take(get_max_record_bytes(&self.plugin) as u64);
        let mut objects = serde_json::Deserializer::from_reader(BufReader::new(text))
            .into_iter::<HashMap<String, IgnoredAny>>();
        match objects.next() {
            Some(Ok(object)) => Ok(object.into_keys().collect()),
            Some(Err(error)) if error.is_io() => Err(error.into()),
            _ => Ok(Vec::new()),
        }
    }

    /// Returns the text after the preamble.
    fn open_records(&self, input: &Input) -> Result<Box<dyn Read>> {
        let mut text = plain_text(input, self.compression)?;
        text.read_exact(&mut vec![0; self.preamble.len()])?;
        Ok(text)
    }

    /// A chunk holds the records that start in its range, give or take one at each end.
    pub fn ranges(&self, length: u64) -> Vec<Range<u64>> {
        let step = if self.can_split { CHUNK_BYTES } else { length.max(1) };
        (0..length).step_by(step as usize).map(|start| start..length.min(start + step)).collect()
    }

    /// Decodes records of `record_fields`, and passes on the fields at `record_indexes`.
    pub fn read(
        &self,
        input: &Input,
        chunk: &Chunk,
        record_fields: &[Field],
        record_indexes: &[usize],
        cancel: &Cancel,
        take: &mut dyn FnMut(Batch) -> Result<()>,
    ) -> Result<Vec<Count>> {
        let mut format = Format::open_for(&self.plugin, record_fields, record_indexes, cancel)?;

        let mut position = self.preamble.len() as u64;
        let mut text: Box<dyn Read> = if self.can_split {
            position = position.max(record_after(input, chunk.range.start, &mut format)?);
            Box::new(input.stream(position..record_after(input, chunk.range.end, &mut format)?))
        } else {
            self.open_records(input)?
        };
        let max_record_bytes = get_max_record_bytes(&self.plugin);
        let describe_record = |position: u64, min_length: usize| {
            let line = self.lines_at(input, &[position])?[0];
            anyhow::Ok(format!("the record at line {line} is longer than {} MiB", min_length >> 20))
        };
        let mut rest = Bytes::new();
        loop {
            // Geometric growth keeps the work on one long record linear. The factor is small, as
            // the plugin's memory must also hold the records that follow it in the buffer.
            let read_length = BATCH_BYTES.max((rest.len() / 4).min(max_record_bytes - rest.len()));
            let mut bytes = Vec::with_capacity(rest.len() + read_length);
            bytes.extend_from_slice(&rest);
            let last =
                text.by_ref().take(read_length as u64).read_to_end(&mut bytes)? < read_length;
            let decoded = match format.decode(&bytes, last) {
                Err(error) if rest.len() > self.plugin.max_row_bytes() => {
                    let error = error.context(describe_record(position, rest.len())?);
                    return Err(with_hint(error, LONG_RECORD_HINT));
                }
                decoded => decoded?,
            };
            let bytes = Bytes::from(bytes);
            let rejected = decoded.rejected.into_iter().map(|(span, error)| Rejection {
                file: chunk.file,
                position: position + u64::from(span.start),
                column: error.downcast_ref::<BadRow>().and_then(|bad| bad.column.clone()),
                error,
                record: Record::Text(bytes[span.start as usize..span.end as usize].to_vec()),
            });
            take(Batch {
                file: chunk.file,
                columns: record_indexes
                    .iter()
                    .map(|&index| decoded.columns[index].clone())
                    .collect(),
                positions: decoded
                    .spans
                    .iter()
                    .map(|span| position + u64::from(span.start))
                    .collect(),
                rejected: rejected.collect(),
                as_read: None,
                text: Some((bytes.clone(), decoded.spans)),
            })?;
            if last {
                return Ok(format.counts().collect());
            }
            position += decoded.consumed as u64;
            rest = bytes.slice(decoded.consumed..);
            if rest.len() > max_record_bytes {
                return Err(problem(
                    describe_record(position, max_record_bytes)?,
                    LONG_RECORD_HINT,
                ));
            }
        }
    }

    /// The line numbers of ascending positions. They are counted only when a message needs them.
    pub fn lines_at(&self, input: &Input, positions: &[u64]) -> Result<Vec<u64>> {
        let mut text = BufReader::with_capacity(BATCH_BYTES, plain_text(input, self.compression)?);
        let (mut lines, mut line, mut read, mut previous) = (Vec::new(), 1, 0, 0);
        for &position in positions {
            while read < position && !text.fill_buf()?.is_empty() {
                let length = text.buffer().len().min((position - read) as usize);
                for &byte in &text.buffer()[..length] {
                    line += u64::from(byte == b'\r' || (byte == b'\n' && previous != b'\r'));
                    previous = byte;
                }
                text.consume(length);
                read += length as u64;
            }
            lines.push(line);
        }
        Ok(lines)
    }
}

/// Unpacked, and in UTF-8 if a byte order mark says that it is UTF-16.
pub fn plain_text(input: &Input, compression: Compression) -> Result<Box<dyn Read>> {
    let unpacked = compression.reader(input.stream(0..u64::MAX))?;
    Ok(Box::new(
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(false)
            .build(unpacked),
    ))
}

/// Two neighbouring chunks ask about the same offset, so they meet exactly.
fn record_after(input: &Input, offset: u64, format: &mut Format) -> Result<u64> {
    if offset == 0 {
        return Ok(0);
    }
    for window in (offset..input.length()).step_by(SEARCH_WINDOW) {
        if let Some(found) = format.find_record(&input.read_up_to(window, SEARCH_WINDOW)?)? {
            return Ok(window + found as u64);
        }
    }
    Ok(input.length())
}
