//! The public [`Calendar`]: a list of rules and their text.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use chrono::{NaiveDate, NaiveTime, Weekday};

use super::error::{Result, ScheduleError};
use super::exclusions::Exclusions;
use super::rule::Rule;
use super::text::{plain, text_conversions};
use super::window::{time_of_day, weekday_mask};

/// Times at which a trigger must not fire, read in the trigger's zone.
///
/// A time that any rule excludes is dropped, not moved. The default excludes nothing.
///
/// | Rule | Excludes |
/// |---|---|
/// | `2027-12-24, 2027-12-27..2027-12-31` | These dates |
/// | `every year 01-01, 12-24..12-26` | These days (`MM-DD`) of every year |
/// | `SAT,SUN` | These days of every week |
/// | `days 1,15,L` | These days of every month |
/// | `22:00-06:00` | This part of every day, both ends included |
/// | `cron * * 0-7 ? * MON` | Every second that the expression matches |
///
/// In text, `;` or a new line separates rules. Two calendars are equal when they have the same
/// [`rules`](Self::rules), in any order.
///
/// ```
/// let calendar: quartzite::Calendar = "saturday, sunday; every year 12-25".parse()?;
/// assert_eq!(calendar.rules(), ["SAT,SUN", "every year 12-25"]);
/// # Ok::<(), quartzite::ScheduleError>(())
/// ```
#[derive(Clone, Default)]
pub struct Calendar(Arc<Contents>);

#[derive(Clone, Default)]
struct Contents {
    /// The calendar's rules, of which no two have the same text.
    rules: Vec<Rule>,
    texts: HashSet<String>,
    /// Merged on first use, so that adding rules one at a time costs no more than all at once.
    exclusions: OnceLock<Exclusions>,
}

impl Calendar {
    fn new(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self::default().with(rules)
    }

    fn with(mut self, more: impl IntoIterator<Item = Rule>) -> Self {
        let Contents { rules, texts, exclusions } = Arc::make_mut(&mut self.0);
        let more = more.into_iter().filter(|rule| !rule.text.is_empty());
        texts.reserve(more.size_hint().1.unwrap_or(0));
        rules.extend(more.filter(|rule| texts.insert(rule.text.clone())));
        exclusions.take();
        self
    }

    /// Reads rules, such as the rows of one calendar. An item may hold several, or be blank.
    ///
    /// # Errors
    ///
    /// If a rule cannot be read. The message quotes it.
    pub fn from_rules(
        rules: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, ScheduleError> {
        let mut parsed = Vec::new();
        for text in rules {
            for rule in text.as_ref().split([';', '\n']).map(plain).filter(|rule| !rule.is_empty())
            {
                parsed.push(Rule::parse(&rule)?);
            }
        }
        Ok(Self::new(parsed))
    }

    /// Excludes the whole of each date.
    ///
    /// # Errors
    ///
    /// If a date is outside the years 1 to 9999.
    pub fn holidays(dates: impl IntoIterator<Item = NaiveDate>) -> Result<Self, ScheduleError> {
        let ranges = dates.into_iter().map(|date| (date, date)).collect();
        Ok(Self::new([Rule::dates(ranges)?]))
    }

    /// Excludes these days of every week.
    pub fn weekly(weekdays: impl IntoIterator<Item = Weekday>) -> Self {
        Self::new([Rule::weekdays(weekday_mask(weekdays))])
    }

    /// Excludes `from` to `to` of every day, both included; across midnight if `to` is earlier.
    ///
    /// # Errors
    ///
    /// If either has a fraction of a second.
    pub fn daily(from: NaiveTime, to: NaiveTime) -> Result<Self, ScheduleError> {
        Ok(Self::new([Rule::times(time_of_day(from)?, time_of_day(to)?)]))
    }

    /// Excludes what either calendar does.
    ///
    /// ```
    /// use chrono::Weekday::{Sat, Sun};
    /// use quartzite::Calendar;
    ///
    /// let closed = Calendar::weekly([Sat, Sun]).and(Calendar::holidays(["2027-12-24".parse()?])?);
    /// assert_eq!(closed.to_string(), "SAT,SUN; 2027-12-24");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        self.with(other.0.rules.iter().cloned())
    }

    /// The canonical text of each rule, as stored in the rows of `quartzite_calendars`.
    pub fn rules(&self) -> Vec<String> {
        self.0.rules.iter().map(|rule| rule.text.clone()).collect()
    }

    pub(super) fn exclusions(&self) -> &Exclusions {
        self.0.exclusions.get_or_init(|| Exclusions::of(&self.0.rules))
    }
}

impl FromStr for Calendar {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self> {
        Self::from_rules([text])
    }
}

impl PartialEq for Calendar {
    fn eq(&self, other: &Self) -> bool {
        self.0.texts == other.0.texts
    }
}

impl Eq for Calendar {}

impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.rules().join("; "))
    }
}

impl fmt::Debug for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Calendar").field(&self.to_string()).finish()
    }
}

text_conversions!(Calendar);
