//! Seeded random timetables against plain enumeration, and at the ends of `i64`.

use chrono::{DateTime, Datelike, FixedOffset, Timelike};
use fastrand::Rng;

use super::{ms, times_after, timetable};
use crate::schedule::civil::{DAY, EARLIEST, LATEST};
use crate::schedule::{MisfirePolicy, Timetable};

const SCHEDULES: [&str; 18] = [
    "once",
    "every 777777ms",
    "every 50m",
    "every 25h",
    "every 1 day",
    "every 2 weeks",
    "every 1 month",
    "every 20m from 01:00 to 04:00",
    "every 45m from 00:10 to 23:59 on FRI-MON",
    "0,30 0/20 1-3 * * ?",
    "*/20 * * * *",
    "30 23 * * *",
    "15 0,2,23 1,15 * SAT,SUN",
    "0 0 0/5 LW,3 * ?",
    "0,30 0/20 1-3 * * ? spread 7m",
    "every 20m from 01:00 to 04:00 spread 20m",
    "every 50m spread 50m",
    "every 1 day spread 3h",
];

/// Each zone shortly before a clock change: in the night, at midnight, by 30 minutes, by a day.
const STARTS: [(&str, &str); 7] = [
    ("UTC", "2028-02-26T00:00:00Z"),
    ("America/New_York", "2027-03-12T00:00:00Z"),
    ("America/New_York", "2027-11-05T00:00:00Z"),
    ("America/Nuuk", "2027-03-26T00:00:00Z"),
    ("America/Santiago", "2027-04-02T00:00:00Z"),
    ("Australia/Lord_Howe", "2027-10-01T00:00:00Z"),
    ("Pacific/Apia", "2011-12-28T00:00:00Z"),
];

type Meaning = fn(DateTime<FixedOffset>) -> bool;

const RULES: [(&str, Meaning); 8] = [
    ("SAT,SUN", |at| at.weekday().number_from_monday() > 5),
    ("days 1-4,28", |at| at.day() <= 4 || at.day() == 28),
    ("every year 12-30..03-13", |at| !((3, 14)..(12, 30)).contains(&(at.month(), at.day()))),
    ("2027-11-06..2027-11-07", |at| at.year() == 2027 && (310..=311).contains(&at.ordinal())),
    ("22:00-01:30", |at| {
        at.hour() >= 22 || (at.num_seconds_from_midnight(), at.nanosecond()) <= (5400, 0)
    }),
    ("cron * 0-29 * ? * *", |at| at.minute() < 30),
    ("cron * * 2-23 ? * MON-FRI", |at| at.hour() >= 2 && at.weekday().number_from_monday() <= 5),
    ("cron 0/2 * 0-3 ? * *", |at| at.second() % 2 == 0 && at.hour() <= 3),
];

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

#[test]
fn limits_and_calendars_keep_exactly_the_times_that_enumeration_does() {
    let mut random = Rng::with_seed(7);
    for _ in 0..500 {
        let (zone, near) = pick(&mut random, &STARTS);
        let start = ms(near) + random.i64(0..3 * 96) * DAY / 96;
        let bare = timetable(pick(&mut random, &SCHEDULES), zone, start);
        let all: Vec<i64> = times_after(&bare, i64::MIN).take(random.usize(1..80)).collect();
        let rules: Vec<_> = (0..random.u32(0..4)).map(|_| pick(&mut random, &RULES)).collect();
        let allowed = |at: &i64| {
            let local = bare.zone.local(DateTime::from_timestamp_millis(*at).unwrap());
            !rules.iter().any(|(_, excludes)| excludes(local))
        };
        let texts: Vec<&str> = rules.iter().map(|(text, _)| *text).collect();
        let mut limited = Timetable { calendar: texts.join(";").parse().ok(), ..bare.clone() };
        if random.bool() {
            limited.end = all.last().copied();
        } else {
            limited.repeat_count = Some(all.len() as u32 - 1);
        }
        let expected: Vec<i64> = all.iter().copied().filter(allowed).collect();
        let found: Vec<i64> = times_after(&limited, i64::MIN).take(300).collect();
        assert_eq!(found, expected, "{limited:?}");
        assert!(all.iter().all(|at| limited.excludes(*at) != allowed(at)), "{limited:?}");
        let after = random.i64(start..=all[all.len() - 1]);
        let next = expected.iter().copied().find(|at| *at > after);
        assert_eq!(limited.next_after(after), next, "{limited:?} after {after}");
    }
}

