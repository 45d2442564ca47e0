//! Seeded random schedules against brute force, and random text against the parsers.

use chrono::{DateTime, Datelike, Days, NaiveDate, Timelike, Utc};
use fastrand::Rng;
use jiff::Timestamp;
use jiff::tz::TimeZoneDatabase;
use quartzite::{Calendar, Schedule, Zone};

use crate::at;

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// A random field and its values, found by walking round the dial.
fn field(random: &mut Rng, min: u32, max: u32) -> (String, Vec<u32>) {
    let (mut items, mut values) = (Vec::new(), Vec::new());
    for _ in 0..random.u32(1..4) {
        let (a, b, n) = (random.u32(min..=max), random.u32(min..=max), random.u32(1..=max / 2));
        let (text, first, last, step) = match random.u32(0..9) {
            0 => ("*".to_owned(), min, max, 1),
            1 => (format!("/{n}"), min, max, n),
            2 => (format!("{a}/{n}"), a, max, n),
            3 => (format!("{a}-{b}"), a, b, 1),
            4 => (format!("{a}-{b}/{n}"), a, b, n),
            _ => (a.to_string(), a, a, 1),
        };
        let dial = (first..=max).chain(min..first);
        let length = dial.clone().position(|value| value == last).unwrap() + 1;
        values.extend(dial.take(length).step_by(step as usize));
        items.push(text);
    }
    (items.join(","), values)
}

#[test]
fn times_around_clock_changes_agree_with_watching_the_clock() {
    let zones = [
        "America/New_York",
        "America/Nuuk",
        "America/Santiago",
        "America/Havana",
        "Australia/Lord_Howe",
        "Antarctica/Troll",
        "Africa/Casablanca",
        "Pacific/Apia",
    ];
    let mut random = Rng::with_seed(1);
    for _ in 0..400 {
        let name = pick(&mut random, &zones);
        let rules = TimeZoneDatabase::bundled().get(name).unwrap();
        let near = Timestamp::from_second(random.i64(1_300_000_000..1_600_000_000)).unwrap();
        let change = rules.following(near).next().unwrap().timestamp().as_second();
        let ((minute, minutes), (hour, hours)) =
            (field(&mut random, 0, 59), field(&mut random, 0, 23));
        let matches = |wall: i64| {
            let wall = DateTime::from_timestamp(wall, 0).unwrap();
            minutes.contains(&wall.minute()) && hours.contains(&wall.hour())
        };
        let every_hour = (0..24).all(|hour| hours.contains(&hour));

        let (begin, end) = (change - 86_400, change + 86_400);
        let wall =
            |at| at + i64::from(rules.to_offset(Timestamp::from_second(at).unwrap()).seconds());
        let mut reached = wall(begin);
        let mut expected = Vec::new();
        for at in (begin + 60..end).step_by(60) {
            let newly_reached = (reached + 60..=wall(at)).step_by(60).any(matches);
            if if every_hour { matches(wall(at)) } else { newly_reached } {
                expected.push(at);
            }
            reached = reached.max(wall(at));
        }

        let schedule: Schedule = format!("0 {minute} {hour} * * ?").parse().unwrap();
        let zone: Zone = name.parse().unwrap();
        for after in [begin, change - 1, change, change + random.i64(-7200..7200)] {
            let from = DateTime::from_timestamp(after, 0).unwrap();
            let found = schedule.preview(&zone, from, from).map(|at| at.timestamp());
            let found: Vec<i64> = found.take(3000).take_while(|at| *at < end).collect();
            let later: Vec<i64> = expected.iter().copied().filter(|at| *at > after).collect();
            assert_eq!(found, later, "{schedule} in {zone} after {from}");
        }
    }
}

