//! Avro records are copied as bytes, under the header metadata that readers interpret them by.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::{Output, Source};
use crate::files::read::DataFile;
use crate::files::read::columnar::avro::RecordReader;
use crate::files::read::columnar::avro::container::{CODEC_KEY, Header};

const BLOCK_BYTES: usize = 512 << 10;

/// Returns true if the records of both files mean the same under one header.
pub fn have_same_metadata(a: &DataFile, b: &DataFile) -> Result<bool> {
    let [mut a, mut b] = [read_metadata(a)?, read_metadata(b)?];
    a.remove(CODEC_KEY);
    b.remove(CODEC_KEY);
    Ok(a == b)
}

pub fn copy(sources: Vec<Source>, output: &mut Output) -> Result<()> {
    let header = Header::new(read_metadata(sources[0].file)?);
    output.write(header.encode())?;
    for source in sources {
        let location = &source.file.location;
        copy_records(source, &header, output).with_context(|| format!("cannot copy {location}"))?;
    }
    Ok(())
}

fn copy_records(source: Source, header: &Header, output: &mut Output) -> Result<()> {
    let mut reader = RecordReader::open(&source.file.location.open()?)?;
    let mut excluded = source.left_out;
    let mut next_excluded = excluded.next().transpose()?;
    let mut block = Vec::new();
    let mut record_count = 0;
    for row in 0.. {
        let Some(record) = reader.read_record()? else { break };
        if next_excluded.as_ref().is_some_and(|extent| extent.start == row) {
            next_excluded = excluded.next().transpose()?;
            continue;
        }
        block.extend_from_slice(record);
        record_count += 1;
        if block.len() >= BLOCK_BYTES {
            output.write(header.encode_block(std::mem::take(&mut record_count), &block)?)?;
            block.clear();
        }
    }
    output.write(header.encode_block(record_count, &block)?)
}

fn read_metadata(file: &DataFile) -> Result<BTreeMap<String, Vec<u8>>> {
    let read =
        || anyhow::Ok(RecordReader::open(&file.location.open()?)?.get_header().metadata.clone());
    read().with_context(|| format!("cannot read {}", file.location))
}
