//! One cron field: checked, and rewritten in the part of the grammar that the `cron` crate reads.

use std::fmt::Write;

use super::days::{Dates, Weekdays};
use super::error::{Quoted, Result, ScheduleError, refusal};
use super::text::number;

pub(super) const MONTH_NAMES: [&str; 12] = [
    "JANUARY",
    "FEBRUARY",
    "MARCH",
    "APRIL",
    "MAY",
    "JUNE",
    "JULY",
    "AUGUST",
    "SEPTEMBER",
    "OCTOBER",
    "NOVEMBER",
    "DECEMBER",
];
pub(super) const WEEKDAY_NAMES: [&str; 7] =
    ["SUNDAY", "MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY"];

/// The three-letter name of a weekday; 0 and 7 are Sunday.
pub(super) fn weekday_name(weekday: u32) -> &'static str {
    &WEEKDAY_NAMES[weekday as usize % 7][..3]
}

/// What a field may hold. Its methods take upper-case text.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub name: &'static str,
    min: u32,
    max: u32,
    /// How many different values there are. In Unix weekdays, 0 and 7 are one.
    cycle: u32,
    max_step: u32,
    /// The names of the values from `min` up.
    names: &'static [&'static str],
    /// What is allowed besides the numbers, for messages.
    also: &'static str,
}

/// `first`, then every `step`th value up to `last`, which may lie past the end of the cycle.
struct Span {
    first: u32,
    last: u32,
    step: u32,
}

impl Field {
    pub const SECOND: Self = Self::new("second", 0, 59);
    pub const MINUTE: Self = Self::new("minute", 0, 59);
    pub const HOUR: Self = Self::new("hour", 0, 23);
    pub const DATE: Self =
        Self { also: ", or a form such as L, L-3, LW or 15W", ..Self::new("day of month", 1, 31) };
    pub const MONTH: Self =
        Self { names: &MONTH_NAMES, also: " or JAN-DEC", ..Self::new("month", 1, 12) };
    pub const WEEKDAY: Self =
        Self { names: &WEEKDAY_NAMES, also: " or SUN-SAT", ..Self::new("day of week", 1, 7) };
    const YEAR: Self = Self::new("year", 1970, 2199);

    // A step as long as the whole cycle, such as `*/60` or `*/24`, is common in crontabs. It is
    // accepted, and picks the first value.
    pub const UNIX_MINUTE: Self = Self { max_step: 60, ..Self::MINUTE };
    pub const UNIX_HOUR: Self = Self { max_step: 24, ..Self::HOUR };
    pub const UNIX_WEEKDAY: Self = Self { min: 0, ..Self::WEEKDAY };

    const fn new(name: &'static str, min: u32, max: u32) -> Self {
        Self { name, min, max, cycle: max - min + 1, max_step: max, names: &[], also: "" }
    }

    /// The place in the cycle, from 0, of one number or name.
    pub fn position(&self, text: &str) -> Result<u32> {
        Ok((self.value(text, text)? - self.min) % self.cycle)
    }

    pub fn value(&self, text: &str, item: &str) -> Result<u32> {
        let Self { name, min, max, also, .. } = self;
        match number(text) {
            Some(value) if (*min..=*max).contains(&value) => Ok(value),
            Some(_) => Err(refusal!("{name} {text} is out of range {min}-{max}")),
            None => (self.names.iter().zip(*min..))
                .find(|(full, _)| text.len() >= 3 && full.starts_with(text))
                .map(|(_, value)| value)
                .ok_or_else(|| match item {
                    "" => refusal!("{name} has an empty list item; use {min}-{max}{also}"),
                    _ => refusal!("{name} {} is not valid; use {min}-{max}{also}", Quoted(item)),
                }),
        }
    }

    fn span(&self, item: &str) -> Result<Span> {
        let (range, step) = match item.split_once('/') {
            // Quartz's generators write `5/0` for "from 5, with no repeat".
            Some((first, step)) if number(step) == Some(0) && number(first).is_some() => {
                (first, None)
            }
            // After a range, Quartz allows a step of the whole cycle, as in `0-59/60`.
            Some((range, step)) if range.contains('-') && number(step) == Some(self.cycle) => {
                (range, Some(self.cycle))
            }
            Some((range, step)) => (range, Some(self.step(step, item)?)),
            None => (item, None),
        };
        let top = self.min + self.cycle - 1;
        let (first, last) = if range == "*" || (range.is_empty() && step.is_some()) {
            (self.min, top)
        } else if let Some((first, last)) = range.split_once('-') {
            (self.value(first, item)?, self.value(last, item)?)
        } else {
            let first = self.min + (self.value(range, item)? - self.min) % self.cycle;
            (first, step.map_or(first, |_| top))
        };
        Ok(Span {
            first,
            last: if last < first { last + self.cycle } else { last },
            step: step.unwrap_or(1),
        })
    }

