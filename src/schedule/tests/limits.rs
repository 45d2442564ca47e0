//! Start, end, repeat count and calendars.

use super::{in_new_york, ms, times_after, timetable};
use crate::schedule::Timetable;

fn first(schedule: &str, calendar: &str) -> Option<i64> {
    in_new_york(schedule, calendar).next_after(i64::MIN)
}

#[test]
fn calendar_that_excludes_everything_never_fires() {
    let calendars = [
        "MON-SUN",
        "00:00-24:00",
        "days 1-31",
        "every year 07-01..06-30",
        "2027-01-01..9999-12-31",
        "cron * * * ? * *",
        "06:00-18:00; 18:00-06:00",
        "cron 0/2 * * ? * *; cron 1/2 * * ? * *",
        "SAT,SUN; cron * * 0-11 ? * MON-FRI; 12:00-24:00",
    ];
    for calendar in calendars {
        for schedule in ["every 1ms", "every 1001ms", "* * * * * ?", "every 1 month", "once"] {
            assert_eq!(first(schedule, calendar), None, "{schedule} less {calendar}");
        }
    }
}

#[test]
fn calendar_that_excludes_just_the_schedules_times_never_fires() {
    for (schedule, calendar) in [
        ("0/2 * * * * ?", "cron 0/2 * * ? * *"),
        ("every 2s", "cron 0/2 * * ? * *"),
        ("every 14s", "cron 0/2 * * ? * *"),
        ("0 9 * * MON", "MON"),
        ("every 1 week", "FRI"),
        ("every 1s from 09:00 to 17:00", "09:00-17:00"),
        ("* * * * * ?", "00:00-23:59:59"),
    ] {
        assert_eq!(first(schedule, calendar), None, "{schedule} less {calendar}");
    }
}

#[test]
fn rare_opening_in_a_calendar_is_found() {
    let all_but_leap_mondays = "every year 03-01..02-28; TUE-SUN";
    for (schedule, calendar, expected) in [
        ("every 1ms", all_but_leap_mondays, "2044-02-29T05:00:00Z"),
        ("* * * * * ?", all_but_leap_mondays, "2044-02-29T05:00:00Z"),
        ("every 1ms", "00:00-23:59:59", "2027-01-02T04:59:59.001Z"),
        ("every 1ms", "2027-01-01..2999-12-31", "3000-01-01T05:00:00Z"),
        ("every 1s", "cron * * * ? * * 2027-2150", "2151-01-01T05:00:00Z"),
        ("every 2s", "cron 0/2 * * ? 1-11 *", "2027-12-01T05:00:00Z"),
        ("every 1 year", "MON-SAT", "2034-01-01T05:00:00Z"),
        // Only daylight saving moves these out of the excluded part of the day.
        ("every 24h", "00:00-00:30", "2027-03-15T05:00:00Z"),
        ("* * 2 * * ?", "02:00-02:59:59", "2027-03-14T07:00:00Z"),
    ] {
        assert_eq!(first(schedule, calendar), Some(ms(expected)), "{schedule} less {calendar}");
    }
}

#[test]
fn unix_cron_in_a_calendar_excludes_whole_minutes() {
    assert_eq!(first("every 1s", "cron 0-4 * * * *"), Some(ms("2027-01-01T05:05:00Z")));
}

#[test]
fn end_is_inclusive() {
    let timetable = Timetable { end: Some(2000), ..timetable("every 1s", "UTC", 0) };
    assert_eq!(times_after(&timetable, i64::MIN).collect::<Vec<_>>(), [0, 1000, 2000]);
    assert_eq!([-1, 0, 2000, 2001].map(|at| timetable.excludes(at)), [true, false, false, true]);
}

#[test]
fn instant_after_the_last_repeat_is_excluded() {
    for schedule in ["every 1m", "* * * * *", "every 1m from 00:00 to 01:00"] {
        let timetable = Timetable { repeat_count: Some(2), ..timetable(schedule, "UTC", 0) };
        let excluded = [90_000, 120_000, 120_001].map(|at| timetable.excludes(at));
        assert_eq!(excluded, [false, false, true], "{schedule}");
    }
}

#[test]
fn billions_of_cron_repeats_end_on_the_right_second() {
    let timetable = Timetable { repeat_count: Some(u32::MAX), ..in_new_york("* * * * * ?", "") };
    let last = timetable.start + i64::from(u32::MAX) * 1000;
    assert_eq!(timetable.next_after(last - 1), Some(last));
    assert_eq!(timetable.next_after(last), None);
}

#[test]
fn zone_rules_have_an_iana_version() {
    let (year, release) = crate::Zone::rules_version().split_at(4);
    assert!(year.parse::<u32>().unwrap() >= 2026);
    assert!(!release.is_empty() && release.bytes().all(|letter| letter.is_ascii_lowercase()));
}

#[test]
fn opening_is_found_past_centuries_of_listed_dates() {
    let listed =
        |date: &str| (2027..2400).map(|year| format!("{year}-{date};")).collect::<String>();
    assert_eq!(first("0 0 1 1 *", &listed("01-01")), Some(ms("2400-01-01T05:00:00Z")));
    // Here recurring rules exclude the other days, and more than 20,000 of them.
    let calendar = listed("01-01") + "every year 01-02..12-31";
    assert_eq!(first("every 1h", &calendar), Some(ms("2400-01-01T05:00:00Z")));
}

#[test]
fn calendar_of_ten_thousand_rules_can_be_built_a_rule_at_a_time() {
    let days = "2027-01-01".parse::<chrono::NaiveDate>().unwrap().iter_days().take(10_000);
    let rules = days.enumerate().map(|(index, day)| match index % 2 {
        0 => day.to_string(),
        _ => day.format("cron * * 9 %-d %-m ? %Y").to_string(),
    });
    let calendar = rules.map(|rule| rule.parse().unwrap()).reduce(crate::Calendar::and);
    let timetable = Timetable { calendar, ..in_new_york("0 9 * * *", "") };
    assert_eq!(timetable.next_after(i64::MIN), Some(ms("2054-05-19T13:00:00Z")));
}
