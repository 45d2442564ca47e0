//! A whole cron expression, Quartz or Unix. The `cron` crate expands its lists, ranges and steps.

use cron::TimeUnitSpec;

use super::days::{Days, Join};
use super::error::{Quoted, Result, ScheduleError, refusal};
use super::field::{self, Field, weekday_name};
use super::pattern::Clock;
use super::text::{check_length, number, tidy};

const MACROS: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

/// A parsed cron expression.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    /// As written, but for letter case and spacing.
    pub text: String,
    pub days: Days,
    pub clock: Clock,
}

impl Expression {
    /// `unix_seconds` stands in for the field that a Unix expression lacks.
    pub fn parse(text: &str, unix_seconds: &str) -> Result<Self> {
        check_length(text)?;
        let mut text = tidy(text);
        let mut source = text.as_str();
        if text.starts_with('@') {
            text.make_ascii_lowercase();
            source = expand_macro(&text)?;
        }
        // Quartz passes over an empty item in a list. Unix cron does not.
        let has_empty_item = source.contains(",,") || source.ends_with(',');
        if has_empty_item && source.split_whitespace().count() > 5 {
            text = text.split(',').filter(|item| !item.is_empty()).collect::<Vec<_>>().join(",");
            source = &text;
        }
        let fields: Vec<&str> = source.split_whitespace().collect();
        let (days, clock) = match fields[..] {
            [minute, hour, date, month, weekday] => {
                unix([unix_seconds, minute, hour, date, month, weekday])?
            }
            [second, minute, hour, date, month, weekday] => {
                quartz([second, minute, hour, date, month, weekday], None)?
            }
            [second, minute, hour, date, month, weekday, year] => {
                quartz([second, minute, hour, date, month, weekday], Some(year))?
            }
            _ => return Err(wrong_field_count(&text, fields.len())),
        };
        Ok(Self { text, days, clock })
    }
}

fn wrong_field_count(text: &str, count: usize) -> ScheduleError {
    let fields = if count == 1 { "field" } else { "fields" };
    refusal!(
        "{} has {count} {fields}; use cron with 5 fields (Unix) or 6 or 7 (Quartz), an interval \
         such as `every 5m`, or `once`",
        Quoted(text)
    )
}

fn expand_macro(text: &str) -> Result<&'static str> {
    match MACROS.iter().find(|(name, _)| *name == text) {
        Some((_, expression)) => Ok(expression),
        None if text == "@reboot" => Err(refusal!(
            "`@reboot` names no time; use `once`, or fire the job when the program starts"
        )),
        None => Err(refusal!(
            "macro {} is unknown; use one of {}",
            Quoted(text),
            MACROS.map(|(name, _)| name).join(", ")
        )),
    }
}

fn unix(fields: [&str; 6]) -> Result<(Days, Clock)> {
    // Read as Unix cron, a Quartz expression that lost a field would fire at the wrong times.
    if fields.contains(&"?") {
        return Err(refusal!(
            "`?` belongs to Quartz cron, which has 6 or 7 fields, and this has 5; \
             add the missing field, or write `*` for Unix cron"
        ));
    }
    let kinds = [Field::UNIX_MINUTE, Field::UNIX_HOUR, Field::UNIX_WEEKDAY];
    let (mut days, clock) = expand(fields, kinds)?;
    // To cron(8) a field that starts with `*` is unrestricted, even with a step.
    let [.., date, _, weekday] = fields;
    if !date.starts_with('*') && !weekday.starts_with('*') {
        days.join = Join::Either;
    }
    Ok((days, clock))
}

fn quartz(mut fields: [&str; 6], year: Option<&str>) -> Result<(Days, Clock)> {
    let kinds = [Field::MINUTE, Field::HOUR, Field::WEEKDAY];
    match (fields[3], fields[5]) {
        ("?", "?") => {
            return Err(refusal!(
                "day of month and day of week are both `?`; write `*` in one of them"
            ));
        }
        ("?", _) => fields[3] = "*",
        (_, "?") => fields[5] = "*",
        (_, "*") => {}
        _ => {
            // Check the fields first, so that a plain mistake is reported before an ambiguity. The
            // Unix weekday field serves for that, since it accepts the numbers of both dialects.
            expand(fields, [Field::MINUTE, Field::HOUR, Field::UNIX_WEEKDAY])?;
            check_one_reading(fields, year)?;
        }
    }
    let (mut days, clock) = expand(fields, kinds)?;
    days.years = field::years(year.unwrap_or("*"))?;
    Ok((days, clock))
}

