//! The public [`Schedule`]: which kind a text is, and the typed ways to build each.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use chrono::{NaiveTime, Weekday};

use super::error::{Quoted, Result, ScheduleError, refusal};
use super::expression::Expression;
use super::interval::{Interval, Period};
use super::pattern::{Pattern, Times};
use super::text::{after_keyword, check_length, plain, text_conversions};
use super::window;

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
pub struct Schedule(pub(super) Kind);

#[derive(Clone, PartialEq, Eq)]
pub(super) enum Kind {
    Once,
    Every(Interval),
    Pattern(Arc<Pattern>),
}

impl Schedule {
    /// Fires one time, at the trigger's start.
    pub const fn once() -> Self {
        Self(Kind::Once)
    }

    /// Fires at the trigger's start and then each `interval` of elapsed time, without drift.
    ///
    /// # Errors
    ///
    /// If the interval is zero, over 1,000 years, or not a whole number of milliseconds.
    pub fn every(interval: Duration) -> Result<Self, ScheduleError> {
        Ok(Self(Kind::Every(Interval::from_duration(interval)?)))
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
        Ok(Self(Kind::Every(interval)))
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

    fn from_pattern(pattern: Pattern) -> Self {
        Self(Kind::Pattern(Arc::new(pattern)))
    }

    pub(crate) fn is_once(&self) -> bool {
        matches!(self.0, Kind::Once)
    }
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self> {
        check_length(text)?;
        let text = &*plain(text);
        if let Some(rest) = after_keyword(text, "once") {
            return match rest {
                "" => Ok(Self::once()),
                _ => Err(refusal!(
                    "`once` fires at the trigger's start time and takes no {}",
                    Quoted(rest)
                )),
            };
        }
        if let Some(rest) = after_keyword(text.strip_prefix('@').unwrap_or(text), "every") {
            return match Interval::parse(rest) {
                Ok(interval) => Ok(Self(Kind::Every(interval))),
                Err(error) => window::parse(rest)?.map(Self::from_pattern).ok_or(error),
            };
        }
        if text.is_empty() {
            return Err(refusal!(
                "the schedule is empty; use cron, an interval such as `every 5m`, or `once`"
            ));
        }
        let Expression { text, days, clock } = Expression::parse(text, "0")?;
        let times = Times::Clock(clock);
        Ok(Self::from_pattern(Pattern { text, days, times }))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Once => f.pad("once"),
            Kind::Every(interval) => f.pad(&format!("every {interval}")),
            Kind::Pattern(pattern) => f.pad(&pattern.text),
        }
    }
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedule").field(&self.to_string()).finish()
    }
}

text_conversions!(Schedule);
