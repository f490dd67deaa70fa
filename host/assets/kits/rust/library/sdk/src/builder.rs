//! Fills a column's buffers.

use crate::{Column, DataType, Value};

pub struct ColumnBuilder {
    data_type: DataType,
    rows: usize,
    nulls: Vec<usize>,
    offsets: Vec<u8>,
    values: Vec<u8>,
}

impl ColumnBuilder {
    /// `rows` is a guess, for sizing buffers.
    pub fn new(data_type: DataType, rows: usize) -> Self {
        let has_offsets = matches!(data_type, DataType::Text | DataType::Binary);
        Self {
            data_type,
            rows: 0,
            nulls: Vec::new(),
            offsets: if has_offsets { vec![0; 4] } else { Vec::new() },
            values: Vec::with_capacity(rows * data_type.width().unwrap_or(1)),
        }
    }

    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// Takes back all but the first `rows` values.
    pub fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        self.nulls.truncate(self.nulls.partition_point(|&row| row < rows));
        let length = match (self.data_type, self.data_type.width()) {
            (_, Some(width)) => self.rows * width,
            (DataType::Boolean, _) => {
                if let Some(last) = self.values.get_mut(self.rows / 8) {
                    *last &= (1 << (self.rows % 8)) - 1;
                }
                self.rows.div_ceil(8)
            }
            _ => {
                self.offsets.truncate(4 * (self.rows + 1));
                u32::from_le_bytes(self.offsets.as_chunks().0[self.rows]) as usize
            }
        };
        self.values.truncate(length);
    }

    pub fn push_null(&mut self) {
        self.nulls.push(self.rows);
        match self.data_type.width() {
            Some(width) => self.push_fixed(&[0; 32][..width]),
            None if self.data_type == DataType::Boolean => self.push_boolean(false),
            None => self.push_bytes(&[]),
        }
    }

    #[inline(always)]
    pub fn push_boolean(&mut self, value: bool) {
        if self.rows.is_multiple_of(8) {
            self.values.push(0);
        }
        self.values[self.rows / 8] |= u8::from(value) << (self.rows % 8);
        self.rows += 1;
    }

    /// Adds the little-endian bytes of a value, which must have the type's width.
    #[inline(always)]
    pub fn push_fixed(&mut self, bytes: &[u8]) {
        self.values.extend_from_slice(bytes);
        self.rows += 1;
    }

    /// Adds a text or binary value.
    #[inline]
    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.values.extend_from_slice(bytes);
        self.offsets.extend_from_slice(&(self.values.len() as u32).to_le_bytes());
        self.rows += 1;
    }

    /// Adds a value.
    ///
    /// # Panics
    /// If the value is not of the column's type, or does not fit it.
    pub fn push(&mut self, value: &Value) {
        assert!(value.fits(self.data_type), "{value:?} does not fit {:?}", self.data_type);
        let width = self.data_type.width().unwrap_or(0);
        match value {
            Value::Null => self.push_null(),
            Value::Boolean(value) => self.push_boolean(*value),
            Value::Int(value) | Value::Time(value) | Value::DateTime(value) => {
                self.push_fixed(&value.to_le_bytes()[..width]);
            }
            Value::UInt(value) => self.push_fixed(&value.to_le_bytes()[..width]),
            Value::Float(value) => self.push_fixed(&value.to_le_bytes()),
            Value::Double(value) => self.push_fixed(&value.to_le_bytes()),
            Value::Decimal { unscaled, .. } => self.push_fixed(&unscaled.to_le_bytes()[..width]),
            Value::Date(days) => self.push_fixed(&days.to_le_bytes()),
            Value::Text(text) => self.push_bytes(text.as_bytes()),
            Value::Binary(bytes) => self.push_bytes(bytes),
        }
    }

    pub fn finish(self) -> Column {
        let mut validity = Vec::new();
        if !self.nulls.is_empty() {
            validity.resize(self.rows.div_ceil(8), u8::MAX);
            for row in self.nulls {
                validity[row / 8] &= !(1 << (row % 8));
            }
        }
        Column { validity, offsets: self.offsets, values: self.values }
    }
}
