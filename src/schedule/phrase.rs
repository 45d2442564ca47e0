//! Schedules in plain English, such as `every weekday at 9am`, as the cron that they read as.

use std::collections::BTreeSet;

use super::civil::{HOUR, MINUTE, SECOND};
use super::error::{Quoted, Result, refusal};
use super::text::{after_keyword, number, parse_time, split_at_keyword};
use super::window::{format_weekdays, parse_weekdays};

/// The cron for `text`, or `None` if it is no such phrase.
pub(super) fn cron(text: &str) -> Result<Option<String>> {
    if !text.starts_with(char::is_alphabetic) {
        return Ok(None);
    }
    let text = text.to_ascii_lowercase();
    let whole = match text.as_str() {
        "minutely" => Some("* * * * *".to_owned()),
        "hourly" | "daily" | "monthly" | "yearly" | "annually" => Some(format!("@{text}")),
        "nightly" => Some("@daily".to_owned()),
        "quarterly" => Some("0 0 1 1,4,7,10 *".to_owned()),
        "weekly" => {
            return Err(refusal!(
                "`weekly` is Sunday in cron and Monday in systemd; write `every sunday` or \
                 `every monday at 09:00`"
            ));
        }
        _ => None,
    };
    if whole.is_some() {
        return Ok(whole);
    }
    let (days, times) = match split_at_keyword(&text, "at") {
        Some(("", rest)) => {
            let days_last =
                ["every", "on"].into_iter().find_map(|word| split_at_keyword(rest, word));
            let Some((times, days)) = days_last else { return Ok(None) };
            (days, times)
        }
        Some(parts) => parts,
        None => (text.as_str(), "midnight"),
    };
    let Some((date, weekday)) = day_fields(days) else { return Ok(None) };
    let [second, minute, hour] = time_fields(times)?;
    Ok(Some(match (second.as_str(), weekday.as_str()) {
        ("0", _) => format!("{minute} {hour} {date} * {weekday}"),
        (_, "*") => format!("{second} {minute} {hour} {date} * ?"),
        _ => format!("{second} {minute} {hour} ? * {weekday}"),
    }))
}

/// The day-of-month and day-of-week fields.
fn day_fields(text: &str) -> Option<(String, String)> {
    let text =
        ["every", "each", "on"].iter().find_map(|word| after_keyword(text, word)).unwrap_or(text);
    let words: Vec<&str> = (text.split(|c: char| c.is_whitespace() || c == ','))
        .filter(|word| !["", "and", "the"].contains(word))
        .collect();
    let weekdays = match words[..] {
        ["day" | "daily" | "night" | "nightly"] | ["1", "day"] => "*".to_owned(),
        ["weekday" | "weekdays"] => "MON-FRI".to_owned(),
        ["weekend" | "weekends"] => "SAT,SUN".to_owned(),
        ["monthly"] => return Some(("1".into(), "*".into())),
        ["month" | "monthly", "on", "last", "day"] => return Some(("L".into(), "*".into())),
        ["month" | "monthly", "on", ref dates @ ..] => {
            let date = |word: &&str| {
                let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end));
                number(digits.unwrap_or(word)).map(|date| date.to_string())
            };
            let dates: Vec<String> = dates.iter().map(date).collect::<Option<_>>()?;
            return (!dates.is_empty()).then(|| (dates.join(","), "*".into()));
        }
        ["week" | "weekly", "on", ref names @ ..] => named_weekdays(names)?,
        ref names => named_weekdays(names)?,
    };
    Some(("*".into(), weekdays))
}

/// Reads words such as `mondays`, `friday` and `mon to fri`.
fn named_weekdays(words: &[&str]) -> Option<String> {
    let mut list = words.join(",").replace("days", "day");
    for joint in [",to,", ",through,", ",-,"] {
        list = list.replace(joint, "-");
    }
    parse_weekdays(&list).ok().map(format_weekdays)
}

/// The second, minute and hour fields for a list of times of day.
fn time_fields(text: &str) -> Result<[String; 3]> {
    let list = text.replace(" and ", ",");
    let items = list.split(',').filter(|time| !time.trim().is_empty());
    let mut times = items.map(parse_time).collect::<Result<BTreeSet<i64>>>()?;
    if times.is_empty() {
        times.insert(parse_time(text)?);
    }
    let fields = [(SECOND, 60), (MINUTE, 60), (HOUR, 24)]
        .map(|(unit, cycle)| times.iter().map(|time| time / unit % cycle).collect::<BTreeSet<_>>());
    // Cron fires at every combination of its fields, which must add no time to the list.
    if fields.iter().map(BTreeSet::len).product::<usize>() != times.len() {
        return Err(refusal!(
            "times {} differ in both hour and minute, which one schedule cannot say; \
             use a trigger for each",
            Quoted(text)
        ));
    }
    Ok(fields.map(|values| values.iter().map(i64::to_string).collect::<Vec<_>>().join(",")))
}
