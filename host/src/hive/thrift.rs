//! Thrift's values as a tree. Fields that we do not know survive reading and writing, so altering
//! a table loses nothing that a newer Hive put there.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMapIdentifier, TOutputProtocol, TStructIdentifier, TType,
};

const MAX_DEPTH: usize = 32;
/// Bounds the memory of a message, in which one byte can stand for a value.
const MAX_VALUE_COUNT: usize = 5_000_000;

#[derive(Clone)]
pub enum Value {
    Bool(bool),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Double(f64),
    Text(String),
    Struct(Struct),
    /// A list or a set, and the type of its items.
    Items(TType, TType, Vec<Value>),
    Map([TType; 2], Vec<[Value; 2]>),
}

/// Fields by number. A missing one reads as empty.
#[derive(Clone, Default)]
pub struct Struct(pub BTreeMap<i16, Value>);

impl Struct {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        Value::from(self.clone()).write(&mut TBinaryOutputProtocol::new(&mut bytes, true))?;
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Value::read_struct(&mut TBinaryInputProtocol::new(bytes, true))
    }

    pub fn with(mut self, field: i16, value: impl Into<Value>) -> Self {
        self.0.insert(field, value.into());
        self
    }

    pub fn text(&self, field: i16) -> String {
        self.0.get(&field).map(Value::text).unwrap_or_default()
    }

    pub fn child(&self, field: i16) -> Self {
        self.0.get(&field).map(Value::fields).unwrap_or_default()
    }

    pub fn texts(&self, field: i16) -> Vec<String> {
        self.items(field).iter().map(Value::text).collect()
    }

    pub fn children(&self, field: i16) -> impl Iterator<Item = Self> {
        self.items(field).iter().map(Value::fields)
    }

    pub fn properties(&self, field: i16) -> BTreeMap<String, String> {
        let Some(Value::Map(_, entries)) = self.0.get(&field) else { return BTreeMap::new() };
        entries.iter().map(|[key, value]| (key.text(), value.text())).collect()
    }

    fn items(&self, field: i16) -> &[Value] {
        if let Some(Value::Items(.., items)) = self.0.get(&field) { items } else { &[] }
    }
}

impl Value {
    pub fn structs(items: impl IntoIterator<Item = Struct>) -> Self {
        Self::Items(TType::List, TType::Struct, items.into_iter().map(Self::Struct).collect())
    }

    pub fn texts(items: &[String]) -> Self {
        Self::Items(TType::List, TType::String, items.iter().map(Self::from).collect())
    }

    pub fn text(&self) -> String {
        if let Self::Text(text) = self { text.clone() } else { String::new() }
    }

    pub fn fields(&self) -> Struct {
        if let Self::Struct(fields) = self { fields.clone() } else { Struct::default() }
    }

    /// Reads a struct of bounded depth and size.
    pub fn read_struct(input: &mut impl TInputProtocol) -> Result<Struct> {
        match Self::read(input, TType::Struct, 0, &mut 0)? {
            Self::Struct(fields) => Ok(fields),
            _ => unreachable!("a struct was read"),
        }
    }

    fn read(
        input: &mut impl TInputProtocol,
        kind: TType,
        depth: usize,
        value_count: &mut usize,
    ) -> Result<Self> {
        ensure!(depth < MAX_DEPTH, "the message nests more than {MAX_DEPTH} levels deep");
        *value_count += 1;
        ensure!(*value_count <= MAX_VALUE_COUNT, "the message has over {MAX_VALUE_COUNT} values");
        Ok(match kind {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::Byte(input.read_i8()?),
            TType::I16 => Self::Short(input.read_i16()?),
            TType::I32 => Self::Int(input.read_i32()?),
            TType::I64 => Self::Long(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Text(input.read_string()?),
            TType::Struct => {
                let mut fields = Struct::default();
                input.read_struct_begin()?;
                while let TFieldIdentifier { id: Some(id), field_type, .. } =
                    input.read_field_begin()?
                    && field_type != TType::Stop
                {
                    fields.0.insert(id, Self::read(input, field_type, depth + 1, value_count)?);
                }
                input.read_struct_end()?;
                Self::Struct(fields)
            }
            // The binary protocol writes them alike.
            TType::List | TType::Set => {
                let TListIdentifier { element_type, size } = input.read_list_begin()?;
                let items =
                    (0..size).map(|_| Self::read(input, element_type, depth + 1, value_count));
                Self::Items(kind, element_type, items.collect::<Result<_>>()?)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let [key, value] =
                    [map.key_type, map.value_type].map(|of| of.unwrap_or(TType::String));
                let entries = (0..map.size).map(|_| {
                    Ok([
                        Self::read(input, key, depth + 1, value_count)?,
                        Self::read(input, value, depth + 1, value_count)?,
                    ])
                });
                Self::Map([key, value], entries.collect::<Result<_>>()?)
            }
            other => bail!("the message holds a value of the unsupported type {other}"),
        })
    }

    pub fn write(&self, out: &mut impl TOutputProtocol) -> thrift::Result<()> {
        match self {
            Self::Bool(value) => out.write_bool(*value),
            Self::Byte(value) => out.write_i8(*value),
            Self::Short(value) => out.write_i16(*value),
            Self::Int(value) => out.write_i32(*value),
            Self::Long(value) => out.write_i64(*value),
            Self::Double(value) => out.write_double(*value),
            Self::Text(text) => out.write_string(text),
            Self::Struct(fields) => {
                out.write_struct_begin(&TStructIdentifier::new(""))?;
                for (&id, value) in &fields.0 {
                    out.write_field_begin(&TFieldIdentifier::new("", value.kind(), id))?;
                    value.write(out)?;
                }
                out.write_field_stop().and_then(|()| out.write_struct_end())
            }
            Self::Items(_, of, items) => {
                out.write_list_begin(&TListIdentifier::new(*of, items.len() as i32))?;
                items.iter().try_for_each(|item| item.write(out))
            }
            Self::Map([key, value], entries) => {
                out.write_map_begin(&TMapIdentifier::new(*key, *value, entries.len() as i32))?;
                entries.iter().flatten().try_for_each(|item| item.write(out))
            }
        }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::Byte(_) => TType::I08,
            Self::Short(_) => TType::I16,
            Self::Int(_) => TType::I32,
            Self::Long(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Text(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::Items(kind, ..) => *kind,
            Self::Map(..) => TType::Map,
        }
    }
}

impl From<&String> for Value {
    fn from(text: &String) -> Self {
        Self::Text(text.clone())
    }
}

impl From<Struct> for Value {
    fn from(fields: Struct) -> Self {
        Self::Struct(fields)
    }
}

impl From<&BTreeMap<String, String>> for Value {
    fn from(properties: &BTreeMap<String, String>) -> Self {
        let entries = properties.iter().map(|(key, value)| [key.into(), value.into()]);
        Self::Map([TType::String; 2], entries.collect())
    }
}
