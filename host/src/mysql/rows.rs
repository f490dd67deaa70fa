//! Turns rows of the binary protocol into Arrow arrays. This loop runs for every cell of an import.

use anyhow::{Context, Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{BooleanBufferBuilder, MutableBuffer, NullBuffer, i256};
use arrow_cast::display::array_value_to_string;
use arrow_data::ArrayData;

use super::column::{is_calendar, source_columns};
use super::wire::{Connection, MALFORMED};
use crate::plugin::arrow_type;
use crate::plugin::wit::{DataType, DecimalType, SourceColumn};
use crate::problem::{OrHint, problem};

/// A batch of this size stays in the processor's cache on its way to the file.
const BATCH_BYTES: usize = 192 << 10;
/// Wide tables get larger batches, as each column has a cost for each batch.
const BATCH_BYTES_PER_COLUMN: usize = 4 << 10;
const BATCH_ROWS: usize = 4096;

pub struct RowReader<'a> {
    connection: &'a mut Connection,
    columns: &'a [SourceColumn],
    builders: Vec<Builder>,
    finished: bool,
    /// What the last batch took on the wire.
    pub batch_bytes: usize,
}

impl<'a> RowReader<'a> {
    /// Runs `sql`, which must still return `columns`.
    pub fn start(
        connection: &'a mut Connection,
        sql: &str,
        columns: &'a [SourceColumn],
        max_row_bytes: usize,
    ) -> Result<Self> {
        let found = source_columns(&connection.stream(sql, max_row_bytes)?)?;
        let wire_types = |columns: &[SourceColumn]| -> Vec<_> {
            columns.iter().map(|column| (is_calendar(column), column.delivered_as)).collect()
        };
        if wire_types(&found) != wire_types(columns) {
            return Err(problem("the columns' types changed while the job ran", "run it again"));
        }
        Ok(Self {
            connection,
            columns,
            builders: columns.iter().map(Builder::new).collect(),
            finished: false,
            batch_bytes: 0,
        })
    }

    pub fn next_batch(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        let max_bytes = BATCH_BYTES.max(BATCH_BYTES_PER_COLUMN * self.builders.len());
        let bitmap_bytes = (self.builders.len() + 2).div_ceil(8);
        let (mut rows, mut bytes) = (0, 0);
        while rows < BATCH_ROWS && bytes < max_bytes && !self.finished {
            let Some(row) = self.connection.next_row()? else {
                self.finished = true;
                break;
            };
            // A zero byte, then a bitmap of NULLs that starts at its third bit, then the values.
            let (head, mut cells) = row.split_at_checked(1 + bitmap_bytes).context(MALFORMED)?;
            for (index, builder) in self.builders.iter_mut().enumerate() {
                if head[1 + (index + 2) / 8] >> ((index + 2) % 8) & 1 == 1 {
                    builder.push_null(rows);
                } else if builder.push(&mut cells).is_none() {
                    return Err(misfit(&self.columns[index]));
                }
            }
            rows += 1;
            bytes += row.len();
        }
        self.batch_bytes = bytes;
        let arrays = self
            .builders
            .iter_mut()
            .zip(self.columns)
            .map(|(builder, column)| builder.finish(rows, column));
        (rows > 0).then(|| arrays.collect()).transpose()
    }
}

#[cold]
fn misfit(column: &SourceColumn) -> anyhow::Error {
    problem(
        format!(
            "a value of column `{}` does not fit the type that the server declared",
            column.name
        ),
        "CAST the column in the query",
    )
}

#[derive(Clone, Copy)]
enum Wire {
    One,
    Two,
    Four,
    Eight,
    Calendar,
    Time,
    Decimal(DecimalType),
    Bytes,
}

struct Builder {
    wire: Wire,
    /// The bytes of one value in `values`, or none if `offsets` cuts them.
    width: usize,
    values: MutableBuffer,
    offsets: Vec<i32>,
    nulls: Vec<usize>,
}

