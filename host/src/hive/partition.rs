//! Partitions, and their names such as `day=2020-01-02/shop=a%2Fb`, which are also their paths.

use std::collections::BTreeMap;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use super::table::Column;
use super::thrift::{Struct, Value};
use super::{Storage, Table, TableName};
use crate::hadoop::Config;

/// The value that stands for NULL unless another is configured. Spark always uses it.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const MAX_SEGMENT_BYTES: usize = 255;

/// Besides the control characters.
const ESCAPED: &str = r##""#%'*/:=?\{[]^"##;

/// Numbers are those of `Partition` in `hive_metastore.thrift`.
#[derive(Clone)]
pub struct Partition {
    values: Vec<String>,
    pub storage: Storage,
    pub properties: BTreeMap<String, String>,
    raw: Struct,
}

impl Partition {
    /// In its usual place.
    pub fn new(table: &Table, name: &str) -> Self {
        let mut storage = table.storage.clone();
        storage.location = format!("{}/{name}", storage.location.trim_end_matches('/'));
        let values = decode_values(name).collect();
        Self { values, storage, properties: BTreeMap::new(), raw: Struct::default() }
    }

    pub(super) fn from_thrift(raw: Struct) -> Self {
        Self {
            values: raw.texts(1),
            storage: Storage::from_thrift(raw.child(6)),
            properties: raw.properties(7),
            raw,
        }
    }

    pub(super) fn to_thrift(&self, table: &TableName) -> Struct {
        (self.raw.clone())
            .with(1, Value::texts(&self.values))
            .with(2, &table.database)
            .with(3, &table.table)
            .with(6, self.storage.to_thrift())
            .with(7, &self.properties)
    }

    pub fn name(&self, keys: &[Column]) -> String {
        let mut name = String::new();
        keys.iter()
            .zip(&self.values)
            .for_each(|(key, value)| push_segment(&mut name, &key.name, value));
        name
    }
}

/// The partition value that stands for NULL: `hive.exec.default.partition.name`.
#[derive(Clone)]
pub struct DefaultPartition(String);

impl Default for DefaultPartition {
    fn default() -> Self {
        Self(NULL.into())
    }
}

impl DefaultPartition {
    /// `config` must include `hive-site.xml`.
    pub fn from_site(config: &Config) -> Self {
        let names = ["hive.exec.default.partition.name", "metastore.default.partition.name"];
        let value = names.iter().find_map(|name| config.get(name));
        value.filter(|value| !value.is_empty()).map(Self).unwrap_or_default()
    }

    /// Adds a key's part to a partition's `name`, or says why Hive would not give `value` back.
    pub fn extend_name(
        &self,
        name: &mut String,
        key: &str,
        value: Option<&str>,
    ) -> Result<(), &'static str> {
        let before = name.len() + usize::from(!name.is_empty());
        push_segment(name, key, value.unwrap_or(&self.0));
        if value.is_some_and(|value| value.is_empty() || self.is_null(value)) {
            Err("Hive would read this partition value as NULL")
        } else if name.len() - before > MAX_SEGMENT_BYTES {
            Err("it is too long for a directory's name")
        } else {
            Ok(())
        }
    }

    /// Returns the values in a partition's `name`, with `None` for NULL.
    pub fn parse_values(&self, name: &str) -> impl Iterator<Item = Option<String>> {
        decode_values(name).map(|value| (!self.is_null(&value)).then_some(value))
    }

    fn is_null(&self, value: &str) -> bool {
        value == self.0 || value == NULL
    }
}

fn push_segment(name: &mut String, key: &str, value: &str) {
    for (before, text) in [((!name.is_empty()).then_some('/'), key), (Some('='), value)] {
        name.extend(before);
        for character in text.chars() {
            let is_escaped = character.is_ascii_control() || ESCAPED.contains(character);
            if is_escaped {
                name.push_str(percent_encode_byte(character as u8))
            } else {
                name.push(character)
            }
        }
    }
}

fn decode_values(name: &str) -> impl Iterator<Item = String> {
    name.split('/').map(|segment| {
        let value = segment.split_once('=').map_or(segment, |(_, value)| value);
        percent_decode_str(value).decode_utf8_lossy().into_owned()
    })
}

#[test]
fn a_name_gives_its_values_back_and_stays_below_the_table() {
    let mut random = fastrand::Rng::with_seed(1);
    let default_partition = DefaultPartition("none".into());
    let pieces = ["..", "/", "%", "2F", "=", ":", "\n", "药", " ", "a"];
    for _ in 0..1000 {
        let mut value = || {
            Some(
                (0..random.usize(1..5)).map(|_| random.choice(pieces).unwrap()).collect::<String>(),
            )
        };
        let (expected, mut name) = ([value(), None, value()], String::new());
        expected.iter().for_each(|value| {
            default_partition.extend_name(&mut name, "k", value.as_deref()).unwrap()
        });
        assert!(default_partition.parse_values(&name).eq(expected));
        assert!(
            name.split('/').all(|segment| segment.starts_with("k=")) && !name.contains([':', '\n'])
        );
    }
}
