//! Gives orc-rust a stripe's validated streams, some of which are replaced.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_schema::{DataType as Arrow, Schema};
use bytes::Bytes;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::column_encoding::Kind as EncodingKind;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::stripe::{Stripe, StripeMetadata};

use super::metadata::{Codec, StripeFooter};
use super::timestamps::{NANOS_TYPE, encode_zeros};
use crate::files::read::columnar::BATCH_ROWS;
use crate::fs::{Input, Stream};

/// Field 3 of a stripe footer, the writer's zone, with the value `UTC`. Protocol Buffers keep the
/// last occurrence of a field, so appending this disables orc-rust's own zone conversion.
const UTC_ZONE_FIELD: &[u8] = b"\x1a\x03UTC";

pub struct StripeInput<'a> {
    pub footer: StripeFooter,
    stripe: &'a StripeMetadata,
    input: &'a Input,
    codec: Codec,
    /// By the offset and length of the stored bytes.
    replacements: HashMap<(u64, u64), Bytes>,
}

impl<'a> StripeInput<'a> {
    pub fn open(input: &'a Input, codec: Codec, stripe: &'a StripeMetadata) -> Result<Self> {
        let stored = input.read_exactly(stripe.footer_offset(), stripe.footer_length() as usize)?;
        let footer = StripeFooter::parse(&stored, codec, stripe)?;
        let in_utc = [&stored[..], &codec.frame_chunks(UTC_ZONE_FIELD)].concat();
        let footer_range = (stripe.footer_offset(), stripe.footer_length());
        let replacements = HashMap::from([(footer_range, in_utc.into())]);
        Ok(Self { footer, stripe, input, codec, replacements })
    }

    /// Loads the streams of the top-level columns `column_ids`, and returns their decoder.
    pub fn open_decoder(
        &mut self,
        metadata: &FileMetadata,
        column_ids: &[usize],
    ) -> Result<NaiveStripeDecoder> {
        let row_count = self.stripe.number_of_rows();
        for &id in column_ids {
            let encoding = self.footer.columns.get(id).context("a column has no encoding")?;
            let size = u64::from(encoding.dictionary_size);
            ensure!(size <= row_count, "a dictionary declares {size} values for {row_count} rows");
        }
        let root = metadata.root_data_type();
        let projected = root.project(&ProjectionMask::roots(root, column_ids.iter().copied()));
        let projected_schema = projected.create_arrow_schema(&HashMap::new());
        let fields = projected_schema.fields().iter().map(|field| match field.data_type() {
            Arrow::Timestamp(..) => field.as_ref().clone().with_data_type(NANOS_TYPE),
            _ => field.as_ref().clone(),
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let stripe_metadata = self.stripe;
        let stripe = Stripe::new(self, metadata, &projected, stripe_metadata)?;
        Ok(NaiveStripeDecoder::new(stripe, schema, BATCH_ROWS)?)
    }

    /// Makes later decoders read zeros from the `DATA` streams of `column_ids`.
    pub fn replace_data_with_zeros(&mut self, column_ids: &[usize]) -> Result<()> {
        let mut offset = self.stripe.offset();
        for stream in &self.footer.streams {
            let id = stream.column as usize;
            if stream.kind == StreamKind::Data as i32
                && stream.length > 0
                && column_ids.contains(&id)
            {
                let row_count = self.stripe.number_of_rows().try_into();
                let is_version_2 = self.footer.columns[id].kind >= EncodingKind::DirectV2 as i32;
                let zeros = encode_zeros(row_count.context("too many rows")?, is_version_2);
                let framed = self.codec.frame_chunks(&zeros).into();
                self.replacements.insert((offset, stream.length), framed);
            }
            offset += stream.length;
        }
        Ok(())
    }
}

impl ChunkReader for StripeInput<'_> {
    type T = Stream;

    fn len(&self) -> u64 {
        self.input.length()
    }

    fn get_read(&self, start: u64) -> io::Result<Stream> {
        self.input.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        if let Some(replacement) = self.replacements.get(&(start, length)) {
            return Ok(replacement.clone());
        }
        let stream = self.input.get_bytes(start, length)?;
        self.codec.check_stream(&stream).map_err(io::Error::other)?;
        Ok(stream)
    }
}

impl ChunkReader for Input {
    type T = Stream;

    fn len(&self) -> u64 {
        self.length()
    }

    fn get_read(&self, start: u64) -> io::Result<Stream> {
        Ok(self.stream(start..u64::MAX))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.read_exactly(start, length as usize).map_err(io::Error::other)
    }
}
