//! Schedules that pick the same wall-clock times on each of some days: cron and daily windows.
//! The daylight saving rule lives here.

use super::civil::{DAY, HOUR, LATEST, MINUTE, SECOND, below, bits, split};
use super::days::Days;
use super::zone::{Stretch, Zone};

/// The hour, minute and second fields of cron. Bit n of a mask is set if the field picks the value
/// n, and every mask has at least one bit set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Clock {
    pub hours: u64,
    pub minutes: u64,
    pub seconds: u64,
}

impl Clock {
    /// The seconds picked in the minute that holds `time`.
    pub fn seconds_in_minute(&self, time: i64) -> u64 {
        let picked = (self.hours >> (time / HOUR)) & (self.minutes >> (time % HOUR / MINUTE)) & 1;
        self.seconds * picked
    }

    fn first_from(&self, time: i64) -> Option<i64> {
        let (hour, minute, second) = whole_second_from(time);
        let first = |mask: u64, from: i64| bits(mask & !below(from)).next().map(i64::from);
        let at = |hour, minute, second| Some(hour * HOUR + minute * MINUTE + second * SECOND);
        if self.hours >> hour & 1 == 1 {
            if self.minutes >> minute & 1 == 1
                && let Some(second) = first(self.seconds, second)
            {
                return at(hour, minute, second);
            }
            if let Some(minute) = first(self.minutes, minute + 1) {
                return at(hour, minute, first(self.seconds, 0)?);
            }
        }
        at(first(self.hours, hour + 1)?, first(self.minutes, 0)?, first(self.seconds, 0)?)
    }

    fn count_before(&self, time: i64) -> i64 {
        let (hour, minute, second) = whole_second_from(time);
        let count = |mask: u64, until: i64| i64::from((mask & below(until)).count_ones());
        let per_minute = count(self.seconds, 60);
        let mut total = count(self.hours, hour) * count(self.minutes, 60) * per_minute;
        if self.hours >> hour & 1 == 1 {
            total += count(self.minutes, minute) * per_minute;
            if self.minutes >> minute & 1 == 1 {
                total += count(self.seconds, second);
            }
        }
        total
    }
}

/// The hour (up to 24), minute and second of `time`, rounded up.
fn whole_second_from(time: i64) -> (i64, i64, i64) {
    let seconds = (time + SECOND - 1) / SECOND;
    (seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// The times of day that a pattern picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Times {
    Clock(Clock),
    /// `from`, and each `step` after it up to and including `to`.
    Steps {
        from: i64,
        to: i64,
        step: i64,
    },
}

impl Times {
    pub fn first_from(&self, time: i64) -> Option<i64> {
        match *self {
            Self::Clock(clock) => clock.first_from(time),
            Self::Steps { from, to, step } => {
                Some(from + self.count_before(time) * step).filter(|time| *time <= to)
            }
        }
    }

    fn count_before(&self, time: i64) -> i64 {
        match *self {
            Self::Clock(clock) => clock.count_before(time),
            Self::Steps { from, to, step } => (time.clamp(from, to + 1) - from + step - 1) / step,
        }
    }

    /// The day's last time.
    pub fn last(&self) -> i64 {
        match *self {
            Self::Clock(Clock { hours, minutes, seconds }) => {
                let top = |mask: u64| i64::from(mask.ilog2());
                top(hours) * HOUR + top(minutes) * MINUTE + top(seconds) * SECOND
            }
            Self::Steps { from, to, step } => to - (to - from) % step,
        }
    }

    fn in_every_hour(&self) -> bool {
        match *self {
            Self::Clock(clock) => clock.hours == below(24),
            Self::Steps { from, step, .. } => {
                from < HOUR && step <= HOUR && self.first_from(23 * HOUR).is_some()
            }
        }
    }
}

/// The same times of day on each of a set of days.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pattern {
    /// The schedule's canonical text.
    pub text: String,
    pub days: Days,
    pub times: Times,
    /// What `spread` adds to each of the times. It moves none of them past midnight.
    pub delay: i64,
}

impl Pattern {
    /// The first time of day that is `time` or later.
    pub fn time_from(&self, time: i64) -> Option<i64> {
        Some(self.times.first_from((time - self.delay).max(0))? + self.delay)
    }

    fn times_before(&self, time: i64) -> i64 {
        self.times.count_before((time - self.delay).max(0))
    }

    /// The first fire time that is `from` or later.
    pub fn first_from(&self, zone: &Zone, from: i64) -> Option<i64> {
        if self.times.in_every_hour() {
            self.first_showing_match(zone, from)
        } else {
            self.first_reaching_match(zone, from)
        }
    }

    /// Finds the first instant at which the clocks show a matching time. An hour that a clock
    /// change repeats therefore fires twice, and an hour that it skips does not fire.
    fn first_showing_match(&self, zone: &Zone, mut from: i64) -> Option<i64> {
        // No clock change is as large as this, so a change that is further away cannot set the
        // clocks back to a time before `from`.
        const MARGIN: i64 = 2 * DAY;
        while from <= LATEST {
            let Stretch { offset, until } = zone.stretch(from);
            from = match self.first_local(from + offset).map(|local| local - offset) {
                Some(at) if at < until => return Some(at),
                _ if until <= from + MARGIN => until,
                Some(at) => until.max(at - MARGIN),
                None => break,
            };
        }
        None
    }

    /// A matching local time fires when the clocks first reach or pass it.
    fn first_reaching_match(&self, zone: &Zone, from: i64) -> Option<i64> {
        // Use the offset from just before `from`. If the clocks jump forward at `from`, the times
        // that they skip fire at that instant.
        let mut local = from + zone.offset(from - 1);
        loop {
            let found = self.first_local(local)?;
            let at = zone.first_reaching(found);
            if at >= from {
                return Some(at);
            }
            // The clocks have gone back and `from` is in the repeated hour, whose times all fired
            // the first time round.
            let Stretch { offset, until } = zone.stretch(at);
            local = (until.min(from) + offset).max(found + 1);
        }
    }

    fn first_local(&self, local: i64) -> Option<i64> {
        let (today, time) = split(local);
        let later_today = self.time_from(time);
        let day = self.days.first_from(today + i64::from(later_today.is_none()))?;
        let time = later_today.filter(|_| day == today).or_else(|| self.time_from(0))?;
        Some(day * DAY + time)
    }

    /// How many fire times lie in `from..until`. It costs a step a month, however many there are.
    pub fn count(&self, zone: &Zone, mut from: i64, until: i64) -> i64 {
        let mut total = 0;
        while from < until
            && let Some(first) = self.first_from(zone, from).filter(|first| *first < until)
        {
            // A clock change can only affect the fire times up to the first one after it.
            let stretch = zone.stretch(first);
            from = stretch.until.min(until);
            total += 1 + self.count_local(first + stretch.offset + 1, from + stretch.offset);
        }
        total
    }

    fn count_local(&self, from: i64, until: i64) -> i64 {
        let earlier_that_day = |local| {
            let (day, time) = split(local);
            i64::from(self.days.contains(day)) * self.times_before(time)
        };
        self.days.count(split(from).0, split(until).0) * self.times_before(DAY)
            - earlier_that_day(from)
            + earlier_that_day(until)
    }
}
