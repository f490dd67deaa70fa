//! Numbers keep all their digits. Dates and times are strings, and bytes are Base64, as in Spark.

use base64::prelude::{BASE64_STANDARD, Engine};
use sqooner_sdk::{Batch, DataType, Field, text};

pub fn encode(fields: &[Field], batch: &Batch) -> Vec<u8> {
    let columns = fields.iter().zip(&batch.columns).enumerate().map(|(index, (field, column))| {
        let mut key = vec![if index == 0 { b'{' } else { b',' }];
        append_string(&mut key, &field.name);
        key.push(b':');
        (key, column.view(field.data_type))
    });
    let columns: Vec<_> = columns.collect();
    let mut out = Vec::new();
    for row in 0..batch.rows as usize {
        for (key, column) in &columns {
            out.extend_from_slice(key);
            match column.data_type {
                _ if column.is_null(row) => out.extend_from_slice(b"null"),
                DataType::Text => {
                    append_string(&mut out, &String::from_utf8_lossy(column.bytes(row)))
                }
                DataType::Binary => {
                    append_string(&mut out, &BASE64_STANDARD.encode(column.bytes(row)))
                }
                DataType::Date | DataType::Time | DataType::Datetime => {
                    out.push(b'"');
                    text::append(&mut out, column, row);
                    out.push(b'"');
                }
                _ => text::append(&mut out, column, row),
            }
        }
        out.extend_from_slice(b"}\n");
    }
    out
}

fn append_string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any string");
}