impl Builder {
    fn new(column: &SourceColumn) -> Self {
        let width = arrow_type(column.delivered_as).primitive_width().unwrap_or(0);
        let wire = match (column.delivered_as, width) {
            _ if is_calendar(column) => Wire::Calendar,
            (DataType::Time, _) => Wire::Time,
            (DataType::Decimal(decimal), _) => Wire::Decimal(decimal),
            (_, 1) => Wire::One,
            (_, 2) => Wire::Two,
            (_, 4) => Wire::Four,
            (_, 8) => Wire::Eight,
            _ => Wire::Bytes,
        };
        Self { wire, width, values: MutableBuffer::new(0), offsets: vec![0], nulls: Vec::new() }
    }

    #[inline]
    fn push_null(&mut self, row: usize) {
        self.nulls.push(row);
        match self.wire {
            Wire::Bytes => self.offsets.push(self.values.len() as i32),
            _ => self.values.extend_zeros(self.width),
        }
    }

    /// Takes one value from the front of `cells`.
    #[inline(always)]
    fn push(&mut self, cells: &mut &[u8]) -> Option<()> {
        match self.wire {
            Wire::One => self.values.push(u8::from_ne_bytes(fixed(cells)?)),
            Wire::Two => self.values.push(u16::from_le_bytes(fixed(cells)?)),
            Wire::Four => self.values.push(u32::from_le_bytes(fixed(cells)?)),
            Wire::Eight => self.values.push(u64::from_le_bytes(fixed(cells)?)),
            Wire::Calendar => self.values.push(calendar(counted(cells)?)?),
            Wire::Time => self.values.push(time(counted(cells)?)?),
            Wire::Decimal(of) if self.width == 16 => {
                self.values.push(decimal(counted(cells)?, of)?.as_i128())
            }
            Wire::Decimal(of) => self.values.push(decimal(counted(cells)?, of)?),
            Wire::Bytes => {
                self.values.extend_from_slice(counted(cells)?);
                self.offsets.push(self.values.len() as i32);
            }
        }
        Some(())
    }

    fn finish(&mut self, rows: usize, column: &SourceColumn) -> Result<ArrayRef> {
        // The next batch will be much like this one, unless this one held a huge value.
        let capacity = (self.values.len() * 9 / 8).min(BATCH_BYTES);
        let mut buffers =
            vec![std::mem::replace(&mut self.values, MutableBuffer::new(capacity)).into()];
        if let Wire::Bytes = self.wire {
            buffers.insert(0, self.offsets.clone().into());
            self.offsets.truncate(1);
        }
        let mut valid = BooleanBufferBuilder::new(rows);
        valid.append_n(rows, true);
        let has_nulls = !self.nulls.is_empty();
        self.nulls.drain(..).for_each(|row| valid.set_bit(row, false));
        let nulls = has_nulls.then(|| NullBuffer::new(valid.finish()));
        let data = ArrayData::builder(arrow_type(column.delivered_as))
            .len(rows)
            .buffers(buffers)
            .nulls(nulls);
        let name = &column.name;
        let data = data
            .build()
            .map_err(|_| anyhow!("column `{name}` holds text that is not valid Unicode"));
        Ok(make_array(data.hint(format!(
            "mend it, or import its bytes with --query and CAST(`{name}` AS BINARY)"
        ))?))
    }
}

#[inline(always)]
fn fixed<const N: usize>(cells: &mut &[u8]) -> Option<[u8; N]> {
    let (value, rest) = cells.split_first_chunk()?;
    *cells = rest;
    Some(*value)
}

/// Bytes that follow their own length.
#[inline(always)]
fn counted<'a>(cells: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = match fixed(cells)? {
        [short @ ..0xfc] => short.into(),
        [0xfc] => u16::from_le_bytes(fixed(cells)?).into(),
        [0xfd] => fixed(cells)
            .map(|[low, middle, high]| u32::from_le_bytes([low, middle, high, 0]) as usize)?,
        _ => u64::from_le_bytes(fixed(cells)?) as usize,
    };
    cells.split_off(..length)
}

/// The shifts and widths of the year, month, day, hour, minute, second and microsecond, as
/// `wit/source-codec.wit` packs them.
const CALENDAR_BITS: [(u32, u32); 7] =
    [(46, 18), (42, 4), (37, 5), (32, 5), (26, 6), (20, 6), (0, 20)];

