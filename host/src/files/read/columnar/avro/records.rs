//! Splits Avro blocks into validated records.
//!
//! arrow-avro trusts a block's record count, union branches and array lengths, so it only gets
//! records that have been checked against the schema here.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value as Json;

use super::container::{Block, BlockReader, Header, SCHEMA_KEY};
use crate::files::read::columnar::MAX_NESTING_DEPTH;
use crate::files::read::columnar::varint::{read_byte, read_zigzag, skip_bytes};
use crate::fs::Input;

/// Bounds the expansion of named types, which can be exponential in the schema's length.
const MAX_TYPE_COUNT: usize = 1_000_000;
/// arrow-avro allocates a fixed type's size for each row of a batch in advance.
const MAX_FIXED_SIZE: u64 = 256 << 10;

pub struct RecordReader {
    /// The writer's schema.
    pub schema: Json,
    blocks: BlockReader,
    layout: Layout,
    /// Its `record_count` is the number of records from `offset` on.
    block: Block,
    offset: usize,
    block_number: u64,
}

impl RecordReader {
    pub fn open(input: &Input) -> Result<Self> {
        let blocks = BlockReader::open(input)?;
        let json = blocks.header.metadata.get(SCHEMA_KEY).context("the Avro schema is missing")?;
        let schema = serde_json::from_slice(json).context("the Avro schema is not JSON")?;
        let layout =
            LayoutParser::default().parse(&schema, "", 0).context("invalid Avro schema")?;
        ensure!(matches!(layout, Layout::Record(_)), "the Avro schema is not a record");
        let block = Block { record_count: 0, data: Vec::new() };
        Ok(Self { schema, blocks, layout, block, offset: 0, block_number: 0 })
    }

    pub fn get_header(&self) -> &Header {
        &self.blocks.header
    }

    /// Returns the next encoded record, or `None` at the end of the file.
    pub fn read_record(&mut self) -> Result<Option<&[u8]>> {
        let start = self
            .skip_record()
            .with_context(|| format!("Avro block {} is damaged", self.block_number))?;
        Ok(start.map(|start| &self.block.data[start..self.offset]))
    }

    /// Moves `offset` past the next record, and returns the offset of its start.
    fn skip_record(&mut self) -> Result<Option<usize>> {
        while self.block.record_count == 0 {
            let unread = self.block.data.len() - self.offset;
            ensure!(unread == 0, "{unread} bytes follow the last record that it declares");
            self.block_number += 1;
            let Some(block) = self.blocks.read_block()? else { return Ok(None) };
            self.block = block;
            self.offset = 0;
        }
        let mut remaining = &self.block.data[self.offset..];
        self.layout.skip_value(&mut remaining)?;
        self.block.record_count -= 1;
        let end = self.block.data.len() - remaining.len();
        Ok(Some(std::mem::replace(&mut self.offset, end)))
    }
}

/// The binary encoding of a type.
enum Layout {
    Boolean,
    Varint,
    Fixed(u64),
    Bytes,
    Enum { symbol_count: usize },
    Union(Vec<Layout>),
    Record(Vec<Layout>),
    Array(Box<Layout>),
}

impl Layout {
    fn skip_value(&self, input: &mut &[u8]) -> Result<()> {
        match self {
            Self::Boolean => ensure!(read_byte(input)? <= 1, "a boolean is neither 0 nor 1"),
            Self::Varint => _ = read_zigzag(input)?,
            Self::Fixed(length) => skip_bytes(input, *length)?,
            Self::Bytes => {
                let length = read_zigzag(input)?;
                skip_bytes(input, length as u64)?;
            }
            Self::Enum { symbol_count } => _ = read_index(input, *symbol_count)?,
            Self::Union(branches) => {
                branches[read_index(input, branches.len())?].skip_value(input)?;
            }
            Self::Record(fields) => fields.iter().try_for_each(|field| field.skip_value(input))?,
            Self::Array(item) => loop {
                let item_count = read_zigzag(input)?;
                if item_count == 0 {
                    break;
                }
                if item_count < 0 {
                    let _byte_count = read_zigzag(input)?;
                }
                let item_count = item_count.unsigned_abs();
                ensure!(
                    item_count <= input.len() as u64,
                    "an array or map declares {item_count} items in {} bytes",
                    input.len()
                );
                (0..item_count).try_for_each(|_| item.skip_value(input))?;
            },
        }
        Ok(())
    }
}

