//! The bounded search for a time that a calendar allows.
//!
//! It goes a local day at a time and jumps over what is excluded. A schedule and a calendar can
//! still alternate every second, so it remembers each shape of day that held nothing.

use std::collections::{HashMap, HashSet};

use super::civil::{DAY, split};
use super::exclusions::Exclusions;
use super::pattern::Clock;
use super::series::Series;

/// After this many days whose times all fall to recurring rules, the answer is "never". That is
/// 54 years or more, and every combination of date and weekday comes round within 40.
const MAX_DAYS: u32 = 20_000;
/// Bounds the jumps within days, of which one day can need 43,200.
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
    /// What is known of the days on which exactly these cron rules apply.
    barren: HashMap<Vec<Clock>, Barren>,
    jumps: u32,
}

enum Barren {
    AllDay,
    /// A day on which the series passes through one of these times has nothing open after it.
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
