//! A check column's values as whole steps, so that every bound is "above this step".

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, UInt64Type};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType as Arrow;
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::mysql::{Column, declared_type, pack_calendar, source_column, unpack_calendar};
use crate::plugin::MICROS_PER_DAY;
use crate::plugin::wit::{DataType, MysqlType};
use crate::problem::problem;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
/// An earlier date, such as the zero date, says as little as NULL.
pub const FIRST_YEAR: i16 = 1000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scale {
    /// With this many digits after the point.
    Exact(u8),
    Float,
    Days,
    Seconds(u8),
}

/// The step at or below a value.
pub struct Parsed {
    pub step: i128,
    pub is_exact: bool,
}

impl Scale {
    pub fn of(column: &Column) -> Result<Self> {
        use MysqlType::*;
        let source = source_column(column)?;
        Ok(match (source.mysql_type, source.delivered_as) {
            (Tinyint | Smallint | Mediumint | Int | Bigint | Year, _) => Self::Exact(0),
            (_, DataType::Decimal(decimal)) => Self::Exact(decimal.scale),
            (Float | Double, _) => Self::Float,
            (Date, _) => Self::Days,
            (Datetime | Timestamp, _) => Self::Seconds(column.decimals().min(6)),
            _ => {
                return Err(problem(
                    format!("it is {}, which does not tell new from old", declared_type(&source)),
                    "choose a number, a date or a timestamp, or CAST the column in a --query",
                ));
            }
        })
    }

    /// The length of a step, if the values are times.
    pub fn micros(self) -> Option<i128> {
        match self {
            Self::Days => Some(MICROS_PER_DAY.into()),
            Self::Seconds(digits) => Some(10i128.pow(6 - u32::from(digits))),
            Self::Exact(_) | Self::Float => None,
        }
    }

    /// Returns the step that contains a local time in microseconds, if the values are times.
    pub fn get_step_at(self, local_time: i128) -> Option<i128> {
        self.micros().map(|step_length| local_time.div_euclid(step_length))
    }

    /// `None` for a date that is before all, such as the `0` of many scripts.
    pub fn parse(self, typed: &str) -> Result<Option<Parsed>> {
        let text = typed.trim().trim_matches(['\'', '"']);
        match self {
            Self::Exact(digits) => exact(text, digits.into()).context("it is no number").map(Some),
            Self::Float => match text.parse::<f64>() {
                Ok(value) if value.is_finite() => {
                    Ok(Some(Parsed { step: float_step(value), is_exact: true }))
                }
                _ => bail!("it is no number"),
            },
            Self::Days | Self::Seconds(_) => Ok(moment(text)?.map(|moment| self.locate(moment))),
        }
    }

    fn locate(self, moment: DateTime) -> Parsed {
        let (micros, step) = (moment.duration_since(EPOCH).as_micros(), self.micros().unwrap_or(1));
        Parsed { step: micros.div_euclid(step), is_exact: micros % step == 0 }
    }

    fn moment(self, step: i128) -> Option<DateTime> {
        Some(EPOCH.saturating_add(SignedDuration::from_micros((step * self.micros()?) as i64)))
    }

    /// As Java prints it.
    pub fn text(self, step: i128) -> String {
        match (self, self.moment(step)) {
            (Self::Days, Some(day)) => day.date().to_string(),
            (_, Some(moment)) => moment.strftime("%F %T.%f").to_string(),
            (Self::Exact(digits @ 1..), _) => {
                let size = format!("{:01$}", step.abs(), usize::from(digits) + 1);
                let (whole, fraction) = size.split_at(size.len() - usize::from(digits));
                format!("{}{whole}.{fraction}", if step < 0 { "-" } else { "" })
            }
            (Self::Float, _) => {
                format!("{:?}", f64::from_bits(step.unsigned_abs() as u64).copysign(step as f64))
            }
            _ => step.to_string(),
        }
    }

    pub fn literal(self, step: i128) -> String {
        match self.text(step) {
            text if self.micros().is_some() => format!("'{text}'"),
            text if self == Self::Float && !text.contains('e') => text + "e0",
            text => text,
        }
    }

    /// Numbers that order the delivered values. They are steps, except for times, which stay packed.
    pub fn ranks(self, delivered: &dyn Array) -> Result<Vec<Option<i128>>> {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        Ok(match self {
            Self::Exact(digits) => {
                cast_with_options(delivered, &Arrow::Decimal128(38, digits as i8), &strictly)?
                    .as_primitive::<Decimal128Type>()
                    .iter()
                    .collect()
            }
            Self::Float => cast_with_options(delivered, &Arrow::Float64, &strictly)?
                .as_primitive::<Float64Type>()
                .iter()
                .map(|value| value.map(float_step))
                .collect(),
            Self::Days | Self::Seconds(_) => {
                let first = pack_calendar([FIRST_YEAR as u64, 1, 1, 0, 0, 0, 0]);
                let values = delivered.as_primitive::<UInt64Type>().iter();
                values.map(|packed| packed.filter(|&at| at >= first).map(i128::from)).collect()
            }
        })
    }

