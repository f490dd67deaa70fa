//! Keys may come in any order and case, and a missing one is NULL. Numbers may be in quotes.

use std::borrow::Cow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use sqooner_sdk::format::Decoded;
use sqooner_sdk::{DataType, DecodedRows, RowError};

use crate::Jsonl;

impl Jsonl {
    pub(crate) fn decode_lines(&self, bytes: &[u8], last: bool) -> Decoded {
        let types: Vec<_> = self.fields.iter().map(|field| field.data_type).collect();
        let (mut rows, mut start) = (DecodedRows::new(&types), 0);
        let ends = memchr::memchr2_iter(b'\n', b'\r', bytes)
            .map(|at| at + 1)
            .chain(last.then_some(bytes.len()));
        for end in ends {
            let line = bytes[start..end].trim_ascii();
            if !line.is_empty() {
                let outcome = self.read_object(line, &mut rows);
                rows.end_record(start..end, outcome);
            }
            start = end;
        }
        rows.finish(start)
    }

    fn read_object(&self, line: &[u8], rows: &mut DecodedRows) -> Result<(), RowError> {
        let Object(members) = serde_json::from_slice(line).map_err(|error| {
            let cause = error.to_string().replace(" at line 1 column", " at character");
            RowError::new(format!("the line is not a JSON object: {cause}"))
                .hint("JSON Lines has one whole object on each line, in UTF-8; `jq -c '.[]'` makes it from an array")
        })?;
        let mut values = vec![None; self.fields.len()];
        for (place, (Text(key), value)) in members.into_iter().enumerate() {
            match self.column(&key, place) {
                Some(index) if values[index].replace(value.get()).is_some() => {
                    return Err(RowError::new("the object has this key twice").at(0, index));
                }
                None if !self.ignores_unknown => {
                    return Err(RowError::new(format!("the key `{key}` names no exported column"))
                        .hint("skip such keys with --format jsonl:ignore-unknown=true"));
                }
                _ => {}
            }
        }
        values
            .into_iter()
            .enumerate()
            .try_for_each(|(index, json)| push(rows, index, json.unwrap_or("null")))
    }

    fn column(&self, key: &str, usual_place: usize) -> Option<usize> {
        if self.fields.get(usual_place).is_some_and(|field| field.name == key) {
            return Some(usual_place);
        }
        let exact = self.fields.iter().position(|field| field.name == key);
        exact.or_else(|| {
            self.fields.iter().position(|field| field.name.to_lowercase() == key.to_lowercase())
        })
    }
}

/// An array or an object stays JSON, which suits a JSON column.
fn push(rows: &mut DecodedRows, index: usize, json: &str) -> Result<(), RowError> {
    let bad = |message: String| RowError::new(message).at(0, index);
    if json == "null" {
        rows.columns[index].push_null();
        return Ok(());
    }
    let text = match json.starts_with('"') {
        true => serde_json::from_str::<Text>(json).map_err(|error| bad(error.to_string()))?.0,
        false => json.into(),
    };
    if rows.columns[index].data_type() != DataType::Binary {
        return rows.push_text(index, text.as_bytes());
    }
    let bytes =
        BASE64_STANDARD.decode(&*text).map_err(|_| bad(format!("{json:.50} is not Base64")))?;
    rows.columns[index].push_bytes(&bytes);
    Ok(())
}

/// Borrows unless the string holds an escape.
#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in order, with any repeats and their values still as text.
struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Object(Vec::with_capacity(16)))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
