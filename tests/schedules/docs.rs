//! The tables of `docs/schedules.md` say what the code does. Its Rust runs as documentation tests.

use quartzite::{Calendar, Schedule, Zone};

/// The cells, less their backticks, of every table whose heading row starts with `heading`.
fn rows(heading: &str) -> Vec<Vec<&'static str>> {
    let mut lines = include_str!("../../docs/schedules.md").lines();
    let mut rows = Vec::new();
    while lines.any(|line| line.starts_with(heading)) {
        let table = lines.by_ref().skip(1).take_while(|line| line.starts_with('|'));
        let cells =
            |row: &'static str| row.split('|').skip(1).map(|cell| cell.trim_matches([' ', '`']));
        rows.extend(table.map(|row| cells(row).collect()));
    }
    assert!(!rows.is_empty(), "no table starts with {heading}");
    rows
}

/// The first times, on the zone's clock, of a trigger that starts at the local time `start`.
fn first_times(schedule: &str, zone: &Zone, start: &str, format: &str) -> Vec<String> {
    let start = zone.instant(start.parse().unwrap()).unwrap();
    let schedule: Schedule = schedule.parse().unwrap();
    let times = schedule.preview(zone, start, chrono::DateTime::UNIX_EPOCH).take(3);
    times.map(|time| zone.local(time).format(format).to_string()).collect()
}

#[test]
fn example_schedules_fire_when_the_page_says() {
    for row in rows("| Schedule | Meaning | First times |") {
        let times = first_times(row[0], &Zone::utc(), "2027-01-31T08:00:00", "%b %-d %H:%M");
        assert_eq!(times.join(", "), row[2], "{}", row[0]);
    }
}

#[test]
fn daylight_saving_examples_fire_when_the_page_says() {
    let zone = "America/New_York".parse().unwrap();
    for row in rows("| Schedule | Start | First times |") {
        let start = format!("{}:00", row[1].replace(' ', "T"));
        let times = first_times(row[0], &zone, &start, "%b %-d %H:%M%:::z");
        assert_eq!(times.join(", "), row[2], "{}", row[0]);
    }
}

#[test]
fn example_mistakes_get_the_message_on_the_page() {
    for row in rows("| Text | Error |") {
        let message = row[0].parse::<Schedule>().unwrap_err().to_string();
        assert_eq!(message.trim_matches('`'), row[1]);
    }
}

#[test]
fn example_rules_are_in_canonical_form() {
    for row in rows("| Rule | Quartz calendar |") {
        assert_eq!(row[0].parse::<Calendar>().unwrap().rules(), [row[0]]);
    }
}
