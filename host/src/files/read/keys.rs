//! Detects conversions that could give two different keys the same value.

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_cast::cast;
use arrow_schema::{DataType as Arrow, TimeUnit};
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};

use super::{Batch, DataFile, Rejection};
use crate::files::names::is_same_name;
use crate::plugin::Count;
use crate::problem::problem;

impl DataFile {
    /// Fails if `counts`, from reading this file, show that values of `key_name` were rounded.
    pub fn check_key_not_rounded(&self, key_name: &str, counts: &[Count]) -> Result<()> {
        let is_rounding = |count: &&Count| {
            Count::rounded(key_name, count.count)
                .is_some_and(|rounded| rounded.column == count.column && rounded.what == count.what)
        };
        let Some(Count { count, .. }) = counts.iter().find(is_rounding) else { return Ok(()) };
        Err(problem(
            format!(
                "{count} value(s) of the key column `{key_name}` in {} would be rounded, and could then match other rows",
                self.location
            ),
            "give the column more fractional digits, or round the values where the file is written",
        ))
    }

    /// Rejects the rows whose key, at `column_index` in `batch`, is an instant in the hour that the
    /// local time zone repeats when daylight saving time ends.
    pub fn reject_ambiguous_instants(
        &self,
        key_name: &String,
        batch: &Batch,
        column_index: usize,
    ) -> Result<Vec<(usize, Rejection)>> {
        let is_instant = self.stored_columns().into_iter().any(|(name, data_type)| {
            matches!(data_type, Arrow::Timestamp(_, Some(zone)) if ["UTC", "+00:00"].contains(&&**zone))
                && is_same_name(name, key_name)
        });
        if !is_instant {
            return Ok(Vec::new());
        }
        let local_zone = TimeZone::system();
        let local_times =
            cast(&batch.columns[column_index], &Arrow::Timestamp(TimeUnit::Microsecond, None))?;
        let mut rejections = Vec::new();
        for (row, micros) in
            local_times.as_primitive::<TimestampMicrosecondType>().iter().enumerate()
        {
            let Some(Ok(timestamp)) = micros.map(Timestamp::from_microsecond) else { continue };
            let local_time = TimeZone::UTC.to_datetime(timestamp);
            if let AmbiguousOffset::Fold { .. } =
                local_zone.to_ambiguous_timestamp(local_time).offset()
            {
                let error = problem(
                    format!(
                        "the key is an instant, and two instants have the local time {local_time}"
                    ),
                    "set TZ to a zone without daylight saving time, such as UTC",
                );
                rejections.push((row, batch.rejection(row, Some(key_name), error)?));
            }
        }
        Ok(rejections)
    }
}
