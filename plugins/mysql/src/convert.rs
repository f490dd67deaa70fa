//! The conversions themselves. One that would lose part of a value stops the job.

use sqooner_sdk::calendar::{Date, MICROS_PER_DAY};
use sqooner_sdk::{
    Column, ColumnBuilder, ColumnView, DataType, Result, RowError, cast_exactly, host, text,
};

use crate::charset;

type CellResult = std::result::Result<(), RowError>;

#[derive(Clone, Copy, PartialEq)]
pub enum ZeroDates {
    Null,
    /// 0001-01-01, as the JDBC driver's `round`.
    Round,
    Error,
    /// Every date is text, so it can stay as MySQL holds it.
    Text,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Keep,
    TinyintBoolean,
    Bits,
    Calendar { zero_dates: ZeroDates, has_time: bool },
    Utf8InLatin1,
}

/// `rule` turns the `delivered` type into the `natural` one, which the user may map to `output`.
pub struct Converter {
    pub name: String,
    pub delivered: DataType,
    pub rule: Rule,
    pub natural: DataType,
    pub output: DataType,
    /// Whether a value is an error if another could be converted to the same result, as for a key.
    pub is_lossless: bool,
}

impl Converter {
    pub fn apply(&self, column: &Column, index: usize, rows: usize) -> Result<Column> {
        let cells = Cells { view: column.view(self.delivered), index, rows };
        let natural = match self.rule {
            Rule::Keep => column.clone(),
            Rule::TinyintBoolean => cells.map(self.natural, tinyint_boolean)?,
            Rule::Bits if self.natural == DataType::Boolean => {
                cells.map(self.natural, |view, row, out| {
                    out.push_boolean(bits(view.bytes(row)) != 0);
                    Ok(())
                })?
            }
            Rule::Bits => cells.map(self.natural, |view, row, out| {
                out.push_fixed(&bits(view.bytes(row)).to_le_bytes());
                Ok(())
            })?,
            Rule::Calendar { zero_dates, has_time } => {
                self.calendar(cells, zero_dates, has_time)?
            }
            Rule::Utf8InLatin1 => cells.map(self.natural, |view, row, out| {
                out.push_bytes(charset::utf8_in_latin1(view.bytes(row))?.as_bytes());
                Ok(())
            })?,
        };
        if self.output == self.natural {
            return Ok(natural);
        }
        self.cast(Cells { view: natural.view(self.natural), index, rows })
    }

    fn calendar(&self, cells: Cells, zero_dates: ZeroDates, has_time: bool) -> Result<Column> {
        let mut zeros = 0;
        let mut truncated_count = 0;
        let mut scratch = Vec::new();
        let column = cells.map(self.natural, |view, row, out| {
            let packed = u64::from_le_bytes(view.fixed(row));
            let (mut date, micros) = Date::unpack(packed);
            if packed == 0 && zero_dates != ZeroDates::Text {
                zeros += 1;
                if self.is_lossless {
                    return Err(self.zero_date_in_key());
                }
                if zero_dates == ZeroDates::Null {
                    out.push_null();
                    return Ok(());
                }
                if zero_dates == ZeroDates::Error {
                    return Err(RowError::new("the date is 0000-00-00")
                        .hint("set zeroDateTimeBehavior=convertToNull in the URL to import NULL"));
                }
                date = Date { year: 1, month: 1, day: 1 };
            }
            match (self.natural, date.days()) {
                (DataType::Date, Some(_)) if micros != 0 && self.is_lossless => {
                    return Err(self.lossy_key("mapping it to java.sql.Date drops its time of day"));
                }
                (DataType::Date, Some(days)) => {
                    truncated_count += u64::from(micros != 0);
                    out.push_fixed(&days.to_le_bytes());
                }
                (DataType::Datetime, Some(days)) => {
                    out.push_fixed(&(i64::from(days) * MICROS_PER_DAY + micros).to_le_bytes());
                }
                (DataType::Text, _) => {
                    scratch.clear();
                    text::append_date_time(&mut scratch, date, has_time.then_some(micros));
                    out.push_bytes(&scratch);
                }
                _ => return Err(self.no_such_day(date)),
            }
            Ok(())
        })?;
        let what = match zero_dates {
            ZeroDates::Round => "zero dates imported as 0001-01-01",
            _ => "zero dates imported as NULL",
        };
        host::count(what, cells.index, zeros);
        host::count("values that lost their time of day", cells.index, truncated_count);
        Ok(column)
    }

