//! Brings a column of a Parquet, Avro or ORC file to the type that a table needs. A value is
//! never changed unnoticed: it fits, is rounded and counted, or is a misfit.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, Decimal256Array, StringArray, new_null_array};
use arrow_buffer::i256;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::parse::parse_decimal;
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType as Arrow;

use super::instants::{self, Calendar, ZoneRule};
use crate::cells::Cells;
use crate::files::write::clock_texts;
use crate::plugin::wit::DataType;
use crate::plugin::{arrow_type, type_name};
use crate::problem::problem;

/// Digits beyond the column's scale that are read, to round by.
const SPARE_DIGITS: i8 = 10;

const AS_IN_TEXT: FormatOptions =
    FormatOptions::new().with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));

/// What is known of the program that wrote a file.
#[derive(Clone, Default)]
pub struct Habits {
    /// Its dates and times are bare milliseconds.
    pub is_from_sqoop: bool,
    pub calendar: Calendar,
    pub zone_rule: ZoneRule,
}

pub struct Conformed {
    pub array: ArrayRef,
    pub misfits: Vec<Misfit>,
    pub rounded: u64,
}

pub struct Misfit {
    pub row: usize,
    value: String,
    reason: String,
}

impl Misfit {
    pub fn error(&self) -> anyhow::Error {
        anyhow!("`{:.50}` {}", self.value, self.reason)
    }

    pub fn as_array(&self) -> ArrayRef {
        Arc::new(StringArray::from(vec![self.value.as_str()]))
    }
}

