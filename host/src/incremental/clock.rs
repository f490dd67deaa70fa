//! The server's clock in the session's time zone, which repeats an interval when daylight saving ends.
//!
//! An *instant* is in seconds since the Unix epoch. A *local time* is in microseconds since
//! 1970-01-01 00:00:00 on the session's wall clock. The server converts, so its zone rules apply.

use std::ops::Range;

use anyhow::{Context, Result};

use crate::mysql::Connection;

pub const MICROS_PER_SECOND: i128 = 1_000_000;
/// An upper bound on the change of a zone's UTC offset at one transition.
pub const MAX_SHIFT_MICROS: i128 = 3 * 3600 * MICROS_PER_SECOND;
/// More than any UTC offset plus any shift, so a local time may stand in for its instant.
const SEARCH_RADIUS_SECONDS: i64 = 86_400;
/// 2024-01-15 and 2024-07-15, which tell a zone's standard and daylight-saving offsets.
const REFERENCE_INSTANTS: [i64; 2] = [1_705_276_800, 1_721_001_600];

pub struct Clock {
    pub instant: i64,
    pub local_time: i128,
    /// The repeated interval that `local_time` is in.
    pub repeated: Option<RepeatedInterval>,
}

/// The local times that occur once before the instant `transition`, and again from then on.
pub struct RepeatedInterval {
    transition: i64,
    pub local_times: Range<i128>,
}

impl Clock {
    pub fn read(connection: &mut Connection) -> Result<Self> {
        let sql = "SELECT UNIX_TIMESTAMP(), TIMESTAMPDIFF(MICROSECOND, '1970-01-01', NOW(6))";
        let row = connection.row(sql)?;
        let get_text = |index: usize| row[index].as_deref().unwrap_or_default();
        let local_time = get_text(1).parse()?;
        Ok(Self {
            instant: get_text(0).parse()?,
            local_time,
            repeated: find_repeated_interval(connection, local_time)?,
        })
    }

    /// Returns the lowest whole second that the clock shows from now on.
    pub fn get_min_future_time(&self) -> i128 {
        match &self.repeated {
            Some(repeated) if self.instant < repeated.transition => repeated.local_times.start,
            _ => self.local_time - self.local_time.rem_euclid(MICROS_PER_SECOND),
        }
    }

    /// Returns the highest local time that the clock has shown.
    pub fn get_max_past_time(&self) -> i128 {
        match &self.repeated {
            Some(repeated) if self.instant >= repeated.transition => repeated.local_times.end - 1,
            _ => self.local_time,
        }
    }

    /// Returns the clock as it was `seconds` ago.
    pub fn get_past_clock(&self, connection: &mut Connection, seconds: i64) -> Result<Self> {
        let instant = (self.instant - seconds).max(SEARCH_RADIUS_SECONDS);
        let [offset] = get_utc_offsets(connection, [instant])?
            .with_context(|| format!("the server cannot convert the Unix time {instant}"))?;
        let local_time = i128::from(instant + offset) * MICROS_PER_SECOND;
        Ok(Self { instant, local_time, repeated: find_repeated_interval(connection, local_time)? })
    }
}

/// Returns the repeated interval that contains `local_time`, if there is one.
pub fn find_repeated_interval(
    connection: &mut Connection,
    local_time: i128,
) -> Result<Option<RepeatedInterval>> {
    let [mut earlier, mut later] = get_search_bounds(local_time);
    let offsets = get_utc_offsets(connection, [earlier, later])?;
    let Some([old_offset, new_offset]) = offsets.filter(|[old, new]| old > new) else {
        return Ok(None);
    };
    while later - earlier > 1 {
        let middle = earlier.midpoint(later);
        if get_utc_offsets(connection, [middle])? == Some([old_offset]) {
            earlier = middle;
        } else {
            later = middle;
        }
    }
    let [start, end] =
        [new_offset, old_offset].map(|offset| i128::from(later + offset) * MICROS_PER_SECOND);
    let interval = RepeatedInterval { transition: later, local_times: start..end };
    Ok(Some(interval).filter(|interval| interval.local_times.contains(&local_time)))
}

/// Returns true if the UTC offset changes within about a day of `local_time`.
pub fn is_near_transition(connection: &mut Connection, local_time: i128) -> Result<bool> {
    let offsets = get_utc_offsets(connection, get_search_bounds(local_time))?;
    Ok(offsets.is_some_and(|[old, new]| old != new))
}

/// Describes the session's time zone by its offsets, since one zone can have several names.
pub fn describe_time_zone(connection: &mut Connection) -> Result<String> {
    let offsets = get_utc_offsets(connection, REFERENCE_INSTANTS)?;
    let [january, july] = offsets.context("the server has no time zone")?.map(|offset| {
        let sign = if offset < 0 { '-' } else { '+' };
        format!("{sign}{:02}:{:02}", offset.abs() / 3600, offset.abs() / 60 % 60)
    });
    Ok(if january == july { january } else { format!("{january} in January, {july} in July") })
}

fn get_search_bounds(local_time: i128) -> [i64; 2] {
    let seconds = (local_time / MICROS_PER_SECOND) as i64;
    [seconds - SEARCH_RADIUS_SECONDS, seconds + SEARCH_RADIUS_SECONDS]
}

/// Returns the UTC offset in seconds at each instant, or `None` if one is out of the server's range.
fn get_utc_offsets<const N: usize>(
    connection: &mut Connection,
    instants: [i64; N],
) -> Result<Option<[i64; N]>> {
    let expressions = instants.map(|instant| {
        format!("TIMESTAMPDIFF(SECOND, '1970-01-01', FROM_UNIXTIME({instant})) - ({instant})")
    });
    let row = connection.row(&format!("SELECT {}", expressions.join(", ")))?;
    let offsets = row.iter().flatten().map(|offset| offset.parse::<i64>());
    Ok(offsets.collect::<Result<Vec<_>, _>>()?.try_into().ok())
}
