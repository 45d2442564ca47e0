//! `H` and `spread`.

use chrono::{DateTime, Datelike, Timelike, Utc};
use quartzite::{Key, Schedule, Trigger};

use crate::at;
use crate::text::{check_refusals, check_spellings};

const START: &str = "2027-01-01T00:00:00Z";

fn times(key: impl Into<Key>, schedule: &str) -> impl Iterator<Item = DateTime<Utc>> {
    let trigger = Trigger::new(key, schedule).unwrap().start_time(at(START));
    trigger.preview(None, DateTime::UNIX_EPOCH).unwrap()
}

/// Stored triggers rest on these. They come from a separate implementation of the documented hash.
#[test]
fn place_of_a_key_never_changes() {
    let (backup, transfer) = (("DEFAULT", "backup"), ("billing", "Überweisung"));
    for (key, schedule, first) in [
        (backup, "H H H H H ?", "2027-08-28T04:13:23Z"),
        (transfer, "H H H H H ?", "2027-02-17T03:53:57Z"),
        (backup, "H 3 * * H", "2027-01-05T03:13:00Z"),
        (backup, "0 H 3 * * H", "2027-01-05T03:13:00Z"),
        (transfer, "H/15 * * * *", "2027-01-01T00:08:00Z"),
        (transfer, "H(30-59) * * * *", "2027-01-01T00:53:00Z"),
        (backup, "0 9 * * * spread 10m", "2027-01-01T09:07:53.151Z"),
        (transfer, "every 1h spread 10m", "2027-01-01T00:01:38.566Z"),
        (transfer, "every 1 month spread 10m", "2027-01-01T00:01:38.566Z"),
    ] {
        assert_eq!(times(key, schedule).next(), Some(at(first)), "{key:?} {schedule}");
    }
}

#[test]
fn twenty_thousand_triggers_start_evenly() {
    for schedule in ["every 15m spread 15m", "*/15 * * * * spread 15m", "H/15 * * * *"] {
        let mut starts = [0; 15];
        for tenant in 0..20_000 {
            let first = times(format!("tenant-{tenant}"), schedule).next().unwrap();
            starts[(first - at(START)).num_minutes() as usize] += 1;
        }
        // 1,333 are expected in each minute, give or take 35.
        assert!(starts.iter().all(|count| (1200..1470).contains(count)), "{schedule}: {starts:?}");
    }
}

#[test]
fn every_key_keeps_the_rhythm_and_the_range() {
    for name in (0..100).map(|number| number.to_string()) {
        for schedule in ["H/15 * * * *", "*/15 * * * * spread 15m", "every 15m spread 1h"] {
            let day: Vec<_> = times(&name, schedule).take(100).collect();
            assert!(day.windows(2).all(|two| (two[1] - two[0]).num_seconds() == 900), "{name}");
        }
        let year: Vec<_> = times(&name, "H(10-19)/10 H(2-4) H * *").take(12).collect();
        assert!(year.iter().map(Datelike::month).eq(1..=12), "{name}");
        assert!((10..=19).contains(&year[0].minute()) && (2..=4).contains(&year[0].hour()));
    }
}

#[test]
fn calendar_applies_to_the_moved_time() {
    let trigger = Trigger::new("backup", "0 9 * * * spread 10m").unwrap();
    let first =
        |rule: &str| trigger.preview(Some(&rule.parse().unwrap()), at(START)).unwrap().next();
    assert_eq!(first("09:00-09:05; FRI"), Some(at("2027-01-02T09:07:53.151Z")));
    assert_eq!(first("cron 53 * * ? 1 *"), Some(at("2027-02-01T09:07:53.151Z")));
    assert_eq!(first("09:05-09:10"), None);
}

#[test]
fn text_keeps_its_h_and_spread() {
    check_spellings::<Schedule>(&[
        ("h(0-29)/10 h * * thu", "H(0-29)/10 H * * THU"),
        ("Daily SPREAD 24 hours", "@daily spread 24h"),
    ]);
    check_refusals::<Schedule>(&[
        ("H(30-10) * * * *", "lower value first"),
        ("H(0-60) * * * *", "minute 60 is out of range"),
        ("H(0-4)/10 * * * *", "needs a step in the range 1-5"),
        ("H(5) * * * *", "use H, H/n"),
        ("0 0 0 1 1 ? H", "year `H`"),
        ("H * * * * spread 5m", "use one of them"),
        ("30 23 * * * spread 1h", "use at most `30m`"),
        ("@daily spread", "as in `spread 10m`"),
    ]);
}
