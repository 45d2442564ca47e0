//! Says a schedule in words.

use super::civil::{DAY, HOUR, MINUTE, SECOND, below, bits};
use super::days::{Dates, Days, EVERY_WEEKDAY, Join, Weekdays};
use super::field::{MONTH_NAMES, WEEKDAY_NAMES};
use super::interval::Interval;
use super::kind::{Kind, Scatter, Schedule};
use super::pattern::{Clock, Times};
use super::text::format_time;

/// Up to this many times of day are listed one by one.
const MOST_LISTED: usize = 4;
/// Up to this many evenly spaced runs of times are each given by their ends.
const MOST_RUNS: usize = 3;

impl Schedule {
    /// The schedule in English, for a person to check. The wording may change between releases.
    ///
    /// [`Trigger::describe`](crate::Trigger::describe) also knows where `H` and `spread` fall.
    ///
    /// ```
    /// let schedule: quartzite::Schedule = "0 0 9 ? * 1-5".parse()?;
    /// assert_eq!(schedule.describe(), "09:00, Sunday to Thursday");
    /// # Ok::<(), quartzite::ScheduleError>(())
    /// ```
    pub fn describe(&self) -> String {
        let mut parts = match &self.kind {
            Kind::Once => vec!["once, at its start".to_owned()],
            Kind::Every(Interval::Elapsed(length)) => {
                vec![every(*length), "counted from its start".to_owned()]
            }
            Kind::Every(interval) => {
                let length = interval.to_string();
                let length = length.strip_prefix("1 ").unwrap_or(&length);
                vec![format!("every {length}, counted from its start and at that time of day")]
            }
            Kind::Pattern(pattern) => {
                let mut parts = vec![times(pattern.times)];
                parts.extend(days(&pattern.days));
                if parts.len() == 1 && !parts[0].contains("every") {
                    parts.push("every day".to_owned());
                }
                parts
            }
        };
        parts.extend(self.zone.as_ref().map(|zone| format!("{zone} time")));
        parts.extend(match self.scatter {
            Scatter::None | Scatter::Delayed(0) => None,
            Scatter::Fields => {
                Some("or later in the range of each H, as a trigger's name decides".into())
            }
            Scatter::Spread(most) => {
                Some(format!("or up to {} later, as a trigger's name decides", length(most)))
            }
            Scatter::Delayed(delay) => Some(format!("delayed by {}", length(delay))),
        });
        parts.join(", ")
    }
}

fn times(times: Times) -> String {
    let clock = match times {
        Times::Steps { from, to, step } if from + step > to => return format_time(from),
        Times::Steps { from, to, step } => {
            // The last step of a fine interval is not a whole second, and the window's end is.
            let last = if step % SECOND == 0 { times.last() } else { to };
            return evenly(step, &[(from, last)]);
        }
        Times::Clock(clock) => clock,
    };
    let all: Vec<i64> =
        std::iter::successors(times.first_from(0), |time| times.first_from(time + 1)).collect();
    if all.len() <= MOST_LISTED {
        return listed(all.into_iter().map(format_time));
    }
    let step = all.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap_or(DAY);
    let runs: Vec<&[i64]> = all.chunk_by(|time, next| next - time == step).collect();
    if runs.len() <= MOST_RUNS && runs.iter().all(|run| run.len() > 1) {
        evenly(step, &runs.iter().map(|run| (run[0], run[run.len() - 1])).collect::<Vec<_>>())
    } else if all.len() == clock.hours.count_ones() as usize {
        listed(all.into_iter().map(format_time))
    } else {
        field_by_field(clock)
    }
}

/// Times that are `step` apart within each of `runs`, which are given by their ends.
fn evenly(step: i64, runs: &[(i64, i64)]) -> String {
    if matches!(runs, [(0, last)] if last + step == DAY) {
        return every(step);
    }
    let runs = (runs.iter())
        .map(|(first, last)| format!("from {} to {}", format_time(*first), format_time(*last)));
    format!("{} {}", every(step), listed(runs))
}

fn field_by_field(clock: Clock) -> String {
    let field = |mask: u64, cycle: i64, unit: &str| match mask.count_ones() {
        _ if mask == below(cycle) => format!("every {unit}"),
        1 => format!("{unit} {}", mask.trailing_zeros()),
        _ => format!("{unit}s {}", values(bits(mask), |value| value.to_string())),
    };
    let seconds = (clock.seconds != 1).then(|| field(clock.seconds, 60, "second"));
    let rest = [field(clock.minutes, 60, "minute"), field(clock.hours, 24, "hour")];
    let text = seconds.into_iter().chain(rest).collect::<Vec<_>>().join(" of ");
    if text.starts_with("every") { text } else { format!("at {text}") }
}

