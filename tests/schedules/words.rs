//! Schedules said in words.

use std::collections::HashMap;

use quartzite::{Schedule, Trigger};
use serde_json::Value;

use crate::next;

#[test]
fn each_kind_of_schedule_is_said_in_words() {
    for (text, words) in [
        ("0 0 9 ? * 1-5", "09:00, Sunday to Thursday"),
        ("0 9 * * 1-5", "09:00, Monday to Friday"),
        ("30 0 9,17 ? * FRI-MON", "09:00:30 and 17:00:30, Friday to Monday"),
        ("@daily", "00:00, every day"),
        ("* * * * * ?", "every second"),
        ("*/15 9-17 * * SAT,SUN", "every 15 minutes from 09:00 to 17:45, Saturday and Sunday"),
        ("0 22-2 * * *", "every hour from 00:00 to 02:00 and from 22:00 to 23:00"),
        ("*/45 * * * *", "at minutes 0 and 45 of every hour"),
        ("*/7 1,5 * * *", "every 7 minutes from 01:00 to 01:56 and from 05:00 to 05:56"),
        ("*/7 * * * *", "at minutes 0 to 56 in steps of 7 of every hour"),
        ("0 9 3 * MON", "09:00, on the 3rd of the month and also on Monday"),
        (
            "0 0 */10 * MON",
            "00:00, on the 1st, 11th, 21st and 31st of the month, but only on Monday",
        ),
        ("0 0 18 15,L * ?", "18:00, on the 15th and the last day of the month"),
        ("0 0 9 14W 1-3 ?", "09:00, on the weekday nearest the 14th of January to March"),
        ("0 0 9 ? 6 2#3 2027", "09:00, the third Monday of the month, in June, in 2027"),
        ("0 0 * 12 *", "00:00, every day in December"),
        ("every 45m from 07:30 to 09:10", "every 45 minutes from 07:30 to 09:00"),
        ("every 90m", "every 1 hour 30 minutes, counted from its start"),
        ("every 1 month", "every month, counted from its start and at that time of day"),
        ("once", "once, at its start"),
        ("TZ=Asia/Tokyo @hourly", "every hour, Asia/Tokyo time"),
    ] {
        assert_eq!(text.parse::<Schedule>().unwrap().describe(), words, "{text}");
    }
}

#[test]
fn trigger_says_its_own_place() {
    let words = |text| Trigger::new("backup", text).unwrap().describe().unwrap();
    assert_eq!(words("H 3 * * *"), "03:13, every day");
    assert_eq!(
        words("0 9 * * * spread 10m"),
        "09:00, every day, delayed by 7 minutes 53 seconds 151 milliseconds"
    );
}

/// The schedule of a recorded case.
fn schedule_of(case: &Value) -> String {
    let field = |name: &str| case[name].to_string().replace(['"', '[', ']'], "");
    match case["kind"].as_str() {
        None | Some("cron") => case["expr"].as_str().unwrap().to_owned(),
        Some("simple") => format!("every {}ms", field("interval_ms")),
        Some("calendar_interval") => format!("every {} {}", field("interval"), field("unit")),
        Some(_) => format!(
            "every {} {} from {} to {} on {}",
            field("interval"),
            field("unit"),
            field("start_time_of_day"),
            field("end_time_of_day"),
            field("weekdays")
        ),
    }
}

#[test]
fn every_recorded_schedule_has_words_that_no_schedule_with_other_times_has() {
    let files = [
        include_str!("../data/cron.jsonl"),
        include_str!("../data/cron_dst.jsonl"),
        include_str!("../data/schedules.jsonl"),
        include_str!("../data/misfire.jsonl"),
    ];
    let mut seen = HashMap::new();
    for line in files.into_iter().flat_map(str::lines) {
        let text = schedule_of(&line.parse().unwrap());
        let words = text.parse::<Schedule>().unwrap().describe();
        let is_prose = |c: char| c.is_ascii_alphanumeric() || " ,:".contains(c);
        assert!(words.chars().all(is_prose) && !words.contains("  "), "{text}: {words}");
        assert!((5..400).contains(&words.len()), "{text}: {words}");
        let times = next(&text, "UTC", "2027-01-01T00:07:01Z", 20);
        assert_eq!(*seen.entry(words.clone()).or_insert(times.clone()), times, "{text}: {words}");
    }
    assert!(seen.len() > 1000, "{}", seen.len());
}
