//! Dates and times of other programs, as microseconds on a wall clock.
//!
//! An instant is shown in the zone that its file records for that purpose, or else in this
//! process's time zone, as Spark and Sqoop show it.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{
    Array, ArrayRef, DurationMicrosecondArray, Int64Array, StringArray, TimestampMicrosecondArray,
};
use arrow_cast::cast;
use arrow_schema::{DataType as Arrow, TimeUnit};
use chrono::{NaiveDate, NaiveDateTime};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use super::conform::Habits;
use crate::plugin::MICROS_PER_DAY;

pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
const MICROS: i64 = 1_000_000;

const YEAR_1900: i64 = -2_208_988_800 * MICROS;

pub static PROCESS_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
static SQOOP_ZONE: LazyLock<LegacyZone> = LazyLock::new(|| LegacyZone::new(PROCESS_ZONE.clone()));

/// The calendar by which a file's writer counted the days before 1582-10-15.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Calendar {
    /// The Gregorian calendar for all dates, as in MySQL.
    #[default]
    Proleptic,
    /// The Julian calendar before that day, as in `java.sql.Date`.
    Hybrid,
    /// Either, so such dates are rejected.
    Unknown,
}

impl Calendar {
    /// Returns the proleptic day number of the same year, month and day, if that date exists.
    fn rebase_day(self, day: i64) -> Option<i64> {
        if self == Self::Hybrid && day < FIRST_GREGORIAN_DAY { from_julian(day) } else { Some(day) }
    }

    fn rebase_micros(self, micros: i64) -> Option<i64> {
        let day = micros.div_euclid(MICROS_PER_DAY);
        micros.checked_add((self.rebase_day(day)? - day) * MICROS_PER_DAY)
    }
}

/// How a file's instants become local times.
#[derive(Clone, Default)]
pub enum ZoneRule {
    /// By the time zone database, in this process's zone.
    #[default]
    Process,
    /// By the time zone database, in the writer's zone.
    Tzdb(TimeZone),
    Legacy(LegacyZone),
    /// Spark's `LEGACY` mode: instants before 1900 are rebased in this zone, and all are then
    /// shown in this process's zone.
    SparkRebase(LegacyZone),
    /// By either the database or the legacy rule, so an instant is rejected where they differ.
    Unknown(LegacyZone),
}

impl ZoneRule {
    /// Returns the local time of `instant` in the proleptic calendar.
    fn convert_instant(&self, instant: i64, calendar: Calendar) -> Option<i64> {
        let local_time = match self {
            Self::SparkRebase(legacy) if instant < YEAR_1900 => {
                let written = calendar.rebase_micros(legacy.convert_instant(instant)?)?;
                let rebased = find_instant(written, |instant| on_wall_clock(instant, &legacy.zone));
                return on_wall_clock(rebased?, &PROCESS_ZONE);
            }
            Self::Process | Self::SparkRebase(_) => on_wall_clock(instant, &PROCESS_ZONE),
            Self::Tzdb(zone) => on_wall_clock(instant, zone),
            Self::Legacy(legacy) => legacy.convert_instant(instant),
            Self::Unknown(legacy) => on_wall_clock(instant, &legacy.zone)
                .filter(|&local_time| legacy.convert_instant(instant) == Some(local_time)),
        };
        calendar.rebase_micros(local_time?)
    }
}

/// A zone as `java.util.TimeZone` applies it: before 1900, with its present standard offset.
#[derive(Clone)]
pub struct LegacyZone {
    zone: TimeZone,
    standard_offset_micros: i64,
}

impl LegacyZone {
    pub fn new(zone: TimeZone) -> Self {
        let [current, opposite_season] = [0, 182].map(|days| {
            zone.to_offset(Timestamp::now() + jiff::SignedDuration::from_hours(24 * days))
        });
        let standard_offset_micros = i64::from(current.min(opposite_season).seconds()) * MICROS;
        Self { zone, standard_offset_micros }
    }

    fn convert_instant(&self, instant: i64) -> Option<i64> {
        match instant < YEAR_1900 {
            true => instant.checked_add(self.standard_offset_micros),
            false => on_wall_clock(instant, &self.zone),
        }
    }
}

pub fn is_same_kind(a: &Arrow, b: &Arrow) -> bool {
    b.is_temporal() && matches!(a, Arrow::Duration(_)) == matches!(b, Arrow::Duration(_))
}

/// Each row's day since 1970, if the array holds dates.
pub fn days(array: &dyn Array) -> Option<Int64Array> {
    match array.data_type() {
        Arrow::Date32 => Some(array.as_primitive::<Date32Type>().unary(i64::from)),
        Arrow::Timestamp(..) => Some(
            array
                .as_primitive::<TimestampMicrosecondType>()
                .unary(|micros| micros.div_euclid(MICROS_PER_DAY)),
        ),
        _ => None,
    }
}