pub fn conform(stored: &ArrayRef, wanted: DataType, quirks: Habits) -> Result<Conformed> {
    let (target, mut rounded) = (arrow_type(wanted), 0);
    let natural = natural(stored, &target, &quirks, &mut rounded)?;
    let array = cast_with_options(
        &natural,
        &target,
        &CastOptions { safe: true, format_options: AS_IN_TEXT },
    )?;

    // Where a cast can drop a fraction, casting back shows it.
    let may_drop = matches!(natural.data_type(), Arrow::Timestamp(..)) && target == Arrow::Date32
        || (natural.data_type().is_decimal() && !target.is_floating() && target != Arrow::Utf8)
        || target == Arrow::Boolean;
    let both = (may_drop && *natural.data_type() != target).then(|| {
        let wide = if natural.data_type().is_decimal() {
            Arrow::Decimal256(76, scale(natural.data_type()))
        } else {
            natural.data_type().clone()
        };
        anyhow::Ok([Cells::of(&cast(&natural, &wide)?), Cells::of(&cast(&array, &wide)?)])
    });
    let both = both.transpose()?;
    let may_lose_digits = target.is_floating()
        && ![&target, &Arrow::Float32, &Arrow::Boolean].contains(&stored.data_type());
    let days = instants::days(&array);
    // A cast to text leaves no day in `array`.
    let stored_days = instants::days(&natural).filter(|_| stored.data_type().is_temporal());
    let has_unknown_zone = matches!(quirks.zone_rule, ZoneRule::Unknown(_))
        && matches!(stored.data_type(), Arrow::Timestamp(..));
    let (shown, mut misfits) = (ArrayFormatter::try_new(stored, &AS_IN_TEXT)?, Vec::new());
    let nulls = stored.logical_nulls();
    for row in
        (0..stored.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
    {
        let changed =
            both.as_ref().is_some_and(|[before, after]| before.get(row) != after.get(row));
        let day = days.as_ref().map_or(0, |days| days.value(row));
        let reason = if has_unknown_zone && natural.is_null(row) {
            "is before 1900, and the file does not record which UTC offset its writer used; store such times as text".to_owned()
        } else if array.is_null(row)
            || !is_finite(&array, row)
            || !crate::plugin::DAYS.contains(&day)
            || (changed && !target.is_decimal())
        {
            format!("does not fit the column's type, {}", type_name(wanted))
        } else if quirks.calendar == Calendar::Unknown
            && stored_days
                .as_ref()
                .is_some_and(|days| days.value(row) < instants::FIRST_GREGORIAN_DAY)
        {
            "is before 1582-10-15, and the file does not say by which calendar; store such dates as text".to_owned()
        } else {
            let has_lost_digits =
                may_lose_digits && !is_exact_float(&array, row, &shown.value(row).to_string());
            rounded += u64::from(changed || has_lost_digits);
            continue;
        };
        misfits.push(Misfit {
            row,
            value: shown.value(row).try_to_string().unwrap_or_default(),
            reason,
        });
    }
    Ok(Conformed { array, misfits, rounded })
}

/// The values in a form from which Arrow's cast to `target` means what a user would. One that
/// has no such form is NULL.
fn natural(
    stored: &ArrayRef,
    target: &Arrow,
    quirks: &Habits,
    rounded: &mut u64,
) -> Result<ArrayRef> {
    let from = stored.data_type();
    let is_exact = target.is_integer() || target.is_decimal();
    let is_bytes = |of: &Arrow| of.is_binary() || matches!(of, Arrow::FixedSizeBinary(_));
    let unfit = || {
        let hint = "convert it where the file is written, or leave it out with --columns";
        Err(problem(format!("the file's type, {from}, cannot become {target}"), hint))
    };
    Ok(match from {
        Arrow::Null => new_null_array(target, stored.len()),
        Arrow::Dictionary(_, values) => natural(&cast(stored, values)?, target, quirks, rounded)?,
        Arrow::Boolean if target.is_numeric() => cast(stored, &Arrow::Int8)?,
        Arrow::Float32 if is_exact => decimals(
            stored.as_primitive::<Float32Type>().iter().map(|value| Some(value?.to_string())),
            target,
        )?,
        Arrow::Float64 if is_exact => decimals(
            stored.as_primitive::<Float64Type>().iter().map(|value| Some(value?.to_string())),
            target,
        )?,
        Arrow::Utf8 if is_exact => decimals(stored.as_string::<i32>().iter(), target)?,
        Arrow::Utf8 if target.is_temporal() => instants::parse(stored.as_string(), target, rounded),
        Arrow::Int64 if target.is_temporal() && quirks.is_from_sqoop => {
            instants::from_sqoop(stored.as_primitive(), target)
        }
        _ if from.is_temporal() => match (instants::to_micros(stored, quirks, rounded)?, target) {
            (Some(times), Arrow::Utf8) if matches!(times.data_type(), Arrow::Duration(_)) => {
                clock_texts(&times)
            }
            (Some(micros), _)
                if *target == Arrow::Utf8 || instants::is_same_kind(micros.data_type(), target) =>
            {
                micros
            }
            _ => return unfit(),
        },
        Arrow::FixedSizeBinary(_) if *target == Arrow::Utf8 => cast(stored, &Arrow::Binary)?,
        _ if from.is_nested() || target.is_temporal() => return unfit(),
        _ if *target != Arrow::Utf8 && !from.is_string() && is_bytes(from) != is_bytes(target) => {
            return unfit();
        }
        _ => stored.clone(),
    })
}

fn decimals(
    texts: impl Iterator<Item = Option<impl AsRef<str>>>,
    target: &Arrow,
) -> Result<ArrayRef> {
    let scale = scale(target) + SPARE_DIGITS;
    let values = texts.map(|text| {
        let text = text?;
        let text = text.as_ref().trim();
        let value = parse_decimal::<Decimal256Type>(text, 76, scale).ok()?;
        // A nonzero last digit stands for the digits beyond `scale`, so that their loss is seen.
        let may_be_inexact = text.len() > scale as usize || text.contains(['e', 'E']);
        let is_inexact = may_be_inexact && {
            let digits = value.to_string();
            digits.ends_with('0') && get_significant_digits(&digits) != get_significant_digits(text)
        };
        let last_digit = if text.starts_with('-') { i256::MINUS_ONE } else { i256::ONE };
        Some(if is_inexact { value + last_digit } else { value })
    });
    Ok(Arc::new(values.collect::<Decimal256Array>().with_precision_and_scale(76, scale)?))
}

/// Returns the digits of `number` without its exponent and its leading and trailing zeros.
fn get_significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    mantissa.replace(|character: char| !character.is_ascii_digit(), "").trim_matches('0').to_owned()
}

/// Returns true if the float at `row` is the number `source`, exactly or in its shortest spelling.
fn is_exact_float(floats: &dyn Array, row: usize, source: &str) -> bool {
    let (shortest, value) = match floats.as_primitive_opt::<Float32Type>() {
        Some(floats) => (floats.value(row).to_string(), floats.value(row).into()),
        None => {
            let value = floats.as_primitive::<Float64Type>().value(row);
            (value.to_string(), value)
        }
    };
    let digits = get_significant_digits(source);
    get_significant_digits(&shortest) == digits
        || get_significant_digits(&value.to_string()) == digits
        || get_significant_digits(&format!("{value:.80e}")) == digits
}

fn scale(data_type: &Arrow) -> i8 {
    match *data_type {
        Arrow::Decimal32(_, scale)
        | Arrow::Decimal64(_, scale)
        | Arrow::Decimal128(_, scale)
        | Arrow::Decimal256(_, scale) => scale,
        _ => 0,
    }
}

fn is_finite(array: &dyn Array, row: usize) -> bool {
    match array.data_type() {
        Arrow::Float32 => array.as_primitive::<Float32Type>().value(row).is_finite(),
        Arrow::Float64 => array.as_primitive::<Float64Type>().value(row).is_finite(),
        _ => true,
    }
}
