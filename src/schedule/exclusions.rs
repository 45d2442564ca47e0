//! A calendar's rules merged for look-up. Everything here is in local time.

use std::collections::BTreeMap;

use super::civil::{DAY, MINUTE, Month, SECOND, below, split};
use super::days::{Dates, Days, Weekdays};
use super::open_times::OpenTimes;
use super::pattern::Clock;
use super::ranges::Ranges;
use super::rule::{Excluded, Rule};

#[derive(Clone, Debug, Default)]
pub(super) struct Exclusions {
    /// The days that are listed by their dates.
    listed: Ranges,
    annual: [u32; 12],
    monthly: Dates,
    weekly: Weekdays,
    /// The times that are excluded on every day.
    times: Ranges,
    crons: Vec<(Days, Clock)>,
    /// The places in `crons` of the rules that name no year.
    crons_of_any_year: Vec<usize>,
    /// The places of the others, under each year that they name.
    crons_by_year: BTreeMap<i32, Vec<usize>>,
}

impl Exclusions {
    pub fn of(rules: &[Rule]) -> Self {
        let mut all = Self::default();
        let (mut listed, mut times) = (Vec::new(), Vec::new());
        for rule in rules {
            match &rule.excludes {
                Excluded::Dates(ranges) => listed.extend(ranges),
                Excluded::Annual(months) => {
                    for (known, more) in all.annual.iter_mut().zip(months) {
                        *known |= more;
                    }
                }
                Excluded::Monthly(dates) => all.monthly.add(dates),
                Excluded::Weekly(weekdays) => all.weekly.plain |= weekdays,
                Excluded::Times(from, to) if to < from => times.extend([(*from, DAY), (0, *to)]),
                Excluded::Times(from, to) => times.push((*from, *to)),
                Excluded::Cron(days, clock) => all.add_cron(days, *clock),
            }
        }
        Self { listed: Ranges::merged(listed), times: Ranges::merged(times), ..all }
    }

    fn add_cron(&mut self, days: &Days, clock: Clock) {
        let place = self.crons.len();
        match &days.years {
            None => self.crons_of_any_year.push(place),
            Some(years) => {
                for year in years {
                    self.crons_by_year.entry(*year).or_default().push(place);
                }
            }
        }
        self.crons.push((Days { years: None, ..days.clone() }, clock));
    }

    pub fn covers(&self, local: i64) -> bool {
        let (day, time) = split(local);
        let second = time % MINUTE / SECOND;
        self.times.contains(time)
            || self.covers_day(day)
            || self.clocks_on(day).any(|clock| clock.seconds_in_minute(time) >> second & 1 == 1)
    }

    /// Whether a date, or an annual, monthly or weekly rule, excludes all of `day`.
    pub fn covers_day(&self, day: i64) -> bool {
        let month = Month::containing(day);
        self.listed.contains(day) || self.recurring_in(month) >> (day - month.first_day) & 1 == 1
    }

    /// If the calendar lists `day` as a date, returns the last of the consecutive listed dates that
    /// follow on from it.
    pub fn listed_through(&self, day: i64) -> Option<i64> {
        self.listed.end_of(day)
    }

    /// The days of `month` that are listed by their dates. Bit 0 is the 1st.
    pub fn listed_in(&self, month: Month) -> u64 {
        let before = |day: i64| below((day - month.first_day).clamp(0, month.length().into()));
        (self.listed.reaching(month.first_day).iter())
            .take_while(|(first, _)| *first < month.next().first_day)
            .fold(0, |days, (first, last)| days | (before(last + 1) & !before(*first)))
    }

    /// The days of `month` that an annual, monthly or weekly rule excludes.
    pub fn recurring_in(&self, month: Month) -> u64 {
        u64::from(self.annual[month.index as usize])
            | self.monthly.in_month(month)
            | self.weekly.in_month(month)
    }

    /// The days and times of each cron rule that applies in `month`.
    pub fn crons_in(&self, month: Month) -> impl Iterator<Item = (u64, Clock)> {
        let dated = self.crons_by_year.get(&month.year).into_iter().flatten();
        (self.crons_of_any_year.iter().chain(dated))
            .map(move |place| (self.crons[*place].0.in_month(month), self.crons[*place].1))
            .filter(|(days, _)| *days != 0)
    }

    /// The times of the cron rules that apply on `day`.
    pub fn clocks_on(&self, day: i64) -> impl Iterator<Item = Clock> {
        let month = Month::containing(day);
        let applies = move |days: u64| days >> (day - month.first_day) & 1 == 1;
        self.crons_in(month).filter_map(move |(days, clock)| applies(days).then_some(clock))
    }

    /// The last year that a cron rule names.
    pub fn last_named_year(&self) -> Option<i32> {
        self.crons_by_year.keys().next_back().copied()
    }

    /// The times of day that neither a daily range nor one of `clocks` excludes.
    pub fn open_times(&self, clocks: &[Clock]) -> OpenTimes<'_> {
        OpenTimes::new(&self.times, clocks)
    }
}
