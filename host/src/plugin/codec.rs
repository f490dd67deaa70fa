//! Calls a source codec, with only the columns that it asked for.

use anyhow::{Context, Result, ensure};
use arrow_array::ArrayRef;

use super::sandbox::Sandbox;
use super::wit::{self, Conversion, DataType, Field, Kind, SourceColumn};
use super::{Count, Plugin, batch};
use crate::runtime::Cancel;

pub struct Codec {
    sandbox: Sandbox,
    pub fields: Vec<Field>,
    /// The indexes of the columns that the plugin converts.
    converted: Vec<usize>,
}

impl Codec {
    pub fn open(plugin: &Plugin, columns: &[SourceColumn], cancel: &Cancel) -> Result<Self> {
        let mut sandbox = plugin.start(cancel)?;
        let conversions: Vec<Conversion> =
            sandbox.call(Kind::SourceCodec, "open", (&plugin.settings[..], columns))?;
        ensure!(
            conversions.len() == columns.len(),
            sandbox.blame("did not answer for every column")
        );
        let (mut fields, mut converted) = (Vec::new(), Vec::new());
        for (index, (column, conversion)) in columns.iter().zip(conversions).enumerate() {
            let mut data_type = column.delivered_as;
            if let Conversion::ConvertTo(chosen) = conversion {
                batch::check_type(chosen).with_context(|| sandbox.blame("chose a bad type"))?;
                data_type = chosen;
                converted.push(index);
            }
            fields.push(Field { name: column.name.clone(), data_type });
        }
        sandbox.columns = converted.iter().map(|&index| fields[index].name.clone()).collect();
        Ok(Self { sandbox, fields, converted })
    }

    /// Returns false if the values of the column `index` pass the plugin by.
    pub fn converts(&self, index: usize) -> bool {
        self.converted.contains(&index)
    }

    pub fn convert(&mut self, columns: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let mut columns = columns.to_vec();
        if self.converted.is_empty() {
            return Ok(columns);
        }
        let rows = columns[0].len();
        let wanted = self.converted.iter().map(|&index| &columns[index]);
        let answer: wit::Batch = batch::lend(rows, wanted, |lent| {
            self.sandbox.call(Kind::SourceCodec, "convert", (lent,))
        })?;
        ensure!(answer.rows as usize == rows, self.sandbox.blame("changed the number of rows"));
        let types: Vec<DataType> =
            self.converted.iter().map(|&index| self.fields[index].data_type).collect();
        let arrays = batch::accept(answer, &types)
            .with_context(|| self.sandbox.blame("returned a malformed batch"))?;
        for (&index, array) in self.converted.iter().zip(arrays) {
            columns[index] = array;
        }
        Ok(columns)
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.sandbox.counts()
    }
}
