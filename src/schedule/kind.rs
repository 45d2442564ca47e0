//! The public [`Schedule`]: its kinds, and the typed ways to build each.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use chrono::{NaiveTime, Weekday};

use super::error::{Result, ScheduleError, refusal};
use super::interval::{Interval, Period};
use super::pattern::Pattern;
use super::text::text_conversions;
use super::window;
use super::zone::Zone;

/// When a trigger fires.
///
/// | Text | Meaning |
/// |---|---|
/// | `0 30 2 ? * MON-FRI` | Quartz cron, with 6 or 7 fields; weekday 1 is Sunday |
/// | `30 2 * * 1-5`, `@daily` | Unix cron; weekdays 0 and 7 are Sunday |
/// | `every 250ms`, `every 1h30m` | Elapsed time from the trigger's start |
/// | `every 1 day`, `every 2 months` | The start's wall-clock time in the trigger's zone |
/// | `every 15m from 09:00 to 17:00 on MON-FRI` | A daily window, its end included |
/// | `once` | At the trigger's start |
/// | `hourly`, `every weekday at 9am` | The cron that it reads as |
/// | `CRON_TZ=Europe/Berlin 0 9 * * *` | In that zone |
/// | `H 3 * * *`, `0 9 * * * spread 10m` | At a place in the range that the trigger's key fixes |
///
/// Letter case and extra spaces do not matter. `Display` and serde write a canonical text that
/// parses back to an equal value; two schedules are equal when that text is the same.
///
/// ```
/// use quartzite::Schedule;
/// use std::time::Duration;
///
/// let schedule: Schedule = "Every 90 minutes".parse()?;
/// assert_eq!(schedule, Schedule::every(Duration::from_secs(90 * 60))?);
/// assert_eq!(schedule.to_string(), "every 1h30m");
/// # Ok::<(), quartzite::ScheduleError>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Schedule {
    pub(super) kind: Kind,
    /// The zone that its text names with `CRON_TZ=`.
    pub(super) zone: Option<Zone>,
    pub(super) scatter: Scatter,
}

/// How a schedule's times depend on its trigger's key. Lengths are in milliseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scatter {
    None,
    /// The cron text has an `H`.
    Fields,
    /// Each trigger is delayed by less than this.
    Spread(i64),
    /// What a `Spread` has become for one trigger.
    Delayed(i64),
}

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Once,
    Every(Interval),
    Pattern(Arc<Pattern>),
}

impl Schedule {
    /// Fires one time, at the trigger's start.
    pub const fn once() -> Self {
        Self::of(Kind::Once)
    }

    /// Fires at the trigger's start and then each `interval` of elapsed time, without drift.
    ///
    /// # Errors
    ///
    /// If the interval is zero, over 1,000 years, or not a whole number of milliseconds.
    pub fn every(interval: Duration) -> Result<Self, ScheduleError> {
        Ok(Self::of(Kind::Every(Interval::from_duration(interval)?)))
    }

    /// Fires every `count` days, at the wall-clock time of the trigger's start.
    ///
    /// # Errors
    ///
    /// If the interval is zero or over 1,000 years.
    pub fn every_days(count: u32) -> Result<Self, ScheduleError> {
        Self::every_period(count, Period::Day)
    }

    /// Fires every `count` weeks, on the weekday and at the wall-clock time of the trigger's start.
    ///
    /// # Errors
    ///
    /// If the interval is zero or over 1,000 years.
    pub fn every_weeks(count: u32) -> Result<Self, ScheduleError> {
        Self::every_period(count, Period::Week)
    }

    /// Fires every `count` months, on the day and at the wall-clock time of the trigger's start.
    /// A month too short for that day fires on its last.
    ///
    /// # Errors
    ///
    /// If the interval is zero or over 1,000 years.
    pub fn every_months(count: u32) -> Result<Self, ScheduleError> {
        Self::every_period(count, Period::Month)
    }

    /// Fires every `count` years, on the date and at the wall-clock time of the trigger's start.
    /// February 29 fires on the 28th in other years.
    ///
    /// # Errors
    ///
    /// If the interval is zero or over 1,000 years.
    pub fn every_years(count: u32) -> Result<Self, ScheduleError> {
        Self::every_period(count, Period::Year)
    }

    fn every_period(count: u32, period: Period) -> Result<Self> {
        let interval = Interval::Calendar(count.into(), period).checked()?;
        Ok(Self::of(Kind::Every(interval)))
    }

    /// Fires on each of `weekdays` at `from`, and then each `interval` up to and including `to`.
    ///
    /// # Errors
    ///
    /// If the interval is not 1 ms to 24 hours, `to` is before `from`, either has a fraction of a
    /// second, or there is no weekday.
    ///
    /// ```
    /// use chrono::Weekday::{Sat, Sun};
    /// use std::time::Duration;
    ///
    /// let (from, to) = ("09:00:00".parse()?, "17:00:00".parse()?);
    /// let schedule = quartzite::Schedule::daily_window(Duration::from_secs(900), from, to, [Sat, Sun])?;
    /// assert_eq!(schedule.to_string(), "every 15m from 09:00 to 17:00 on SAT,SUN");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn daily_window(
        interval: Duration,
        from: NaiveTime,
        to: NaiveTime,
        weekdays: impl IntoIterator<Item = Weekday>,
    ) -> Result<Self, ScheduleError> {
        window::build(
            Interval::from_duration(interval)?,
            window::time_of_day(from)?,
            window::time_of_day(to)?,
            window::weekday_mask(weekdays),
        )
        .map(Self::from_pattern)
    }

    pub(super) const fn of(kind: Kind) -> Self {
        Self { kind, zone: None, scatter: Scatter::None }
    }

    pub(super) fn from_pattern(pattern: Pattern) -> Self {
        Self::of(Kind::Pattern(Arc::new(pattern)))
    }

    /// The zone that the text names with `CRON_TZ=` or `TZ=`, if it does.
    pub fn zone(&self) -> Option<&Zone> {
        self.zone.as_ref()
    }

    /// The zone in which it is read by a trigger whose own zone is `own`. UTC is what a trigger has
    /// when nobody chose, so it gives way to a zone that the schedule names.
    pub(crate) fn zone_beside(&self, own: Zone) -> Result<Zone> {
        match &self.zone {
            Some(named) if own == Zone::utc() => Ok(named.clone()),
            _ => self.check_zone(&own).map(|()| own),
        }
    }

    /// Refuses a zone that someone has chosen for a trigger, if the schedule names another.
    pub(crate) fn check_zone(&self, chosen: &Zone) -> Result<()> {
        match &self.zone {
            Some(named) if named != chosen => Err(refusal!(
                "the schedule says CRON_TZ={named}, but the time zone is {chosen}; make them the same"
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn is_once(&self) -> bool {
        matches!(self.kind, Kind::Once)
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let zone = self.zone.as_ref().map(|zone| format!("CRON_TZ={zone} ")).unwrap_or_default();
        let mut text = match &self.kind {
            Kind::Once => zone + "once",
            Kind::Every(interval) => format!("{zone}every {interval}"),
            Kind::Pattern(pattern) => zone + &pattern.text,
        };
        if let Scatter::Spread(length) = self.scatter {
            text += &format!(" spread {}", Interval::Elapsed(length));
        }
        f.pad(&text)
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedule").field(&self.to_string()).finish()
    }
}

text_conversions!(Schedule);
