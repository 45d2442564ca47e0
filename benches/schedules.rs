//! Parse and next-time cost of each kind of schedule, beside `croner` where it has the kind.
//!
//! Both sides go from a `chrono` instant to a `chrono` instant, and must agree before they are timed.

use std::hint::black_box;
use std::time::Instant;

use chrono::{DateTime, TimeDelta, Utc};
use croner::Cron;
use quartzite::{Calendar, Schedule, Trigger, Zone};

/// A name, the schedule, and the same in croner's spelling.
const KINDS: [(&str, &str, Option<&str>); 16] = [
    ("Every second", "* * * * * ?", Some("* * * * * *")),
    ("Unix cron, steps", "*/5 * * * *", Some("*/5 * * * *")),
    ("Unix cron, weekdays", "30 2 * * 1-5", Some("30 2 * * 1-5")),
    ("Unix cron, either day", "0 9 1,15 * MON", Some("0 9 1,15 * MON")),
    ("Macro", "@daily", Some("@daily")),
    ("Last day", "0 0 18 L * ?", Some("0 0 18 L * *")),
    ("Nearest weekday", "0 0 9 15W * ?", Some("0 0 9 15W * *")),
    ("Nth weekday", "0 0 9 ? * FRI#3", Some("0 0 9 * * FRI#3")),
    ("Last weekday", "0 0 9 ? * 6L", Some("0 0 9 * * 5L")),
    ("Leap day", "0 0 0 29 2 ?", Some("0 0 0 29 2 *")),
    ("Year", "0 0 0 1 1 ? 2035", Some("0 0 0 1 1 * 2035")),
    ("Wrap-around", "0 0 22-2 ? * FRI-MON", None),
    ("Elapsed interval", "every 5m", None),
    ("Calendar interval", "every 1 month", None),
    ("Daily window", "every 15m from 09:00 to 17:00 on MON-FRI", None),
    ("Once", "once", None),
];

/// Nanoseconds a call, in the best of several passes over `inputs`.
fn time<I, O>(inputs: &[I], call: impl Fn(&I) -> O) -> String {
    let passes = (0..25).map(|_| {
        let began = Instant::now();
        for input in inputs {
            black_box(call(black_box(input)));
        }
        began.elapsed()
    });
    (passes.min().unwrap().as_nanos() / inputs.len() as u128).to_string()
}

fn main() {
    let start: DateTime<Utc> = "2027-01-01T00:00:00Z".parse().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let instants: Vec<_> =
        (0..1000).map(|_| start + TimeDelta::seconds(random.i64(0..365 * 86_400))).collect();
    let (utc, new_york) = (Zone::utc(), "America/New_York".parse().unwrap());

    println!("Nanoseconds a call\n");
    println!("| Kind | Schedule | Parse | croner | Next, UTC | croner | Next, New York |");
    println!("|---|---|--:|--:|--:|--:|--:|");
    for (name, text, croner_text) in KINDS {
        let schedule: Schedule = text.parse().unwrap();
        let next = |zone, after: &DateTime<Utc>| schedule.preview(zone, start, *after).next();
        let (mut croner_parse, mut croner_next) = Default::default();
        if let Some(text) = croner_text {
            let cron: Cron = text.parse().unwrap();
            let theirs = |after: &DateTime<Utc>| cron.find_next_occurrence(after, false).ok();
            for after in &instants {
                assert_eq!(next(&utc, after), theirs(after), "{text} after {after}");
            }
            croner_parse = time(&[text; 200], |text| text.parse::<Cron>());
            croner_next = time(&instants, theirs);
        }
        println!(
            "| {name} | `{text}` | {} | {croner_parse} | {} | {croner_next} | {} |",
            time(&[text; 200], |text| text.parse::<Schedule>()),
            time(&instants, |after| next(&utc, after)),
            time(&instants, |after| next(&new_york, after)),
        );
    }
    calendars(start);
}

/// The cost of a search that a calendar makes long, and of a long calendar.
fn calendars(start: DateTime<Utc>) {
    let rows = |format: &str| {
        let days = start.date_naive().iter_days().step_by(7).take(10_000);
        days.map(|day| day.format(format).to_string()).collect::<String>()
    };
    let cases = [
        ("*/15 9-17 * * *", "06:00-22:00", None),
        ("every 1ms", "MON-SUN", None),
        ("every 1 week", "FRI", None),
        ("every 1 year", "days 1", None),
        ("every 24h", "17:00-02:00", None),
        ("0/2 * * * * ?", "cron 0/2 * * ? * *", None),
        ("every 14s", "cron 0/2 * * ? * *", None),
        ("every 1s from 09:00 to 17:00", "09:00-17:00", None),
        ("every 3600001ms", "cron * 0-58 * ? * *", None),
        ("every 8s", "cron 0/8 0/2 * ? * *; cron 4/8 1/2 * ? * *", None),
        ("0 9 * * *", "10,000 Fridays, a row each", Some(rows("%F;"))),
        ("0 9 * * FRI", "10,000 Fridays, a row each", Some(rows("%F;"))),
    ];
    println!("\n| Schedule | Calendar | Parse | Next, UTC | Next, New York |");
    println!("|---|---|--:|--:|--:|");
    for (schedule, name, text) in cases {
        let text = text.as_deref().unwrap_or(name);
        let calendar: Calendar = text.parse().unwrap();
        let next = |zone: &str| {
            let trigger = Trigger::new("t", schedule).unwrap().time_zone(zone).unwrap();
            time(&[start], |after| trigger.preview(Some(&calendar), *after).unwrap().next())
        };
        let parse = time(&[text], |text| text.parse::<Calendar>());
        println!(
            "| `{schedule}` | {name} | {parse} | {} | {} |",
            next("UTC"),
            next("America/New_York")
        );
    }
}
