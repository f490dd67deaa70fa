//! Values as the text that Sqoop would write. The `delimited` plugin is the one place that knows it.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::OffsetBuffer;

use super::wit::{DataType, Field};
use super::{Format, Kind, Limits, Plugin};
use crate::runtime::Cancel;

pub struct TextForms<'a> {
    plugin: &'a Plugin,
    cancel: &'a Cancel,
    by_type: Vec<(DataType, Format)>,
}

impl<'a> TextForms<'a> {
    pub fn load_plugin(limits: Limits) -> Result<Plugin> {
        Plugin::load(&"delimited".parse()?, Kind::Format, limits)
    }

    pub fn new(plugin: &'a Plugin, cancel: &'a Cancel) -> Self {
        Self { plugin, cancel, by_type: Vec::new() }
    }

    pub fn of(&mut self, array: &ArrayRef, data_type: DataType) -> Result<StringArray> {
        if data_type == DataType::Text {
            return Ok(array.as_string().clone());
        }
        let index = self
            .by_type
            .iter()
            .position(|(known, _)| *known == data_type)
            .unwrap_or(self.by_type.len());
        if index == self.by_type.len() {
            let field = Field { name: "value".into(), data_type };
            self.by_type.push((data_type, Format::open(self.plugin, &[field], self.cancel)?));
        }
        // Only text can hold a line feed, so each line is one value.
        let mut bytes = self.by_type[index].1.encode(std::slice::from_ref(array))?;
        let ends =
            memchr::memchr_iter(b'\n', &bytes).enumerate().map(|(line, end)| (end - line) as i32);
        let offsets = OffsetBuffer::new([0].into_iter().chain(ends).collect());
        bytes.retain(|&byte| byte != b'\n');
        Ok(StringArray::try_new(offsets, bytes.into(), array.nulls().cloned())?)
    }
}
