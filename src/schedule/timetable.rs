//! Everything that decides when one trigger fires.

use super::calendar::Calendar;
use super::civil::{EARLIEST, LATEST};
use super::kind::Schedule;
use super::search;
use super::series::Series;
use super::zone::Zone;

/// A schedule with its zone and limits. Times are Unix milliseconds, and any value is safe.
#[derive(Clone, Debug)]
pub(crate) struct Timetable {
    pub schedule: Schedule,
    pub zone: Zone,
    pub start: i64,
    /// The last instant at which the trigger may fire.
    pub end: Option<i64>,
    /// Keeps the first `repeat_count + 1` times from `start`, whether or not they fire.
    pub repeat_count: Option<u32>,
    pub calendar: Option<Calendar>,
    /// How far `restart` has moved an elapsed interval: its times are
    /// `start + shift + k * interval`, for `k` in `0..=repeat_count`.
    pub shift: i64,
}

impl Timetable {
    /// The first fire time strictly after `after`.
    pub fn next_after(&self, after: i64) -> Option<i64> {
        let next = self.first_open(self.series(), after.checked_add(1)?)?;
        (!self.is_past_repeats(next)).then_some(next)
    }

    /// Whether the start, end, repeat count or calendar rules out `at`, which need not be one of
    /// the schedule's times.
    pub fn excludes(&self, at: i64) -> bool {
        !(self.start.max(EARLIEST)..=self.last()).contains(&at)
            || self.is_past_repeats(at)
            || (self.calendar.as_ref())
                .is_some_and(|calendar| calendar.exclusions().covers(at + self.zone.offset(at)))
    }

    pub(super) fn series(&self) -> Series<'_> {
        Series::new(&self.schedule, &self.zone, self.start, self.shift)
    }

    /// The latest instant that the end allows.
    pub(super) fn last(&self) -> i64 {
        self.end.map_or(LATEST, |end| end.min(LATEST))
    }

    /// The first time of `series`, at `from` or later, that the end and the calendar allow.
    pub(super) fn first_open(&self, series: Series<'_>, from: i64) -> Option<i64> {
        let first = series.first_from(from.max(self.start)).filter(|at| *at <= self.last())?;
        match &self.calendar {
            Some(calendar) => search::first_open(series, calendar.exclusions(), first, self.last()),
            None => Some(first),
        }
    }

    pub(super) fn is_past_repeats(&self, at: i64) -> bool {
        (self.repeat_count).is_some_and(|repeats| self.series().count_before(at) > repeats.into())
    }
}
