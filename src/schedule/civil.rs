//! Arithmetic on days and months, with no zone.

use chrono::{Datelike, NaiveDate};

pub(super) const SECOND: i64 = 1000;
pub(super) const MINUTE: i64 = 60 * SECOND;
pub(super) const HOUR: i64 = 60 * MINUTE;
pub(super) const DAY: i64 = 24 * HOUR;

/// The first instant of the year 1. Fire times lie in `EARLIEST..=LATEST`, so that RFC 3339 can
/// write them and sums of a few of them cannot overflow.
pub(super) const EARLIEST: i64 = -62_135_596_800_000;
/// The last instant of the year 9999.
pub(super) const LATEST: i64 = 253_402_300_799_999;

/// What chrono calls 1970-01-01, counting from the year 1.
const EPOCH_FROM_CE: i64 = 719_163;
/// 1970-01-01 was a Thursday, and weekdays count from Sunday as 0.
const EPOCH_WEEKDAY: i64 = 4;

/// The day and the time of day of a local time.
pub(super) fn split(local: i64) -> (i64, i64) {
    (local.div_euclid(DAY), local.rem_euclid(DAY))
}

pub(super) fn day_of(date: NaiveDate) -> i64 {
    i64::from(date.num_days_from_ce()) - EPOCH_FROM_CE
}

/// Callers stay near `EARLIEST..=LATEST`, far inside what chrono can hold.
pub(super) fn date_of(day: i64) -> NaiveDate {
    i32::try_from(day + EPOCH_FROM_CE)
        .ok()
        .and_then(NaiveDate::from_num_days_from_ce_opt)
        .unwrap_or(NaiveDate::MAX)
}

/// One month of one year.
#[derive(Clone, Copy, Debug)]
pub(super) struct Month {
    pub year: i32,
    /// January is 0.
    pub index: u32,
    pub first_day: i64,
}

impl Month {
    pub fn containing(day: i64) -> Self {
        let date = date_of(day);
        Self { year: date.year(), index: date.month0(), first_day: day - i64::from(date.day0()) }
    }

    /// How many months have passed since the start of the year 0.
    pub fn number(self) -> i64 {
        i64::from(self.year) * 12 + i64::from(self.index)
    }

    pub fn length(self) -> u32 {
        match self.index {
            1 if self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0) => 29,
            1 => 28,
            3 | 5 | 8 | 10 => 30,
            _ => 31,
        }
    }

    /// The weekday of the 1st; Sunday is 0.
    pub fn first_weekday(self) -> u32 {
        (self.first_day + EPOCH_WEEKDAY).rem_euclid(7) as u32
    }

    pub fn next(self) -> Self {
        Self {
            year: self.year + i32::from(self.index == 11),
            index: (self.index + 1) % 12,
            first_day: self.first_day + i64::from(self.length()),
        }
    }
}

/// The positions of the bits that are set, lowest first.
pub(super) fn bits(mut mask: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(position)
    })
}

/// A mask of the positions below `position`, which is at most 63.
pub(super) const fn below(position: i64) -> u64 {
    (1 << position) - 1
}
