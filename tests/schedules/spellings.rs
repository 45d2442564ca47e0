//! Phrases, `CRON_TZ=`, and other systems' spellings.

use quartzite::{Schedule, Trigger, Zone};

use crate::text::{check_refusals, check_spellings};
use crate::{at, next};

#[test]
fn phrase_is_the_cron_that_it_reads_as() {
    check_spellings::<Schedule>(&[
        ("Hourly", "@hourly"),
        ("daily", "@daily"),
        ("quarterly", "0 0 1 1,4,7,10 *"),
        ("every day at 9am", "0 9 * * *"),
        ("Daily at 12 AM", "0 0 * * *"),
        ("each day at 12:30 p.m.", "30 12 * * *"),
        ("every monday at 09:00", "0 9 * * MON"),
        ("every sunday", "0 0 * * SUN"),
        ("every weekday at 18:30", "30 18 * * MON-FRI"),
        ("weekends at noon", "0 12 * * SAT,SUN"),
        ("on Mondays, Wednesdays and Saturdays at 9am and 5pm", "0 9,17 * * MON,WED,SAT"),
        ("every sunday to thursday at 7:05", "5 7 * * MON-THU,SUN"),
        ("at 9pm every friday", "0 21 * * FRI"),
        ("weekly on tue at 02:00:30", "30 0 2 ? * TUE"),
        ("every month on the 1st and 15th at 6am", "0 6 1,15 * *"),
        ("monthly on the last day at 23:00", "0 23 L * *"),
        ("every 30m from 9am to 5pm", "every 30m from 09:00 to 17:00"),
    ]);
}

#[test]
fn phrase_with_two_readings_is_refused() {
    check_refusals::<Schedule>(&[
        ("weekly", "Sunday in cron and Monday in systemd"),
        ("every day at 9", "a time such as 9am"),
        ("every day at 13pm", "`13pm`"),
        ("every day at", "time of day"),
        ("every day at 9am and 5:30pm", "a trigger for each"),
        ("every 2 days at 9am", "cron for a set time"),
    ]);
}

#[test]
fn zone_in_the_text_is_the_zone_of_the_times() {
    check_spellings::<Schedule>(&[
        ("tz = \"europe/berlin\"  every day at 9am", "CRON_TZ=Europe/Berlin 0 9 * * *"),
        ("cron_tz=UTC every 1 day spread 60m", "CRON_TZ=UTC every 1 day spread 1h"),
    ]);
    check_refusals::<Schedule>(&[
        ("CRON_TZ=EST 0 9 * * *", "America/New_York"),
        ("CRON_TZ=Europe/Berlin", "empty"),
        ("TZ=Europe/Berlin once", "takes no zone"),
    ]);
    let (text, after) = ("CRON_TZ=Asia/Tokyo 0 9 * * *", "2027-01-01T12:00:00Z");
    assert_eq!(next(text, "UTC", after, 1), [at("2027-01-02T00:00:00Z")]);

    let mut trigger = Trigger::new("t", text).unwrap();
    assert_eq!(trigger.time_zone, "Asia/Tokyo");
    assert!(trigger.clone().time_zone("asia/tokyo").is_ok());
    assert!(trigger.clone().time_zone(Zone::utc()).is_err());
    // A row that SQL inserts has the column's default.
    trigger.time_zone = "UTC".into();
    assert_eq!(trigger.preview(None, at(after)).unwrap().next(), Some(at("2027-01-02T00:00:00Z")));
    trigger.time_zone = "Europe/Berlin".into();
    let error = trigger.preview(None, at(after)).err().unwrap().to_string();
    assert!(error.contains("CRON_TZ=Asia/Tokyo, but the time zone is Europe/Berlin"), "{error}");
}

#[test]
fn another_systems_spelling_is_refused_with_its_name_and_ours() {
    check_refusals::<Schedule>(&[
        ("cron(0 12 ? * 2-6 *)", "AWS EventBridge; write `0 0 12 ? * 2-6 *`"),
        ("15 10 * * ? *", "AWS EventBridge; write `0 15 10 * * ? *`"),
        ("rate(5 minutes)", "AWS EventBridge; write `every 5m`"),
        ("rate(2 days)", "write `every 48h`"),
        ("at(2027-01-01T09:00:00)", "AWS EventBridge; write `once`"),
        ("PT5M", "ISO 8601 duration; write `every 5m`"),
        ("R/PT1H30M", "write `every 1h30m`"),
        ("P1M", "write `every 1mo`"),
        ("R5/PT1H", "ISO 8601 duration; write it as cron"),
        ("OnCalendar=Mon..Fri *-*-* 09:00:00", "OnCalendar; write `00 00 09 ? * MON-FRI`"),
        ("*:0/15", "OnCalendar; write `0 0/15 * * * ?`"),
        ("2027-*-01 06:30", "write `0 30 06 01 * ? 2027`"),
        ("OnCalendar=weekly", "write `0 0 * * MON`"),
        ("Sat *-*-1..7 18:00", "OnCalendar; write it as cron"),
        ("RRULE:FREQ=WEEKLY;BYDAY=MO,FR;BYHOUR=9;BYMINUTE=0", "RRULE; write `0 0 9 ? * MON,FRI`"),
        ("FREQ=MONTHLY;BYDAY=-1FR;BYHOUR=9;BYMINUTE=5", "write `0 5 9 ? * FRIL`"),
        ("FREQ=HOURLY;INTERVAL=6", "write `every 6h`"),
        ("FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;BYHOUR=9;BYMINUTE=0", "RRULE; write it as cron"),
        ("FREQ=DAILY;COUNT=3", "RRULE; write it as cron"),
    ]);
}
