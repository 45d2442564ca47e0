//! The days and times of day that a series falls on while its zone keeps one offset.
//!
//! This lets a search rule out days without asking the zone about each. It may name a time that the
//! series lacks. The only time that it leaves out is one that a clock change has moved, which is
//! always the first instant at the new offset.

use super::civil::{DAY, MINUTE, Month, SECOND, below, bits, split};
use super::interval::{Interval, Period};
use super::kind::Kind;
use super::open_times::OpenTimes;
use super::pattern::{Clock, Pattern, Times};
use super::ranges::Ranges;
use super::series::Series;

#[derive(Clone, Copy)]
pub(super) enum Rhythm<'a> {
    Pattern(&'a Pattern),
    /// Steps of elapsed time from an instant.
    Elapsed {
        origin: i64,
        length: i64,
    },
    /// One time of day, on the day `first` and every `count` days after it.
    Days {
        first: i64,
        count: i64,
        time: i64,
    },
    /// One time of day, on the day `first` and on its date every `count` months after it.
    Months {
        first: i64,
        count: i64,
        time: i64,
    },
}

/// On which of its days a series has a time that is open, when the same times are open on each.
pub(super) enum Meeting {
    Never,
    Always,
    /// An elapsed interval falls at other times from day to day. It has an open time on the days
    /// when its first time, counted from midnight, is in these ranges.
    WhenFirstTimeIn(Ranges),
}

impl<'a> Rhythm<'a> {
    /// `None` for a series with only one time.
    pub fn of(series: Series<'a>) -> Option<Self> {
        let origin = series.origin;
        Some(match *series.kind {
            Kind::Once => return None,
            Kind::Pattern(ref pattern) => Self::Pattern(pattern),
            Kind::Every(Interval::Elapsed(length)) => Self::Elapsed { origin, length },
            Kind::Every(Interval::Calendar(count, period)) => {
                let (first, time) = split(origin + series.zone.offset(origin));
                match period {
                    Period::Day => Self::Days { first, count, time },
                    Period::Week => Self::Days { first, count: count * 7, time },
                    Period::Month => Self::Months { first, count, time },
                    Period::Year => Self::Months { first, count: count * 12, time },
                }
            }
        })
    }

    /// The most days from one time of an interval to the next. It is 1 for a pattern.
    pub fn days_apart(self) -> i64 {
        match self {
            Self::Pattern(_) => 1,
            Self::Elapsed { length, .. } => (length + DAY - 1) / DAY,
            Self::Days { count, .. } => count,
            Self::Months { count, .. } => count * Period::Month.max_days(),
        }
    }

    /// The last year that a cron expression names.
    pub fn last_named_year(self) -> Option<i32> {
        match self {
            Self::Pattern(pattern) => pattern.days.years.as_ref()?.last().copied(),
            _ => None,
        }
    }

    /// The days of `month` that have a time. Bit 0 is the 1st.
    pub fn days_in(self, month: Month, offset: i64) -> u64 {
        let length = i64::from(month.length());
        let stepping = |local: i64, step: i64| {
            let first = (local - month.first_day * DAY).rem_euclid(step);
            std::iter::successors(Some(first), |time| Some(time + step))
                .take_while(|time| *time < length * DAY)
                .fold(0, |days, time| days | 1 << (time / DAY))
        };
        match self {
            Self::Pattern(pattern) => pattern.days.in_month(month),
            Self::Elapsed { length: ..=DAY, .. } | Self::Days { count: 1, .. } => below(length),
            Self::Elapsed { origin, length } => stepping(origin + offset, length),
            Self::Days { first, count, .. } => stepping(first * DAY, count * DAY),
            Self::Months { first, count, .. } => {
                let first_month = Month::containing(first);
                let has_time = (month.number() - first_month.number()) % count == 0;
                u64::from(has_time) << (first - first_month.first_day).min(length - 1)
            }
        }
    }

    /// The seconds of a minute in which a time can fall.
    pub fn seconds(self, offset: i64) -> u64 {
        let (local, step) = match self {
            Self::Pattern(pattern) => match pattern.times {
                Times::Clock(Clock { seconds, .. }) => {
                    let later = pattern.delay % MINUTE / SECOND;
                    return (seconds << later | seconds >> (60 - later)) & below(60);
                }
                Times::Steps { from, step, .. } => (from + pattern.delay, step),
            },
            Self::Elapsed { origin, length } => (origin + offset, length),
            Self::Days { time, .. } | Self::Months { time, .. } => (time, DAY),
        };
        match greatest_common_divisor(step, MINUTE) {
            ..=SECOND => below(60),
            spacing => (local.rem_euclid(spacing)..MINUTE)
                .step_by(spacing as usize)
                .fold(0, |seconds, time| seconds | 1 << (time / SECOND)),
        }
    }

    /// Compares the series' times with those that are `open`. It adds one to `steps` for each open
    /// range that it looks at.
    pub fn meeting(self, open: &OpenTimes<'_>, steps: &mut u32) -> Meeting {
        let mut ranges = open.ranges().inspect(|_| *steps += 1);
        let meets = match self {
            Self::Pattern(pattern) => ranges
                .any(|(first, last)| pattern.time_from(first).is_some_and(|time| time <= last)),
            Self::Days { time, .. } | Self::Months { time, .. } => {
                open.range_from(time).is_some_and(|(first, _)| first == time)
            }
            Self::Elapsed { length, .. } => {
                let mut remainders = Vec::new();
                for (first, last) in ranges {
                    if last - first + 1 >= length {
                        return Meeting::Always;
                    }
                    match (first % length, last % length) {
                        (from, to) if from <= to => remainders.push((from, to)),
                        (from, to) => remainders.extend([(from, length - 1), (0, to)]),
                    }
                }
                match Ranges::merged(remainders) {
                    remainders if remainders.is_empty() => false,
                    remainders => return Meeting::WhenFirstTimeIn(remainders),
                }
            }
        };
        if meets { Meeting::Always } else { Meeting::Never }
    }

    /// Those of `days`, in `month`, on which the series has an open time.
    pub fn days_meeting(self, meeting: &Meeting, days: u64, month: Month, offset: i64) -> u64 {
        match (meeting, self) {
            (Meeting::Never, _) => 0,
            (Meeting::WhenFirstTimeIn(times), Self::Elapsed { origin, length }) => {
                let from_first = origin + offset - month.first_day * DAY;
                let first_time = |day: u32| (from_first - i64::from(day) * DAY).rem_euclid(length);
                (bits(days).filter(|day| times.contains(first_time(*day))))
                    .fold(0, |days, day| days | 1 << day)
            }
            _ => days,
        }
    }
}

fn greatest_common_divisor(one: i64, other: i64) -> i64 {
    if other == 0 { one } else { greatest_common_divisor(other, one % other) }
}