/// Random day fields, with `MONTH` between them, and whether they pick a date.
fn day_fields(random: &mut Rng) -> (String, Box<dyn Fn(NaiveDate) -> bool>) {
    let left = |date: NaiveDate| u32::from(date.num_days_in_month()) - date.day();
    let weekday = |date: NaiveDate| date.weekday().number_from_sunday();
    let nearest = move |date: NaiveDate, day: u32| {
        let working = (1..=31)
            .filter_map(|day| date.with_day(day))
            .filter(|date| (2..=6).contains(&weekday(*date)));
        date.with_day(day).is_some()
            && working.min_by_key(|other| other.day().abs_diff(day)) == Some(date)
    };
    let (day, back, named, week) =
        (random.u32(1..=31), random.u32(0..=30), random.u32(1..=7), random.u32(1..=5));
    let ((date_text, dates), (weekday_text, weekdays)) =
        (field(random, 1, 31), field(random, 1, 7));
    match random.u32(0..7) {
        0 => (format!("{date_text} MONTH ?"), Box::new(move |date| dates.contains(&date.day()))),
        1 => (
            format!("? MONTH {weekday_text}"),
            Box::new(move |date| weekdays.contains(&weekday(date))),
        ),
        2 => (
            format!("{day},L-{back} MONTH ?"),
            Box::new(move |date| date.day() == day || left(date) == back),
        ),
        3 => (
            format!("{day}W,L MONTH ?"),
            Box::new(move |date| nearest(date, day) || left(date) == 0),
        ),
        4 => (
            format!("L-{back}W MONTH ?"),
            Box::new(move |date| nearest(date, (date.day() + left(date)).saturating_sub(back))),
        ),
        5 => (
            format!("? MONTH {named}L"),
            Box::new(move |date| weekday(date) == named && left(date) < 7),
        ),
        _ => (
            format!("? MONTH {named}#{week}"),
            Box::new(move |date| weekday(date) == named && date.day().div_ceil(7) == week),
        ),
    }
}

#[test]
fn days_agree_with_checking_each_date() {
    let mut random = Rng::with_seed(2);
    for _ in 0..400 {
        let ((days, picks), (month, months)) = (day_fields(&mut random), field(&mut random, 1, 12));
        let schedule: Schedule =
            format!("0 0 12 {}", days.replace("MONTH", &month)).parse().unwrap();
        let start = at("1960-01-01T00:00:00Z") + Days::new(random.u64(0..60_000));
        let dates = start.date_naive().iter_days().take(800);
        let expected: Vec<_> =
            dates.filter(|date| months.contains(&date.month()) && picks(*date)).collect();
        let found = schedule.preview(&Zone::utc(), start, start);
        let found = found.take(801).take_while(|at| *at < start + Days::new(800));
        assert_eq!(found.map(|at| at.date_naive()).collect::<Vec<_>>(), expected, "{schedule}");
    }
}

#[test]
fn any_text_is_refused_in_one_line_or_round_trips() {
    let seeds = [
        "0 0/5 22-2 L-3W,15W JAN-MAR/2 ? 2027-2030",
        "0 0 9 ? * 6L,MON#2",
        "0 0 9 * * 1-5",
        "*/5 9 1,15 * 5-7",
        "@daily",
        "once",
        "every 1h30m",
        "every 2 months",
        "every 15m from 09:00:30 to 17:00 on MON-FRI",
        "2027-12-24..2027-12-31, 2028-01-01",
        "every year 12-24..01-02",
        "SAT,SUN; days 1,L",
        "22:00-24:00",
        "cron * * 0-7 ? * *",
    ];
    let pieces = [
        "",
        "",
        " ",
        " - ",
        ",",
        "-",
        "/",
        "*",
        "?",
        "#",
        "L",
        "W",
        ":",
        "..",
        ";",
        "@",
        "0",
        "1",
        "7",
        "31",
        "60",
        "4294967296",
        "99999999999999999999",
        "SUN",
        " on ",
        " to ",
        "é",
        "İ",
        "\n",
        "\0",
        "\u{2003}",
        "٣",
    ];
    let zone: Zone = "Australia/Lord_Howe".parse().unwrap();
    let start: DateTime<Utc> = at("2027-04-03T14:45:00Z");
    let mut random = Rng::with_seed(3);
    let (mut schedules, mut calendars) = (0, 0);
    for _ in 0..30_000 {
        let mut text: Vec<char> = pick(&mut random, &seeds).chars().collect();
        for _ in 0..random.u32(1..4) {
            let from = random.usize(..=text.len());
            let to = text.len().min(from + random.usize(..3));
            text.splice(from..to, pick(&mut random, &pieces).chars());
        }
        let text: String = text.into_iter().collect();
        match text.parse::<Schedule>() {
            Ok(schedule) => {
                schedules += 1;
                assert_eq!(schedule.to_string().parse().as_ref(), Ok(&schedule), "{text:?}");
                let times = schedule.preview(&zone, start, start).take(3);
                assert!(std::iter::once(start).chain(times).is_sorted_by(|a, b| a < b), "{text:?}");
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{text:?}"),
        }
        match text.parse::<Calendar>() {
            Ok(calendar) => {
                calendars += 1;
                assert_eq!(Calendar::from_rules(calendar.rules()), Ok(calendar), "{text:?}");
            }
            Err(error) => assert!(!error.to_string().contains(char::is_control), "{text:?}"),
        }
    }
    assert!(schedules > 500 && calendars > 250, "{schedules} and {calendars} were valid");
}
