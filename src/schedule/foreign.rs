//! Recognises other systems' spellings of a schedule, to say how it is written here.
//!
//! They are explained and not accepted, because each system has its own default zone, first time
//! and rule for clock changes. A translation is given only where it picks the same times.

use super::error::{Quoted, ScheduleError, refusal};
use super::text::{after_keyword, number};

/// The error for `text`, if it is another system's. `is_valid` checks a translation.
pub(super) fn explain(text: &str, is_valid: impl Fn(&str) -> bool) -> Option<ScheduleError> {
    let upper = text.to_ascii_uppercase();
    let (system, ours) = (event_bridge(&upper, &is_valid).map(|ours| ("AWS EventBridge", ours)))
        .or_else(|| recurrence_rule(&upper).map(|ours| ("an iCalendar RRULE", ours)))
        .or_else(|| iso_duration(&upper).map(|ours| ("an ISO 8601 duration", ours)))
        .or_else(|| on_calendar(&upper).map(|ours| ("systemd's OnCalendar", ours)))?;
    let advice = match ours {
        Ours::Text(ours) if is_valid(&ours) => format!("write `{ours}`"),
        Ours::Once => "write `once`, and give the trigger that start time".into(),
        _ => "write it as cron, such as `30 2 * * MON-FRI`, or as an interval, such as `every 5m`"
            .into(),
    };
    Some(refusal!("{} is written as in {system}; {advice}", Quoted(text)))
}

/// How a schedule of another system is written here.
enum Ours {
    Text(String),
    Once,
    Unknown,
}

impl From<Option<String>> for Ours {
    fn from(text: Option<String>) -> Self {
        text.map_or(Self::Unknown, Self::Text)
    }
}

/// `cron(0 12 * * ? *)`, `rate(5 minutes)` and `at(2027-01-01T09:00:00)`. Its cron is Quartz's, less
/// the seconds, and its day is always 24 hours.
fn event_bridge(text: &str, is_valid: impl Fn(&str) -> bool) -> Option<Ours> {
    let inside = |word| after_keyword(text, word)?.strip_prefix('(')?.strip_suffix(')');
    let fields: Vec<&str> = inside("CRON").unwrap_or(text).split_whitespace().collect();
    let with_seconds = format!("0 {}", fields.join(" "));
    // Without `cron(` around it, it may as well be Quartz cron with a mistake.
    if matches!(fields[..], [_, _, "?", _, _, _] | [_, _, _, _, "?", _]) && is_valid(&with_seconds)
    {
        return Some(Ours::Text(with_seconds));
    }
    if let Some(rate) = inside("RATE") {
        let (count, unit) = rate.trim().split_once(' ').unwrap_or_default();
        let length = number(count).and_then(|count| match unit.trim().trim_end_matches('S') {
            "MINUTE" => Some(format!("every {count}m")),
            "HOUR" => Some(format!("every {count}h")),
            "DAY" => Some(format!("every {}h", u64::from(count) * 24)),
            _ => None,
        });
        return Some(length.into());
    }
    inside("AT").map(|_| Ours::Once).or(inside("CRON").map(|_| Ours::Unknown))
}

/// `PT5M`, `P1D` and the repeating `R/PT5M`.
fn iso_duration(text: &str) -> Option<Ours> {
    let (repeats, duration) = text.rsplit_once('/').unwrap_or(("R", text));
    let terms = duration.strip_prefix('P').filter(|_| repeats.starts_with('R'))?;
    let (date, time) = terms.split_once('T').unwrap_or((terms, ""));
    if !date.chars().chain(time.chars()).next()?.is_ascii_digit() {
        return None;
    }
    let length = format!("{}{time}", date.replace('M', "MO")).to_ascii_lowercase();
    // A count of repeats or a start belongs to the trigger, and cannot be said in the schedule.
    Some((repeats == "R").then(|| format!("every {length}")).into())
}

/// `RRULE:FREQ=WEEKLY;BYDAY=MO;BYHOUR=9;BYMINUTE=0`.
fn recurrence_rule(text: &str) -> Option<Ours> {
    let rule = text.strip_prefix("RRULE:").unwrap_or(text);
    text.contains("FREQ=").then(|| translate_rule(rule).into())
}

