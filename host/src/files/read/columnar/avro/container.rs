//! The framing of Avro container files: a header, then compressed blocks of encoded records.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};

use anyhow::{Context, Result, bail, ensure};

use crate::files::read::columnar::codec::{decompress_snappy, read_bounded};
use crate::files::read::columnar::varint::{read_zigzag, write_zigzag};
use crate::fs::{Input, Stream};

pub const SCHEMA_KEY: &str = "avro.schema";
pub const CODEC_KEY: &str = "avro.codec";
const MAGIC: &[u8; 4] = b"Obj\x01";
/// Avro has no checksum for its header. A sync marker with this prefix continues with one.
const CHECKSUM_SYNC_PREFIX: &[u8; 4] = b"SQN1";
/// The limit of Avro's Java library.
const MAX_BLOCK_LENGTH: usize = i32::MAX as usize;

type SyncMarker = [u8; 16];

pub struct Header {
    pub metadata: BTreeMap<String, Vec<u8>>,
    sync_marker: SyncMarker,
}

impl Header {
    /// Creates the header of a new file.
    pub fn new(metadata: BTreeMap<String, Vec<u8>>) -> Self {
        let mut header = Self { metadata, sync_marker: fastrand::u128(..).to_le_bytes() };
        let checksum = header.compute_checksum();
        header.sync_marker[..4].copy_from_slice(CHECKSUM_SYNC_PREFIX);
        header.sync_marker[4..8].copy_from_slice(&checksum);
        header
    }

    fn read(stream: &mut impl Read) -> Result<Self> {
        ensure!(&read_array(stream)? == MAGIC, "the magic is missing");
        let mut metadata = BTreeMap::new();
        loop {
            let entry_count = read_zigzag(stream)?;
            if entry_count == 0 {
                break;
            }
            if entry_count < 0 {
                let _byte_count = read_zigzag(stream)?;
            }
            for _ in 0..entry_count.unsigned_abs() {
                metadata.insert(String::from_utf8(read_bytes(stream)?)?, read_bytes(stream)?);
            }
        }
        let header = Self { metadata, sync_marker: read_array(stream)? };
        if let Some(checksum) = header.sync_marker.strip_prefix(CHECKSUM_SYNC_PREFIX) {
            ensure!(checksum.starts_with(&header.compute_checksum()), "CRC-32 mismatch");
        }
        Ok(header)
    }

    pub fn encode(&self) -> Vec<u8> {
        [MAGIC, &self.encode_metadata()[..], &self.sync_marker].concat()
    }

    /// Compresses `record_count` encoded records, and frames them as one block.
    pub fn encode_block(&self, record_count: usize, records: &[u8]) -> Result<Vec<u8>> {
        let mut block = Vec::new();
        // Java's reader takes an empty block for the end of the file.
        if record_count == 0 {
            return Ok(block);
        }
        write_zigzag(&mut block, record_count as i64);
        match self.get_codec() {
            b"null" => write_bytes(&mut block, records),
            codec => write_bytes(&mut block, &compress_block(codec, records)?),
        }
        block.extend(self.sync_marker);
        Ok(block)
    }

    fn get_codec(&self) -> &[u8] {
        self.metadata.get(CODEC_KEY).map_or(b"null", Vec::as_slice)
    }

    fn encode_metadata(&self) -> Vec<u8> {
        let mut output = Vec::new();
        write_zigzag(&mut output, self.metadata.len() as i64);
        for (key, value) in &self.metadata {
            write_bytes(&mut output, key.as_bytes());
            write_bytes(&mut output, value);
        }
        write_zigzag(&mut output, 0);
        output
    }

    fn compute_checksum(&self) -> [u8; 4] {
        crc32fast::hash(&self.encode_metadata()).to_be_bytes()
    }
}

pub struct Block {
    pub record_count: u64,
    /// The encoded records, decompressed.
    pub data: Vec<u8>,
}

pub struct BlockReader {
    pub header: Header,
    stream: BufReader<Stream>,
}