    #[cold]
    fn no_such_day(&self, Date { year, month, day }: Date) -> RowError {
        RowError::new(format!("{year:04}-{month:02}-{day:02} is not a day of the calendar"))
            .hint(format!("keep it as text with --map-column-java {}=String", self.name))
    }

    #[cold]
    fn zero_date_in_key(&self) -> RowError {
        RowError::new(
            "the column is a key, and the zero date 0000-00-00 would become another value",
        )
        .hint(format!("keep it as text with --map-column-java {}=String", self.name))
    }

    #[cold]
    fn lossy_key(&self, reason: &str) -> RowError {
        RowError::new(format!("the column is a key, and {reason}, so two keys could become one"))
            .hint(format!(
                "remove `{}` from --map-column-java, or compute the key in a --query",
                self.name
            ))
    }

    /// Converts to the `output` type, which must hold each value exactly.
    fn cast(&self, cells: Cells) -> Result<Column> {
        let mut scratch = Vec::new();
        let column = cells.map(self.output, |view, row, out| {
            let written = get_text(view, row, &mut scratch);
            let value = str::from_utf8(written)
                .ok()
                .and_then(|text| cast_exactly(&view.value(row), text, self.output));
            out.push(&value.ok_or_else(|| {
                let shown = String::from_utf8_lossy(&written[..written.len().min(40)]);
                RowError::new(format!("`{shown}` does not fit the type that it is mapped to"))
                    .hint(format!("change or remove `{}` in --map-column-java", self.name))
            })?);
            Ok(())
        })?;
        if self.is_lossless && self.output != DataType::Text {
            self.check_round_trip(cells, &column.view(self.output))?;
        }
        Ok(column)
    }

    /// Fails unless each `converted` value casts back to its original. `7` and `007` both parse as
    /// 7, but only the first comes back.
    fn check_round_trip(&self, originals: Cells, converted: &ColumnView) -> Result<()> {
        for row in 0..originals.rows {
            let Some(result) = converted.text(row) else { continue };
            let restored = cast_exactly(&converted.value(row), &result, self.natural);
            if restored != Some(originals.view.value(row)) {
                let original = originals.view.text(row).unwrap_or_default();
                let reason = format!("its mapped type changes `{original:.40}` to `{result:.40}`");
                return Err(self.lossy_key(&reason).at(row, originals.index).into());
            }
        }
        Ok(())
    }
}

/// Returns the bytes of a string, or the text of another value, which it writes to `scratch`.
fn get_text<'a>(view: &ColumnView<'a>, row: usize, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if matches!(view.data_type, DataType::Text | DataType::Binary) {
        return view.bytes(row);
    }
    scratch.clear();
    text::append(scratch, view, row);
    scratch
}

/// One column of the batch in hand.
#[derive(Clone, Copy)]
struct Cells<'a> {
    view: ColumnView<'a>,
    index: usize,
    rows: usize,
}

impl Cells<'_> {
    /// Builds a new column from each cell that is not NULL.
    #[inline(always)]
    fn map(
        self,
        output: DataType,
        mut convert: impl FnMut(&ColumnView, usize, &mut ColumnBuilder) -> CellResult,
    ) -> Result<Column> {
        let mut out = ColumnBuilder::new(output, self.rows);
        for row in 0..self.rows {
            if self.view.is_null(row) {
                out.push_null();
            } else {
                convert(&self.view, row, &mut out).map_err(|error| error.at(row, self.index))?;
            }
        }
        Ok(out.finish())
    }
}

#[inline(always)]
fn tinyint_boolean(view: &ColumnView, row: usize, out: &mut ColumnBuilder) -> CellResult {
    let byte = view.values[row];
    if byte > 1 {
        let value =
            if view.data_type == DataType::Int8 { (byte as i8).into() } else { i16::from(byte) };
        return Err(RowError::new(format!(
            "TINYINT(1) holds {value}, which is neither true nor false"
        ))
        .hint("add tinyInt1isBit=false to the --connect URL to import the numbers"));
    }
    out.push_boolean(byte == 1);
    Ok(())
}

fn bits(big_endian: &[u8]) -> u64 {
    big_endian.iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
