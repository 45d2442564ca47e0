//! Daily time intervals: `every 15m from 09:00 to 17:00 on MON-FRI`.

use chrono::{NaiveTime, Timelike, Weekday};

use super::civil::{DAY, SECOND, bits};
use super::days::{Days, EVERY_WEEKDAY};
use super::error::{Quoted, Result, refusal};
use super::expression;
use super::field::{Field, weekday_name};
use super::interval::Interval;
use super::pattern::{Pattern, Times};
use super::text::{format_time, number, parse_time, split_at_keyword, tidy};

/// Reads what follows `every`, or gives `None` if it has neither `from` nor `on`.
pub(super) fn parse(text: &str) -> Result<Option<Pattern>> {
    let (text, weekdays) = match split_at_keyword(text, "on") {
        Some((text, weekdays)) => (text, Some(weekdays)),
        None => (text, None),
    };
    let (interval, from, to) = match split_at_keyword(text, "from") {
        Some((interval, times)) => {
            let (from, to) = split_at_keyword(times, "to").ok_or_else(|| {
                refusal!("window {} has no end; write `from 09:00 to 17:00`", Quoted(times))
            })?;
            (interval, parse_time(from)?, parse_time(to)?)
        }
        None if weekdays.is_some() => (text, 0, DAY - SECOND),
        None => return Ok(None),
    };
    let weekdays = weekdays.map_or(Ok(EVERY_WEEKDAY), parse_weekdays)?;
    build(Interval::parse(interval)?, from, to, weekdays).map(Some)
}

pub(super) fn build(interval: Interval, from: i64, to: i64, weekdays: u64) -> Result<Pattern> {
    let Interval::Elapsed(step @ ..=DAY) = interval else {
        return Err(refusal!(
            "interval `{interval}` cannot repeat within a day; with `from` or `on` use 1ms to 24h, \
             or use cron"
        ));
    };
    let window = format!("from {} to {}", format_time(from), format_time(to));
    if to < from {
        return Err(refusal!(
            "window `{window}` ends before it starts; across midnight use cron or two triggers"
        ));
    }
    let text = match weekdays {
        0 => return Err(refusal!("the window has no day of week; give at least one")),
        EVERY_WEEKDAY => format!("every {interval} {window}"),
        _ => format!("every {interval} {window} on {}", format_weekdays(weekdays)),
    };
    Ok(Pattern {
        text,
        days: Days::on_weekdays(weekdays),
        times: Times::Steps { from, to, step },
        delay: 0,
    })
}

/// Reads names and ranges of names. Numbers are refused: schedulers disagree on where they start.
pub(super) fn parse_weekdays(text: &str) -> Result<u64> {
    let text = tidy(text);
    let is_name = |day: &&str| number(day).is_none() && Field::WEEKDAY.position(day).is_ok();
    match text.split([',', '-']).find(|day| !is_name(day)) {
        Some(day) => Err(refusal!(
            "day of week {} is not valid; use names, such as MON-FRI or SAT,SUN",
            Quoted(day)
        )),
        None => Ok(expression::days("*", &text)?.weekdays.plain),
    }
}

/// Names from Monday on, with three or more in a row as a range.
pub(super) fn format_weekdays(weekdays: u64) -> String {
    let mut rest = (weekdays | weekdays << 7) & EVERY_WEEKDAY << 1;
    let mut items = Vec::new();
    while let Some(first) = bits(rest).next() {
        let run = (rest >> first).trailing_ones();
        let (from, to) = (weekday_name(first), weekday_name(first + run - 1));
        items.push(match run {
            1 => from.to_owned(),
            2 => format!("{from},{to}"),
            _ => format!("{from}-{to}"),
        });
        rest &= u64::MAX << (first + run);
    }
    items.join(",")
}

pub(super) fn weekday_mask(weekdays: impl IntoIterator<Item = Weekday>) -> u64 {
    (weekdays.into_iter()).fold(0, |mask, day| mask | 1 << day.num_days_from_sunday())
}

/// The text form holds whole seconds only.
pub(super) fn time_of_day(time: NaiveTime) -> Result<i64> {
    match time.nanosecond() {
        0 => Ok(i64::from(time.num_seconds_from_midnight()) * SECOND),
        _ => Err(refusal!("time of day {time} is not a whole second")),
    }
}