impl BlockReader {
    pub fn open(input: &Input) -> Result<Self> {
        let mut stream = BufReader::new(input.stream(0..u64::MAX));
        let header = Header::read(&mut stream).context("invalid Avro header")?;
        ensure!(
            input.tail(header.sync_marker.len())? == header.sync_marker[..],
            "the file is truncated: it does not end with its sync marker"
        );
        Ok(Self { header, stream })
    }

    /// Returns `None` at the end of the file.
    pub fn read_block(&mut self) -> Result<Option<Block>> {
        if self.stream.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let record_count = read_zigzag(&mut self.stream)?;
        let stored = read_bytes(&mut self.stream)?;
        ensure!(
            read_array(&mut self.stream)? == self.header.sync_marker,
            "the sync marker does not follow the block"
        );
        let data = decompress_block(self.header.get_codec(), stored)?;
        ensure!(
            (0..=data.len() as i64).contains(&record_count),
            "the block declares {record_count} records in {} bytes",
            data.len()
        );
        Ok(Some(Block { record_count: record_count as u64, data }))
    }
}

fn compress_block(codec: &[u8], data: &[u8]) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    match codec {
        b"deflate" => {
            flate2::bufread::DeflateEncoder::new(data, Default::default())
                .read_to_end(&mut output)?;
        }
        b"bzip2" => {
            bzip2::bufread::BzEncoder::new(data, Default::default()).read_to_end(&mut output)?;
        }
        b"xz" => {
            liblzma::bufread::XzEncoder::new(data, 6).read_to_end(&mut output)?;
        }
        b"snappy" => {
            output = snap::raw::Encoder::new().compress_vec(data)?;
            output.extend(crc32fast::hash(data).to_be_bytes());
        }
        b"zstandard" => {
            let mut encoder = zstd::Encoder::new(&mut output, 0)?;
            encoder.include_checksum(true)?;
            encoder.write_all(data)?;
            encoder.finish()?;
        }
        _ => bail!("unsupported Avro codec `{}`", codec.escape_ascii()),
    }
    Ok(output)
}

fn decompress_block(codec: &[u8], stored: Vec<u8>) -> Result<Vec<u8>> {
    let compressed = &stored[..];
    let decoder: Box<dyn Read> = match codec {
        b"null" => return Ok(stored),
        b"deflate" => Box::new(flate2::bufread::DeflateDecoder::new(compressed)),
        b"bzip2" => Box::new(bzip2::bufread::MultiBzDecoder::new(compressed)),
        b"xz" => Box::new(liblzma::bufread::XzDecoder::new(compressed)),
        b"zstandard" => Box::new(zstd::Decoder::with_buffer(compressed)?),
        b"snappy" => {
            let (block, checksum) = compressed.split_last_chunk().context("the CRC is missing")?;
            let data = decompress_snappy(block, MAX_BLOCK_LENGTH)?;
            ensure!(crc32fast::hash(&data) == u32::from_be_bytes(*checksum), "CRC-32 mismatch");
            return Ok(data);
        }
        _ => bail!("unsupported Avro codec `{}`", codec.escape_ascii()),
    };
    read_bounded(decoder, MAX_BLOCK_LENGTH)
}

/// Reads a length-prefixed value. The buffer grows with the bytes read, not with the prefix.
fn read_bytes(stream: &mut impl Read) -> Result<Vec<u8>> {
    let length = read_zigzag(stream)?;
    ensure!((0..=MAX_BLOCK_LENGTH as i64).contains(&length), "invalid length {length}");
    let mut bytes = Vec::new();
    let actual = stream.take(length as u64).read_to_end(&mut bytes)?;
    ensure!(actual as i64 == length, "{length} bytes are declared, but only {actual} remain");
    Ok(bytes)
}

fn read_array<const LENGTH: usize>(stream: &mut impl Read) -> Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    stream.read_exact(&mut bytes).context("unexpected end of file")?;
    Ok(bytes)
}

pub(super) fn write_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    write_zigzag(output, bytes.len() as i64);
    output.reserve(bytes.len() + size_of::<SyncMarker>());
    output.extend_from_slice(bytes);
}
