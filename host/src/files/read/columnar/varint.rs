//! The variable-length integers of Avro and of Thrift's compact protocol.

use std::io::Read;

use anyhow::{Context, Result, bail};

pub fn read_byte(input: &mut impl Read) -> Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).context("unexpected end of data")?;
    Ok(byte[0])
}

pub fn read_unsigned(input: &mut impl Read) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = read_byte(input)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    bail!("a variable-length integer exceeds 10 bytes")
}

pub fn read_zigzag(input: &mut impl Read) -> Result<i64> {
    let encoded = read_unsigned(input)?;
    Ok((encoded >> 1) as i64 ^ -((encoded & 1) as i64))
}

pub fn write_zigzag(output: &mut Vec<u8>, value: i64) {
    let mut encoded = ((value << 1) ^ (value >> 63)) as u64;
    while encoded >= 0x80 {
        output.push(encoded as u8 | 0x80);
        encoded >>= 7;
    }
    output.push(encoded as u8);
}

/// Advances `input` by a `length` that the file declared.
pub fn skip_bytes(input: &mut &[u8], length: u64) -> Result<()> {
    *input = input.get(length as usize..).with_context(|| {
        format!("a value declares {length} bytes, but only {} remain", input.len())
    })?;
    Ok(())
}
