//! Does on our side what the server would do unnoticed, so that it is counted or refused.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int16Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_cast::cast;
use arrow_schema::DataType as Arrow;

use super::target::{Rule, TargetColumn};
use crate::mysql::display_value;

/// Rounds `array` in place. Returns how many values that changed, and the rows that do not fit.
pub fn fit(
    column: &TargetColumn,
    array: &mut ArrayRef,
) -> Result<(u64, Vec<(usize, anyhow::Error)>)> {
    let (mut rounded, mut misfits) = (0, Vec::new());
    for rule in &column.rules {
        let values = array.clone();
        let mut refuse = |reason: &str, is_bad: &dyn Fn(usize) -> bool| {
            let bad = (0..values.len()).filter(|&row| {
                is_bad(row) && (values.is_valid(row) || matches!(rule, Rule::NotNull))
            });
            misfits
                .extend(bad.map(|row| (row, anyhow!("{} {reason}", display_value(&values, row)))));
        };
        match rule {
            Rule::SecondDigits(digits) => {
                rounded += round_seconds(array, 10i64.pow(6u32.saturating_sub(*digits)))?
            }
            Rule::FloatDigits(digits) => rounded += count_finer(array, *digits)?,
            Rule::NotNull => refuse("is not allowed here", &|row| values.is_null(row)),
            Rule::Year => {
                let years = values.as_primitive::<Int16Type>();
                refuse("is not a year of four digits", &|row| (1..100).contains(&years.value(row)));
            }
            Rule::MaxCharacters(most) => {
                let is_longer = |text: &str| text.len() > *most && text.chars().count() > *most;
                let texts = values.as_string::<i32>();
                refuse(&format!("is longer than the column's {most} characters"), &|row| {
                    is_longer(texts.value(row))
                });
            }
            Rule::Members(members) => {
                let is_place = |text: &str| {
                    text.trim().parse::<u64>().is_ok()
                        && members.iter().all(|member| member != text)
                };
                let texts = values.as_string::<i32>();
                refuse("is not one of the column's members", &|row| is_place(texts.value(row)));
            }
        }
    }
    Ok((rounded, misfits))
}

/// Half up, or for a negative TIME away from zero, as MySQL does. MariaDB would cut.
fn round_seconds(array: &mut ArrayRef, unit: i64) -> Result<u64> {
    let micros = cast(array, &Arrow::Int64)?;
    let micros = micros.as_primitive::<Int64Type>();
    let finer = micros.iter().flatten().filter(|micros| micros % unit != 0).count();
    if finer > 0 {
        let is_time = matches!(array.data_type(), Arrow::Duration(_));
        let round =
            |micros: i64| micros.saturating_add(unit / 2).div_euclid(unit).saturating_mul(unit);
        let rounded: Int64Array = micros.unary(|micros| {
            if is_time { micros.signum() * round(micros.saturating_abs()) } else { round(micros) }
        });
        *array = cast(&(Arc::new(rounded) as ArrayRef), array.data_type())?;
    }
    Ok(finer as u64)
}

fn count_finer(array: &ArrayRef, digits: i32) -> Result<u64> {
    let (scale, is_single) = (10f64.powi(digits), *array.data_type() == Arrow::Float32);
    let changes = |&value: &f64| {
        let stored = (value * scale).round() / scale;
        if is_single { stored as f32 != value as f32 } else { stored != value }
    };
    Ok(cast(array, &Arrow::Float64)?
        .as_primitive::<Float64Type>()
        .iter()
        .flatten()
        .filter(changes)
        .count() as u64)
}
