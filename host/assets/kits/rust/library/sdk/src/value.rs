//! One cell, for plugins that favour ease over speed.

use std::borrow::Cow;

use crate::{DataType, I256};

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// A signed integer of any width.
    Int(i64),
    /// An unsigned integer of any width.
    UInt(u64),
    Float(f32),
    Double(f64),
    Decimal {
        unscaled: I256,
        scale: u8,
    },
    /// Days since 1970-01-01.
    Date(i32),
    /// Microseconds.
    Time(i64),
    /// Microseconds since 1970-01-01 00:00:00.
    DateTime(i64),
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
}

impl DataType {
    /// The bytes of one value, except for the types that are cut by offsets or packed in bits.
    pub fn width(self) -> Option<usize> {
        match self {
            Self::Boolean | Self::Text | Self::Binary => None,
            Self::Int8 | Self::Uint8 => Some(1),
            Self::Int16 | Self::Uint16 => Some(2),
            Self::Int32 | Self::Uint32 | Self::Float32 | Self::Date => Some(4),
            Self::Int64 | Self::Uint64 | Self::Float64 | Self::Time | Self::Datetime => Some(8),
            Self::Decimal(decimal) if decimal.precision <= 38 => Some(16),
            Self::Decimal(_) => Some(32),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $case:ident),*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from(value: $from) -> Self {
                Self::$case(value.into())
            }
        }
    )*};
}

conversions!(bool => Boolean, i32 => Int, i64 => Int, u64 => UInt, f32 => Float, f64 => Double);
conversions!(&'a str => Text, String => Text, Cow<'a, str> => Text, &'a [u8] => Binary, Vec<u8> => Binary);

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Boolean(value) => Value::Boolean(value),
            Self::Int(value) => Value::Int(value),
            Self::UInt(value) => Value::UInt(value),
            Self::Float(value) => Value::Float(value),
            Self::Double(value) => Value::Double(value),
            Self::Decimal { unscaled, scale } => Value::Decimal { unscaled, scale },
            Self::Date(days) => Value::Date(days),
            Self::Time(micros) => Value::Time(micros),
            Self::DateTime(micros) => Value::DateTime(micros),
            Self::Text(text) => text.into_owned().into(),
            Self::Binary(bytes) => bytes.into_owned().into(),
        }
    }

    /// Whether a column of this type can hold the value as it is.
    pub fn fits(&self, data_type: DataType) -> bool {
        match (self, data_type) {
            (&Self::Int(value), DataType::Int8) => i8::try_from(value).is_ok(),
            (&Self::Int(value), DataType::Int16) => i16::try_from(value).is_ok(),
            (&Self::Int(value), DataType::Int32) => i32::try_from(value).is_ok(),
            (&Self::UInt(value), DataType::Uint8) => u8::try_from(value).is_ok(),
            (&Self::UInt(value), DataType::Uint16) => u16::try_from(value).is_ok(),
            (&Self::UInt(value), DataType::Uint32) => u32::try_from(value).is_ok(),
            (&Self::Decimal { unscaled, scale }, DataType::Decimal(decimal)) => {
                let limit = I256::new(10).pow(decimal.precision.into());
                scale == decimal.scale && -limit < unscaled && unscaled < limit
            }
            (Self::Null, _)
            | (Self::Boolean(_), DataType::Boolean)
            | (Self::Int(_), DataType::Int64)
            | (Self::UInt(_), DataType::Uint64)
            | (Self::Float(_), DataType::Float32)
            | (Self::Double(_), DataType::Float64)
            | (Self::Date(_), DataType::Date)
            | (Self::Time(_), DataType::Time)
            | (Self::DateTime(_), DataType::Datetime)
            | (Self::Text(_), DataType::Text)
            | (Self::Binary(_), DataType::Binary) => true,
            _ => false,
        }
    }
}