fn translate_rule(rule: &str) -> Option<String> {
    const PARTS: [&str; 8] =
        ["FREQ", "INTERVAL", "BYSECOND", "BYMINUTE", "BYHOUR", "BYMONTHDAY", "BYMONTH", "BYDAY"];
    let mut values = [None; 8];
    for part in rule.split(';').filter(|part| !part.is_empty()) {
        let (name, value) = part.split_once('=')?;
        values[PARTS.iter().position(|known| *known == name.trim())?] = Some(value.trim());
    }
    let [frequency, interval, second, minute, hour, date, month, weekday] = values;
    let interval = interval.unwrap_or("1");
    if values[2..].iter().all(Option::is_none) {
        // A monthly rule skips a month that lacks its date, where an interval takes the last day.
        let unit = match frequency? {
            "SECONDLY" => "s",
            "MINUTELY" => "m",
            "HOURLY" => "h",
            "DAILY" => " days",
            "WEEKLY" => " weeks",
            _ => return None,
        };
        return Some(format!("every {interval}{unit}"));
    }
    // What a rule leaves out comes from its start, which cron has no way to say.
    let names_its_days = match frequency? {
        "DAILY" => true,
        "WEEKLY" => weekday.is_some(),
        "MONTHLY" => weekday.or(date).is_some(),
        "YEARLY" => weekday.or(date).and(month).is_some(),
        _ => false,
    };
    if !names_its_days || interval != "1" {
        return None;
    }
    let (date, weekday) = match (date, weekday) {
        (Some("-1"), None) => ("L", "?".to_owned()),
        (date, None) => (date.unwrap_or("*"), "?".to_owned()),
        (None, Some(days)) => {
            ("?", days.split(',').map(rule_weekday).collect::<Option<Vec<_>>>()?.join(","))
        }
        (Some(_), Some(_)) => return None,
    };
    let (second, month) = (second.unwrap_or("0"), month.unwrap_or("*"));
    Some(format!("{second} {} {} {date} {month} {weekday}", minute?, hour?))
}

/// `MO`, `2MO` or `-1MO`.
fn rule_weekday(item: &str) -> Option<String> {
    let (week, day) = item.split_at_checked(item.len().checked_sub(2)?)?;
    let names = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
    let name = names.into_iter().find(|name| name.starts_with(day))?;
    Some(match week.trim_start_matches('+') {
        "" => name.to_owned(),
        "-1" => format!("{name}L"),
        week => format!("{name}#{week}"),
    })
}

/// `Mon..Fri *-*-* 09:00:00` or `*:0/15`, with or without `OnCalendar=`.
fn on_calendar(text: &str) -> Option<Ours> {
    let named = after_keyword(text, "ONCALENDAR").and_then(|rest| rest.strip_prefix('='));
    let event = named.unwrap_or(text).trim();
    let words: Vec<&str> = event.split_whitespace().collect();
    let is_time_or_date = |word: &&str| {
        (word.contains(':') || word.matches('-').count() == 2)
            && word.bytes().all(|byte| byte.is_ascii_digit() || b"*:-,./~".contains(&byte))
    };
    // Cron has more words than this, and a phrase has one of these in it.
    let looks_like_one = words.len() <= 4
        && words.iter().any(is_time_or_date)
        && !words.iter().any(|word| ["EVERY", "AT"].contains(word));
    (named.is_some() || looks_like_one).then(|| translate_event(&words).into())
}

fn translate_event(words: &[&str]) -> Option<String> {
    let (mut weekday, mut date, mut time) = (None, None, None);
    for word in words {
        let part = match *word {
            "WEEKLY" if words.len() == 1 => return Some("0 0 * * MON".into()),
            "MINUTELY" | "HOURLY" | "DAILY" | "MONTHLY" | "QUARTERLY" | "YEARLY" | "ANNUALLY"
                if words.len() == 1 =>
            {
                return Some(word.to_ascii_lowercase());
            }
            _ if word.contains(':') => &mut time,
            _ if word.starts_with(char::is_alphabetic) => &mut weekday,
            _ => &mut date,
        };
        if part.replace(*word).is_some() {
            return None;
        }
    }
    let fields = |text: &str, separator: char| -> Vec<String> {
        text.split(separator).map(|field| field.replace("..", "-")).collect()
    };
    let (time, date) = (fields(time.unwrap_or("0:0"), ':'), fields(date.unwrap_or("*-*-*"), '-'));
    let clock = match &time[..] {
        [hour, minute] => format!("0 {minute} {hour}"),
        [hour, minute, second] => format!("{second} {minute} {hour}"),
        _ => return None,
    };
    let (year, month, date) = match &date[..] {
        [month, date] => ("*", month, date),
        [year, month, date] => (year.as_str(), month, date),
        _ => return None,
    };
    let days = match weekday {
        None => format!("{date} {month} ?"),
        Some(weekday) if date == "*" => format!("? {month} {}", weekday.replace("..", "-")),
        Some(_) => return None,
    };
    Some(if year == "*" { format!("{clock} {days}") } else { format!("{clock} {days} {year}") })
}
