//! The text of one calendar rule.

use chrono::{Datelike, NaiveDate};

use super::civil::{DAY, date_of, day_of};
use super::days::{Dates, Days};
use super::error::{Quoted, Result, refusal};
use super::expression::{self, Expression};
use super::pattern::Clock;
use super::text::{after_keyword, format_time, number, parse_time, split_at_keyword, tidy};
use super::window::{format_weekdays, parse_weekdays};

/// Annual dates are kept as days of this year. It is a leap year, so that February 29 exists.
const LEAP_YEAR: i32 = 2000;

#[derive(Clone, Debug)]
pub(super) struct Rule {
    /// The canonical text.
    pub text: String,
    pub excludes: Excluded,
}

#[derive(Clone, Debug)]
pub(super) enum Excluded {
    /// Inclusive ranges of days.
    Dates(Vec<(i64, i64)>),
    /// A mask of days for each month.
    Annual([u32; 12]),
    Monthly(Dates),
    /// A mask of weekdays; bit 0 is Sunday.
    Weekly(u64),
    /// An inclusive range of times, which wraps past midnight if it ends before it starts.
    Times(i64, i64),
    Cron(Days, Clock),
}

impl Rule {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_kind(text).map_err(|error| refusal!("calendar rule {}: {error}", Quoted(text)))
    }

    fn parse_kind(text: &str) -> Result<Self> {
        let starts_with_weekday = || {
            let first_word = text.split(|letter: char| !letter.is_alphabetic()).next();
            first_word.is_some_and(|word| !word.is_empty() && parse_weekdays(word).is_ok())
        };
        // A long calendar is mostly rows of one date each, already in canonical form.
        if is_one_canonical_date(text) {
            let day = day_of(parse_date(text)?);
            Ok(Self { text: text.to_owned(), excludes: Excluded::Dates(vec![(day, day)]) })
        } else if let Some(rest) = after_keyword(text, "cron") {
            // Unix cron has no seconds, so it excludes whole minutes.
            let Expression { text, days, clock } = Expression::parse(rest, "*")?;
            Ok(Self { text: format!("cron {text}"), excludes: Excluded::Cron(days, clock) })
        } else if let Some(rest) =
            after_keyword(text, "every").and_then(|rest| after_keyword(rest, "year"))
        {
            annual(rest)
        } else if let Some(rest) =
            after_keyword(text, "days").or_else(|| after_keyword(text, "day"))
        {
            let dates = tidy(rest);
            let excludes = Excluded::Monthly(expression::days(&dates, "*")?.dates);
            Ok(Self { text: format!("days {dates}"), excludes })
        } else if starts_with_weekday() {
            parse_weekdays(text).map(Self::weekdays)
        } else if !text.starts_with(|first: char| first.is_ascii_digit())
            || text.contains(['*', '?'])
        {
            Err(refusal!(
                "use a rule such as `2027-12-24, 2027-12-31`, `every year 12-25`, `SAT,SUN`, \
                 `days 1,15`, `22:00-06:00` or `cron * * 0-7 ? * *`"
            ))
        } else if text
            .split(':')
            .next()
            .is_some_and(|hour| hour != text && number(hour.trim()).is_some())
        {
            time_range(text)
        } else {
            Self::dates(ranges(text, parse_date)?)
        }
    }

    pub fn weekdays(weekdays: u64) -> Self {
        Self { text: format_weekdays(weekdays), excludes: Excluded::Weekly(weekdays) }
    }

    pub fn dates(mut ranges: Vec<(NaiveDate, NaiveDate)>) -> Result<Self> {
        for (first, last) in &ranges {
            if last < first {
                return Err(refusal!("dates {first}..{last} run backwards; put the earlier first"));
            }
            if first.year() < 1 || last.year() > 9999 {
                return Err(refusal!("date {first} is outside the years 1-9999"));
            }
        }
        ranges.sort_unstable();
        ranges.dedup();
        let days = ranges.iter().map(|(first, last)| (day_of(*first), day_of(*last)));
        Ok(Self {
            text: format_ranges(&ranges, NaiveDate::to_string),
            excludes: Excluded::Dates(days.collect()),
        })
    }

    pub fn times(from: i64, to: i64) -> Self {
        Self {
            text: format!("{}-{}", format_time(from), format_time(to)),
            excludes: Excluded::Times(from, to),
        }
    }
}

