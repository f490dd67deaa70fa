//! How a table's or a partition's files are laid out: `StorageDescriptor` in `hive_metastore.thrift`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use log::warn;

use super::table::Column;
use super::thrift::{Struct, Value};
use crate::files::{Container, FileFormat};
use crate::plugin::PluginRef;
use crate::problem::problem;
use crate::publish::marker;

const HADOOP: &str = "org.apache.hadoop.";
const NULL_TOKEN: &str = r"\N";

/// The serde, the input format and the output format, below [`HADOOP`].
const CLASSES: [(Container, [&str; 3]); 4] = [
    (
        Container::Text,
        [
            "hive.serde2.lazy.LazySimpleSerDe",
            "mapred.TextInputFormat",
            "hive.ql.io.HiveIgnoreKeyTextOutputFormat",
        ],
    ),
    (
        Container::Parquet,
        [
            "hive.ql.io.parquet.serde.ParquetHiveSerDe",
            "hive.ql.io.parquet.MapredParquetInputFormat",
            "hive.ql.io.parquet.MapredParquetOutputFormat",
        ],
    ),
    (
        Container::Avro,
        [
            "hive.serde2.avro.AvroSerDe",
            "hive.ql.io.avro.AvroContainerInputFormat",
            "hive.ql.io.avro.AvroContainerOutputFormat",
        ],
    ),
    (
        Container::Orc,
        [
            "hive.ql.io.orc.OrcSerde",
            "hive.ql.io.orc.OrcInputFormat",
            "hive.ql.io.orc.OrcOutputFormat",
        ],
    ),
];

#[derive(Clone)]
pub struct Storage {
    pub columns: Vec<Column>,
    /// Empty until it is known.
    pub location: String,
    classes: [String; 3],
    pub parameters: BTreeMap<String, String>,
    raw: Struct,
}

/// What a reader or a writer needs to know.
pub struct Stored {
    pub container: Container,
    /// The format of text.
    pub dialect: PluginRef,
}

impl Storage {
    pub(super) fn with_classes(classes: [&str; 3]) -> Self {
        Self {
            columns: Vec::new(),
            location: String::new(),
            classes: classes.map(|class| format!("{HADOOP}{class}")),
            parameters: [("serialization.format".into(), "1".into())].into(),
            raw: Struct::default().with(6, Value::Int(-1)).with(10, &BTreeMap::new()),
        }
    }

    /// For a new table. Text gets an escape and a null token, so that it can hold any value.
    pub fn new(format: &FileFormat) -> Result<Self> {
        let (_, classes) = CLASSES
            .iter()
            .find(|(container, _)| *container == format.container())
            .expect("all are listed");
        let mut storage = Self::with_classes(*classes);
        let FileFormat::Text(chosen) = format else { return Ok(storage) };
        let mark = |key, usual: &str| match chosen.get(key).unwrap_or(usual).as_bytes() {
            // Hive takes digits for a character's number.
            [digit @ b'0'..=b'9'] => Ok(digit.to_string()),
            [ascii] => Ok(char::from(*ascii).to_string()),
            _ => Err(problem(
                format!("Hive needs an ASCII character for `{key}`"),
                r"choose another, such as \001",
            )),
        };
        ensure!(mark("lines", "\n")? == "\n", r"Hive's lines can only be terminated by \n");
        // As in Sqoop, any flag for a mark brings the comma back.
        let has_marks = ["lines", "enclose", "optionally-enclose", "escape"]
            .iter()
            .any(|key| chosen.is_set(key));
        let fields = mark("fields", if has_marks { "," } else { "\u{1}" })?;
        let parameters = [
            ("field.delim", fields.clone()),
            ("serialization.format", fields),
            ("line.delim", "\n".into()),
            ("escape.delim", mark("escape", "\\")?),
            ("serialization.escape.crlf", "true".into()),
            ("serialization.null.format", chosen.get("null-string").unwrap_or(NULL_TOKEN).into()),
        ];
        storage.parameters.extend(parameters.map(|(key, value)| (key.into(), value)));
        Ok(storage)
    }

    pub(super) fn from_thrift(raw: Struct) -> Self {
        let serde = raw.child(7);
        Self {
            columns: Column::list_from_thrift(&raw, 1),
            location: raw.text(2),
            classes: [serde.text(2), raw.text(3), raw.text(4)],
            parameters: serde.properties(3),
            raw,
        }
    }

    pub(super) fn to_thrift(&self) -> Struct {
        let [serde, input, output] = &self.classes;
        let serde = self.raw.child(7).with(2, serde).with(3, &self.parameters);
        let fields = self
            .raw
            .clone()
            .with(1, Column::list_to_thrift(&self.columns))
            .with(3, input)
            .with(4, output)
            .with(7, serde);
        if self.location.is_empty() { fields } else { fields.with(2, &self.location) }
    }

