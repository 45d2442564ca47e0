//! The times of one day that a calendar's daily ranges and cron rules leave open.

use super::civil::{DAY, MINUTE, SECOND, below, bits};
use super::pattern::Clock;
use super::ranges::Ranges;

pub(super) struct OpenTimes<'a> {
    excluded: &'a Ranges,
    /// The seconds that cron rules exclude in each minute of the day. Empty if there is no rule.
    taken: Vec<u64>,
}

impl<'a> OpenTimes<'a> {
    pub fn new(excluded: &'a Ranges, clocks: &[Clock]) -> Self {
        let mut taken = vec![0; if clocks.is_empty() { 0 } else { 24 * 60 }];
        for clock in clocks {
            for hour in bits(clock.hours) {
                for minute in bits(clock.minutes) {
                    taken[(hour * 60 + minute) as usize] |= clock.seconds;
                }
            }
        }
        Self { excluded, taken }
    }

    /// The first open time that is `time` or later, and a last time up to which all are open.
    pub fn range_from(&self, mut time: i64) -> Option<(i64, i64)> {
        while time < DAY {
            let last = match self.excluded.reaching(time).first() {
                Some(&(first, last)) if first <= time => {
                    time = last + 1;
                    continue;
                }
                Some((first, _)) => first - 1,
                None => DAY - 1,
            };
            let Some(taken) = self.taken.get((time / MINUTE) as usize) else {
                return Some((time, last));
            };
            let minute = time - time % MINUTE;
            let free = !taken & below(60) & !below(time % MINUTE / SECOND);
            let second = bits(free).next().unwrap_or(60);
            let start = minute + i64::from(second) * SECOND;
            if start <= time {
                let length = i64::from((free >> second).trailing_ones()) * SECOND;
                return Some((time, last.min(start + length - 1)));
            }
            time = start;
        }
        None
    }

    /// All the open times, as inclusive ranges in order.
    pub fn ranges(&self) -> impl Iterator<Item = (i64, i64)> {
        std::iter::successors(self.range_from(0), |(_, last)| self.range_from(last + 1))
    }
}
