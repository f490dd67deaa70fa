//! An Arrow array as its bare buffers, for loops that treat all types alike.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::Buffer;
use arrow_buffer::bit_util::get_bit;

/// The layout of `wit/types.wit`.
pub struct Cells {
    pub validity: Buffer,
    pub offsets: Buffer,
    pub values: Buffer,
    width: Option<usize>,
}

impl Cells {
    /// The array must be of a type that plugins know.
    pub fn of(array: &dyn Array) -> Self {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let (offsets, values) = match (array.as_boolean_opt(), array.to_data().buffers()) {
            (Some(booleans), _) => (Buffer::default(), booleans.values().sliced()),
            (None, [offsets, values]) => (offsets.clone(), values.clone()),
            (None, buffers) => (Buffer::default(), buffers[0].clone()),
        };
        let validity = nulls.map(|nulls| nulls.inner().sliced()).unwrap_or_default();
        Self { validity, offsets, values, width: array.data_type().primitive_width() }
    }

    /// A value's little-endian bytes, or `None` for NULL.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        if !self.validity.is_empty() && !get_bit(&self.validity, row) {
            return None;
        }
        Some(match self.width {
            Some(width) => &self.values[row * width..][..width],
            None if self.offsets.is_empty() && get_bit(&self.values, row) => &[1],
            None if self.offsets.is_empty() => &[0],
            None => {
                let offset =
                    |index: usize| i32::from_le_bytes(self.offsets.as_chunks().0[index]) as usize;
                &self.values[offset(row)..offset(row + 1)]
            }
        })
    }
}

/// Of a slice, only its own rows count.
pub fn bytes_in(columns: &[ArrayRef]) -> Result<usize> {
    columns.iter().map(|column| Ok(column.to_data().get_slice_memory_size()?)).sum()
}
