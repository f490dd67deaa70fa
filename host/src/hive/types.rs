//! Hive's column types, and the one that each of ours gets in a new table.

use std::fmt;

use arrow_schema::{DataType as Arrow, Field as ArrowField};

use crate::files::Container;
use crate::plugin::arrow_type;
use crate::plugin::wit::{DataType, DecimalType};

const MAX_PRECISION: u8 = 38;

const NAMED: [(&str, DataType); 12] = [
    ("boolean", DataType::Boolean),
    ("tinyint", DataType::Int8),
    ("smallint", DataType::Int16),
    ("int", DataType::Int32),
    ("integer", DataType::Int32),
    ("bigint", DataType::Int64),
    ("float", DataType::Float32),
    ("double", DataType::Float64),
    ("date", DataType::Date),
    ("timestamp", DataType::Datetime),
    ("string", DataType::Text),
    ("binary", DataType::Binary),
];

/// As the metastore spells it.
#[derive(Clone, PartialEq)]
pub struct HiveType(pub String);

impl fmt::Display for HiveType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.to_uppercase().fmt(out)
    }
}

impl HiveType {
    /// What a user typed, if it is a type that we can fill.
    pub fn parse(typed: &str) -> Option<Self> {
        let typed = Self(typed.to_lowercase().replace(' ', ""));
        Some(match typed.data_type()? {
            DataType::Text if typed.max_characters().is_some() => typed,
            data_type => Self::exactly(data_type),
        })
    }

    /// Holds every value. Text tables get Sqoop's choice wherever that does.
    pub fn for_new_column(data_type: DataType, container: Container) -> Self {
        Self::exactly(match (data_type, container) {
            (DataType::Uint8, Container::Text | Container::Parquet) => DataType::Int16,
            (DataType::Int8, Container::Avro) => DataType::Int32,
            (DataType::Uint8 | DataType::Int16 | DataType::Uint16, _) => DataType::Int32,
            (DataType::Uint32, _) => DataType::Int64,
            (DataType::Uint64, _) => DataType::Decimal(DecimalType { precision: 20, scale: 0 }),
            (DataType::Float32, Container::Text) => DataType::Float64,
            (DataType::Decimal(of), _) if of.precision > MAX_PRECISION => DataType::Text,
            // Hive's Avro timestamps stop at milliseconds.
            (DataType::Time, _)
            | (DataType::Date, Container::Text)
            | (DataType::Datetime, Container::Text | Container::Avro) => DataType::Text,
            (same, _) => same,
        })
    }

    pub fn exactly(data_type: DataType) -> Self {
        Self(match data_type {
            DataType::Decimal(DecimalType { precision, scale }) => {
                format!("decimal({precision},{scale})")
            }
            _ => NAMED
                .iter()
                .find(|(_, known)| *known == data_type)
                .map_or("string", |(name, _)| name)
                .into(),
        })
    }

    /// `None` for arrays, maps and other types that MySQL has no values for.
    pub fn data_type(&self) -> Option<DataType> {
        let decimal = |precision: u32, scale: u32| {
            let is_sound = (1..=MAX_PRECISION.into()).contains(&precision) && scale <= precision;
            is_sound.then_some(DataType::Decimal(DecimalType {
                precision: precision as u8,
                scale: scale as u8,
            }))
        };
        let (name, sizes) = self.parts()?;
        match (name, &sizes[..]) {
            ("decimal", []) => decimal(10, 0),
            ("decimal", &[precision]) => decimal(precision, 0),
            ("decimal", &[precision, scale]) => decimal(precision, scale),
            ("varchar", [1..=65_535]) | ("char", [1..=255]) => Some(DataType::Text),
            (_, []) => {
                NAMED.iter().find(|(known, _)| *known == name).map(|&(_, data_type)| data_type)
            }
            _ => None,
        }
    }

    /// Returns the Arrow type of a column that holds only NULL, which may be an array, map or struct.
    /// Any other type that MySQL has no values for is Arrow's null type.
    pub fn to_arrow(&self) -> Arrow {
        let to_arrow = |name: &str| Self(name.trim().to_owned()).to_arrow();
        let Some((kind, parameters)) =
            self.0.strip_suffix('>').and_then(|name| name.split_once('<'))
        else {
            return self.data_type().map_or(Arrow::Null, arrow_type);
        };
        match (kind, &split_type_parameters(parameters)[..]) {
            ("array", &[element]) => {
                Arrow::List(ArrowField::new("element", to_arrow(element), true).into())
            }
            ("map", &[key, value]) => {
                let key = ArrowField::new("key", to_arrow(key), false);
                let value = ArrowField::new("value", to_arrow(value), true);
                Arrow::Map(
                    ArrowField::new_struct("key_value", vec![key, value], false).into(),
                    false,
                )
            }
            ("struct", members) => {
                let members = members.iter().map(|&member| {
                    let (name, member_type) = member.split_once(':').unwrap_or((member, ""));
                    ArrowField::new(name.trim().trim_matches('`'), to_arrow(member_type), true)
                });
                Arrow::Struct(members.collect())
            }
            _ => Arrow::Null,
        }
    }

    /// Hive cuts longer text without a word.
    pub fn max_characters(&self) -> Option<usize> {
        let (name, sizes) = self.parts()?;
        sizes.first().filter(|_| name.ends_with("char")).map(|&size| size as usize)
    }

    fn parts(&self) -> Option<(&str, Vec<u32>)> {
        let Some((name, sizes)) = self.0.split_once('(') else {
            return Some((&self.0, Vec::new()));
        };
        let sizes = sizes.strip_suffix(')')?.split(',').map(|size| size.trim().parse().ok());
        Some((name, sizes.collect::<Option<_>>()?))
    }
}

/// Splits `int,map<string,int>` at the commas that no bracket encloses.
fn split_type_parameters(parameters: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |character: char| {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        character == ',' && depth == 0
    };
    parameters.split(is_separator).collect()
}

#[test]
fn typed_types_are_known_ones_in_the_metastores_spelling() {
    let parse = |typed| HiveType::parse(typed).map(|hive_type| hive_type.0);
    let parsed =
        ["Integer", "DECIMAL", "decimal(10, 2)", "VARCHAR(5)"].map(|typed| parse(typed).unwrap());
    assert_eq!(parsed, ["int", "decimal(10,0)", "decimal(10,2)", "varchar(5)"]);
    assert!(
        ["decimal(39,0)", "varchar", "array<int>", "int) --", "char(0)"]
            .iter()
            .all(|typed| parse(typed).is_none())
    );
}