/// Rules that exclude most times, so that two or three of them leave openings far apart.
const WIDE_RULES: [&str; 16] = [
    "TUE-SUN",
    "MON-FRI",
    "days 2-30",
    "days 1-27,LW",
    "every year 03-20..10-25",
    "every year 11-09..03-12",
    "2027-03-14..2027-11-06",
    "2011-12-29..2012-04-01, 2027-04-04..2029-03-10, 2029-03-12",
    "03:00:01-02:59:59",
    "01:31-01:29",
    "00:00:01-23:00",
    "cron * * * ? * MON-SAT",
    "cron * 1-59 * ? * *",
    "cron 0/2 * * ? 1-11 *",
    "cron 0-40 * * 1-20 * ?",
    "cron * * 0-22 ? * * 2027-2028",
];

#[test]
fn distant_opening_is_the_one_that_enumeration_finds() {
    let mut random = Rng::with_seed(3);
    let more = ["every 24h", "every 86399s", "every 3600001ms", "every 3 days", "30 2 * * *"];
    let mut far_ahead = 0;
    for _ in 0..600 {
        let (zone, near) = pick(&mut random, &STARTS);
        let start = ms(near) + random.i64(0..3 * 96) * DAY / 96;
        let schedules = pick(&mut random, &[&SCHEDULES[..], &more[..]]);
        let bare = timetable(pick(&mut random, schedules), zone, start);
        let rules = (0..random.u32(1..5)).map(|_| pick(&mut random, &WIDE_RULES));
        let calendar = crate::Calendar::from_rules(rules).unwrap();
        let mut limited = Timetable { calendar: Some(calendar), ..bare.clone() };
        let all: Vec<i64> = times_after(&bare, i64::MIN).take(1000).collect();
        limited.end = all.last().copied();
        let expected: Vec<i64> =
            all.iter().copied().filter(|at| !limited.excludes(*at)).take(20).collect();
        let found: Vec<i64> = times_after(&limited, i64::MIN).take(20).collect();
        assert_eq!(found, expected, "{limited:?}");
        far_ahead += u32::from(expected.first().is_some_and(|at| *at > start + 60 * DAY));
    }
    assert!(far_ahead > 50, "only {far_ahead} cases had a distant opening");
}

#[test]
fn no_instant_overflows_or_gives_a_time_that_is_not_later() {
    let mut random = Rng::with_seed(11);
    let instant = |random: &mut Rng| {
        let anywhere = random.i64(..);
        let near = pick(random, &[i64::MIN, i64::MAX, EARLIEST, LATEST, 0, 1 << 41, anywhere]);
        let spread = pick(random, &[0, 1, 3 * DAY]);
        near.saturating_add(random.i64(-spread..=spread))
    };
    for _ in 0..2000 {
        let usual = pick(&mut random, &SCHEDULES);
        let schedule = pick(&mut random, &[usual, usual, "every 1ms", "every 1000 years"]);
        let mut timetable = timetable(schedule, pick(&mut random, &STARTS).0, instant(&mut random));
        timetable.end = random.bool().then(|| instant(&mut random));
        timetable.shift = if random.bool() { 0 } else { instant(&mut random) };
        timetable.calendar = random.bool().then(|| pick(&mut random, &RULES).0.parse().unwrap());
        timetable.repeat_count =
            (random.u8(..8) == 0).then(|| pick(&mut random, &[0, 3, u32::MAX]));
        let (one, other) = (instant(&mut random), instant(&mut random));
        let (due, now) = (one.min(other), one.max(other));
        if let Some(next) = timetable.next_after(due) {
            assert!(next > due && !timetable.excludes(next), "{timetable:?} after {due}");
        }
        let policy = pick(&mut random, &["smart", "fire_once", "skip", "fire_all", "restart"]);
        let policy: MisfirePolicy = policy.parse().unwrap();
        let resolution = timetable.resolve(policy, due, now, instant(&mut random));
        let floor = if policy == MisfirePolicy::FireAll { due } else { now };
        assert!(resolution.next.is_none_or(|next| next > floor), "{timetable:?} {due} {now}");
        assert!(resolution.fire.is_none_or(|fire| (due..=now).contains(&fire)));
    }
}