fn read_index(input: &mut &[u8], count: usize) -> Result<usize> {
    let index = read_zigzag(input)?;
    ensure!((0..count as i64).contains(&index), "union or enum index {index} is not in 0..{count}");
    Ok(index as usize)
}

#[derive(Default)]
struct LayoutParser<'a> {
    /// The definitions of named types, by namespace and name.
    definitions: HashMap<(&'a str, &'a str), &'a Json>,
    type_count: usize,
}

impl<'a> LayoutParser<'a> {
    fn parse(&mut self, schema: &'a Json, namespace: &'a str, depth: usize) -> Result<Layout> {
        self.type_count += 1;
        ensure!(
            self.type_count <= MAX_TYPE_COUNT,
            "the schema has more than {MAX_TYPE_COUNT} types"
        );
        ensure!(
            depth <= MAX_NESTING_DEPTH,
            "the schema is recursive, or nests more than {MAX_NESTING_DEPTH} levels"
        );
        let depth = depth + 1;
        if let Json::Array(branches) = schema {
            let branches = branches.iter().map(|branch| self.parse(branch, namespace, depth));
            return Ok(Layout::Union(branches.collect::<Result<_>>()?));
        }
        let get_list = |key: &str| {
            schema[key].as_array().with_context(|| format!("the list `{key}` is missing"))
        };
        Ok(match super::get_type_name(schema).context("a type has no name")? {
            "null" => Layout::Fixed(0),
            "boolean" => Layout::Boolean,
            "int" | "long" => Layout::Varint,
            "float" => Layout::Fixed(4),
            "double" => Layout::Fixed(8),
            "bytes" | "string" => Layout::Bytes,
            "array" => Layout::Array(Box::new(self.parse(&schema["items"], namespace, depth)?)),
            "map" => {
                let value = self.parse(&schema["values"], namespace, depth)?;
                Layout::Array(Box::new(Layout::Record(vec![Layout::Bytes, value])))
            }
            "fixed" => {
                self.register_definition(schema, namespace);
                let size = schema["size"].as_u64().filter(|&size| size <= MAX_FIXED_SIZE);
                Layout::Fixed(size.context("a fixed type has an invalid size")?)
            }
            "enum" => {
                self.register_definition(schema, namespace);
                Layout::Enum { symbol_count: get_list("symbols")?.len() }
            }
            "record" | "error" => {
                let namespace = self.register_definition(schema, namespace);
                let fields = get_list("fields")?.iter();
                let fields = fields.map(|field| self.parse(&field["type"], namespace, depth));
                Layout::Record(fields.collect::<Result<_>>()?)
            }
            name => {
                let key = name.rsplit_once('.').unwrap_or((namespace, name));
                let found = self.definitions.get_key_value(&key);
                match found.or_else(|| self.definitions.get_key_value(&("", name))) {
                    Some((&(namespace, _), &definition)) => {
                        self.parse(definition, namespace, depth)?
                    }
                    None => bail!("the type `{name}` is not defined"),
                }
            }
        })
    }

    /// Returns the namespace of the named type `schema`.
    fn register_definition(&mut self, schema: &'a Json, enclosing_namespace: &'a str) -> &'a str {
        let name = schema["name"].as_str().unwrap_or_default();
        let namespace = schema["namespace"].as_str().unwrap_or(enclosing_namespace);
        let key = name.rsplit_once('.').unwrap_or((namespace, name));
        self.definitions.insert(key, schema);
        key.0
    }
}