/// One phrase for each way in which the days are restricted.
fn days(days: &Days) -> Vec<String> {
    let mut months = (days.months != below(12))
        .then(|| values(bits(days.months), |month| capitalised(MONTH_NAMES[month as usize])));
    let picked = match (dates(&days.dates), weekdays(&days.weekdays), days.join) {
        (None, None, _) | (None, _, Join::Either) | (_, None, Join::Either) => None,
        (Some(dates), None, Join::Both) => {
            Some(format!("on {dates} of {}", months.take().as_deref().unwrap_or("the month")))
        }
        (None, Some(weekdays), Join::Both) => Some(weekdays),
        (Some(dates), Some(weekdays), Join::Both) => {
            Some(format!("on {dates} of the month, but only on {weekdays}"))
        }
        (Some(dates), Some(weekdays), Join::Either) => {
            Some(format!("on {dates} of the month and also on {weekdays}"))
        }
    };
    let years = (days.years.as_ref())
        .map(|years| values(years.iter().map(|year| *year as u32), |year| year.to_string()));
    let mut parts: Vec<String> = picked.into_iter().collect();
    for period in [months, years].into_iter().flatten() {
        parts.push(format!("{} {period}", if parts.is_empty() { "every day in" } else { "in" }));
    }
    parts
}

/// `None` for every date.
fn dates(dates: &Dates) -> Option<String> {
    if dates.plain == below(31) {
        return None;
    }
    let from_last = |offset: u32| match offset {
        0 => "the last day".to_owned(),
        _ => format!("the day that is {} before the last", counted(offset.into(), "day")),
    };
    let plain = (dates.plain != 0)
        .then(|| format!("the {}", values(bits(dates.plain), |day| ordinal(day + 1))));
    let near =
        bits(dates.near_plain).map(|day| format!("the weekday nearest the {}", ordinal(day + 1)));
    let near_last = bits(dates.near_from_last).map(|offset| match offset {
        0 => "the last weekday".to_owned(),
        _ => format!("the weekday nearest {}", from_last(offset)),
    });
    Some(listed(
        plain.into_iter().chain(near).chain(bits(dates.from_last).map(from_last)).chain(near_last),
    ))
}

/// `None` for every day of the week.
fn weekdays(weekdays: &Weekdays) -> Option<String> {
    const WEEKS: [&str; 5] = ["first", "second", "third", "fourth", "fifth"];
    if weekdays.plain == EVERY_WEEKDAY {
        return None;
    }
    let name = |day: u32| capitalised(WEEKDAY_NAMES[day as usize % 7]);
    let has = |day: &u32| weekdays.plain >> (day % 7) & 1 == 1;
    // The week begins on Monday, or earlier if a run of days such as Sunday to Thursday leads there.
    let first = (2..=8).rev().take_while(has).last().unwrap_or(8);
    let plain = runs(&(first..first + 7).filter(has).collect::<Vec<_>>(), name);
    let nth =
        bits(weekdays.nth).map(|bit| format!("the {} {}", WEEKS[bit as usize / 7], name(bit)));
    let last = bits(weekdays.last).map(|day| format!("the last {}", name(day)));
    let of_month = if weekdays.nth | weekdays.last == 0 { "" } else { " of the month" };
    Some(listed(plain.into_iter().chain(nth).chain(last)) + of_month)
}

/// Names rising values, by their ends and step if there are many that are evenly spaced.
fn values(values: impl Iterator<Item = u32>, name: impl Fn(u32) -> String) -> String {
    let values: Vec<u32> = values.collect();
    match values[..] {
        [first, second, _, _, _, .., last]
            if second - first > 1
                && values.windows(2).all(|two| two[1] - two[0] == second - first) =>
        {
            format!("{} to {} in steps of {}", name(first), name(last), second - first)
        }
        _ => listed(runs(&values, name)),
    }
}

/// Names rising values, with three or more in a row as one item.
fn runs(values: &[u32], name: impl Fn(u32) -> String) -> Vec<String> {
    let items = values.chunk_by(|value, next| value + 1 == *next).flat_map(|run| match *run {
        [first, _, .., last] => vec![format!("{} to {}", name(first), name(last))],
        _ => run.iter().map(|value| name(*value)).collect(),
    });
    items.collect()
}

fn listed(items: impl IntoIterator<Item = String>) -> String {
    match &items.into_iter().collect::<Vec<_>>()[..] {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        items => items.concat(),
    }
}

fn every(step: i64) -> String {
    let length = length(step);
    match length.strip_prefix("1 ").filter(|unit| !unit.contains(' ')) {
        Some(unit) => format!("every {unit}"),
        None => format!("every {length}"),
    }
}

fn length(mut rest: i64) -> String {
    let mut terms = Vec::new();
    for (one, unit) in [(HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second"), (1, "millisecond")]
    {
        if rest >= one {
            terms.push(counted(rest / one, unit));
            rest %= one;
        }
    }
    terms.join(" ")
}

fn counted(count: i64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}

fn ordinal(date: u32) -> String {
    let ending = match date {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    format!("{date}{ending}")
}

fn capitalised(name: &str) -> String {
    name[..1].to_owned() + &name[1..].to_ascii_lowercase()
}
