//! Compressed streams, as Hadoop's codecs read and write them.

mod blocks;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::str::FromStr;

use anyhow::{Context, Result};
use flate2::bufread::ZlibDecoder;
use serde::{Deserialize, Serialize};

use self::blocks::{BlockCodec, BlockReader, BlockWriter};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Gzip,
    Deflate,
    Bzip2,
    Snappy,
    Lz4,
    Zstd,
}

/// Each with its file ending and its names.
const ALL: [(Compression, &str, &str); 7] = [
    (Compression::Gzip, ".gz", "gzip"),
    (Compression::Deflate, ".deflate", "deflate default"),
    (Compression::Bzip2, ".bz2", "bzip2"),
    (Compression::Snappy, ".snappy", "snappy"),
    (Compression::Lz4, ".lz4", "lz4"),
    (Compression::Zstd, ".zst", "zstd zstandard"),
    (Compression::None, "", "none uncompressed"),
];

impl FromStr for Compression {
    type Err = anyhow::Error;

    /// A short name, or the class of one of Hadoop's codecs.
    fn from_str(typed: &str) -> Result<Self> {
        let class = typed.rsplit('.').next().unwrap_or(typed).to_lowercase();
        let found = ALL.iter().find(|(_, _, names)| {
            names.split(' ').any(|name| name == class.trim_end_matches("codec"))
        });
        found
            .map(|&(compression, ..)| compression)
            .context("the codecs are gzip, deflate, bzip2, snappy, lz4, zstd and none")
    }
}

impl Compression {
    pub fn of_file(name: &str) -> Self {
        let name = name.to_lowercase();
        ALL.iter().find(|(_, ending, _)| name.ends_with(ending)).map_or(Self::None, |found| found.0)
    }

    pub fn ending(self) -> &'static str {
        ALL.iter().find(|found| found.0 == self).map_or("", |found| found.1)
    }

    /// The stream ends when the writer is dropped, so `out` must be one that cannot fail.
    pub fn writer(self, out: impl Write + 'static) -> Result<Box<dyn Write>> {
        Ok(match self {
            Self::None => Box::new(out),
            Self::Gzip => Box::new(flate2::write::GzEncoder::new(out, Default::default())),
            Self::Deflate => Box::new(flate2::write::ZlibEncoder::new(out, Default::default())),
            Self::Bzip2 => Box::new(bzip2::write::BzEncoder::new(out, bzip2::Compression::best())),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, 0)?;
                encoder.include_checksum(true)?;
                Box::new(encoder.auto_finish())
            }
            Self::Snappy => Box::new(BlockWriter::new(BlockCodec::Snappy, out)),
            Self::Lz4 => Box::new(BlockWriter::new(BlockCodec::Lz4, out)),
        })
    }

    /// Decompresses all concatenated streams of `input`. A truncated stream, a wrong checksum and
    /// trailing bytes that are not a stream are read errors.
    pub fn reader(self, input: impl Read + 'static) -> Result<Box<dyn Read>> {
        let decoder: Box<dyn Read> = match self {
            Self::None => return Ok(Box::new(input)),
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
            Self::Deflate => {
                Box::new(MultiZlibDecoder(Some(ZlibDecoder::new(BufReader::new(input)))))
            }
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::new(input)?),
            Self::Snappy => Box::new(BlockReader::new(BlockCodec::Snappy, input)),
            Self::Lz4 => Box::new(BlockReader::new(BlockCodec::Lz4, input)),
        };
        Ok(Box::new(Decompressor { compression: self, decoder }))
    }

    /// Returns true if 0 bytes are a valid stream. The other codecs write a header even for no data.
    pub fn allows_empty_file(self) -> bool {
        matches!(self, Self::None | Self::Snappy | Self::Lz4)
    }
}

/// Reads concatenated zlib streams, as Hadoop's `DecompressorStream` does. `None` after the last.
struct MultiZlibDecoder<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for MultiZlibDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let length = decoder.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_next_stream = !decoder.get_mut().fill_buf()?.is_empty();
            let finished = self.0.take().filter(|_| has_next_stream);
            self.0 = finished.map(|decoder| ZlibDecoder::new(decoder.into_inner()));
        }
        Ok(0)
    }
}

/// Adds the codec to the errors of `decoder`.
struct Decompressor {
    compression: Compression,
    decoder: Box<dyn Read>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot decompress the {} stream", .compression.ending())]
struct DecompressionError {
    compression: Compression,
    source: io::Error,
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|source| {
            io::Error::other(DecompressionError { compression: self.compression, source })
        })
    }
}

#[cfg(test)]
mod tests;