fn is_one_canonical_date(text: &str) -> bool {
    let shape = text.bytes().map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shape.eq(*b"0000-00-00")
}

fn time_range(text: &str) -> Result<Rule> {
    let (from, to) = (text.split_once('-').or_else(|| split_at_keyword(text, "to")))
        .ok_or_else(|| refusal!("a time of day needs an end, as in `22:00-06:00`"))?;
    let to = match to.trim() {
        "24:00" | "24:00:00" => DAY,
        to => parse_time(to)?,
    };
    Ok(Rule::times(parse_time(from)?, to))
}

fn annual(text: &str) -> Result<Rule> {
    let mut ranges = ranges(text, parse_annual_date)?;
    ranges.sort_unstable();
    ranges.dedup();
    let mut months = [0; 12];
    for (first, last) in &ranges {
        // A range that ends before it starts runs over New Year.
        let length = (day_of(*last) - day_of(*first)).rem_euclid(366);
        let new_year = day_of(*first) - i64::from(first.ordinal0());
        for ordinal in (0..=length).map(|passed| (i64::from(first.ordinal0()) + passed) % 366) {
            let date = date_of(new_year + ordinal);
            months[date.month0() as usize] |= 1 << date.day0();
        }
    }
    let dates = format_ranges(&ranges, |date| format!("{:02}-{:02}", date.month(), date.day()));
    Ok(Rule { text: format!("every year {dates}"), excludes: Excluded::Annual(months) })
}

/// Reads a list of dates and of ranges written `first..last` or `first to last`.
fn ranges(text: &str, parse: fn(&str) -> Result<NaiveDate>) -> Result<Vec<(NaiveDate, NaiveDate)>> {
    let items = text.trim_end_matches(',').split(',').map(|item| {
        let range = item.split_once("..").or_else(|| split_at_keyword(item, "to"));
        match range {
            Some((first, last)) => Ok((parse(first.trim())?, parse(last.trim())?)),
            None => parse(item.trim()).map(|date| (date, date)),
        }
    });
    items.collect()
}

fn format_ranges(ranges: &[(NaiveDate, NaiveDate)], format: fn(&NaiveDate) -> String) -> String {
    let mut text = String::new();
    for (first, last) in ranges {
        if !text.is_empty() {
            text += ", ";
        }
        text += &format(first);
        if first != last {
            text += "..";
            text += &format(last);
        }
    }
    text
}

fn parse_date(text: &str) -> Result<NaiveDate> {
    let quoted = Quoted(text);
    let parts: Vec<&str> = text.split(['-', '/', '.']).collect();
    match parts.iter().map(|part| number(part)).collect::<Option<Vec<_>>>().as_deref() {
        Some(&[year @ 1..=9999, month, day]) if parts[0].len() == 4 => {
            NaiveDate::from_ymd_opt(year as i32, month, day)
                .ok_or_else(|| refusal!("date {quoted} does not exist; the order is YYYY-MM-DD"))
        }
        Some([_, _, _]) if parts[0].len() <= 2 => Err(refusal!(
            "date {quoted} is ambiguous, as day and month come in either order; write YYYY-MM-DD"
        )),
        Some([_, _]) if parts[0].len() <= 2 => Err(refusal!(
            "date {quoted} has no year; write YYYY-MM-DD, `every year MM-DD` or `days 1-5`"
        )),
        _ => Err(refusal!("date {quoted} is not YYYY-MM-DD; put commas between dates")),
    }
}

fn parse_annual_date(text: &str) -> Result<NaiveDate> {
    text.split_once('-')
        .and_then(|(month, day)| NaiveDate::from_ymd_opt(LEAP_YEAR, number(month)?, number(day)?))
        .ok_or_else(|| refusal!("date {} is not a month and day as MM-DD", Quoted(text)))
}
