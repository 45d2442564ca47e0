//! Cron cases recorded from Quartz 2.3.2. Where a case has a `quartz` field, Quartz gave that
//! instead and the expected value comes from an independent model.

use chrono::{DateTime, Utc};
use quartzite::Schedule;
use serde::Deserialize;

use crate::next;

#[derive(Deserialize)]
struct Case {
    expr: String,
    tz: String,
    after: String,
    next: Vec<DateTime<Utc>>,
}

#[derive(Deserialize)]
struct Invalid {
    expr: String,
    why: String,
}

fn check(lines: &str) {
    assert!(!lines.is_empty());
    for line in lines.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        assert_eq!(next(&case.expr, &case.tz, &case.after, 5), case.next, "{line}");
    }
}

#[test]
fn cron_gives_the_recorded_times() {
    check(include_str!("../data/cron.jsonl"));
}

#[test]
fn cron_gives_the_recorded_times_around_clock_changes() {
    check(include_str!("../data/cron_dst.jsonl"));
}

#[test]
fn what_quartz_refuses_is_refused_naming_the_field() {
    for line in include_str!("../data/cron_invalid.jsonl").lines() {
        let case: Invalid = serde_json::from_str(line).unwrap();
        let message = case.expr.parse::<Schedule>().expect_err(line).to_string();
        let fields = ["second", "minute", "hour", "day of month", "month", "day of week", "year"];
        let culprit = case.why.rsplit(" as ").next().unwrap();
        if let Some(field) = fields.into_iter().find(|field| culprit.starts_with(field)) {
            assert!(message.starts_with(field), "{line}: {message}");
        }
    }
}
