//! Reading and writing: spellings, round trips and refusals.

use std::fmt::{Debug, Display};
use std::str::FromStr;
use std::time::Duration;

use chrono::{NaiveDate, Weekday};
use quartzite::{Calendar, MisfirePolicy, Schedule, ScheduleError, Zone};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each typed text reads as its canonical text does, and survives `Display` and serde.
pub fn check_spellings<T>(cases: &[(&str, &str)])
where
    T: FromStr<Err = ScheduleError> + Display + Debug + PartialEq + Serialize + DeserializeOwned,
{
    for (typed, canonical) in cases {
        let value: T = typed.parse().unwrap_or_else(|error| panic!("{typed}: {error}"));
        assert_eq!(value.to_string(), *canonical);
        assert_eq!(canonical.parse::<T>().unwrap(), value);
        let json = serde_json::to_value(&value).unwrap();
        assert_eq!(json, *canonical);
        assert_eq!(serde_json::from_value::<T>(json).unwrap(), value);
    }
}

pub fn check_refusals<T: FromStr<Err = ScheduleError> + Debug>(cases: &[(&str, &str)]) {
    for (text, reason) in cases {
        let message = text.parse::<T>().expect_err(text).to_string();
        assert!(message.contains(reason), "{text}: {message}");
    }
}

#[test]
fn case_and_spaces_do_not_change_a_schedule() {
    check_spellings::<Schedule>(&[
        (" ONCE\n", "once"),
        ("0  30\t2 ? * mon-fri ", "0 30 2 ? * MON-FRI"),
        ("0 9 * * mon, wed , Friday", "0 9 * * MON,WED,FRIDAY"),
        ("0\u{a0}9 * * mon - fri", "0 9 * * MON-FRI"),
        ("0 0 9 * * fri#2", "0 0 9 * * FRI#2"),
        ("0 0 9 1,l,15w * * 2150", "0 0 9 1,L,15W * * 2150"),
        ("@Daily", "@daily"),
        ("Every  90 Minutes", "every 1h30m"),
        ("every 1 hour and 500ms", "every 1h500ms"),
        ("@every 1h 30m", "every 1h30m"),
        ("every hour", "every 1h"),
        ("EVERY DAY", "every 1 day"),
        ("every 2w", "every 2 weeks"),
        ("every 15 min FROM 9:00 To 17:00:30", "every 15m from 09:00 to 17:00:30"),
        (
            "every 1h from 09:00 to 17:00 on sun, fri-sat,tue",
            "every 1h from 09:00 to 17:00 on TUE,FRI-SUN",
        ),
        ("every 2h on monday", "every 2h from 00:00 to 23:59:59 on MON"),
    ]);
}

#[test]
fn case_and_spaces_do_not_change_a_calendar() {
    check_spellings::<Calendar>(&[
        ("", ""),
        ("sunday , Sat;\r\n sat-sun\n", "SAT,SUN"),
        ("2027-12-25,2027/1/2, 2027-12-25,", "2027-01-02, 2027-12-25"),
        ("2027-01-2,", "2027-01-02"),
        ("2027-12-24 TO 2027-12-31", "2027-12-24..2027-12-31"),
        ("Every  Year 12-24 .. 1-2, 2-29", "every year 02-29, 12-24..01-02"),
        ("Day 1, 15, l", "days 1,15,L"),
        ("22:00:00 - 6:00\n12:00 to 24:00", "22:00-06:00; 12:00-24:00"),
        ("CRON * *  0-7 ? * mon", "cron * * 0-7 ? * MON"),
    ]);
}

#[test]
fn case_and_spaces_do_not_change_a_zone_or_policy() {
    check_spellings::<Zone>(&[
        (" utc ", "UTC"),
        ("AMERICA/new_york", "America/New_York"),
        ("asia/calcutta", "Asia/Calcutta"),
        ("etc/utc", "Etc/UTC"),
    ]);
    check_spellings::<MisfirePolicy>(&[
        ("Smart", "smart"),
        (" FIRE_ONCE ", "fire_once"),
        ("SKIP", "skip"),
        ("fire-all", "fire_all"),
        ("Restart", "restart"),
    ]);
}

