//! The bounded search for a time that a calendar allows.
//!
//! The search goes one local day at a time, and jumps over what is excluded. That alone can be
//! slow, because a calendar may exclude exactly the seconds that a schedule picks. So it remembers
//! each combination of rules and first time that left a day with nothing allowed, and skips later
//! days that have the same one.

use std::collections::{HashMap, HashSet};

use super::civil::{DAY, split};
use super::exclusions::Exclusions;
use super::pattern::Clock;
use super::series::Series;

/// The search gives up, and answers "never", once recurring rules have excluded every time on this
/// many days. That is at least 54 years, and every combination of date and weekday comes round
/// within 40.
const MAX_DAYS: u32 = 20_000;
/// The search also gives up after this many jumps over excluded times. One day can need 43,200, if
/// every other second is excluded.
const MAX_JUMPS: u32 = 2_000_000;

/// The first time of `series` in `first..=last` that is not excluded. `first` is one of its times.
pub(super) fn first_open(
    series: Series<'_>,
    exclusions: &Exclusions,
    first: i64,
    last: i64,
) -> Option<i64> {
    let mut search = Search { series, exclusions, barren: HashMap::new(), jumps: 0 };
    let (mut at, mut days) = (first, 0);
    while at <= last && days < MAX_DAYS && search.jumps < MAX_JUMPS {
        let stretch = series.zone.stretch(at);
        if !exclusions.covers(at + stretch.offset) {
            return Some(at);
        }
        let (day, time) = split(at + stretch.offset);
        let midnight = at - time;
        let last_day = exclusions.listed_through(day);
        let until = stretch.until.min(midnight + (last_day.unwrap_or(day) - day + 1) * DAY);
        if last_day.is_some() || exclusions.recurs_on(day) {
            at = series.first_from(until)?;
        } else {
            // A clock change may have moved `at` here, so only the next time says what the rest of
            // the day is like.
            at = series.first_from(at + 1)?;
            if at < until {
                at = search.rest_of_day(day, midnight, at, until)?;
            }
        }
        days += u32::from(last_day.is_none() && !exclusions.lapsing_rule_on(day));
    }
    None
}

struct Search<'a> {
    series: Series<'a>,
    exclusions: &'a Exclusions,
    /// For each set of cron rules, what is known to be excluded on the days when exactly those
    /// rules apply.
    barren: HashMap<Vec<Clock>, Barren>,
    jumps: u32,
}

enum Barren {
    AllDay,
    /// If the series has a time at one of these times of day, the rest of its times on that day are
    /// excluded.
    From(HashSet<i64>),
}

impl Search<'_> {
    /// The first open time in `first..until`, or else the first time of the series from `until`.
    /// The offset is the same throughout, and `midnight` is the day's start by that offset.
    fn rest_of_day(&mut self, day: i64, midnight: i64, first: i64, until: i64) -> Option<i64> {
        let clocks: Vec<Clock> = self.exclusions.clocks_on(day).collect();
        let known = self.barren.get(&clocks).is_some_and(|barren| match barren {
            Barren::AllDay => true,
            Barren::From(times) => times.contains(&(first - midnight)),
        });
        if known {
            return self.series.first_from(until);
        }
        let mut at = first;
        while at < until {
            let open = midnight + self.exclusions.open_from(&clocks, at - midnight).unwrap_or(DAY);
            if open == at {
                return Some(at);
            }
            self.jumps += 1;
            at = self.series.first_from(open.min(until))?;
        }
        if until == midnight + DAY {
            let barren = self.barren.entry(clocks).or_insert_with_key(|clocks| {
                match self.exclusions.open_from(clocks, 0) {
                    Some(_) => Barren::From(HashSet::new()),
                    None => Barren::AllDay,
                }
            });
            if let Barren::From(times) = barren {
                times.insert(first - midnight);
            }
        }
        Some(at)
    }
}
