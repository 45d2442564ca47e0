//! The bounded search for a time that a calendar allows.
//!
//! A schedule and a calendar may never meet, so ruling days out has to be cheap. The search takes
//! a month at a step, as masks of days. Days on which the same cron rules apply have the same open
//! times, so the schedule's times are compared with those only once. Single times are looked at
//! only on the first day, after each clock change, and on a day that is known to have an open one.

use std::collections::HashMap;

use chrono::NaiveDate;

use super::civil::{DAY, Month, below, bits, day_of, split};
use super::exclusions::Exclusions;
use super::pattern::Clock;
use super::rhythm::{Meeting, Rhythm};
use super::series::Series;
use super::zone::Stretch;

/// The search gives up, and answers "never", once recurring rules have excluded every time for this
/// many days. That is 54 years, and every combination of date and weekday comes round within 40.
/// An interval of more than a day gets this many of its own lengths, up to [`longest_search`].
const MAX_DAYS: i64 = 20_000;
/// The search also gives up after looking at this many open parts of days. One combination of cron
/// rules can leave 43,200, if it excludes every other second.
const MAX_STEPS: u32 = 500_000;
/// No clock change is as large as this many days.
const MARGIN_DAYS: i64 = 2;

/// 400 years, after which dates and weekdays repeat exactly, or 400 intervals if that is longer.
fn longest_search(days_apart: i64) -> i64 {
    400 * days_apart.max(366)
}

/// The first time of `series` in `first..=last` that is not excluded. `first` is one of its times.
pub(super) fn first_open(
    series: Series<'_>,
    exclusions: &Exclusions,
    first: i64,
    last: i64,
) -> Option<i64> {
    let is_open = |at: i64| !exclusions.covers(at + series.zone.offset(at));
    if is_open(first) {
        return Some(first);
    }
    let mut search = Search::new(series, exclusions, first)?;
    let mut at = first;
    while search.steps < MAX_STEPS {
        let Stretch { offset, until } = series.zone.stretch(at);
        let stretch = Stretch { offset, until: until.min(last + 1) };
        let (today, _) = split(at + offset);
        // An open time is most often close by, where it is quicker to look than to reason.
        let lead = if at == first && !exclusions.covers_day(today) {
            Lead::Day(today)
        } else {
            search.lead(today, stretch)?
        };
        at = match lead {
            Lead::Day(day) => search.through_day(day, at + 1, stretch)?,
            Lead::NothingBefore(instant) => series.first_from(instant)?,
        };
        if at > last {
            return None;
        } else if is_open(at) {
            return Some(at);
        }
    }
    None
}

/// Where to look next.
enum Lead {
    Day(i64),
    NothingBefore(i64),
}

struct Search<'a> {
    series: Series<'a>,
    rhythm: Rhythm<'a>,
    exclusions: &'a Exclusions,
    /// For each set of cron rules, what is known of the days when exactly those apply.
    meetings: HashMap<Vec<Clock>, Meeting>,
    /// For how many days recurring rules must exclude every time before the search gives up.
    patience: i64,
    /// The day from which `patience` counts: the last on which a time was excluded by something
    /// that does not recur.
    recurring_since: i64,
    steps: u32,
}

impl<'a> Search<'a> {
    fn new(series: Series<'a>, exclusions: &'a Exclusions, first: i64) -> Option<Self> {
        let rhythm = Rhythm::of(series)?;
        let last_named_day = (rhythm.last_named_year().max(exclusions.last_named_year()))
            .and_then(|year| NaiveDate::from_ymd_opt(year, 12, 31))
            .map(day_of);
        let (first_day, _) = split(first);
        Some(Self {
            series,
            rhythm,
            exclusions,
            meetings: HashMap::new(),
            patience: (MAX_DAYS * rhythm.days_apart()).min(longest_search(rhythm.days_apart())),
            recurring_since: last_named_day.map_or(first_day, |day| day.max(first_day)),
            steps: 0,
        })
    }