    /// Whether files written for `table` are read rightly here, but for columns added since.
    pub fn reads_like(&self, table: &Self) -> bool {
        let is_same = |(a, b): (&Column, &Column)| a.name == b.name && a.hive_type == b.hive_type;
        self.classes[..2] == table.classes[..2]
            && self.parameters == table.parameters
            && self.columns.len() <= table.columns.len()
            && self.columns.iter().zip(&table.columns).all(is_same)
    }

    /// Whether a row's file or directory depends on its values.
    pub fn is_bucketed(&self) -> bool {
        !self.raw.texts(8).is_empty() || matches!(self.raw.0.get(&12), Some(Value::Bool(true)))
    }

    pub fn serde(&self) -> &str {
        &self.classes[0]
    }

    pub fn container(&self) -> Result<Container> {
        let is_ours = |known: &[&str; 3]| {
            (0..2).all(|index| self.classes[index].strip_prefix(HADOOP) == Some(known[index]))
        };
        let found =
            CLASSES.iter().find(|(_, known)| is_ours(known)).map(|&(container, _)| container);
        found.ok_or_else(|| problem(
            format!("it is stored with {} and {}", self.classes[0], self.classes[1]),
            "use a table of delimited text, Parquet or Avro, and copy between the two with INSERT … SELECT",
        ))
    }

    /// `properties` are the table's, which beat the serde's.
    pub fn stored(&self, properties: &BTreeMap<String, String>) -> Result<Stored> {
        let get = |key: &str| properties.get(key).or(self.parameters.get(key)).map(String::as_str);
        let mut stored =
            Stored { container: self.container()?, dialect: marker::DEFAULT_FORMAT.parse()? };
        if stored.container != Container::Text {
            return Ok(stored);
        }
        for (key, allowed) in [
            ("skip.header.line.count", ["0", "1"]),
            ("skip.footer.line.count", ["0"; 2]),
            ("serialization.encoding", ["UTF-8", "UTF8"]),
            ("serialization.last.column.takes.rest", ["false"; 2]),
            ("hive.serialization.decode.binary.as.base64", ["true"; 2]),
        ] {
            let is_allowed =
                |value: &&str| allowed.iter().any(|known| known.eq_ignore_ascii_case(value));
            if let Some(value) = get(key).filter(|value| !is_allowed(value)) {
                bail!("its property {key}={value} is not supported");
            }
        }
        let mark = |value: &str, usual: u8| {
            let number = value.parse::<i8>().ok().map(|number| number as u8);
            let byte = number.or(value.bytes().next()).unwrap_or(usual);
            byte.is_ascii()
                .then_some(char::from(byte))
                .context("its delimiter is not ASCII, so it would cut characters")
        };
        let dialect = &mut stored.dialect;
        dialect.set("hive", Some(true));
        dialect.set(
            "fields",
            Some(mark(get("field.delim").or(get("serialization.format")).unwrap_or_default(), 1)?),
        );
        dialect.set("escape", get("escape.delim").map(|value| mark(value, b'\\')).transpose()?);
        dialect.set(
            "escape-breaks",
            get("serialization.escape.crlf").filter(|value| value.eq_ignore_ascii_case("true")),
        );
        for key in ["null-string", "null-non-string"] {
            dialect.set(key, get("serialization.null.format").filter(|&token| token != NULL_TOKEN));
        }
        dialect.set("header", (get("skip.header.line.count") == Some("1")).then_some(true));
        Ok(stored)
    }
}

impl Stored {
    /// The table's format, with what the user `chose` about values. Other choices give way.
    pub fn for_writing(mut self, chose: &FileFormat) -> Result<FileFormat> {
        if let FileFormat::Text(chosen) = chose {
            if chosen.origin != self.dialect.origin
                || chosen.is_set("csv")
                || chosen.is_set("header")
            {
                bail!(
                    "Hive reads only plain delimited text, so --format, --csv and --header do not apply"
                );
            }
            for (key, value) in &chosen.settings {
                let usual = if key.starts_with("null") { NULL_TOKEN } else { "\n" };
                if ["hive-delims", "allow-ambiguous"].contains(&key.as_str()) {
                    self.dialect.set(key, Some(value));
                } else if self.dialect.get(key).unwrap_or(usual) != value {
                    warn!(
                        "The Hive table is followed, so the text option {key}={value:?} has no effect"
                    );
                }
            }
        } else if chose.container() != self.container {
            warn!(
                "The Hive table is followed, so the files are {}, not {}",
                self.container,
                chose.container()
            );
        }
        Ok(match self.container {
            Container::Text => FileFormat::Text(self.dialect),
            Container::Parquet => FileFormat::Parquet,
            Container::Avro => FileFormat::Avro,
            Container::Orc => {
                return Err(problem(
                    "Sqooner does not write ORC",
                    "import into a Parquet table, and copy from there with INSERT … SELECT",
                ));
            }
        })
    }
}
