//! Times that other schedulers get wrong.

use chrono::{DateTime, NaiveDateTime, Utc};
use quartzite::{Schedule, Zone};

use crate::{at, next};

#[track_caller]
fn check(schedule: &str, zone: &str, after: &str, expected: &[&str]) {
    let expected: Vec<_> = expected.iter().map(|time| at(&format!("{time}:00Z"))).collect();
    assert_eq!(next(schedule, zone, &format!("{after}:00Z"), expected.len()), expected);
}

const NEW_YORK: &str = "America/New_York";

#[test]
fn skipped_time_fires_right_after_the_gap() {
    check("0 2 * * *", NEW_YORK, "2025-03-09T06:30", &["2025-03-09T07:00", "2025-03-10T06:00"]);
    check("every 1 day", NEW_YORK, "2025-03-08T07:30", &["2025-03-09T07:00", "2025-03-10T06:30"]);
    let window = "every 20m from 02:00 to 03:20";
    check(window, NEW_YORK, "2025-03-09T06:30", &["2025-03-09T07:00", "2025-03-09T07:20"]);
}

#[test]
fn skipped_time_is_still_owed_in_the_last_millisecond_before_the_gap() {
    // Nuuk goes from 23:00 to midnight, so the skipped 23:30 fires on the following day.
    let zone: Zone = "America/Nuuk".parse().unwrap();
    let (start, after) = (at("2027-03-26T01:30:00Z"), at("2027-03-28T00:59:59.999Z"));
    for text in ["30 23 * * *", "every 1 day"] {
        let schedule: Schedule = text.parse().unwrap();
        let first = schedule.preview(&zone, start, after).next();
        assert_eq!(first, Some(at("2027-03-28T01:00:00Z")), "{text}");
    }
}

#[test]
fn repeated_time_fires_the_first_time_only() {
    check("30 1 * * *", NEW_YORK, "2025-11-02T05:00", &["2025-11-02T05:30", "2025-11-03T06:30"]);
    check("every 1 day", NEW_YORK, "2025-11-01T05:30", &["2025-11-02T05:30", "2025-11-03T06:30"]);
}

#[test]
fn time_asked_in_the_second_pass_of_an_hour_is_later() {
    check("30 * * * *", "Europe/Helsinki", "2017-10-29T01:45", &["2017-10-29T02:30"]);
}

#[test]
fn window_with_a_time_in_every_hour_fires_in_both_passes() {
    let expected = ["2025-11-02T05:30", "2025-11-02T06:00", "2025-11-02T06:30"];
    check("every 30m on SUN", NEW_YORK, "2025-11-02T05:00", &expected);
}

#[test]
fn unix_weekdays_count_from_sunday_as_zero_or_seven() {
    check("0 9 * * 1-5", "UTC", "2027-01-01T00:00", &["2027-01-01T09:00", "2027-01-04T09:00"]);
    for sunday in ["0", "7", "7-7", "7-0", "sun"] {
        let expected = ["2027-01-03T09:00", "2027-01-10T09:00"];
        check(&format!("0 9 * * {sunday}"), "UTC", "2027-01-01T00:00", &expected);
    }
}

#[test]
fn five_fields_start_with_the_minute() {
    check("30 6 * * *", "UTC", "2027-01-01T00:00", &["2027-01-01T06:30", "2027-01-02T06:30"]);
}

#[test]
fn unix_day_fields_mean_either_unless_one_starts_with_a_star() {
    check("0 0 5 * MON", "UTC", "2027-01-01T00:00", &["2027-01-04T00:00", "2027-01-05T00:00"]);
    check("0 0 */2 * MON", "UTC", "2027-01-01T00:00", &["2027-01-11T00:00", "2027-01-25T00:00"]);
}

#[test]
fn unix_step_may_be_the_whole_field() {
    check("*/60 */24 * * *", "UTC", "2027-01-01T00:00", &["2027-01-02T00:00", "2027-01-03T00:00"]);
}

#[test]
fn zone_rules_are_current() {
    check("0 9 * * *", "America/Vancouver", "2027-01-15T00:00", &["2027-01-15T16:00"]);
}

#[test]
fn cron_and_daylight_saving_go_on_after_2100() {
    check("0 9 1 7 *", NEW_YORK, "2150-01-01T00:00", &["2150-07-01T13:00"]);
}

#[test]
fn monthly_from_the_31st_clamps_and_comes_back() {
    check("every 1 month", "UTC", "2027-01-31T08:00", &["2027-02-28T08:00", "2027-03-31T08:00"]);
}

#[test]
fn cron_with_no_such_day_has_no_times() {
    for never in ["0 0 30 2 *", "* * * 31W 4 ?", "0 0 0 L-30 2 ?", "0 0 0 * * ? 2020"] {
        assert!(next(never, NEW_YORK, "2027-01-01T00:00:00Z", 1).is_empty(), "{never}");
    }
}

#[test]
fn rarest_day_is_found_across_a_century_with_no_leap_day() {
    check("0 0 0 ? 2 SUN#5", "UTC", "2088-03-01T00:00", &["2128-02-29T00:00"]);
}

#[test]
fn local_time_that_names_no_single_instant_is_refused_with_the_reason() {
    let zone: Zone = NEW_YORK.parse().unwrap();
    let instant = |local: &str| zone.instant(local.parse().unwrap()).map_err(|e| e.to_string());
    assert!(instant("2025-03-09T02:00:00").unwrap_err().contains("does not exist"));
    assert!(instant("2025-11-02T01:00:00").unwrap_err().contains("happens twice"));
    assert_eq!(instant("2025-03-09T03:00:00"), Ok(at("2025-03-09T07:00:00Z")));
    assert_eq!(instant("2025-11-02T00:59:59.5"), Ok(at("2025-11-02T04:59:59.5Z")));
    assert_eq!(instant("2025-11-02T02:00:00"), Ok(at("2025-11-02T07:00:00Z")));
}

#[test]
fn zones_cope_with_the_ends_of_chronos_range() {
    let zone: Zone = NEW_YORK.parse().unwrap();
    assert!(zone.instant(NaiveDateTime::MAX).is_err());
    assert!(zone.instant(NaiveDateTime::MIN).is_ok());
    assert_eq!(zone.local(DateTime::<Utc>::MAX_UTC), DateTime::<Utc>::MAX_UTC);
}

/// Each pair gave the same times in Quartz 2.3.2.
#[test]
fn loose_spellings_that_quartz_accepts_give_its_times() {
    for (loose, strict) in [
        ("0 0/0 12 * * ?", "0 0 12 * * ?"),
        ("0/0 5/0 12 1/0 * ?", "0 5 12 1 * ?"),
        ("0 0-59/60 0-23/24 * * ?", "0 0 0 * * ?"),
        ("0 0 12 1,,2 * ?", "0 0 12 1,2 * ?"),
        ("0 0 12 1 1 ? 2027-2300", "0 0 12 1 1 ?"),
        ("0 0 12 1 1 ? 1900-2030", "0 0 12 1 1 ? 2027-2030"),
        ("0 0 12 1 1 ? 0/2", "0 0 12 1 1 ? 2028/2"),
    ] {
        let times = |text| next(text, "UTC", "2027-01-01T00:00:00Z", 5);
        assert_eq!(times(loose), times(strict), "{loose}");
    }
}
