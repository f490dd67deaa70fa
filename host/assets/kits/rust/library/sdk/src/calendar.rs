//! Between calendar dates and counts of days, for the years 0 to 9999.

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

// Counting from 1 March of the year -400 keeps every number positive and puts leap days last.
const DAYS_PER_400_YEARS: u32 = 146_097;
const DAYS_BEFORE_1970: i32 = 719_468 + DAYS_PER_400_YEARS as i32;

/// A date as it is written. It may name no real day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub year: u32,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// Splits a DATE, DATETIME or TIMESTAMP, as the host delivers it to a source codec, into its
    /// date and its microseconds since midnight.
    #[inline(always)]
    pub fn unpack(packed: u64) -> (Self, i64) {
        let bits = |shift: u32, count: u32| (packed >> shift) as u32 & ((1 << count) - 1);
        let date = Self { year: bits(46, 18), month: bits(42, 4), day: bits(37, 5) };
        let seconds = bits(32, 5) * 3600 + bits(26, 6) * 60 + bits(20, 6);
        (date, i64::from(seconds) * MICROS_PER_SECOND + i64::from(bits(0, 20)))
    }

    /// Days since 1970-01-01, if this day exists.
    #[inline(always)]
    pub fn days(self) -> Option<i32> {
        let Self { year, month, day } = self;
        if year > 9999 || !(1..=12).contains(&month) || day == 0 {
            return None;
        }
        if day > 28 && day > self.days_in_month() {
            return None;
        }
        let early = u32::from(month <= 2);
        let years = year + 400 - early;
        let months = month + 12 * early - 3;
        let days = years * 1461 / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 + day - 1;
        Some(days as i32 - DAYS_BEFORE_1970)
    }

    #[inline(always)]
    pub fn from_days(days: i32) -> Self {
        let quarter_days = 4 * days.wrapping_add(DAYS_BEFORE_1970) as u32 + 3;
        let century = quarter_days / DAYS_PER_400_YEARS;
        let in_century = (quarter_days % DAYS_PER_400_YEARS) | 3;
        let day_of_year = in_century % 1461 / 4;
        let months = (5 * day_of_year + 2) / 153;
        let early = u32::from(months >= 10);
        Self {
            year: (100 * century + in_century / 1461 + early).wrapping_sub(400),
            month: months + 3 - 12 * early,
            day: day_of_year - (153 * months + 2) / 5 + 1,
        }
    }

    fn days_in_month(self) -> u32 {
        let divides = |divisor| self.year.is_multiple_of(divisor);
        match self.month {
            2 => 28 + u32::from(divides(4) && (!divides(100) || divides(400))),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_day_follows_the_one_before() {
        let mut expected = -719_528;
        for year in 0..=9999 {
            for month in 1..=12 {
                for day in 1..=31 {
                    let date = Date { year, month, day };
                    if let Some(days) = date.days() {
                        assert_eq!((days, Date::from_days(days)), (expected, date));
                        expected += 1;
                    }
                }
            }
        }
        assert_eq!(expected, 2_932_897);
        assert_eq!(Date { year: 1970, month: 1, day: 1 }.days(), Some(0));
    }
}
