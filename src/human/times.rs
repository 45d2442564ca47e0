//! Instants as people type them.

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use super::parse_length;
use super::typography::plain;
use crate::Zone;
use crate::schedule::fixed_length;

const FORMS: &str = "use a form such as 2027-03-01T09:00:00Z, '2027-03-01 09:00', 2027-03-01, yesterday, +10m or -2h";
const DATES: [&str; 5] = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d %Y"];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
const NEAR_DAYS: [(&str, i64); 3] = [("YESTERDAY", -1), ("TODAY", 0), ("TOMORROW", 1)];

/// A time that has been read, before its zone and the present moment are known.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Time {
    Instant(DateTime<Utc>),
    Local(NaiveDateTime),
    /// A date alone.
    Day(NaiveDate),
    /// A day that is counted from today in the zone, with or without a time of day.
    NearDay {
        days_ahead: i64,
        clock: Option<NaiveTime>,
    },
    FromNow(chrono::Duration),
}

impl Time {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = plain(text)?.to_ascii_uppercase();
        let length = |text| {
            chrono::Duration::from_std(parse_length(text)?).map_err(|error| error.to_string())
        };
        if text == "NOW" {
            Ok(Self::FromNow(chrono::Duration::zero()))
        } else if let Some(ahead) = text.strip_prefix('+').or(text.strip_prefix("IN ")) {
            length(ahead).map(Self::FromNow)
        } else if let Some(back) = text.strip_prefix('-').or(text.strip_suffix(" AGO")) {
            length(back).map(|length| Self::FromNow(-length))
        } else {
            let text = text.replace(", ", " ").replace(" AT ", " ");
            near_day(&text).or_else(|| dated(&text)).ok_or_else(|| explain(&text))
        }
    }

    /// Like `parse`, where a bare length can only mean that long ago.
    pub fn parse_past(text: &str) -> Result<Self, String> {
        let text = plain(text)?;
        let is_length = fixed_length(&text).is_some();
        Self::parse(&format!("{}{text}", if is_length { "-" } else { "" }))
    }

    /// # Errors
    /// If a clock change skips or repeats a local time.
    pub fn resolve(self, zone: &Zone, now: DateTime<Utc>) -> Result<DateTime<Utc>, String> {
        match self {
            Self::Instant(time) => Ok(time),
            Self::FromNow(length) => Ok(now + length),
            Self::Local(local) => zone.instant(local).map_err(|error| error.to_string()),
            Self::Day(date) => Ok(zone.start_of_day(date)),
            Self::NearDay { .. } => self.with_date(zone, now).resolve(zone, now),
        }
    }

    /// Like `resolve`, for the exclusive end of a span: a date alone takes in that whole day.
    pub fn resolve_until(self, zone: &Zone, now: DateTime<Utc>) -> Result<DateTime<Utc>, String> {
        match self.with_date(zone, now) {
            Self::Day(date) => Self::Day(date + chrono::Days::new(1)).resolve(zone, now),
            _ => self.resolve(zone, now),
        }
    }

    /// Resolves the inclusive end of a span, so a date alone means the last moment of that day.
    pub fn resolve_end(self, zone: &Zone, now: DateTime<Utc>) -> Result<DateTime<Utc>, String> {
        let is_day = matches!(self.with_date(zone, now), Self::Day(_));
        let back = chrono::Duration::milliseconds(is_day.into());
        Ok(self.resolve_until(zone, now)? - back)
    }

    /// Gives a day that is counted from today its date.
    fn with_date(self, zone: &Zone, now: DateTime<Utc>) -> Self {
        let Self::NearDay { days_ahead, clock } = self else { return self };
        let date = zone.local(now).date_naive() + chrono::Duration::days(days_ahead);
        clock.map_or(Self::Day(date), |clock| Self::Local(date.and_time(clock)))
    }
}

fn near_day(text: &str) -> Option<Time> {
    let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
    let &(_, days_ahead) = NEAR_DAYS.iter().find(|(name, _)| *name == word)?;
    let clock = match rest {
        "" => None,
        rest => Some(time_of_day(rest)?),
    };
    Some(Time::NearDay { days_ahead, clock })
}

fn time_of_day(text: &str) -> Option<NaiveTime> {
    // chrono needs the minutes, which people leave out of `9am`.
    let text = match text.find(['A', 'P']).filter(|_| !text.contains(':')) {
        Some(half) => format!("{}:00 {}", text[..half].trim_end(), &text[half..]),
        None => text.to_owned(),
    };
    CLOCKS.iter().find_map(|format| NaiveTime::parse_from_str(&text, format).ok())
}

fn dated(text: &str) -> Option<Time> {
    let (date, rest) = DATES.iter().find_map(|format| {
        // chrono would read 01/02/03 as a day in the year 1.
        let is_spelt_out = |(date, rest): &(NaiveDate, &str)| {
            (1..=9999).contains(&date.year())
                && text[..text.len() - rest.len()].contains(&format!("{:04}", date.year()))
        };
        NaiveDate::parse_and_remainder(text, format).ok().filter(is_spelt_out)
    })?;
    if rest.is_empty() {
        return Some(Time::Day(date));
    }
    let rest = rest.strip_prefix(['T', ' '])?;
    if let Some(clock) = time_of_day(rest) {
        return Some(Time::Local(date.and_time(clock)));
    }
    CLOCKS.iter().find_map(|format| {
        let (clock, offset) = NaiveTime::parse_and_remainder(rest, format).ok()?;
        let local = date.and_time(clock);
        match offset.trim() {
            "Z" | "UTC" | "GMT" => Some(Time::Instant(local.and_utc())),
            offset => Some(Time::Instant(local.checked_sub_offset(utc_offset(offset)?)?.and_utc())),
        }
    })
}

