//! Decodes Avro container files.

pub mod container;
mod records;
mod table_schema;

use anyhow::{Context, Result, ensure};
use arrow_avro::reader::{Decoder, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use arrow_schema::{DataType as Arrow, Schema, SchemaRef};
pub use records::RecordReader;
use serde_json::Value as Json;

use self::container::SCHEMA_KEY;
use self::table_schema::Resolution;
use super::conventions::{Conventions, TimeEncoding, Writer};
use super::{BATCH_BYTES, BATCH_ROWS, DecodedBatch, DecodedBatches, DecodedColumn};
use crate::fs::Input;

/// Selects schema 0 in the framing that arrow-avro's `Decoder` expects before each record.
const RECORD_PREFIX: [u8; 5] = [0; 5];
/// The precision of a decimal that declares none.
const DEFAULT_PRECISION: u64 = 38;

pub struct AvroFile {
    /// The schema that records are decoded with.
    schema: Json,
    conventions: Conventions,
    resolution: Resolution,
}

impl AvroFile {
    pub(super) fn open(input: &Input) -> Result<Self> {
        let reader = RecordReader::open(input)?;
        let entries = reader.get_header().metadata.iter();
        let metadata =
            entries.map(|(key, value)| (key.clone(), String::from_utf8_lossy(value).into_owned()));
        let mut conventions =
            Conventions { metadata: metadata.collect(), writer: Writer::Standard };
        let mut schema = reader.schema;
        normalize_logical_types(&mut schema)?;
        // Avro's Java library always serializes a schema with this start.
        let json = conventions.get_value(SCHEMA_KEY).unwrap_or_default();
        if schema.get("tableName").is_some() && !conventions.is_from_sqoop() {
            conventions.writer = Writer::Sqooner;
        } else if json.starts_with(r#"{"type":"record","name":"#) {
            conventions.writer = Writer::Java;
        }
        Ok(Self { schema, conventions, resolution: Resolution::default() })
    }

    /// Makes the file's columns those that Hive reads with the reader schema `table_schema`.
    pub(super) fn apply_table_schema(&mut self, table_schema: &Json) -> Result<()> {
        let mut table_schema = table_schema.clone();
        normalize_logical_types(&mut table_schema)?;
        self.resolution = table_schema::resolve_schema(&mut self.schema, &table_schema)?;
        if self.conventions.writer != Writer::Sqooner {
            self.conventions.writer = Writer::HiveTable;
        }
        Ok(())
    }

    /// Sqoop and Sqooner store a column's name in `columnName`, since Avro restricts field names.
    pub(super) fn get_column_names(&self) -> Vec<String> {
        let fields = self.schema["fields"].as_array().into_iter().flatten();
        let names = fields.map(|field| field["columnName"].as_str().or(field["name"].as_str()));
        names.map(|name| name.unwrap_or_default().to_owned()).collect()
    }

    pub(super) fn build_arrow_schema(&self) -> Result<SchemaRef> {
        let schema = self.build_decoder()?.schema();
        Ok(self.conventions.label_zones(&schema, |index| get_time_encoding(&schema, index)))
    }

    pub(super) fn read_records<'a>(
        &'a self,
        input: &Input,
        indexes: &'a [usize],
    ) -> Result<DecodedBatches<'a>> {
        let mut reader = RecordReader::open(input)?;
        let mut decoder = self.build_decoder()?;
        let schema = decoder.schema();
        let quirks = indexes
            .iter()
            .map(|&index| self.conventions.get_quirks(get_time_encoding(&schema, index)));
        let quirks = quirks.collect::<Result<Vec<_>>>()?;
        let mut read_batch = move || {
            let framed = self.read_framed_records(&mut reader)?;
            ensure!(decoder.decode(&framed)? == framed.len(), "an Avro record is incomplete");
            let Some(batch) = decoder.flush()? else { return Ok(None) };
            let columns = indexes.iter().zip(&quirks).map(|(&index, quirks)| {
                let array = self.resolution.coerce_column(index, batch.column(index))?;
                Ok(DecodedColumn { array, quirks: quirks.clone(), rounded_count: 0 })
            });
            let columns = columns.collect::<Result<_>>()?;
            Ok(Some(DecodedBatch { row_count: batch.num_rows(), columns }))
        };
        Ok(Box::new(std::iter::from_fn(move || read_batch().transpose())))
    }

    /// Reads one batch of records, each with its prefix and the defaults of the fields it lacks.
    fn read_framed_records(&self, reader: &mut RecordReader) -> Result<Vec<u8>> {
        let mut framed = Vec::new();
        for _ in 0..BATCH_ROWS {
            let Some(record) = reader.read_record()? else { break };
            framed.extend_from_slice(&RECORD_PREFIX);
            framed.extend_from_slice(record);
            framed.extend_from_slice(&self.resolution.encoded_defaults);
            if framed.len() >= BATCH_BYTES {
                break;
            }
        }
        Ok(framed)
    }

    fn build_decoder(&self) -> Result<Decoder> {
        let mut store = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
        store.set(Fingerprint::Id(0), AvroSchema::new(self.schema.to_string()))?;
        let builder = ReaderBuilder::new().with_batch_size(BATCH_ROWS);
        builder.with_writer_schema_store(store).build_decoder().context("invalid Avro schema")
    }
}

fn get_time_encoding(schema: &Schema, index: usize) -> Option<TimeEncoding> {
    match schema.field(index).data_type() {
        Arrow::Date32 => Some(TimeEncoding::AvroDate),
        Arrow::Timestamp(_, Some(_)) => Some(TimeEncoding::AvroInstant),
        _ => None,
    }
}

/// Returns `long` for both `"long"` and `{"type": "long"}`.
fn get_type_name(schema: &Json) -> Option<&str> {
    schema.as_str().or(schema["type"].as_str())
}

/// Rewrites the spellings that Hive accepts, and that arrow-avro would silently ignore.
fn normalize_logical_types(schema: &mut Json) -> Result<()> {
    if let Json::Array(items) = schema {
        return items.iter_mut().try_for_each(normalize_logical_types);
    }
    let Json::Object(attributes) = schema else { return Ok(()) };
    for key in ["type", "fields", "items", "values"] {
        attributes.get_mut(key).map_or(Ok(()), normalize_logical_types)?;
    }
    let logical_type = attributes.get("logicalType").and_then(Json::as_str).map(str::to_lowercase);
    let numeric_keys: &[&str] = match logical_type.as_deref() {
        Some("decimal") => &["precision", "scale"],
        Some("char" | "varchar") => &["maxLength"],
        // arrow-avro would turn the text into 16 bytes.
        Some("uuid") => {
            attributes.remove("logicalType");
            return Ok(());
        }
        _ => return Ok(()),
    };
    for &key in numeric_keys {
        if let Some(value) = attributes.get_mut(key) {
            let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
            *value = number
                .with_context(|| format!("the Avro schema has an invalid `{key}`: {value}"))?
                .into();
        }
    }
    if logical_type.as_deref() == Some("decimal") && !attributes.contains_key("size") {
        attributes.entry("precision").or_insert(DEFAULT_PRECISION.into());
    }
    attributes.insert("logicalType".into(), logical_type.into());
    Ok(())
}
