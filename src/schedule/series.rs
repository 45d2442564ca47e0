//! The times of a schedule in a zone from a start, before any end, count or calendar.

use chrono::Months;

use super::civil::{DAY, EARLIEST, LATEST, Month, date_of, day_of, split};
use super::interval::{Interval, Period};
use super::kind::{Kind, Scatter, Schedule};
use super::zone::Zone;

/// A local day that begins after [`LATEST`] in every zone. It stands in for a date that overflows.
const DAY_AFTER_EVERY_FIRE_TIME: i64 = LATEST / DAY + 2;

#[derive(Clone, Copy)]
pub(super) struct Series<'a> {
    pub kind: &'a Kind,
    pub zone: &'a Zone,
    /// The instant from which intervals count. No time of the series is earlier.
    pub origin: i64,
}

/// Keeps an instant where arithmetic cannot overflow. `LATEST + 1` is after every fire time.
fn bounded(at: i64) -> i64 {
    at.clamp(EARLIEST, LATEST + 1)
}

impl<'a> Series<'a> {
    pub fn new(schedule: &'a Schedule, zone: &'a Zone, start: i64, shift: i64) -> Self {
        let start = match (&schedule.kind, schedule.scatter) {
            (Kind::Every(_), Scatter::Delayed(delay)) => bounded(start) + delay,
            _ => start,
        };
        let origin = match schedule.kind {
            Kind::Every(Interval::Elapsed(_)) => bounded(start).saturating_add(shift),
            _ => start,
        };
        Self { kind: &schedule.kind, zone, origin: bounded(origin) }
    }

    /// The same interval, counted from `origin`.
    pub fn restarted(self, origin: i64) -> Self {
        Self { origin: bounded(origin), ..self }
    }

    /// The length of an elapsed interval.
    pub fn elapsed(&self) -> Option<i64> {
        match self.kind {
            Kind::Every(Interval::Elapsed(length)) => Some(*length),
            _ => None,
        }
    }

    /// The first time that is `from` or later.
    pub fn first_from(&self, from: i64) -> Option<i64> {
        let from = bounded(from).max(self.origin);
        let first = match self.kind {
            Kind::Once => (from == self.origin).then_some(from)?,
            Kind::Every(interval) => self.step_reaching(*interval, from).1,
            Kind::Pattern(pattern) => pattern.first_from(self.zone, from)?,
        };
        (first <= LATEST).then_some(first)
    }

    /// How many times are earlier than `at`.
    pub fn count_before(&self, at: i64) -> i64 {
        let at = bounded(at).max(self.origin);
        match self.kind {
            Kind::Once => i64::from(at > self.origin),
            Kind::Every(interval) => self.step_reaching(*interval, at).0,
            Kind::Pattern(pattern) => pattern.count(self.zone, self.origin, at),
        }
    }

    /// The number and instant of the first step from the origin that is `from` or later.
    fn step_reaching(&self, interval: Interval, from: i64) -> (i64, i64) {
        match interval {
            // The origin is returned as it is. In an hour that the clocks repeat, going through its
            // local time could give the wrong one of two instants.
            _ if from == self.origin => (0, from),
            Interval::Elapsed(length) => {
                let step = (from - self.origin + length - 1) / length;
                (step, self.origin + step * length)
            }
            Interval::Calendar(count, period) => self.calendar_step_reaching(count, period, from),
        }
    }

    fn calendar_step_reaching(&self, count: i64, period: Period, from: i64) -> (i64, i64) {
        let (first_day, time) = split(self.origin + self.zone.offset(self.origin));
        // Use the offset from just before `from`. If the clocks jump forward at `from`, the times
        // that they skip fire at that instant.
        let (today, _) = split(from + self.zone.offset(from - 1));
        let months = match period {
            Period::Day | Period::Week => None,
            Period::Month => Some(count),
            Period::Year => Some(count * 12),
        };
        // Each step is measured from the origin, so the 31st comes back after a short month.
        let day_of_step = |step: i64| match months {
            None => first_day + step * count * period.max_days(),
            Some(months) => date_of(first_day)
                .checked_add_months(Months::new((step * months) as u32))
                .map_or(DAY_AFTER_EVERY_FIRE_TIME, day_of),
        };
        let steps_passed = match months {
            None => (today - first_day) / (count * period.max_days()),
            Some(months) => {
                (Month::containing(today).number() - Month::containing(first_day).number()) / months
            }
        };
        let mut step = steps_passed.max(1);
        loop {
            let at = self.zone.first_reaching(day_of_step(step) * DAY + time);
            if at >= from {
                return (step, at);
            }
            step += 1;
        }
    }
}
