//! What each policy does with a late trigger.

use super::{times_after, timetable};
use crate::schedule::MisfirePolicy::{FireAll, FireOnce, Restart, Skip, Smart};
use crate::schedule::Timetable;
use crate::schedule::civil::{HOUR, MINUTE};
use crate::schedule::misfire::{Dropped, Resolution};
use crate::schedule::text::format_time;

const THRESHOLD: i64 = 60_000;

fn every_10s(repeat_count: Option<u32>) -> Timetable {
    Timetable { repeat_count, ..timetable("every 10s", "UTC", 0) }
}

fn fires(fire: i64, next: i64) -> Resolution {
    Resolution { fire: Some(fire), next: Some(next), shift: 0, dropped: None }
}

fn dropped(first: i64, until: i64) -> Option<Dropped> {
    Some(Dropped { first, until })
}

#[test]
fn firing_within_the_threshold_is_made_under_every_policy() {
    let hourly = timetable("every 1h", "UTC", 0);
    for policy in [Smart, FireOnce, Skip, FireAll, Restart] {
        assert_eq!(hourly.resolve(policy, 0, THRESHOLD, THRESHOLD), fires(0, 3_600_000));
    }
    assert_eq!(hourly.resolve(Skip, 0, THRESHOLD + 1, THRESHOLD).fire, None);
}

#[test]
fn following_time_being_due_is_a_misfire_within_the_threshold() {
    let skipped = every_10s(None).resolve(Skip, 0, 10_000, THRESHOLD);
    assert_eq!(skipped, Resolution { fire: None, dropped: dropped(0, 10_000), ..fires(0, 20_000) });
}

#[test]
fn fire_once_fires_the_first_missed_time_and_drops_the_rest() {
    let resolution = every_10s(None).resolve(FireOnce, 0, 35_000, THRESHOLD);
    assert_eq!(resolution, Resolution { dropped: dropped(10_000, 35_000), ..fires(0, 40_000) });
}

#[test]
fn fire_all_drops_nothing() {
    assert_eq!(every_10s(None).resolve(FireAll, 0, 35_000, THRESHOLD), fires(0, 10_000));
}

#[test]
fn late_once_fires_and_drops_nothing() {
    let resolution = timetable("once", "UTC", 0).resolve(Smart, 0, 1 << 40, THRESHOLD);
    assert_eq!(resolution, Resolution { next: None, ..fires(0, 0) });
}

#[test]
fn leap_from_1970_makes_one_firing() {
    let now = 1_800_000_001_000;
    for schedule in ["every 5s", "0/5 * * * * ?"] {
        let resolution = timetable(schedule, "Europe/Berlin", 0).resolve(Smart, 0, now, THRESHOLD);
        assert_eq!((resolution.fire, resolution.next), (Some(0), Some(now + 4000)));
    }
}

#[test]
fn restarting_twice_keeps_every_remaining_firing() {
    let mut timetable = every_10s(Some(4));
    let first = timetable.resolve(Smart, 10_000, 103_000, THRESHOLD);
    assert_eq!(first, Resolution { shift: 93_000, ..fires(103_000, 113_000) });
    timetable.shift = first.shift;
    let second = timetable.resolve(Smart, 113_000, 500_000, THRESHOLD);
    timetable.shift = second.shift;
    assert_eq!(second.fire, Some(500_000));
    assert_eq!(times_after(&timetable, 500_000).collect::<Vec<_>>(), [510_000, 520_000]);
}

#[test]
fn restart_past_the_end_drops_what_was_missed() {
    let timetable = Timetable { end: Some(25_000), ..every_10s(Some(4)) };
    let resolution = timetable.resolve(Restart, 10_000, 99_000, THRESHOLD);
    assert_eq!((resolution.fire, resolution.next), (None, None));
    assert_eq!(resolution.dropped, dropped(10_000, 25_000));
}

#[test]
fn restart_at_an_excluded_time_waits_and_keeps_its_firings() {
    let calendar = Some("00:01:30-00:02".parse().unwrap());
    let mut timetable = Timetable { calendar, ..every_10s(Some(2)) };
    let resolution = timetable.resolve(Restart, 10_000, 103_000, THRESHOLD);
    assert_eq!((resolution.fire, resolution.next), (None, Some(123_000)));
    timetable.shift = resolution.shift;
    assert_eq!(times_after(&timetable, 123_000).collect::<Vec<_>>(), [133_000]);
}

#[test]
fn time_set_by_hand_is_an_extra_firing_under_restart() {
    let mut timetable = every_10s(Some(2));
    let resolution = timetable.resolve(Restart, 5000, 100_000, THRESHOLD);
    timetable.shift = resolution.shift;
    assert_eq!(resolution.fire, Some(100_000));
    assert_eq!(times_after(&timetable, 100_000).collect::<Vec<_>>(), [110_000, 120_000]);
}

#[test]
fn late_time_set_by_hand_does_not_move_a_series_that_has_not_begun() {
    let timetable = Timetable { start: 900_000, ..every_10s(Some(2)) };
    assert_eq!(timetable.resolve(Restart, 0, 100_000, THRESHOLD), fires(0, 900_000));
}

#[test]
fn each_policy_fires_when_the_docs_say() {
    let page = include_str!("../../../docs/schedules.md");
    for policy in [Smart, FireOnce, Skip, FireAll, Restart] {
        let mut hourly =
            Timetable { repeat_count: Some(4), ..timetable("every 1h", "UTC", 9 * HOUR) };
        let (mut next, mut fired) = (Some(10 * HOUR), Vec::new());
        while let Some(due) = next {
            let now = due.max(11 * HOUR + 20 * MINUTE);
            let resolution = hourly.resolve(policy, due, now, THRESHOLD);
            fired.extend(resolution.fire.map(|_| format_time(now)));
            (next, hourly.shift) = (resolution.next, resolution.shift);
        }
        let row = page.lines().find(|line| line.starts_with(&format!("| `{policy}`"))).unwrap();
        assert!(row.ends_with(&format!("| {} |", fired.join(", "))), "{policy}: {fired:?}");
    }
}

#[test]
fn spread_interval_restarts_from_now() {
    let mut spread =
        Timetable { repeat_count: Some(2), ..timetable("every 10s spread 10s", "UTC", 0) };
    let due = spread.next_after(0).unwrap();
    let resolution = spread.resolve(Restart, due, 500_000, THRESHOLD);
    spread.shift = resolution.shift;
    assert_eq!(resolution.fire, Some(500_000));
    assert_eq!(times_after(&spread, 500_000).collect::<Vec<_>>(), [510_000, 520_000]);
}
