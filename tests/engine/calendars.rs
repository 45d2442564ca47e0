//! Calendars as stored rows.

use quartzite::{Calendar, Job, Outcome, Trigger};

use crate::support::{Db, World, assert_fails};

on_every_database!(
    rows_of_one_name_combine_and_a_change_takes_effect_at_once,
    a_calendar_that_excludes_every_time_is_reported_and_leaves_a_pause,
    a_declared_calendar_keeps_an_operators_rules,
    a_calendar_in_use_cannot_be_removed,
);

const DAY: i64 = 86_400;

fn calendar(text: &str) -> Calendar {
    text.parse().unwrap()
}

fn daily(name: &str) -> Trigger {
    Trigger::new(name, "@daily").unwrap().calendar("off")
}

fn rows_of_one_name_combine_and_a_change_takes_effect_at_once(db: &Db) {
    let world = World::new(db);
    world.store_calendar("off", calendar("SAT,SUN; 2031-03-04")).unwrap();
    assert_eq!(db.count("quartzite_calendars"), 2);
    world.declare(Job::new("ok"), daily("t")).unwrap();
    world.run(1);
    assert_eq!(world.next("t"), Some(2 * DAY));

    db.sql("INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES ('off ', 'wed')");
    world.run(0);
    assert_eq!(db.cell("t", "next_fire_time"), World::millis(3 * DAY).to_string());
    db.sql("DELETE FROM quartzite_calendars WHERE excludes LIKE '2031%'");
    world.run(7 * DAY as u64);
    assert_eq!(world.starts("t"), [0, 1, 3, 4, 7].map(|day| day * DAY));
    assert_eq!(world.scheduled("t", Outcome::Skipped), [0; 0]);

    world.store_calendar("off", calendar("TUE")).unwrap();
    assert_eq!(db.cell("t", "next_fire_time"), World::millis(9 * DAY).to_string());
    assert_eq!(world.calendar("off").unwrap(), Some(calendar("TUE")));
}

fn a_calendar_that_excludes_every_time_is_reported_and_leaves_a_pause(db: &Db) {
    let world = World::new(db);
    world.store_calendar("off", calendar("SUN")).unwrap();
    for name in ["paused", "live"] {
        world.declare(Job::new("ok"), daily(name)).unwrap();
    }
    world.pause_trigger("paused").unwrap();
    world.store_calendar("off", calendar("MON-SUN")).unwrap();
    let reason = "it never fires: its calendar excludes every one of its times";
    assert_eq!(db.cell("paused", "trigger_state, error"), format!("PAUSED|{reason}"));
    assert_eq!(db.cell("live", "trigger_state, error"), format!("ERROR|{reason}"));
    assert_fails(world.declare(Job::new("ok"), daily("new")), reason);

    world.store_calendar("off", calendar("SAT")).unwrap();
    assert_eq!(
        db.rows("SELECT trigger_state, error FROM quartzite_triggers ORDER BY trigger_name"),
        ["WAITING|", "PAUSED|"]
    );
}

fn a_declared_calendar_keeps_an_operators_rules(db: &Db) {
    let store = db.open();
    let rules = || db.rows("SELECT excludes FROM quartzite_calendars ORDER BY 1");
    store.declare_calendar("off", calendar("2031-01-01; 2031-02-02; 2031-03-03")).unwrap();
    db.sql("UPDATE quartzite_calendars SET excludes = '2031-09-09' WHERE excludes = '2031-02-02'");
    store.declare_calendar("off", calendar("2031-01-01; 2031-02-02; 2031-03-03")).unwrap();
    assert_eq!(rules(), ["2031-01-01", "2031-03-03", "2031-09-09"]);
    store.declare_calendar("off", calendar("2031-01-01; 2031-02-02; 2031-04-04")).unwrap();
    assert_eq!(rules(), ["2031-01-01", "2031-04-04", "2031-09-09"]);
}

fn a_calendar_in_use_cannot_be_removed(db: &Db) {
    let store = db.open();
    store.store_calendar("off", calendar("SUN")).unwrap();
    store.declare(Job::new("ok"), daily("t")).unwrap();
    assert_fails(store.remove_calendar("off"), "trigger t still uses it");
    assert_eq!(store.calendar_names().unwrap(), ["off"]);
    store.remove_trigger("t").unwrap();
    assert!(store.remove_calendar("off").unwrap());
    assert_eq!(store.calendar("off").unwrap(), None);
}
