//! Any text is refused, or is a schedule that prints as it parses and whose times rise.

#![no_main]

use quartzite::chrono::DateTime;
use quartzite::{Schedule, Zone};

const ZONES: [&str; 5] = ["UTC", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia", "America/Santiago"];

libfuzzer_sys::fuzz_target!(|input: (u8, u32, i32, &str)| {
    let (zone, start, offset, text) = input;
    let Ok(schedule) = text.parse::<Schedule>() else { return };
    assert_eq!(schedule.to_string().parse().as_ref(), Ok(&schedule));

    let zone: Zone = ZONES[usize::from(zone) % ZONES.len()].parse().unwrap();
    let start = DateTime::from_timestamp(start.into(), 0).unwrap();
    let after = DateTime::from_timestamp(start.timestamp() + i64::from(offset), 0).unwrap();
    let mut last = after;
    for time in schedule.preview(&zone, start, after).take(4) {
        assert!(time > last && time >= start);
        last = time;
    }
});