#[test]
fn mistakes_that_quartz_accepts_are_refused_naming_the_field() {
    check_refusals::<Schedule>(&[
        ("0 0 9 * * ? 2027 1", "has 8 fields"),
        ("0 /0 9 * * ?", "minute `/0` needs a step in the range 1-59"),
        ("0 5-10/0 9 * * ?", "minute `5-10/0` needs a step"),
        ("0 0-30/90 9 * * ?", "every 90m"),
        ("0 0 9 5C * ?", "day of month `5C` is not valid"),
        ("0 0 9 ? * 2-6L", "day of week `2-6L` is not valid"),
        ("0 0 9 * * ? 27-30", "year 27 is out of range"),
        ("0 0 8am * * ?", "hour `8AM` is not valid; use 0-23"),
        ("0 0 9 * JANXYZ ?", "month `JANXYZ` is not valid; use 1-12 or JAN-DEC"),
        ("0 0 9 ? * 9#4", "day of week 9 is out of range 1-7"),
        ("0 0 L * * ?", "hour `L` is not valid"),
    ]);
}

#[test]
fn cron_with_two_readings_is_refused_with_both() {
    check_refusals::<Schedule>(&[
        ("0 0 9 * * 1-5", "write `0 0 9 ? * MON-FRI` or `0 0 9 ? * SUN-THU`"),
        ("0 0 9 * * 5L 2027", "write `0 0 9 ? * FRIL 2027` or `0 0 9 ? * THUL 2027`"),
        ("0 0 9 * * */2", "write `0 0 9 ? * MON-SUN/2` or `0 0 9 ? * SUN-SAT/2`"),
        ("0 0 9 * * 0,6", "write `0 0 9 ? * SUN,SAT`"),
        ("0 0 9 13 * FRI", "write `0 0 9 13 * ?` or `0 0 9 ? * FRI`"),
        ("0 0 12 * ?", "add the missing field"),
    ]);
}

#[test]
fn bad_schedule_is_refused_with_the_cause() {
    check_refusals::<Schedule>(&[
        ("  ", "empty"),
        ("@reboot", "use `once`"),
        ("@fortnightly", "@yearly, @annually"),
        ("*/90 * * * *", "every 90m"),
        ("0 9 * * 8", "day of week 8 is out of range 0-7"),
        ("0 9 1,,2 * *", "day of month has an empty list item"),
        ("0 0 0 * * ? 2200", "year 2200 is out of range 1970-2199"),
        ("once a day", "takes no `a day`"),
        ("every 0s", "at least 1ms"),
        ("every 5", "with a unit"),
        ("every 1.5h", "whole numbers"),
        ("every -5m", "`-5m`"),
        ("every 1d12h", "use one unit"),
        ("every 99999999999999999999h", "1000 years"),
        ("every 1 day from 09:00 to 17:00", "1ms to 24h"),
        ("every 5m from 09:00", "has no end"),
        ("every 5m from 9 to 5", "`9` is not HH:MM"),
        ("every 5m from 22:00 to 06:00", "across midnight"),
        ("every 5m from 09:00 to 17:00 on 1-5", "use names"),
        (&format!("{}0 * * * *", "0,".repeat(600)), "the limit is 1024"),
    ]);
}

#[test]
fn bad_calendar_zone_or_policy_is_refused_with_the_cause() {
    check_refusals::<Calendar>(&[
        ("01/02/2027", "ambiguous"),
        ("SAT; 2027-02-30", "calendar rule `2027-02-30`: date `2027-02-30` does not exist"),
        ("12-25", "has no year"),
        ("2027-12-24 2027-12-25", "commas"),
        ("2027-12-31..2027-12-24", "backwards"),
        ("every year 25-12", "MM-DD"),
        ("days 32", "out of range 1-31"),
        ("SAT,SUX", "`SUX`"),
        ("22:00", "needs an end"),
        ("22:00-25:00", "`25:00`"),
        ("0 * 0-7 ? * *", "`cron * * 0-7 ? * *`"),
        ("cron * * 24 ? * *", "hour 24"),
    ]);
    check_refusals::<Zone>(&[("Berlin", "IANA"), ("", "IANA"), ("Etc/Unknown", "IANA")]);
    check_refusals::<MisfirePolicy>(&[("ignore", "smart, fire_once, skip, fire_all, restart")]);
}

