//! Types by the names that `wit/` gives them, such as `int32` and `decimal(10,2)`.

use std::fmt;
use std::str::FromStr;

use crate::{DataType, DecimalType};

const NAMED: [(&str, DataType); 16] = [
    ("boolean", DataType::Boolean),
    ("int8", DataType::Int8),
    ("int16", DataType::Int16),
    ("int32", DataType::Int32),
    ("int64", DataType::Int64),
    ("uint8", DataType::Uint8),
    ("uint16", DataType::Uint16),
    ("uint32", DataType::Uint32),
    ("uint64", DataType::Uint64),
    ("float32", DataType::Float32),
    ("float64", DataType::Float64),
    ("date", DataType::Date),
    ("time", DataType::Time),
    ("datetime", DataType::Datetime),
    ("text", DataType::Text),
    ("binary", DataType::Binary),
];

impl fmt::Display for DataType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Decimal(DecimalType { precision, scale }) => {
                write!(out, "decimal({precision},{scale})")
            }
            _ => NAMED
                .iter()
                .filter(|(_, known)| known == self)
                .try_for_each(|(name, _)| out.write_str(name)),
        }
    }
}

impl FromStr for DataType {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let name = typed.to_lowercase().replace(' ', "");
        let decimal = || {
            let (precision, scale) =
                name.strip_prefix("decimal(")?.strip_suffix(')')?.split_once(',')?;
            let of = DecimalType { precision: precision.parse().ok()?, scale: scale.parse().ok()? };
            ((1..=76).contains(&of.precision) && of.scale <= of.precision)
                .then_some(Self::Decimal(of))
        };
        let named = NAMED.iter().find(|(known, _)| *known == name).map(|&(_, data_type)| data_type);
        named.or_else(decimal).ok_or_else(|| {
            format!(
                "`{typed}` is not decimal(P,S) or one of {}",
                NAMED.map(|(name, _)| name).join(", ")
            )
        })
    }
}