    /// Looks for a day of `stretch`, from `today` on, with an open time. `None` gives up.
    fn lead(&mut self, today: i64, stretch: Stretch) -> Option<Lead> {
        let Stretch { offset, until } = stretch;
        let (last_day, _) = split(until - 1 + offset);
        let mut month = Month::containing(today);
        while month.first_day <= last_day {
            let from = today.max(month.first_day);
            if from > self.recurring_since + self.patience || self.steps >= MAX_STEPS {
                return None;
            }
            // A long run of listed dates is passed in one jump, clock changes and all. A change
            // near either end could lead out of the run, so the margins are searched as usual.
            if let Some(end) = self.exclusions.listed_through(from)
                && end > month.next().first_day + MARGIN_DAYS
                && last_day > from + MARGIN_DAYS
            {
                self.recurring_since = self.recurring_since.max(end);
                return Some(Lead::NothingBefore((end - MARGIN_DAYS) * DAY - offset));
            }
            let before = |day: i64| below((day - month.first_day).min(31));
            let open = self.open_days(month, before(last_day + 1) & !before(from), offset);
            if open != 0 {
                if let Some(day) = bits(open & !self.exclusions.listed_in(month)).next() {
                    return Some(Lead::Day(month.first_day + i64::from(day)));
                }
                self.recurring_since = self.recurring_since.max(month.next().first_day);
            }
            month = month.next();
        }
        Some(Lead::NothingBefore(until))
    }

    /// Those of `days`, in `month`, on which the recurring rules leave one of the series' times.
    fn open_days(&mut self, month: Month, days: u64, offset: i64) -> u64 {
        let Self { rhythm, exclusions, .. } = *self;
        let mut left = days & rhythm.days_in(month, offset) & !exclusions.recurring_in(month);
        if left == 0 {
            return 0;
        }
        let crons: Vec<(u64, Clock)> = exclusions.crons_in(month).collect();
        let unused_seconds = (!crons.is_empty()).then(|| self.unused_seconds(offset));
        let mut open = 0;
        while let Some(day) = bits(left).next() {
            let (mut alike, mut clocks) = (left, Vec::new());
            for &(days, clock) in &crons {
                if days >> day & 1 == 1 {
                    alike &= days;
                    clocks.push(clock);
                } else {
                    alike &= !days;
                }
            }
            clocks.extend(unused_seconds.filter(|_| !clocks.is_empty()));
            let meeting = self.meetings.entry(clocks).or_insert_with_key(|clocks| {
                rhythm.meeting(&exclusions.open_times(clocks), &mut self.steps)
            });
            open |= rhythm.days_meeting(meeting, alike, month, offset);
            left &= !alike;
        }
        open
    }

    /// The seconds in which the series has no time, as one more cron rule. Excluding them changes
    /// no answer, and saves visiting each gap that a rule on seconds leaves between the times.
    fn unused_seconds(&self, offset: i64) -> Clock {
        let seconds = below(60) & !self.rhythm.seconds(offset);
        Clock { hours: below(24), minutes: below(60), seconds }
    }

    /// The first open time of `day` that is `from` or later and in `stretch`, or else the first
    /// time of the series after those.
    fn through_day(&mut self, day: i64, from: i64, stretch: Stretch) -> Option<i64> {
        let midnight = day * DAY - stretch.offset;
        let until = stretch.until.min(midnight + DAY);
        let mut clocks: Vec<Clock> = self.exclusions.clocks_on(day).collect();
        if !clocks.is_empty() {
            clocks.push(self.unused_seconds(stretch.offset));
        }
        let open = self.exclusions.open_times(&clocks);
        let mut at = self.series.first_from(from.max(midnight))?;
        while at < until {
            match open.range_from(at - midnight).map_or(until, |(time, _)| midnight + time) {
                next if next == at => break,
                next => at = self.series.first_from(next.min(until))?,
            }
            self.steps += 1;
        }
        Some(at)
    }
}