    pub fn rank(self, step: i128) -> i128 {
        self.moment(step).map_or(step, |at| {
            let [month, day, hour, minute, second] =
                [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as u64);
            let micros = at.subsec_nanosecond() as u64 / 1000;
            pack_calendar([at.year() as u64, month, day, hour, minute, second, micros]).into()
        })
    }

    pub fn step(self, rank: i128) -> Result<i128> {
        if self.micros().is_none() {
            return Ok(rank);
        }
        Ok(self.locate(civil(unpack_calendar(rank as u64))?).step)
    }
}

fn float_step(value: f64) -> i128 {
    i128::from(value.abs().to_bits()) * if value < 0.0 { -1 } else { 1 }
}

fn exact(text: &str, digits: usize) -> Option<Parsed> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let is_number = whole.ends_with(|last: char| last.is_ascii_digit())
        && fraction.bytes().all(|digit| digit.is_ascii_digit());
    is_number.then_some(())?;
    let (kept, rest) = fraction.split_at(digits.min(fraction.len()));
    let (step, is_exact) =
        (format!("{whole}{kept:0<digits$}").parse::<i128>().ok()?, rest.bytes().all(|d| d == b'0'));
    let step = step - i128::from(!is_exact && whole.starts_with('-'));
    (step.unsigned_abs() < 10u128.pow(38)).then_some(Parsed { step, is_exact })
}

fn moment(text: &str) -> Result<Option<DateTime>> {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r"^(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ T]+(\d\d?):(\d\d?)(?::(\d\d?)(?:\.(\d{1,6})0*)?)?)?$",
            r"^(\d{4})(\d\d)(\d\d)(?:(\d\d)(\d\d)(\d\d)(?:\.(\d{1,6}))?)?$",
        ]
        .map(|form| Regex::new(&form.replace(r"\d", "[0-9]")).expect("the pattern is valid"))
    });
    if text == "0" {
        return Ok(None);
    }
    let found = FORMS.iter().find_map(|form| form.captures(text));
    let found = found.context("it is not of the form 2024-12-31 or 2024-12-31 23:59:59")?;
    let parts = std::array::from_fn(|index| {
        let digits = found.get(index + 1).map_or("0", |digits| digits.as_str());
        format!("{digits:0<0$}", if index == 6 { 6 } else { 0 }).parse().expect("they are digits")
    });
    (parts[0] >= FIRST_YEAR as u64).then(|| civil(parts)).transpose()
}

fn civil([year, month, day, hour, minute, second, micros]: [u64; 7]) -> Result<DateTime> {
    let [m, d, hour, minute, second] = [month, day, hour, minute, second].map(|part| part as i8);
    DateTime::new(year as i16, m, d, hour, minute, second, micros as i32 * 1000)
        .with_context(|| format!("there is no such time on {year:04}-{month:02}-{day:02}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steps_text_is_read_back_and_ranks_keep_the_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let scales = [0, 2, 6].into_iter().flat_map(|n| [Scale::Exact(n), Scale::Seconds(n)]);
        for scale in scales.chain([Scale::Days, Scale::Float]) {
            for _ in 0..500 {
                let step = random.i128(-1 << 54..1 << 57) / scale.micros().unwrap_or(1);
                let parsed = scale.parse(&scale.text(step)).unwrap().unwrap();
                assert!(parsed.step == step && parsed.is_exact, "{}", scale.text(step));
                assert_eq!(scale.step(scale.rank(step)).unwrap(), step);
                assert!(scale.rank(step) < scale.rank(step + 1));
            }
        }
    }

    #[test]
    fn values_are_taken_as_users_type_them() {
        let text = |scale: Scale, typed| scale.text(scale.parse(typed).unwrap().unwrap().step);
        for typed in
            ["2024-01-05 07:00:00.0", "'2024/1/5 7:00'", "2024-01-05T07:00:00\r", "20240105070000"]
        {
            assert_eq!(text(Scale::Seconds(0), typed), "2024-01-05 07:00:00.0");
        }
        assert_eq!(text(Scale::Days, "2024-01-05 07:00:00"), "2024-01-05");
        assert_eq!([" 500.0", "-0.5"].map(|typed| text(Scale::Exact(0), typed)), ["500", "-1"]);
        assert!(Scale::Days.parse("0000-00-00 00:00:00").unwrap().is_none());
        for bad in ["", "NULL", "1 OR 1", "01/02/2024", "2024-02-30", "2024-01-05T07:00:00Z", "1e3"]
        {
            assert!(
                Scale::Days.parse(bad).is_err() && Scale::Exact(0).parse(bad).is_err(),
                "{bad}"
            );
        }
    }
}