/// A date, a timestamp without a zone, or a duration.
pub fn to_micros(array: &ArrayRef, quirks: &Habits, rounded: &mut u64) -> Result<Option<ArrayRef>> {
    let unit = match array.data_type() {
        Arrow::Date32 | Arrow::Date64 => {
            let days = cast(array, &Arrow::Date32)?;
            let rebase = |day: i32| quirks.calendar.rebase_day(day.into())?.try_into().ok();
            let rebased = days.as_primitive::<Date32Type>().unary_opt::<_, Date32Type>(rebase);
            return Ok(Some(Arc::new(rebased)));
        }
        Arrow::Time32(_) => {
            let times = cast(array, &Arrow::Time64(TimeUnit::Microsecond))?;
            return to_micros(&times, quirks, rounded);
        }
        Arrow::Time64(unit) | Arrow::Duration(unit) | Arrow::Timestamp(unit, _) => unit,
        _ => return Ok(None),
    };
    let counts = cast(array, &Arrow::Int64)?;
    let micros = counts.as_primitive::<Int64Type>().iter().map(|count| {
        let micros = match unit {
            TimeUnit::Second => count?.checked_mul(MICROS)?,
            TimeUnit::Millisecond => count?.checked_mul(1000)?,
            TimeUnit::Microsecond => count?,
            TimeUnit::Nanosecond => round_nanos(count?, rounded),
        };
        match array.data_type() {
            Arrow::Timestamp(_, Some(_)) => {
                quirks.zone_rule.convert_instant(micros, quirks.calendar)
            }
            Arrow::Timestamp(_, None) => quirks.calendar.rebase_micros(micros),
            _ => Some(micros),
        }
    });
    Ok(Some(collect(micros, !matches!(array.data_type(), Arrow::Timestamp(..)))))
}

/// Text as `2020-01-02[ 03:04:05[.6]]`, or as `[-]03:04:05[.6]` for a time.
pub fn parse(texts: &StringArray, target: &Arrow, rounded: &mut u64) -> ArrayRef {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(-?)([0-9]{1,3}):([0-5][0-9]):([0-5][0-9])(?:\.([0-9]{1,9}))?$").unwrap()
    });
    let is_time = matches!(target, Arrow::Duration(_));
    let micros = texts.iter().map(|text| {
        let text = text?.trim();
        if is_time {
            let parts = CLOCK.captures(text)?;
            let seconds = (2..=4)
                .try_fold(0, |sum, part| Some(sum * 60 + parts[part].parse::<i64>().ok()?))?;
            let nanos =
                format!("{:0<9}", parts.get(5).map_or("", |part| part.as_str())).parse().ok()?;
            return Some(
                (seconds * MICROS + round_nanos(nanos, rounded))
                    * if parts[1].is_empty() { 1 } else { -1 },
            );
        }
        // A shorter year could be a day.
        text.find('-').filter(|&digits| digits == 4)?;
        let with_time =
            || NaiveDateTime::parse_from_str(&text.replace('T', " "), "%Y-%m-%d %H:%M:%S%.f").ok();
        let moment =
            with_time().or_else(|| Some(text.parse::<NaiveDate>().ok()?.into()))?.and_utc();
        Some(
            moment.timestamp() * MICROS
                + round_nanos(moment.timestamp_subsec_nanos().into(), rounded),
        )
    });
    collect(micros, is_time)
}

/// Milliseconds as `java.sql` counts them.
pub fn from_sqoop(millis: &Int64Array, target: &Arrow) -> ArrayRef {
    let micros = millis.iter().map(|millis| {
        Calendar::Hybrid.rebase_micros(SQOOP_ZONE.convert_instant(millis?.checked_mul(1000)?)?)
    });
    collect(micros, matches!(target, Arrow::Duration(_)))
}

/// The other way, for days since 1582. A value that no such count stands for becomes NULL: one with
/// microseconds, or in the hour that summer time skips.
pub fn to_sqoop(array: &ArrayRef) -> Result<Int64Array> {
    let unit = if *array.data_type() == Arrow::Date32 { MICROS_PER_DAY } else { 1 };
    let counts = cast(array, &Arrow::Int64)?;
    let millis = counts.as_primitive::<Int64Type>().iter().map(|count| {
        let wall = count? * unit;
        let instant = find_instant(wall, |instant| SQOOP_ZONE.convert_instant(instant))?;
        (instant % 1000 == 0 && SQOOP_ZONE.convert_instant(instant)? == wall)
            .then_some(instant / 1000)
    });
    Ok(millis.collect())
}

/// Inverts `convert_instant`. For a `local_time` that the zone skips, the result is off by the gap.
fn find_instant(local_time: i64, convert_instant: impl Fn(i64) -> Option<i64>) -> Option<i64> {
    let get_offset = |instant| Some(convert_instant(instant)? - instant);
    local_time.checked_sub(get_offset(local_time.checked_sub(get_offset(local_time)?)?)?)
}

/// The day that is written, in our calendar, as `day` is in the Julian one.
fn from_julian(day: i64) -> Option<i64> {
    const MARCH_OF_YEAR_0: i64 = -719_470;
    let quarters = 4 * (day - MARCH_OF_YEAR_0) + 3;
    let (year, day_of_year) = (quarters.div_euclid(1461), quarters.rem_euclid(1461) / 4);
    let month = (5 * day_of_year + 2) / 153;
    let day_of_month = day_of_year - (153 * month + 2) / 5 + 1;
    let date = NaiveDate::from_ymd_opt(
        (year + month / 10).try_into().ok()?,
        (month as u32 + 2) % 12 + 1,
        day_of_month as u32,
    )?;
    Some(date.to_epoch_days().into())
}

fn on_wall_clock(micros: i64, zone: &TimeZone) -> Option<i64> {
    let second =
        micros.div_euclid(MICROS).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    micros.checked_add(
        i64::from(zone.to_offset(Timestamp::from_second(second).ok()?).seconds()) * MICROS,
    )
}

/// Rounds half up to microseconds, and counts a changed value in `rounded`.
pub fn round_nanos(nanos: i64, rounded: &mut u64) -> i64 {
    *rounded += u64::from(nanos % 1000 != 0);
    nanos.saturating_add(500).div_euclid(1000)
}

fn collect(micros: impl Iterator<Item = Option<i64>>, is_time: bool) -> ArrayRef {
    match is_time {
        true => Arc::new(micros.collect::<DurationMicrosecondArray>()),
        false => Arc::new(micros.collect::<TimestampMicrosecondArray>()),
    }
}
