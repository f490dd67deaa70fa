//! Decompresses the blocks of Avro and ORC, with a limit on the output.

use std::io::Read;

use anyhow::{Result, ensure};

/// Snappy's densest element encodes 64 bytes in 3.
const MAX_SNAPPY_RATIO: usize = 22;

/// Reads a streaming `decoder` to its end, which verifies the stream's checksum if it has one.
pub fn read_bounded(decoder: impl Read, max_length: usize) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    decoder.take(max_length as u64 + 1).read_to_end(&mut output)?;
    ensure!(output.len() <= max_length, "a block decompresses to more than {max_length} bytes");
    Ok(output)
}

/// Validates the length that a Snappy block declares, which its decoder allocates in advance.
pub fn check_snappy_length(block: &[u8], max_length: usize) -> Result<()> {
    let length = snap::raw::decompress_len(block)?;
    ensure!(
        length <= max_length.min(block.len() * MAX_SNAPPY_RATIO),
        "a Snappy block of {} bytes declares {length} decompressed bytes",
        block.len()
    );
    Ok(())
}

pub fn decompress_snappy(block: &[u8], max_length: usize) -> Result<Vec<u8>> {
    check_snappy_length(block, max_length)?;
    Ok(snap::raw::Decoder::new().decompress_vec(block)?)
}
