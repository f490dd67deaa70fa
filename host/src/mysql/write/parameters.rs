//! Rows as the parameters of a prepared statement. This loop runs for every cell of an export.

use arrow_array::ArrayRef;
use arrow_buffer::i256;
use chrono::{Datelike, NaiveDate};
use mysql_common::constants::{ColumnType, Command};
use mysql_common::io::BufMutExt;

use crate::cells::Cells;
use crate::plugin::MICROS_PER_DAY;
use crate::plugin::wit::{DataType, Field};

/// A batch's columns, ready to be read by row.
pub struct Values(pub Vec<(DataType, Cells)>);

impl Values {
    pub fn of(columns: &[ArrayRef], fields: &[Field]) -> Self {
        Self(
            fields
                .iter()
                .zip(columns)
                .map(|(field, column)| (field.data_type, Cells::of(column)))
                .collect(),
        )
    }

    /// At least as many bytes as a row's parameters take.
    pub fn size(&self, row: usize, parameters: &[usize]) -> usize {
        let variable = parameters
            .iter()
            .map(|&column| &self.0[column].1)
            .filter(|cells| !cells.offsets.is_empty());
        80 * parameters.len()
            + variable.filter_map(|cells| cells.get(row)).map(<[u8]>::len).sum::<usize>()
    }
}

/// A prepared statement for a fixed number of rows.
pub struct Execution {
    id: u32,
    /// The server remembers the types after a first execution that it accepted.
    pub has_types: bool,
}

impl Execution {
    pub fn new(id: u32) -> Self {
        Self { id, has_types: false }
    }

    pub fn packet<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = (&'a Values, usize)> + Clone,
        parameters: &[usize],
        out: &mut Vec<u8>,
    ) {
        out.clear();
        out.push(Command::COM_STMT_EXECUTE as u8);
        out.extend_from_slice(&self.id.to_le_bytes());
        // No cursor, and one iteration.
        out.extend_from_slice(&[0, 1, 0, 0, 0]);
        let nulls = out.len();
        out.resize(nulls + (rows.len() * parameters.len()).div_ceil(8), 0);
        out.push(u8::from(!self.has_types));
        if !self.has_types {
            for (values, _) in rows.clone() {
                out.extend(parameters.iter().flat_map(|&column| wire_type(values.0[column].0)));
            }
        }
        let mut index = 0;
        for (values, row) in rows {
            for &column in parameters {
                let (data_type, cells) = &values.0[column];
                match cells.get(row) {
                    Some(bytes) => push(out, *data_type, bytes),
                    None => out[nulls + index / 8] |= 1 << (index % 8),
                }
                index += 1;
            }
        }
    }
}

fn wire_type(data_type: DataType) -> [u8; 2] {
    use ColumnType::*;
    let wire = match data_type {
        DataType::Boolean | DataType::Int8 | DataType::Uint8 => MYSQL_TYPE_TINY,
        DataType::Int16 | DataType::Uint16 => MYSQL_TYPE_SHORT,
        DataType::Int32 | DataType::Uint32 => MYSQL_TYPE_LONG,
        DataType::Int64 | DataType::Uint64 => MYSQL_TYPE_LONGLONG,
        DataType::Float32 => MYSQL_TYPE_FLOAT,
        DataType::Float64 => MYSQL_TYPE_DOUBLE,
        DataType::Decimal(_) => MYSQL_TYPE_NEWDECIMAL,
        DataType::Date => MYSQL_TYPE_DATE,
        DataType::Time => MYSQL_TYPE_TIME,
        DataType::Datetime => MYSQL_TYPE_DATETIME,
        DataType::Text => MYSQL_TYPE_VAR_STRING,
        DataType::Binary => MYSQL_TYPE_BLOB,
    };
    let is_unsigned = matches!(
        data_type,
        DataType::Uint8 | DataType::Uint16 | DataType::Uint32 | DataType::Uint64
    );
    [wire as u8, if is_unsigned { 0x80 } else { 0 }]
}

#[inline]
fn push(out: &mut Vec<u8>, data_type: DataType, bytes: &[u8]) {
    let micros = || i64::from_le_bytes(bytes.as_chunks().0[0]);
    match data_type {
        DataType::Text | DataType::Binary => out.put_lenenc_str(bytes),
        DataType::Decimal(of) => push_decimal(out, bytes, of.scale.into()),
        DataType::Date => {
            out.push(4);
            push_day(out, i32::from_le_bytes(bytes.as_chunks().0[0]));
        }
        DataType::Datetime => {
            out.push(11);
            push_day(out, micros().div_euclid(MICROS_PER_DAY) as i32);
            push_clock(out, micros().rem_euclid(MICROS_PER_DAY) as u64);
        }
        DataType::Time => {
            let (size, day) = (micros().unsigned_abs(), MICROS_PER_DAY as u64);
            out.extend_from_slice(&[12, u8::from(micros() < 0)]);
            out.extend_from_slice(&((size / day) as u32).to_le_bytes());
            push_clock(out, size % day);
        }
        _ => out.extend_from_slice(bytes),
    }
}

fn push_day(out: &mut Vec<u8>, days: i32) {
    let date = NaiveDate::from_epoch_days(days).expect("batches hold only the years 0 to 9999");
    let [low, high] = (date.year() as u16).to_le_bytes();
    out.extend_from_slice(&[low, high, date.month() as u8, date.day() as u8]);
}

fn push_clock(out: &mut Vec<u8>, micros: u64) {
    let seconds = micros / 1_000_000;
    out.extend_from_slice(&[
        (seconds / 3600) as u8,
        (seconds / 60 % 60) as u8,
        (seconds % 60) as u8,
    ]);
    out.extend_from_slice(&((micros % 1_000_000) as u32).to_le_bytes());
}

fn push_decimal(out: &mut Vec<u8>, bytes: &[u8], scale: usize) {
    let (mut buffer, wide);
    let text = match bytes.first_chunk::<32>() {
        None => {
            buffer = core::fmt::NumBuffer::new();
            i128::from_le_bytes(bytes.as_chunks().0[0]).format_into(&mut buffer)
        }
        Some(&bytes) => {
            wide = i256::from_le_bytes(bytes).to_string();
            &wide
        }
    };
    let (sign, digits) = text.as_bytes().split_at(text.starts_with('-').into());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.push((sign.len() + whole.len() + 1 + scale) as u8);
    out.extend_from_slice(sign);
    out.extend_from_slice(whole);
    out.push(b'.');
    out.resize(out.len() + scale - fraction.len(), b'0');
    out.extend_from_slice(fraction);
}
