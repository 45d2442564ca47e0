//! Schedules, zones and calendars through the public API.

mod conformance;
mod docs;
mod properties;
mod scatter;
mod spellings;
mod text;
mod times;
mod words;

use chrono::{DateTime, Utc};
use quartzite::Schedule;

fn at(instant: &str) -> DateTime<Utc> {
    instant.parse().unwrap()
}

/// The next times of a trigger that starts at `after`.
fn next(schedule: &str, zone: &str, after: &str, count: usize) -> Vec<DateTime<Utc>> {
    let schedule: Schedule = schedule.parse().unwrap_or_else(|error| panic!("{schedule}: {error}"));
    schedule.preview(&zone.parse().unwrap(), at(after), at(after)).take(count).collect()
}
