//! Any text is refused, or is a calendar that prints as it parses and only ever takes times away.

#![no_main]

use quartzite::chrono::DateTime;
use quartzite::{Calendar, Trigger};

const SCHEDULES: [&str; 4] = ["every 7h", "30 2 * * *", "every 1 month", "every 15m from 09:00 to 17:00"];

libfuzzer_sys::fuzz_target!(|input: (u8, u32, &str)| {
    let (schedule, after, text) = input;
    let Ok(calendar) = text.parse::<Calendar>() else { return };
    assert_eq!(calendar.to_string().parse().as_ref(), Ok(&calendar));

    let after = DateTime::from_timestamp(after.into(), 0).unwrap();
    let trigger = Trigger::new("t", SCHEDULES[usize::from(schedule) % SCHEDULES.len()]).unwrap();
    let trigger = trigger.start_time(after).time_zone("Europe/Berlin").unwrap();
    if let Some(time) = trigger.preview(Some(&calendar), after).unwrap().next() {
        let just_before = time - quartzite::chrono::TimeDelta::milliseconds(1);
        assert_eq!(trigger.preview(None, just_before).unwrap().next(), Some(time));
    }
});