/// The server leaves out the trailing parts that are zero.
#[inline(always)]
fn calendar(mut bytes: &[u8]) -> Option<u64> {
    let [year_low, year_high, month, day] = fixed(&mut bytes).unwrap_or_default();
    let [hour, minute, second] = fixed(&mut bytes).unwrap_or_default().map(u64::from);
    let micros = u32::from_le_bytes(fixed(&mut bytes).unwrap_or_default());
    let year = u16::from_le_bytes([year_low, year_high]);
    let parts = [year.into(), month.into(), day.into(), hour, minute, second, micros.into()];
    bytes.is_empty().then(|| pack_calendar(parts))
}

#[inline(always)]
pub fn pack_calendar(parts: [u64; 7]) -> u64 {
    parts.iter().zip(CALENDAR_BITS).map(|(part, (shift, _))| part << shift).sum()
}

pub fn unpack_calendar(packed: u64) -> [u64; 7] {
    CALENDAR_BITS.map(|(shift, bits)| packed >> shift & ((1 << bits) - 1))
}

fn time(mut bytes: &[u8]) -> Option<i64> {
    let [negative] = fixed(&mut bytes).unwrap_or_default();
    let days = i64::from(u32::from_le_bytes(fixed(&mut bytes).unwrap_or_default()));
    let [hours, minutes, seconds] = fixed(&mut bytes).unwrap_or_default().map(i64::from);
    let micros = i64::from(u32::from_le_bytes(fixed(&mut bytes).unwrap_or_default()));
    let size =
        (((days * 24 + hours) * 60 + minutes) * 60 + seconds).checked_mul(1_000_000)? + micros;
    bytes.is_empty().then_some(if negative == 1 { -size } else { size })
}

/// Decimals come as text, nearly always with exactly the declared scale.
#[inline(always)]
fn decimal(text: &[u8], of: DecimalType) -> Option<i256> {
    let (negative, size) = text.strip_prefix(b"-").map_or((false, text), |size| (true, size));
    let (scale, has_point) = (usize::from(of.scale), of.scale > 0);
    let is_usual = size.len() <= 38.min(usize::from(of.precision) + usize::from(has_point));
    let Some(point) = size.len().checked_sub(scale + usize::from(has_point)).filter(|_| is_usual)
    else {
        return unusual_decimal(text, of);
    };
    let (mut unscaled, mut all_digits) = (0i128, !has_point || size[point] == b'.');
    for part in [&size[..point], &size[size.len() - scale..]] {
        for byte in part {
            all_digits &= byte.is_ascii_digit();
            unscaled = unscaled.wrapping_mul(10).wrapping_add((byte & 15).into());
        }
    }
    if !all_digits {
        return unusual_decimal(text, of);
    }
    Some(i256::from_i128(if negative { -unscaled } else { unscaled }))
}

#[inline(never)]
fn unusual_decimal(text: &[u8], of: DecimalType) -> Option<i256> {
    let text = str::from_utf8(text).ok()?;
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    // The library would round a longer fraction away.
    (fraction.trim_end_matches('0').len() <= of.scale.into()).then_some(())?;
    arrow_cast::parse::parse_decimal::<arrow_array::types::Decimal256Type>(
        text,
        of.precision,
        of.scale as i8,
    )
    .ok()
}

/// A delivered value, for a message.
pub fn display_cell(column: &SourceColumn, array: &dyn Array, row: usize) -> String {
    if is_calendar(column) && array.is_valid(row) {
        let packed = array.as_primitive::<UInt64Type>().value(row);
        let [year, month, day, hour, minute, second, _] = unpack_calendar(packed);
        return format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}");
    }
    display_value(array, row)
}

/// A value in a type that plugins know, for a message.
pub fn display_value(array: &dyn Array, row: usize) -> String {
    let shown: String =
        array_value_to_string(array, row).unwrap_or_default().chars().take(100).collect();
    match array.data_type() {
        _ if array.is_null(row) => "NULL".to_owned(),
        arrow_schema::DataType::Utf8 => format!("{shown:?}"),
        _ => shown,
    }
}
