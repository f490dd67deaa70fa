//! Avro container files.

use std::collections::HashSet;

use anyhow::{Result, bail};
use arrow_array::ArrayRef;
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::format::AvroBinaryFormat;
use arrow_avro::writer::{Encoder as RecordEncoder, WriterBuilder};
use arrow_schema::{DataType as Arrow, Field as ArrowField, SchemaRef, TimeUnit};
use serde_json::json;

use super::portable::{portable, schema};
use super::{Encoder, Flavor, NullColumn, insert_null_arrays, insert_null_fields};
use crate::files::read::columnar::avro::container::{CODEC_KEY, Header, SCHEMA_KEY};
use crate::files::{Compression, names};
use crate::plugin::Count;
use crate::plugin::wit::Field;

pub struct Avro {
    record_encoder: RecordEncoder,
    schema: SchemaRef,
    header: Header,
    /// The encoded header, until the first bytes of the file are returned.
    unwritten_header: Option<Vec<u8>>,
}

impl Avro {
    pub fn open(
        table: &str,
        fields: &[Field],
        null_columns: &[NullColumn],
        compression: Compression,
        flavor: Flavor,
    ) -> Result<Self> {
        let codec = match compression {
            Compression::None => "null",
            Compression::Gzip | Compression::Deflate => "deflate",
            Compression::Snappy => "snappy",
            Compression::Bzip2 => "bzip2",
            Compression::Zstd => "zstandard",
            Compression::Lz4 => bail!("Avro has no lz4; choose deflate, bzip2, snappy or zstd"),
        };
        let mut taken = HashSet::new();
        let legal_names = fields.iter().map(|field| {
            let clean = names::cleaned(&field.name);
            let mut candidates =
                [clean.clone()].into_iter().chain((2..).map(|number| format!("{clean}{number}")));
            candidates
                .find(|name| taken.insert(name.to_lowercase()))
                .expect("numbers do not run out")
        });
        let mut schema = schema(legal_names, fields);
        if flavor == Flavor::Hive {
            let stored = schema.fields().iter().map(|field| match field.data_type() {
                Arrow::Timestamp(..) => {
                    Arrow::Timestamp(TimeUnit::Millisecond, Some("+00:00".into()))
                }
                same => same.clone(),
            });
            let stored =
                fields.iter().zip(stored).map(|(field, of)| ArrowField::new(&field.name, of, true));
            schema.fields = stored.collect();
        }
        let members = schema.fields().iter().zip(fields).map(|(stored, field)| {
            json!({"name": stored.name(), "type": ["null", avro_type(stored.data_type())], "default": null, "columnName": field.name})
        });
        let mut members: Vec<_> = members.collect();
        // Avro's null type resolves to any nullable type of the table's schema.
        for (index, field) in null_columns {
            members.insert(*index, json!({"name": field.name(), "type": "null", "default": null}));
            insert_null_fields(&mut schema, &[(*index, field.clone().with_data_type(Arrow::Null))]);
        }
        let record = json!({"type": "record", "name": names::cleaned(table), "fields": members, "tableName": table});
        let metadata = [(SCHEMA_KEY, record.to_string()), (CODEC_KEY, codec.to_owned())];
        let header = Header::new(metadata.map(|(key, value)| (key.into(), value.into())).into());
        let unwritten_header = Some(header.encode());
        schema.metadata.insert(SCHEMA_METADATA_KEY.to_owned(), record.to_string());
        let record_encoder =
            WriterBuilder::new(schema.clone()).build_encoder::<AvroBinaryFormat>()?;
        Ok(Self { record_encoder, schema: schema.into(), header, unwritten_header })
    }
}

fn avro_type(portable: &Arrow) -> serde_json::Value {
    match *portable {
        Arrow::Boolean => json!("boolean"),
        Arrow::Int8 | Arrow::Int16 | Arrow::Int32 => json!("int"),
        Arrow::Int64 => json!("long"),
        Arrow::Float32 => json!("float"),
        Arrow::Float64 => json!("double"),
        Arrow::Decimal128(precision, scale) => {
            json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
        }
        Arrow::Date32 => json!({"type": "int", "logicalType": "date"}),
        Arrow::Timestamp(TimeUnit::Millisecond, _) => {
            json!({"type": "long", "logicalType": "timestamp-millis"})
        }
        Arrow::Timestamp(..) => json!({"type": "long", "logicalType": "local-timestamp-micros"}),
        Arrow::Binary => json!("bytes"),
        _ => json!("string"),
    }
}

impl Encoder for Avro {
    fn encode(&mut self, columns: &[ArrayRef]) -> Result<Vec<u8>> {
        self.record_encoder
            .encode(&portable(&self.schema, &insert_null_arrays(&self.schema, columns))?)?;
        let records = self.record_encoder.flush();
        let block = self.header.encode_block(records.len(), records.bytes())?;
        Ok(match self.unwritten_header.take() {
            Some(header) => [header, block].concat(),
            None => block,
        })
    }

    fn finish(self: Box<Self>) -> Result<(Vec<u8>, Vec<Count>)> {
        Ok((self.unwritten_header.unwrap_or_default(), Vec::new()))
    }
}