    fn step(&self, text: &str, item: &str) -> Result<u32> {
        let Self { name, max_step, .. } = self;
        let hint = match number(text) {
            Some(step) if (1..=*max_step).contains(&step) => return Ok(step),
            Some(1..) => "; for a longer interval use a schedule such as `every 90m`",
            _ => "",
        };
        Err(refusal!("{name} {} needs a step in the range 1-{max_step}{hint}", Quoted(item)))
    }

    /// Appends the items as one field for the `cron` crate, which has no wrap-around ranges, bare
    /// steps or Unix weekdays. No items at all are written as `*`.
    pub fn rewrite<'a>(
        &self,
        items: impl Iterator<Item = &'a str>,
        out: &mut String,
    ) -> Result<()> {
        // The `cron` crate numbers months and weekdays, the two fields that have names, from 1.
        let base = if self.names.is_empty() { self.min } else { 1 };
        let renumber = |value: u32| (value - self.min) % self.cycle + base;
        let start = out.len();
        for item in items {
            if item == "*" {
                out.push_str("*,");
                continue;
            }
            let Span { first, last, step } = self.span(item)?;
            // Writing to a `String` cannot fail.
            if last < self.min + self.cycle && first + step <= last {
                let _ = write!(out, "{}-{}/{step},", renumber(first), renumber(last));
            } else {
                for value in (first..=last).step_by(step as usize) {
                    let _ = write!(out, "{},", renumber(value));
                }
            }
        }
        if out.len() == start {
            out.push('*');
        } else {
            out.pop();
        }
        out.push(' ');
        Ok(())
    }

    pub fn malformed(&self, item: &str, advice: &str) -> ScheduleError {
        refusal!("{} {} is not valid; {advice}", self.name, Quoted(item))
    }
}

/// Takes `L` and `W` out of a day-of-month field, and returns them and the other items.
pub(super) fn special_dates(text: &str) -> Result<(Dates, Vec<&str>)> {
    let field = Field::DATE;
    let (mut dates, mut plain) = (Dates::default(), Vec::new());
    for item in text.split(',') {
        let near = item.strip_suffix('W');
        let day = near.unwrap_or(item);
        if let Some(offset) = day.strip_prefix('L') {
            let offset = match offset {
                "" => 0,
                _ => (offset.strip_prefix('-').and_then(number))
                    .filter(|offset| *offset <= 30)
                    .ok_or_else(|| {
                        field.malformed(item, "use L, or L-n with n in the range 0-30")
                    })?,
            };
            match near {
                Some(_) => dates.near_from_last |= 1 << offset,
                None => dates.from_last |= 1 << offset,
            }
        } else if near.is_some() {
            dates.near_plain |= 1 << (field.value(day, item)? - 1);
        } else {
            plain.push(item);
        }
    }
    Ok((dates, plain))
}

/// Takes `L` and `#` out of a day-of-week field, and returns them and the other items.
pub(super) fn special_weekdays<'a>(
    field: &Field,
    text: &'a str,
) -> Result<(Weekdays, Vec<&'a str>)> {
    let (mut weekdays, mut plain) = (Weekdays::default(), Vec::new());
    for item in text.split(',') {
        let position = |day| field.value(day, item).map(|value| (value - field.min) % 7);
        if item == "L" {
            plain.push("SAT");
        } else if let Some((day, week)) = item.split_once('#') {
            let day = position(day)?;
            let week = number(week)
                .filter(|week| (1..=5).contains(week))
                .ok_or_else(|| field.malformed(item, "the week after # is in the range 1-5"))?;
            weekdays.nth |= 1 << ((week - 1) * 7 + day);
        } else if let Some(day) = item.strip_suffix('L') {
            weekdays.last |= 1 << position(day)?;
        } else {
            plain.push(item);
        }
    }
    Ok((weekdays, plain))
}

/// The years of a year field, or `None` for all. Read here because the crate's years end at 2100.
pub(super) fn years(text: &str) -> Result<Option<Vec<i32>>> {
    if text == "*" {
        return Ok(None);
    }
    let Field { min, max, .. } = Field::YEAR;
    let mut years = Vec::new();
    for item in text.split(',') {
        // Quartz lets a range or a step reach outside its years, as in `2020-9999` and `0/2`.
        let reaching_outside = Field { min: 0, max: 9999, cycle: 10_000, ..Field::YEAR };
        let overlaps = |span: &Span| span.first <= max && (min..=9999).contains(&span.last);
        let Span { first, last, step } = match Field::YEAR.span(item) {
            Ok(span) if span.last > max => {
                return Err(Field::YEAR.malformed(item, "put the earlier year first"));
            }
            Ok(span) => span,
            Err(error) => reaching_outside.span(item).ok().filter(overlaps).ok_or(error)?,
        };
        let picked = (first..=last.min(max)).step_by(step as usize).filter(|year| *year >= min);
        years.extend(picked.map(|year| year as i32));
    }
    years.sort_unstable();
    years.dedup();
    Ok(Some(years))
}
