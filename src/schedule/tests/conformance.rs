//! Cases recorded from Quartz 2.3.2. Where a case has a `quartz` field, Quartz gave that instead
//! and the expected value comes from an independent model.

use serde_json::Value;

use super::{ms, times_after, timetable};
use crate::schedule::Timetable;

fn cases(lines: &str) -> Vec<Value> {
    let cases: Vec<Value> = lines.lines().map(|line| line.parse().unwrap()).collect();
    assert!(!cases.is_empty());
    cases
}

fn text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(","),
        other => other.to_string(),
    }
}

fn instants(value: &Value) -> Vec<i64> {
    value.as_array().unwrap().iter().map(|at| ms(&text(at))).collect()
}

fn rule(calendar: &Value) -> String {
    let field = |name: &str| text(&calendar[name]);
    match field("type").as_str() {
        "holiday" => field("dates"),
        "annual" => format!("every year {}", field("days")),
        "weekly" => field("weekdays"),
        "monthly" => format!("days {}", field("days")),
        "daily" => format!("{}-{}", field("from"), field("to")),
        "cron" => format!("cron {}", field("expr")),
        other => panic!("unknown calendar {other}"),
    }
}

fn timetable_of(case: &Value) -> Timetable {
    let field = |name: &str| text(&case[name]);
    let schedule = match field("kind").as_str() {
        "cron" => field("expr"),
        "simple" => format!("every {}ms", field("interval_ms")),
        "calendar_interval" => format!("every {} {}", field("interval"), field("unit")),
        "daily_time_interval" => format!(
            "every {} {} from {} to {} on {}",
            field("interval"),
            field("unit"),
            field("start_time_of_day"),
            field("end_time_of_day"),
            field("weekdays")
        ),
        other => panic!("unknown kind {other}"),
    };
    let calendar = Some(&case["calendar"]).filter(|calendar| !calendar.is_null());
    Timetable {
        end: case["end"].as_str().map(ms),
        repeat_count: case["repeat_count"].as_u64().map(|count| count as u32),
        calendar: calendar.map(|calendar| rule(calendar).parse().unwrap()),
        ..timetable(&schedule, case["tz"].as_str().unwrap_or("UTC"), ms(&field("start")))
    }
}

#[test]
fn intervals_windows_and_calendars_give_the_recorded_times() {
    for case in cases(include_str!("../../../tests/data/schedules.jsonl")) {
        let times: Vec<i64> = times_after(&timetable_of(&case), i64::MIN).take(8).collect();
        assert_eq!(times, instants(&case["fires"]), "{case}");
    }
}

#[test]
fn misfires_give_the_recorded_times() {
    for case in cases(include_str!("../../../tests/data/misfire.jsonl")) {
        let mut timetable = timetable_of(&case);
        let (missed, now) = (ms(&text(&case["missed"])), ms(&text(&case["now"])));
        let mut policies = vec![text(&case["policy"])];
        // Quartz's `smart` skips for an endless interval, where ours fires once.
        if case["quartz_instruction"] == "smart" && case["policy"] != "skip" {
            policies.push("smart".into());
        }
        for policy in policies {
            timetable.shift = 0;
            let resolution = timetable.resolve(policy.parse().unwrap(), missed, now, 0);
            timetable.shift = resolution.shift;
            // The cases record a catch-up firing by when it is made, not by its scheduled time.
            let first = resolution.fire.map(|at| if policy == "fire_all" { at } else { now });
            let later = std::iter::successors(resolution.next, |at| timetable.next_after(*at));
            let times: Vec<i64> = first.into_iter().chain(later).take(5000).collect();
            assert_eq!(times[..times.len().min(4)], instants(&case["next"]), "{policy}: {case}");
            let remaining = case["remaining"].as_u64().unwrap_or(5000);
            assert_eq!(times.len() as u64, remaining, "{policy}: {case}");
        }
    }
}