fn utc_offset(text: &str) -> Option<FixedOffset> {
    let noon = DateTime::parse_from_str(&format!("2000-01-01 12:00 {text}"), "%F %R %#z");
    noon.ok().map(|time| *time.offset())
}

/// Why `text` is not a time.
fn explain(text: &str) -> String {
    let first = text.split([' ', 'T']).next().unwrap_or_default();
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    let parts: Vec<&str> = first.split(['/', '-', '.']).collect();
    match parts[..] {
        [year, _, _] if parts.iter().all(|part| is_number(part)) => match dated(first) {
            _ if year.len() != 4 => {
                "it is ambiguous, as the day or the month could come first; write YYYY-MM-DD".into()
            }
            None => format!("there is no date {first}"),
            Some(_) => "its time of day is not valid; write HH:MM or HH:MM:SS, and then any UTC offset, such as +01:00".into(),
        },
        _ if is_number(text) => format!("a bare number is ambiguous; {FORMS}"),
        _ if parse_length(text).is_ok() => {
            "it is ambiguous; put + in front for the future, or - for the past".into()
        }
        _ if time_of_day(text).is_some() => {
            "it is ambiguous without a date; write it like '2027-03-01 09:00'".into()
        }
        _ => format!("it is not a time; {FORMS}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn berlin(text: &str) -> Result<String, String> {
        let now = "2027-03-01T07:50:00Z".parse().unwrap();
        Ok(Time::parse(text)?.resolve(&"Europe/Berlin".parse().unwrap(), now)?.to_rfc3339())
    }

    #[test]
    fn every_spelling_of_one_instant_gives_that_instant() {
        for text in [
            "2027-03-01T08:00:00Z",
            "2027-03-01t08:00:00.000z",
            "2027-03-01T09:00:00+01:00",
            "2027-03-01 03:00 -0500",
            "2027-03-01 10:00+02",
            "2027-03-01 08:00 utc",
            " 2027-03-01   09:00 ",
            "2027-3-1T9:00:00",
            "2027/03/01 9:00am",
            "1 March 2027 09:00",
            "mar 1, 2027 9:00 AM",
            "+10m",
            "in 10 minutes",
            "“2027–03–01 03:00 −05:00”",
            "‘1 Mar 2027 at 9\u{202f}am’",
            "Today 09:00",
            "today at 9am",
        ] {
            assert_eq!(berlin(text).as_deref(), Ok("2027-03-01T08:00:00+00:00"), "{text}");
        }
        assert_eq!(berlin("2027-03-01").unwrap(), "2027-02-28T23:00:00+00:00");
        assert_eq!(berlin("50m ago").unwrap(), "2027-03-01T07:00:00+00:00");
    }

    #[test]
    fn a_date_alone_ends_a_span_with_the_whole_day_in_it() {
        let (zone, now) = (Zone::utc(), DateTime::UNIX_EPOCH);
        let ends = |text| {
            let time = Time::parse(text).unwrap();
            [time.resolve_until(&zone, now), time.resolve_end(&zone, now)]
                .map(|end| end.unwrap().format("%d %T%.3f").to_string())
        };
        assert_eq!(ends("2027-03-01"), ["02 00:00:00.000", "01 23:59:59.999"]);
        assert_eq!(ends("2027-03-01 09:00"), ["01 09:00:00.000", "01 09:00:00.000"]);
    }

    #[test]
    fn yesterday_is_a_whole_day_of_the_zone() {
        // It is 29 March in Berlin, and the 28th had 23 hours.
        let (zone, now) =
            ("Europe/Berlin".parse().unwrap(), "2027-03-28T22:30:00Z".parse().unwrap());
        let time = Time::parse_past("Yesterday").unwrap();
        assert_eq!(time.resolve(&zone, now).unwrap().to_rfc3339(), "2027-03-27T23:00:00+00:00");
        assert_eq!(
            time.resolve_until(&zone, now).unwrap().to_rfc3339(),
            "2027-03-28T22:00:00+00:00"
        );
    }

    #[test]
    fn a_time_with_two_readings_or_none_is_refused_with_the_reason() {
        for (text, reason) in [
            ("01/02/2027", "day or the month"),
            ("01-02-03 10:00", "day or the month"),
            ("01/02/03 10:00:00.0001", "day or the month"),
            ("09:00", "without a date"),
            ("10m", "put + in front"),
            ("1800000000", "bare number"),
            ("2027-02-30", "no date 2027-02-30"),
            ("2027-03-01 25:00", "time of day"),
            ("2027-03-01 09:00 EST", "UTC offset"),
            ("2027-03-28 02:30", "does not exist"),
            ("2027-10-31 02:30", "happens twice"),
            ("“2027-03-01", "straight quotes"),
            ("tomorrow 9", "not a time"),
            ("soon", "not a time"),
        ] {
            assert!(berlin(text).unwrap_err().contains(reason), "{text}: {:?}", berlin(text));
        }
    }
}
