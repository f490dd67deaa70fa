//! Builds Avro container files byte by byte, including those that no library would write.

pub const SYNC_MARKER: &[u8; 16] = b"0123456789abcdef";

pub fn encode_long(value: i64) -> Vec<u8> {
    let mut remaining = ((value << 1) ^ (value >> 63)) as u64;
    let mut bytes = Vec::new();
    while remaining >= 0x80 {
        bytes.push(remaining as u8 | 0x80);
        remaining >>= 7;
    }
    bytes.push(remaining as u8);
    bytes
}

pub fn encode_longs(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|&value| encode_long(value)).collect()
}

pub fn encode_bytes(bytes: &[u8]) -> Vec<u8> {
    [&encode_long(bytes.len() as i64), bytes].concat()
}

/// Spells a record schema as Avro's Java library does. `fields` is the content of a JSON list.
pub fn build_schema(fields: &str) -> String {
    format!(r#"{{"type":"record","name":"r","fields":[{fields}]}}"#)
}

pub fn build_header(schema: &str, metadata: &[(&str, &str)]) -> Vec<u8> {
    let mut header = [&b"Obj\x01"[..], &encode_long(metadata.len() as i64 + 1)].concat();
    for (key, value) in metadata.iter().chain(&[("avro.schema", schema)]) {
        header.extend(encode_bytes(key.as_bytes()));
        header.extend(encode_bytes(value.as_bytes()));
    }
    [&header[..], &[0], SYNC_MARKER].concat()
}

pub fn build_block(record_count: i64, data: &[u8]) -> Vec<u8> {
    [&encode_long(record_count)[..], &encode_bytes(data), SYNC_MARKER].concat()
}

/// Returns a file with one uncompressed block.
pub fn build_file(fields: &str, metadata: &[(&str, &str)], records: &[Vec<u8>]) -> Vec<u8> {
    let block = build_block(records.len() as i64, &records.concat());
    [build_header(&build_schema(fields), metadata), block].concat()
}
