//! Reads the ORC metadata that orc-rust does not expose, and validates what it trusts.

use anyhow::{Context, Result, bail, ensure};
use orc_rust::proto::CompressionKind;
use orc_rust::proto::r#type::Kind as TypeKind;
use orc_rust::stripe::StripeMetadata;
use prost::Message;

use crate::files::read::columnar::MAX_NESTING_DEPTH;
use crate::files::read::columnar::codec::{check_snappy_length, decompress_snappy, read_bounded};
use crate::fs::Input;
use crate::problem::problem;

/// The length in a chunk's header has 23 bits.
const MAX_BLOCK_SIZE: u64 = 1 << 23;
const DEFAULT_BLOCK_SIZE: u64 = 256 << 10;
/// The limit of ORC's Java reader.
const MAX_FOOTER_LENGTH: usize = 1 << 30;

#[derive(Message)]
struct PostScript {
    #[prost(uint64, tag = "1")]
    footer_length: u64,
    #[prost(int32, tag = "2")]
    compression: i32,
    #[prost(uint64, optional, tag = "3")]
    compression_block_size: Option<u64>,
    #[prost(uint64, tag = "5")]
    metadata_length: u64,
}

#[derive(Message)]
pub struct Footer {
    #[prost(message, repeated, tag = "4")]
    pub types: Vec<Type>,
    /// 0 is the Java library.
    #[prost(uint32, tag = "9")]
    pub writer: u32,
    #[prost(bytes = "vec", tag = "10")]
    encryption: Vec<u8>,
    #[prost(int32, tag = "11")]
    pub calendar: i32,
}

#[derive(Message)]
pub struct Type {
    #[prost(int32, tag = "1")]
    kind: i32,
    #[prost(uint32, repeated, tag = "2")]
    subtypes: Vec<u32>,
    #[prost(message, repeated, tag = "7")]
    pub attributes: Vec<Attribute>,
}

#[derive(Message)]
pub struct Attribute {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<Stream>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<ColumnEncoding>,
    #[prost(string, tag = "3")]
    pub writer_timezone: String,
}

#[derive(Message)]
pub struct Stream {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub column: u32,
    #[prost(uint64, tag = "3")]
    pub length: u64,
}

#[derive(Message)]
pub struct ColumnEncoding {
    #[prost(int32, tag = "1")]
    pub kind: i32,
    #[prost(uint32, tag = "2")]
    pub dictionary_size: u32,
}

/// The compression of a file's streams and footers, each of which is a sequence of chunks.
#[derive(Clone, Copy)]
pub struct Codec {
    kind: CompressionKind,
    block_size: usize,
}

impl Codec {
    /// Frames `bytes` as chunks that are stored without compression.
    pub fn frame_chunks(self, bytes: &[u8]) -> Vec<u8> {
        let header_length = if self.kind == CompressionKind::None { 0 } else { 3 };
        let chunks = bytes.chunks(DEFAULT_BLOCK_SIZE as usize).flat_map(|chunk| {
            let header = ((chunk.len() as u32) << 1 | 1).to_le_bytes();
            [&header[..header_length], chunk].concat()
        });
        chunks.collect()
    }

    /// Validates the chunk lengths of `stream` without decompressing it.
    pub fn check_stream(self, mut stream: &[u8]) -> Result<()> {
        while !stream.is_empty() {
            let (chunk, is_compressed) = self.read_chunk(&mut stream)?;
            if is_compressed && self.kind == CompressionKind::Snappy {
                check_snappy_length(chunk, MAX_BLOCK_SIZE as usize)?;
            }
        }
        Ok(())
    }

    fn decompress_footer(self, mut stream: &[u8]) -> Result<Vec<u8>> {
        let mut output = Vec::new();
        while !stream.is_empty() {
            match self.read_chunk(&mut stream)? {
                (chunk, true) => output.extend(self.decompress_chunk(chunk)?),
                (chunk, false) => output.extend_from_slice(chunk),
            }
            ensure!(
                output.len() <= MAX_FOOTER_LENGTH,
                "the footer exceeds {MAX_FOOTER_LENGTH} bytes"
            );
        }
        Ok(output)
    }