/// Refuses a restricted weekday with no `?` where other schedulers disagree on its meaning.
fn check_one_reading(fields: [&str; 6], year: Option<&str>) -> Result<()> {
    let [second, minute, hour, date, month, weekday] = fields;
    let spelt = |date: &str, weekday: &str| {
        let year = year.map(|year| format!(" {year}")).unwrap_or_default();
        format!("`{second} {minute} {hour} {date} {month} {weekday}{year}`")
    };
    if date != "*" {
        return Err(refusal!(
            "day of month {} and day of week {} are both restricted, which means days that match \
             both in Spring and either in Unix cron; write {} or {}, or 5 fields for either",
            Quoted(date),
            Quoted(weekday),
            spelt(date, "?"),
            spelt("?", weekday),
        ));
    }
    let spring = name_weekdays(weekday, &Field::UNIX_WEEKDAY, "MON-SUN")?;
    match name_weekdays(weekday, &Field::WEEKDAY, "SUN-SAT") {
        Ok(quartz) if quartz == weekday => Ok(()),
        Ok(quartz) => Err(refusal!(
            "day of week {} is ambiguous without `?`: it is {spring} in Spring and {quartz} in \
             Quartz and the cron crate; write {} or {}",
            Quoted(weekday),
            spelt("?", &spring),
            spelt("?", &quartz),
        )),
        Err(_) => Err(refusal!(
            "day of week {} is ambiguous without `?`: it is {spring} in Spring and out of range \
             1-7 in Quartz and the cron crate; write {}",
            Quoted(weekday),
            spelt("?", &spring),
        )),
    }
}

/// A weekday field with names for its numbers, and `week` for the range that a bare step covers.
fn name_weekdays(text: &str, field: &Field, week: &str) -> Result<String> {
    let name = |day: &str| match number(day) {
        Some(_) => Ok(weekday_name(field.position(day)?).to_owned()),
        None => Ok(day.to_owned()),
    };
    let items = text.split(',').map(|item| {
        let (range, suffix) = item.split_at(item.find(['/', '#', 'L']).unwrap_or(item.len()));
        let named = match range.split_once('-') {
            Some(("0", "7")) => format!("{}-SAT", name("0")?),
            Some((first, last)) => format!("{}-{}", name(first)?, name(last)?),
            None if matches!(range, "" | "*") && suffix.starts_with('/') => week.to_owned(),
            None => name(range)?,
        };
        Ok(named + suffix)
    });
    Ok(items.collect::<Result<Vec<_>>>()?.join(","))
}

/// The days that a day-of-month field and a day-of-week field both pick.
pub(super) fn days(date: &str, weekday: &str) -> Result<Days> {
    let kinds = [Field::MINUTE, Field::HOUR, Field::WEEKDAY];
    expand(["*", "*", "*", date, "*", weekday], kinds).map(|(days, _)| days)
}

/// Expands the six fields into the days and times that they pick. The second argument gives the
/// grammar of the three fields in which Quartz and Unix cron differ.
fn expand(
    [second, minute, hour, date, month, weekday]: [&str; 6],
    [minute_field, hour_field, weekday_field]: [Field; 3],
) -> Result<(Days, Clock)> {
    let mut plain = String::with_capacity(64);
    Field::SECOND.rewrite(second.split(','), &mut plain)?;
    minute_field.rewrite(minute.split(','), &mut plain)?;
    hour_field.rewrite(hour.split(','), &mut plain)?;
    let (mut dates, plain_dates) = field::special_dates(date)?;
    Field::DATE.rewrite(plain_dates.iter().copied(), &mut plain)?;
    Field::MONTH.rewrite(month.split(','), &mut plain)?;
    let (mut weekdays, plain_weekdays) = field::special_weekdays(&weekday_field, weekday)?;
    weekday_field.rewrite(plain_weekdays.iter().copied(), &mut plain)?;

    let sets = cron::Schedule::try_from(plain).map_err(|error| {
        refusal!("the cron expression is not valid: {}", Quoted(&error.to_string()))
    })?;
    if !plain_dates.is_empty() {
        dates.plain = mask(sets.days_of_month()) >> 1;
    }
    if !plain_weekdays.is_empty() {
        weekdays.plain = mask(sets.days_of_week()) >> 1;
    }
    let days = Days { dates, weekdays, months: mask(sets.months()) >> 1, ..Days::default() };
    let clock = Clock {
        hours: mask(sets.hours()),
        minutes: mask(sets.minutes()),
        seconds: mask(sets.seconds()),
    };
    Ok((days, clock))
}

fn mask(set: &impl TimeUnitSpec) -> u64 {
    set.iter().fold(0, |mask, value| mask | 1 << value)
}
