//! The length that follows `every`: elapsed time, or a number of days, weeks, months or years.

use std::fmt;
use std::time::Duration;

use super::civil::{DAY, HOUR, MINUTE, SECOND};
use super::error::{Quoted, Result, ScheduleError, refusal};
use super::text::after_keyword;

const MAX_YEARS: i64 = 1000;
pub(crate) const MAX_LENGTH_MS: i64 = MAX_YEARS * 366 * DAY;

/// A positive length of at most [`MAX_YEARS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interval {
    /// Elapsed time, in milliseconds.
    Elapsed(i64),
    Calendar(i64, Period),
}

/// A unit that follows the wall clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Period {
    Day,
    Week,
    Month,
    Year,
}

/// The spellings of each unit, with the interval that one such unit stands for.
const UNITS: [(&[&str], Interval); 8] = [
    (&["ms", "msec", "millis", "millisecond", "milliseconds"], Interval::Elapsed(1)),
    (&["s", "sec", "secs", "second", "seconds"], Interval::Elapsed(SECOND)),
    (&["m", "min", "mins", "minute", "minutes"], Interval::Elapsed(MINUTE)),
    (&["h", "hr", "hrs", "hour", "hours"], Interval::Elapsed(HOUR)),
    (&["d", "day", "days"], Interval::Calendar(1, Period::Day)),
    (&["w", "week", "weeks"], Interval::Calendar(1, Period::Week)),
    (&["mo", "month", "months"], Interval::Calendar(1, Period::Month)),
    (&["y", "year", "years"], Interval::Calendar(1, Period::Year)),
];

impl Period {
    /// The most days that one such period can have.
    pub fn max_days(self) -> i64 {
        match self {
            Self::Day => 1,
            Self::Week => 7,
            Self::Month => 31,
            Self::Year => 366,
        }
    }
}

impl Interval {
    /// Reads `1h30m`, `30 seconds`, `2 weeks` or `hour`, without allocating.
    pub fn parse(text: &str) -> Result<Self> {
        if let Some(one) = unit(text) {
            return Ok(one);
        }
        let (mut total, mut rest) = term(text, text)?;
        while !rest.is_empty() {
            let next;
            (next, rest) = term(after_keyword(rest, "and").unwrap_or(rest), text)?;
            let (Self::Elapsed(sum), Self::Elapsed(more)) = (total, next) else {
                return Err(refusal!(
                    "interval {} combines days, weeks, months or years with another unit; \
                     use one unit, such as `36h` or `10 days`",
                    Quoted(text)
                ));
            };
            total = Self::Elapsed(sum.saturating_add(more));
        }
        total.checked()
    }

    pub fn from_duration(duration: Duration) -> Result<Self> {
        if !duration.subsec_nanos().is_multiple_of(1_000_000) {
            return Err(refusal!("interval {duration:?} is not a whole number of milliseconds"));
        }
        Self::Elapsed(duration.as_millis().try_into().unwrap_or(i64::MAX)).checked()
    }

    pub fn checked(self) -> Result<Self> {
        let (count, limit) = match self {
            Self::Elapsed(length) => (length, MAX_LENGTH_MS),
            Self::Calendar(count, Period::Month) => (count, MAX_YEARS * 12),
            Self::Calendar(count, period) => (count, MAX_YEARS * 366 / period.max_days()),
        };
        match count {
            ..=0 => Err(refusal!("the interval is 0; it must be at least 1ms")),
            _ if count > limit => {
                Err(refusal!("the interval is over the limit of {MAX_YEARS} years"))
            }
            _ => Ok(self),
        }
    }
}

/// Reads the same spellings as milliseconds, where a day is 24 hours and units may be mixed.
/// Months and years have no fixed length. A sum too large saturates.
#[cfg(feature = "admin")]
pub(crate) fn fixed_length(text: &str) -> Option<i64> {
    if text == "0" {
        return Some(0);
    }
    let (mut total, mut rest) = (0_i64, text);
    loop {
        let (next, after) = term(rest, text).ok()?;
        total = total.saturating_add(match next {
            Interval::Elapsed(length) => length,
            Interval::Calendar(_, Period::Month | Period::Year) => return None,
            Interval::Calendar(count, period) => count.saturating_mul(period.max_days() * DAY),
        });
        if after.is_empty() {
            return Some(total);
        }
        rest = after_keyword(after, "and").unwrap_or(after);
    }
}

fn unit(word: &str) -> Option<Interval> {
    let spelt = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(word));
    UNITS.iter().find(|(names, _)| spelt(names)).map(|(_, one)| *one)
}

/// The number and unit that start `text`, and what follows them.
fn term<'a>(text: &'a str, whole: &str) -> Result<(Interval, &'a str)> {
    let take = |text: &'a str, keep: fn(&u8) -> bool| {
        let (taken, rest) = text.split_at(text.bytes().take_while(keep).count());
        (taken, rest.trim_start())
    };
    let (digits, rest) = take(text, u8::is_ascii_digit);
    let (word, rest) = take(rest, u8::is_ascii_alphabetic);
    let count = digits.parse().unwrap_or(i64::MAX);
    match unit(word).filter(|_| !digits.is_empty()) {
        Some(Interval::Elapsed(one)) => Ok((Interval::Elapsed(one.saturating_mul(count)), rest)),
        Some(Interval::Calendar(_, period)) => Ok((Interval::Calendar(count, period), rest)),
        None => Err(malformed(whole)),
    }
}

fn malformed(text: &str) -> ScheduleError {
    refusal!(
        "interval {} is not valid; use whole numbers with a unit of ms, s, m, h, days, weeks, \
         months or years, such as `every 1h30m`, or cron for a set time or weekday",
        Quoted(text)
    )
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Elapsed(mut rest) => {
                for (one, name) in [(HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms")] {
                    if rest >= one {
                        write!(f, "{}{name}", rest / one)?;
                        rest %= one;
                    }
                }
                Ok(())
            }
            Self::Calendar(count, period) => {
                let name = match period {
                    Period::Day => "day",
                    Period::Week => "week",
                    Period::Month => "month",
                    Period::Year => "year",
                };
                write!(f, "{count} {name}{}", if count == 1 { "" } else { "s" })
            }
        }
    }
}