#[test]
fn typed_constructors_build_what_the_text_does() {
    assert_eq!(Ok(Schedule::once()), "once".parse());
    assert_eq!(Schedule::every(Duration::from_millis(250)), "every 250ms".parse());
    assert_eq!(Schedule::every_days(1), "every 1 day".parse());
    assert_eq!(Schedule::every_weeks(2), "every 2 weeks".parse());
    assert_eq!(Schedule::every_months(3), "every 3 months".parse());
    assert_eq!(Schedule::every_years(4), "every 4 years".parse());
    let night = Calendar::daily("22:00:00".parse().unwrap(), "06:00:00".parse().unwrap());
    let closed = night.unwrap().and(Calendar::weekly([Weekday::Sun]));
    assert_eq!(Ok(closed), "SUN; 22:00-06:00".parse());
    assert_eq!(Calendar::weekly([]), Calendar::default());
}

#[test]
fn typed_constructors_refuse_what_the_text_cannot_hold() {
    for interval in [Duration::ZERO, Duration::from_micros(1500), Duration::MAX] {
        assert!(Schedule::every(interval).is_err(), "{interval:?}");
    }
    assert!(Schedule::every_days(0).is_err());
    assert!(Schedule::every_years(u32::MAX).is_err());
    assert!(Calendar::holidays([NaiveDate::MAX]).is_err());
    let (noon, fraction) = ("12:00:00".parse().unwrap(), "13:00:00.5".parse().unwrap());
    assert!(Calendar::daily(noon, fraction).is_err());
    assert!(Schedule::daily_window(Duration::from_secs(1), noon, noon, []).is_err());
}

#[test]
fn text_from_a_word_processor_reads_as_its_plain_form() {
    check_spellings::<Schedule>(&[
        ("\u{feff}“30 2 * * MON–FRI”", "30 2 * * MON-FRI"),
        ("‘0\u{a0}9\u{2011}17 * * 1\u{2212}5’", "0 9-17 * * 1-5"),
        ("\"every\u{202f}5\u{a0}min\u{200b}utes\"", "every 5m"),
        ("every 1h from 09:00 to 17:00 on MON — FRI", "every 1h from 09:00 to 17:00 on MON-FRI"),
    ]);
    check_spellings::<Calendar>(&[
        ("\u{feff}2027–12–24\r\n\u{feff}\r\n22:00\u{a0}–\u{a0}06:00", "2027-12-24; 22:00-06:00"),
        ("„FRI–SUN; days 1–5“", "FRI-SUN; days 1-5"),
    ]);
    check_spellings::<Zone>(&[("\u{feff}“America/Port–au–Prince”", "America/Port-au-Prince")]);
    check_spellings::<MisfirePolicy>(&[("\u{feff}fire–once", "fire_once")]);
}

#[test]
fn abbreviation_or_offset_is_refused_with_the_zone_that_was_probably_meant() {
    check_refusals::<Zone>(&[
        ("EST", "use America/New_York, or America/Panama"),
        (" mst", "America/Denver"),
        ("HST", "Pacific/Honolulu"),
        ("PST", "America/Los_Angeles"),
        ("IST", "Asia/Kolkata"),
        ("Etc/GMT+5", "means UTC-5, with the sign reversed"),
        ("etc/gmt+5", "for UTC+5 use your own city's zone, or Asia/Karachi"),
        ("Etc/GMT-1", "for UTC+1 use Europe/Berlin"),
        ("UTC+2", "Europe/Berlin or Europe/Athens, or Africa/Johannesburg"),
        ("GMT\u{2212}08:00", "America/Los_Angeles"),
        ("+0530", "Asia/Kolkata"),
        ("new york", "such as America/New_York"),
        ("Europe/Tokyo", "such as Asia/Tokyo"),
    ]);
    for name in ["GMT", "Etc/GMT+0", "CET", "EST5EDT", "US/Eastern"] {
        assert_eq!(name.parse::<Zone>().unwrap().name(), name);
    }
}

#[test]
fn zone_that_is_offered_for_an_offset_keeps_it_all_year() {
    for hours in -11..=14 {
        let message = format!("UTC{hours:+}").parse::<Zone>().unwrap_err().to_string();
        let name = message.trim_end_matches(" for that all year").rsplit(' ').next().unwrap();
        for day in ["2027-01-15T00:00:00Z", "2027-07-15T00:00:00Z"] {
            let local = name.parse::<Zone>().unwrap().local(crate::at(day));
            assert_eq!(local.offset().local_minus_utc(), hours * 3600, "{message}");
        }
    }
}