    /// Returns the next chunk's bytes, and whether they are compressed.
    fn read_chunk<'a>(self, stream: &mut &'a [u8]) -> Result<(&'a [u8], bool)> {
        if self.kind == CompressionKind::None {
            return Ok((std::mem::take(stream), false));
        }
        let Some(&[low, middle, high]) = stream.split_off(..3) else {
            bail!("a compressed chunk's header is truncated")
        };
        let header = u32::from_le_bytes([low, middle, high, 0]) as usize;
        let length = header >> 1;
        let chunk = stream.split_off(..length);
        let chunk =
            chunk.with_context(|| format!("a chunk of {length} bytes exceeds its stream"))?;
        Ok((chunk, header & 1 == 0))
    }

    fn decompress_chunk(self, chunk: &[u8]) -> Result<Vec<u8>> {
        let max_length = MAX_BLOCK_SIZE as usize;
        Ok(match self.kind {
            CompressionKind::None => chunk.to_vec(),
            CompressionKind::Zlib => {
                read_bounded(flate2::bufread::DeflateDecoder::new(chunk), max_length)?
            }
            CompressionKind::Zstd => read_bounded(zstd::Decoder::with_buffer(chunk)?, max_length)?,
            CompressionKind::Snappy => decompress_snappy(chunk, max_length)?,
            CompressionKind::Lzo => lzokay_native::decompress_all_bounded(chunk, max_length)?,
            CompressionKind::Lz4 => {
                let mut output = vec![0; self.block_size];
                let length = lz4_flex::block::decompress_into(chunk, &mut output)?;
                output.truncate(length);
                output
            }
        })
    }
}

pub fn read_footer(input: &Input) -> Result<(Codec, Footer)> {
    let tail = input.tail(256)?;
    let (&postscript_length, before) = tail.split_last().context("the file is empty")?;
    let postscript_start = before.len().checked_sub(postscript_length.into());
    let postscript =
        PostScript::decode(&before[postscript_start.context("the postscript is truncated")?..])?;
    let block_size = postscript.compression_block_size.unwrap_or(DEFAULT_BLOCK_SIZE);
    let kind = CompressionKind::try_from(postscript.compression)
        .ok()
        .with_context(|| format!("unsupported ORC codec {}", postscript.compression))?;
    ensure!(
        kind != CompressionKind::Lz4 || block_size <= MAX_BLOCK_SIZE,
        "invalid compression block size {block_size}"
    );
    let codec = Codec { kind, block_size: block_size as usize };

    let footer_end = input.length() - 1 - u64::from(postscript_length);
    let footer_start = footer_end.checked_sub(postscript.footer_length);
    let footer_start = footer_start.context("the footer's length exceeds the file's")?;
    let statistics_start = footer_start.checked_sub(postscript.metadata_length);
    let statistics_start = statistics_start.context("the statistics' length exceeds the file's")?;
    let bytes = input.read_exactly(statistics_start, (footer_end - statistics_start) as usize)?;
    let (statistics, footer) = bytes.split_at(postscript.metadata_length as usize);
    codec.check_stream(statistics)?;
    let footer = Footer::decode(&codec.decompress_footer(footer)?[..])?;
    let root_kind = footer.types.first().map(|root| root.kind);
    ensure!(root_kind == Some(TypeKind::Struct as i32), "the schema is not a struct of columns");
    check_type_tree(&footer.types, 0, 0)?;
    if !footer.encryption.is_empty() {
        return Err(problem(
            "the file has encrypted columns, of which only masked values can be read",
            "copy the rows to a table without column encryption",
        ));
    }
    Ok((codec, footer))
}

/// Checks that the types from `index` on are in depth-first order, which excludes cycles.
/// Returns the index after the subtree.
fn check_type_tree(types: &[Type], index: usize, depth: usize) -> Result<usize> {
    ensure!(depth <= MAX_NESTING_DEPTH, "the schema nests more than {MAX_NESTING_DEPTH} levels");
    let mut next_index = index + 1;
    for &subtype in &types[index].subtypes {
        ensure!(
            subtype as usize == next_index && next_index < types.len(),
            "type {index} has the invalid subtype {subtype}"
        );
        next_index = check_type_tree(types, next_index, depth + 1)?;
    }
    Ok(next_index)
}

impl StripeFooter {
    /// Decodes the footer of `stripe`, and checks that its streams fill the stripe.
    pub fn parse(stored: &[u8], codec: Codec, stripe: &StripeMetadata) -> Result<Self> {
        let footer = Self::decode(&codec.decompress_footer(stored)?[..])?;
        let actual: u128 = footer.streams.iter().map(|stream| u128::from(stream.length)).sum();
        let expected = u128::from(stripe.index_length()) + u128::from(stripe.data_length());
        ensure!(actual == expected, "the streams take {actual} bytes of the stripe's {expected}");
        Ok(footer)
    }
}
