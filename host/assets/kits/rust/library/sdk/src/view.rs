//! Reads a column's buffers.

use std::borrow::Cow;

use crate::{Column, DataType, I256, Value};

/// Reads one bit of a bitmap, least significant first.
#[inline(always)]
pub fn bit(bitmap: &[u8], index: usize) -> bool {
    bitmap[index / 8] >> (index % 8) & 1 == 1
}

/// A column with its type. [`ColumnView::value`] is the easy way in; the rest is the fast one.
#[derive(Clone, Copy)]
pub struct ColumnView<'a> {
    pub data_type: DataType,
    pub validity: &'a [u8],
    pub offsets: &'a [[u8; 4]],
    pub values: &'a [u8],
}

impl Column {
    pub fn view(&self, data_type: DataType) -> ColumnView<'_> {
        ColumnView {
            data_type,
            validity: &self.validity,
            offsets: self.offsets.as_chunks().0,
            values: &self.values,
        }
    }
}

impl<'a> ColumnView<'a> {
    #[inline(always)]
    pub fn is_null(&self, row: usize) -> bool {
        !self.validity.is_empty() && !bit(self.validity, row)
    }

    /// The little-endian bytes of a value that is `N` wide.
    #[inline(always)]
    pub fn fixed<const N: usize>(&self, row: usize) -> [u8; N] {
        self.values.as_chunks().0[row]
    }

    /// Where a text or binary value lies in `values`.
    #[inline(always)]
    pub fn range(&self, row: usize) -> std::ops::Range<usize> {
        let offset = |index: usize| u32::from_le_bytes(self.offsets[index]) as usize;
        offset(row)..offset(row + 1)
    }

    #[inline(always)]
    pub fn bytes(&self, row: usize) -> &'a [u8] {
        &self.values[self.range(row)]
    }

    pub fn value(&self, row: usize) -> Value<'a> {
        if self.is_null(row) {
            return Value::Null;
        }
        match self.data_type {
            DataType::Boolean => Value::Boolean(bit(self.values, row)),
            DataType::Int8 => Value::Int(i8::from_le_bytes(self.fixed(row)).into()),
            DataType::Int16 => Value::Int(i16::from_le_bytes(self.fixed(row)).into()),
            DataType::Int32 => Value::Int(i32::from_le_bytes(self.fixed(row)).into()),
            DataType::Int64 => Value::Int(i64::from_le_bytes(self.fixed(row))),
            DataType::Uint8 => Value::UInt(self.values[row].into()),
            DataType::Uint16 => Value::UInt(u16::from_le_bytes(self.fixed(row)).into()),
            DataType::Uint32 => Value::UInt(u32::from_le_bytes(self.fixed(row)).into()),
            DataType::Uint64 => Value::UInt(u64::from_le_bytes(self.fixed(row))),
            DataType::Float32 => Value::Float(f32::from_le_bytes(self.fixed(row))),
            DataType::Float64 => Value::Double(f64::from_le_bytes(self.fixed(row))),
            DataType::Decimal(decimal) => {
                Value::Decimal { unscaled: self.unscaled(row), scale: decimal.scale }
            }
            DataType::Date => Value::Date(i32::from_le_bytes(self.fixed(row))),
            DataType::Time => Value::Time(i64::from_le_bytes(self.fixed(row))),
            DataType::Datetime => Value::DateTime(i64::from_le_bytes(self.fixed(row))),
            DataType::Text => Value::Text(self.str(row).into()),
            DataType::Binary => Value::Binary(self.bytes(row).into()),
        }
    }

    /// A value of any type as Sqoop's text. `None` is NULL.
    pub fn text(&self, row: usize) -> Option<Cow<'a, str>> {
        match self.data_type {
            _ if self.is_null(row) => None,
            DataType::Text => Some(self.str(row).into()),
            _ => {
                let mut bytes = Vec::new();
                crate::text::append(&mut bytes, self, row);
                String::from_utf8(bytes).ok().map(Cow::Owned)
            }
        }
    }

    fn str(&self, row: usize) -> &'a str {
        str::from_utf8(self.bytes(row)).expect("text is UTF-8")
    }

    /// A decimal's digits, without the point.
    #[inline(always)]
    pub fn unscaled(&self, row: usize) -> I256 {
        match self.data_type.width() {
            Some(16) => i128::from_le_bytes(self.fixed(row)).into(),
            _ => I256::from_le_bytes(self.fixed(row)),
        }
    }
}
