//! Converts ORC's timestamps: a stream of seconds since 2015-01-01 00:00:00 in the writer's zone,
//! and a stream of nanoseconds.
//!
//! orc-rust returns only their sum, and takes the negative nanoseconds that pyarrow writes for
//! unsigned ones. So each column is decoded a second time, with zeros for its seconds.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{ArrayRef, TimestampMicrosecondArray};
use arrow_schema::DataType as Arrow;
use jiff::civil;
use jiff::tz::TimeZone;

use crate::files::read::instants::round_nanos;

/// The type in which orc-rust returns nanoseconds without overflow.
pub const NANOS_TYPE: Arrow = Arrow::Decimal128(38, 9);
const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// 2015-01-01 00:00:00 UTC.
const BASE_SECONDS: i128 = 1_420_070_400;

/// Returns the UTC offset, in seconds, of `zone` at ORC's base time.
pub fn get_base_offset(zone: &TimeZone) -> Result<i64> {
    let base_time = civil::datetime(2015, 1, 1, 0, 0, 0, 0).to_zoned_datetime(zone.clone())?;
    Ok(base_time.offset().seconds().into())
}

/// Returns a run-length encoded stream of at least `count` zeros.
pub fn encode_zeros(count: u32, is_version_2: bool) -> Vec<u8> {
    let (run, run_length): (&[u8], _) =
        if is_version_2 { (&[0xc1, 0xff, 0, 0], 512) } else { (&[0x7f, 0, 0], 130) };
    run.repeat(count.div_ceil(run_length) as usize)
}

/// Returns microseconds since 1970 in UTC. `sums` and `fractions` are the two results of orc-rust,
/// which decoded the column as if the writer's zone were UTC.
pub fn convert_to_instants(
    sums: &ArrayRef,
    fractions: &ArrayRef,
    base_offset_seconds: i64,
    rounded_count: &mut u64,
) -> Result<ArrayRef> {
    let [sums, fractions] = [sums, fractions].map(|array| array.as_primitive::<Decimal128Type>());
    let instants = sums.iter().zip(fractions).map(|(sum, fraction)| {
        let Some((sum, fraction)) = sum.zip(fraction) else { return Ok(None) };
        let unsigned_nanos = fraction - BASE_SECONDS * NANOS_PER_SECOND;
        // The stored number has 61 bits.
        let nanos = i128::from((unsigned_nanos as i64) << 3 >> 3);
        ensure!(nanos.abs() < NANOS_PER_SECOND, "a timestamp has {nanos} nanoseconds");
        // Writers round the milliseconds of a negative instant toward zero. orc-rust corrected
        // that by the sign in UTC, but it depends on the sign after the offset is applied.
        let get_correction = |seconds: i128, nanos| i128::from(seconds < 0 && nanos >= 1_000_000);
        let decoded_seconds = (sum - unsigned_nanos) / NANOS_PER_SECOND;
        let stored_seconds = decoded_seconds + get_correction(decoded_seconds, unsigned_nanos)
            - i128::from(base_offset_seconds);
        let seconds = stored_seconds - get_correction(stored_seconds, nanos);
        let micros = seconds * 1_000_000 + i128::from(round_nanos(nanos as i64, rounded_count));
        Ok(Some(micros.clamp(i64::MIN.into(), i64::MAX.into()) as i64))
    });
    Ok(Arc::new(instants.collect::<Result<TimestampMicrosecondArray>>()?.with_timezone("+00:00")))
}
