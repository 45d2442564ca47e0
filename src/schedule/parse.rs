//! Reads the text of a [`Schedule`]: its zone and spread, and then which kind it is.

use std::str::FromStr;

use super::civil::DAY;
use super::error::{Quoted, Result, ScheduleError, refusal};
use super::interval::Interval;
use super::kind::{Kind, Scatter, Schedule};
use super::text::{after_keyword, check_length, plain, split_at_keyword};
use super::zone::Zone;
use super::{foreign, phrase, scatter, window};

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self> {
        check_length(text)?;
        let text = &*plain(text);
        if let Some(rest) = after_keyword(text, "once") {
            return match rest {
                "" => Ok(Self::once()),
                _ => Err(refusal!(
                    "`once` fires at the trigger's start time and takes no {}",
                    Quoted(rest)
                )),
            };
        }
        let (zone, text) = take_zone(text)?;
        let schedule = match split_at_keyword(text, "spread") {
            Some((times, length)) => with_spread(read_times(times)?, length)?,
            None => read_times(text)?,
        };
        let schedule = Self { zone, ..schedule };
        if schedule.zone.is_some() {
            // `TZ=` is written back as `CRON_TZ=`, and that text has to be readable too.
            check_length(&schedule.to_string())?;
        }
        Ok(schedule)
    }
}

/// Splits off `CRON_TZ=Europe/Berlin` or `TZ=Europe/Berlin`.
fn take_zone(text: &str) -> Result<(Option<Zone>, &str)> {
    let prefixed = after_keyword(text, "CRON_TZ").or_else(|| after_keyword(text, "TZ"));
    let Some(rest) = prefixed.and_then(|rest| rest.strip_prefix('=')).map(str::trim_start) else {
        return Ok((None, text));
    };
    let (name, rest) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    Ok((Some(name.parse()?), rest.trim_start()))
}

fn read_times(text: &str) -> Result<Schedule> {
    read_kind(text).map_err(|error| {
        // A translation is offered only if it is one that would be accepted.
        foreign::explain(text, |ours| read_kind(ours).is_ok()).unwrap_or(error)
    })
}

fn read_kind(text: &str) -> Result<Schedule> {
    if text.is_empty() {
        return Err(refusal!(
            "the schedule is empty; use cron, an interval such as `every 5m`, or `once`"
        ));
    } else if text.eq_ignore_ascii_case("once") {
        return Err(refusal!(
            "`once` fires at the trigger's start time and takes no zone or spread"
        ));
    }
    let after_every = after_keyword(text.strip_prefix('@').unwrap_or(text), "every");
    let not_an_interval = match after_every.map(|rest| (rest, Interval::parse(rest))) {
        Some((_, Ok(interval))) => return Ok(Schedule::of(Kind::Every(interval))),
        Some((rest, Err(error))) => Some((rest, error)),
        None => None,
    };
    match (phrase::cron(text)?, not_an_interval) {
        (Some(cron), _) => scatter::read_cron(&cron),
        (None, Some((rest, error))) => {
            window::parse(rest)?.map(Schedule::from_pattern).ok_or(error)
        }
        (None, None) => scatter::read_cron(text),
    }
}

fn with_spread(schedule: Schedule, length: &str) -> Result<Schedule> {
    let Ok(interval @ Interval::Elapsed(length)) = Interval::parse(length) else {
        return Err(refusal!(
            "spread {} is not valid; use ms, s, m or h, as in `spread 10m`",
            Quoted(length)
        ));
    };
    if schedule.scatter == Scatter::Fields {
        return Err(refusal!("`H` and `spread` both move the times; use one of them"));
    }
    if let Kind::Pattern(pattern) = &schedule.kind
        && let room = DAY - pattern.times.last()
        && length > room
    {
        return Err(refusal!(
            "spread `{interval}` could move the day's last time past midnight; use at most `{}`, \
             or `H` in a day field",
            Interval::Elapsed(room)
        ));
    }
    Ok(Schedule { scatter: Scatter::Spread(length), ..schedule })
}
