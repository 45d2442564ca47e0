//! Which days a pattern picks: the day, month, weekday and year fields of cron.

use chrono::NaiveDate;

use super::civil::{Month, below, bits, day_of};

/// Every kind of year (leap or not, starting on each weekday) comes round within this many years,
/// so a search for a day can stop after them.
const YEAR_CYCLE: i32 = 40;

const SUNDAY: u32 = 0;
const SATURDAY: u32 = 6;

pub(super) const EVERY_WEEKDAY: u64 = below(7);

/// A set of days. In every mask bit 0 is the first: the 1st, January or Sunday.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Days {
    pub dates: Dates,
    pub weekdays: Weekdays,
    pub join: Join,
    pub months: u64,
    /// The years in ascending order, or `None` for every year.
    pub years: Option<Vec<i32>>,
}

/// How the two day fields combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Join {
    #[default]
    Both,
    Either,
}

/// The day-of-month field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Dates {
    pub plain: u64,
    /// Bit n is set for `L-n`, the day that is n days before the month's last.
    pub from_last: u64,
    /// The days written with `W`, such as `15W`. Each moves to the nearest Monday to Friday.
    pub near_plain: u64,
    /// Bit n is set for `L-nW`, the Monday to Friday that is nearest to `L-n`.
    pub near_from_last: u64,
}

/// The day-of-week field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Weekdays {
    pub plain: u64,
    /// The weekdays written as `FRI#3`, the month's third Friday. There are seven bits for each of
    /// the five weeks.
    pub nth: u64,
    /// The weekdays written as `FRIL`, the month's last Friday.
    pub last: u64,
}

impl Dates {
    pub fn add(&mut self, more: &Self) {
        self.plain |= more.plain;
        self.from_last |= more.from_last;
        self.near_plain |= more.near_plain;
        self.near_from_last |= more.near_from_last;
    }

    pub fn in_month(&self, month: Month) -> u64 {
        let length = month.length();
        let counted_back = |offsets: u64| offsets.reverse_bits() >> (64 - length);
        let near = (self.near_plain | counted_back(self.near_from_last)) & below(length.into());
        // The nearest Monday to Friday never lies in another month.
        let moved = bits(near).map(|day| match (month.first_weekday() + day) % 7 {
            SATURDAY if day == 0 => day + 2,
            SATURDAY => day - 1,
            SUNDAY if day + 1 == length => day - 2,
            SUNDAY => day + 1,
            _ => day,
        });
        moved.fold(self.plain | counted_back(self.from_last), |mask, day| mask | 1 << day)
    }
}

impl Weekdays {
    pub fn in_month(&self, month: Month) -> u64 {
        /// Multiplying the mask of one week by this repeats it for five weeks.
        const FIVE_WEEKS: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28;
        let first = month.first_weekday();
        let first_week = |weekdays: u64| ((weekdays | weekdays << 7) >> first) & EVERY_WEEKDAY;
        let last_week = EVERY_WEEKDAY << (month.length() - 7);
        let weekly = (first_week(self.plain) * FIVE_WEEKS)
            | ((first_week(self.last) * FIVE_WEEKS) & last_week);
        bits(self.nth).fold(weekly, |mask, bit| mask | first_week(1 << (bit % 7)) << (bit / 7 * 7))
    }
}

impl Days {
    pub fn on_weekdays(weekdays: u64) -> Self {
        let mut days = Self::default();
        days.dates.plain = below(31);
        days.weekdays.plain = weekdays;
        days.months = below(12);
        days
    }

    pub fn in_month(&self, month: Month) -> u64 {
        let in_years = |years: &Vec<i32>| years.binary_search(&month.year).is_ok();
        if self.months >> month.index & 1 == 0 || !self.years.as_ref().is_none_or(in_years) {
            return 0;
        }
        let (dates, weekdays) = (self.dates.in_month(month), self.weekdays.in_month(month));
        let picked = match self.join {
            Join::Both => dates & weekdays,
            Join::Either => dates | weekdays,
        };
        picked & below(month.length().into())
    }

    pub fn contains(&self, day: i64) -> bool {
        let month = Month::containing(day);
        self.in_month(month) >> (day - month.first_day) & 1 == 1
    }

    /// The first day of the set that is `day` or later.
    pub fn first_from(&self, day: i64) -> Option<i64> {
        let mut month = Month::containing(day);
        let last_year = match &self.years {
            Some(years) => *years.last()?,
            None => month.year + YEAR_CYCLE,
        };
        let mut picked = self.in_month(month) & !below(day - month.first_day);
        while picked == 0 && month.year <= last_year {
            month = self.month_after(month)?;
            picked = self.in_month(month);
        }
        bits(picked).next().map(|day| month.first_day + i64::from(day))
    }

    /// The next month that lies in one of the years.
    fn month_after(&self, month: Month) -> Option<Month> {
        let next = month.next();
        let Some(years) = &self.years else {
            return Some(next);
        };
        match *years.get(years.partition_point(|year| *year < next.year))? {
            year if year == next.year => Some(next),
            year => NaiveDate::from_yo_opt(year, 1).map(day_of).map(Month::containing),
        }
    }

    /// How many days of the set lie in `from..until`.
    pub fn count(&self, from: i64, until: i64) -> i64 {
        std::iter::successors(Some(Month::containing(from)), |month| Some(month.next()))
            .take_while(|month| month.first_day < until)
            .map(|month| {
                let before = |day: i64| below((day - month.first_day).clamp(0, 31));
                i64::from((self.in_month(month) & before(until) & !before(from)).count_ones())
            })
            .sum()
    }
}
