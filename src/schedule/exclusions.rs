//! A calendar's rules merged for look-up. Everything here is in local time.

use super::civil::{DAY, MINUTE, Month, SECOND, below, bits, split};
use super::days::Days;
use super::pattern::Clock;
use super::rule::{Excluded, Rule};

#[derive(Debug, Default)]
pub(super) struct Exclusions {
    /// Inclusive ranges of days. They are sorted, and no two overlap or touch.
    dates: Vec<(i64, i64)>,
    annual: [u32; 12],
    days: Vec<Days>,
    /// Inclusive ranges of times of day. They are sorted, and no two overlap or touch.
    times: Vec<(i64, i64)>,
    crons: Vec<(Days, Clock)>,
}

impl Exclusions {
    pub fn of(rules: &[Rule]) -> Self {
        let mut all = Self::default();
        for rule in rules {
            match &rule.excludes {
                Excluded::Dates(ranges) => all.dates.extend(ranges),
                Excluded::Annual(months) => {
                    for (known, more) in all.annual.iter_mut().zip(months) {
                        *known |= more;
                    }
                }
                Excluded::Days(days) => all.days.push(days.clone()),
                Excluded::Times(from, to) if to < from => {
                    all.times.extend([(*from, DAY), (0, *to)])
                }
                Excluded::Times(from, to) => all.times.push((*from, *to)),
                Excluded::Cron(days, clock) => all.crons.push((days.clone(), *clock)),
            }
        }
        merge(&mut all.dates);
        merge(&mut all.times);
        all
    }

    pub fn covers(&self, local: i64) -> bool {
        let (day, time) = split(local);
        let second = time % MINUTE / SECOND;
        self.listed_through(day).is_some()
            || self.recurs_on(day)
            || end_of_range(&self.times, time).is_some()
            || self.clocks_on(day).any(|clock| clock.seconds_in_minute(time) >> second & 1 == 1)
    }

    /// If the calendar lists `day` as a date, returns the last of the consecutive listed dates that
    /// follow on from it.
    pub fn listed_through(&self, day: i64) -> Option<i64> {
        end_of_range(&self.dates, day)
    }

    /// Whether an annual, monthly or weekly rule excludes all of `day`.
    pub fn recurs_on(&self, day: i64) -> bool {
        let month = Month::containing(day);
        self.annual[month.index as usize] >> (day - month.first_day) & 1 == 1
            || self.days.iter().any(|days| days.contains(day))
    }

    /// The times of the cron rules that apply on `day`.
    pub fn clocks_on(&self, day: i64) -> impl Iterator<Item = Clock> {
        let applying = self.crons.iter().filter(move |(days, _)| days.contains(day));
        applying.map(|(_, clock)| *clock)
    }

    /// Whether a cron rule that names its years, and so will lapse, applies on `day`.
    pub fn lapsing_rule_on(&self, day: i64) -> bool {
        (self.crons.iter()).any(|(days, _)| days.years.is_some() && days.contains(day))
    }

    /// The first time of day, from `time` on, that neither a daily range nor `clocks` excludes.
    pub fn open_from(&self, clocks: &[Clock], mut time: i64) -> Option<i64> {
        while time < DAY {
            if let Some(end) = end_of_range(&self.times, time) {
                time = end + 1;
                continue;
            }
            let minute = time - time % MINUTE;
            let taken = clocks.iter().fold(0, |taken, clock| taken | clock.seconds_in_minute(time));
            let free = !taken & below(60) & !below(time % MINUTE / SECOND);
            let next = minute + i64::from(bits(free).next().unwrap_or(60)) * SECOND;
            if next <= time {
                return Some(time);
            }
            time = next;
        }
        None
    }
}

/// Sorts inclusive ranges and joins those that touch.
fn merge(ranges: &mut Vec<(i64, i64)>) {
    ranges.sort_unstable();
    ranges.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1 + 1;
        if touches {
            earlier.1 = earlier.1.max(later.1);
        }
        touches
    });
}

/// The end of the merged range that holds `value`.
fn end_of_range(ranges: &[(i64, i64)], value: i64) -> Option<i64> {
    let (first, last) = ranges.get(ranges.partition_point(|(_, last)| *last < value))?;
    (*first <= value).then_some(*last)
}
