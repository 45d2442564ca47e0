//! Tests of [`Timetable`]. What the public API reaches is tested in `tests/schedules`.

mod conformance;

use chrono::{DateTime, Utc};

use super::Timetable;

fn ms(instant: &str) -> i64 {
    instant.parse::<DateTime<Utc>>().unwrap().timestamp_millis()
}

fn timetable(schedule: &str, zone: &str, start: i64) -> Timetable {
    Timetable {
        schedule: schedule.parse().unwrap(),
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
