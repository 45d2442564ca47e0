//! Tests of [`Timetable`]. What the public API reaches is tested in `tests/schedules`.

mod conformance;
mod limits;
mod misfires;
mod properties;

use chrono::{DateTime, Utc};

use super::Timetable;

fn ms(instant: &str) -> i64 {
    instant.parse::<DateTime<Utc>>().unwrap().timestamp_millis()
}

fn timetable(schedule: &str, zone: &str, start: i64) -> Timetable {
    Timetable {
        schedule: schedule.parse::<super::Schedule>().unwrap().for_key("DEFAULT", "t").unwrap(),
        zone: zone.parse().unwrap(),
        start,
        end: None,
        repeat_count: None,
        calendar: None,
        shift: 0,
    }
}

fn times_after(timetable: &Timetable, mut after: i64) -> impl Iterator<Item = i64> {
    std::iter::from_fn(move || {
        after = timetable.next_after(after)?;
        Some(after)
    })
}

/// Starts on Friday, 2027-01-01, at 05:00 UTC: midnight in New York.
fn in_new_york(schedule: &str, calendar: &str) -> Timetable {
    Timetable {
        calendar: Some(calendar.parse().unwrap()),
        ..timetable(schedule, "America/New_York", ms("2027-01-01T05:00:00Z"))
    }
}
