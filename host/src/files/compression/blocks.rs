//! Hadoop's block framing of Snappy and LZ4, which has no header, trailer or checksum.
//!
//! A block is its uncompressed length followed by chunks, each prefixed with its compressed length.
//! Lengths are big-endian 32-bit integers. A block of length 0 has no chunks.

use std::io::{self, Cursor, Read, Write};

/// Hadoop's readers have a 256 KiB buffer for a chunk, which must also fit incompressible data.
const WRITE_BLOCK_BYTES: usize = 192 << 10;
/// The limit on one chunk, compressed or not. It bounds what a damaged length can allocate.
const MAX_CHUNK_BYTES: usize = 64 << 20;
/// Neither codec expands a byte to more than this.
const MAX_COMPRESSION_RATIO: usize = 255;
/// The first bytes of the LZ4 frame format and of the Snappy framing format, read as a length.
const FRAME_MAGIC_NUMBERS: [usize; 2] = [0x0422_4d18, 0xff06_0000];

#[derive(Clone, Copy)]
pub enum BlockCodec {
    Snappy,
    Lz4,
}

pub struct BlockWriter<W> {
    codec: BlockCodec,
    output: W,
}

impl<W> BlockWriter<W> {
    pub fn new(codec: BlockCodec, output: W) -> Self {
        Self { codec, output }
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let block = &bytes[..bytes.len().min(WRITE_BLOCK_BYTES)];
        let chunk = match self.codec {
            BlockCodec::Snappy => snap::raw::Encoder::new().compress_vec(block)?,
            BlockCodec::Lz4 => lz4_flex::block::compress(block),
        };
        let lengths = [block.len(), chunk.len()].map(|length| (length as u32).to_be_bytes());
        self.output.write_all(lengths.as_flattened())?;
        self.output.write_all(&chunk)?;
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Decompresses one chunk at a time, so a block may be of any length.
pub struct BlockReader<R> {
    codec: BlockCodec,
    input: R,
    /// The uncompressed bytes that the remaining chunks of the current block must supply.
    remaining_block_bytes: usize,
    decompressed: Cursor<Vec<u8>>,
}

impl<R: Read> BlockReader<R> {
    pub fn new(codec: BlockCodec, input: R) -> Self {
        Self { codec, input, remaining_block_bytes: 0, decompressed: Cursor::default() }
    }

    /// Reads `length` bytes, or fewer at the end of the input.
    fn read_up_to(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.input.by_ref().take(length as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Returns `None` at the end of the input.
    fn read_length(&mut self) -> io::Result<Option<usize>> {
        match <[u8; 4]>::try_from(self.read_up_to(4)?) {
            Ok(bytes) => Ok(Some(u32::from_be_bytes(bytes) as usize)),
            Err(bytes) if bytes.is_empty() => Ok(None),
            Err(_) => Err(create_truncation_error()),
        }
    }

    fn read_chunk(&mut self) -> io::Result<Vec<u8>> {
        let length = self.read_length()?.ok_or_else(create_truncation_error)?;
        if !(1..=MAX_CHUNK_BYTES).contains(&length) {
            return Err(io::Error::other(format!("invalid chunk length {length}")));
        }
        let chunk = self.read_up_to(length)?;
        if chunk.len() < length {
            return Err(create_truncation_error());
        }
        let max_length = length.saturating_mul(MAX_COMPRESSION_RATIO).min(MAX_CHUNK_BYTES);
        let mut output = vec![0; self.remaining_block_bytes.min(max_length)];
        let output_length = match self.codec {
            BlockCodec::Snappy => snap::raw::Decoder::new().decompress(&chunk, &mut output)?,
            BlockCodec::Lz4 => {
                lz4_flex::block::decompress_into(&chunk, &mut output).map_err(io::Error::other)?
            }
        };
        output.truncate(output_length);
        self.remaining_block_bytes -= output_length;
        Ok(output)
    }
}

impl<R: Read> Read for BlockReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decompressed.position() == self.decompressed.get_ref().len() as u64 {
            if self.remaining_block_bytes > 0 {
                self.decompressed = Cursor::new(self.read_chunk()?);
                continue;
            }
            let Some(block_length) = self.read_length()? else { return Ok(0) };
            if FRAME_MAGIC_NUMBERS.contains(&block_length) {
                return Err(io::Error::other(
                    "it is in the frame format of the command-line tools, not in Hadoop's block \
                     framing; decompress it first",
                ));
            }
            self.remaining_block_bytes = block_length;
        }
        self.decompressed.read(buffer)
    }
}

fn create_truncation_error() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "the file ends inside a block")
}
