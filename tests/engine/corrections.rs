//! Next times that were computed with a clock that was ahead, or with other rules for the zones.

use std::sync::mpsc::channel;

use quartzite::chrono::TimeDelta;
use quartzite::testing::ManualClock;
use quartzite::{Job, JobStore, MisfirePolicy, Outcome, RunQuery, Trigger};

use crate::support::{Db, PATIENCE, World, eventually, secs, t0};

on_every_database!(
    a_running_scheduler_plans_again_when_its_clock_is_corrected,
    a_restart_with_the_right_clock_plans_again,
    what_was_added_or_edited_under_the_wrong_clock_starts_from_the_right_one,
    a_retry_that_was_queued_under_the_wrong_clock_waits_only_its_delay,
    a_run_that_fails_after_the_correction_is_retried_by_the_right_clock,
    a_time_that_an_operator_set_outlasts_a_correction,
    clearing_the_next_time_cures_a_trigger_that_fired_in_the_future,
    a_resume_under_the_wrong_clock_drops_no_time_that_is_still_to_come,
    a_step_back_of_under_three_hours_fires_nothing_twice,
    new_zone_rules_move_the_next_times_that_were_computed,
    a_time_of_the_old_zone_rules_that_is_due_at_the_start_does_not_fire_the_day_twice,
);

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const YEAR: i64 = 365 * DAY;

fn set_clock(world: &World, seconds: i64) {
    world.clock.set(t0() + TimeDelta::seconds(seconds));
}

fn world_at(db: &Db, seconds: i64) -> World {
    let clock = ManualClock::new(t0() + TimeDelta::seconds(seconds));
    World::on(db, clock, JobStore::options(), |builder| builder)
}

/// The scheduler looks for a correction in a sweep, which the manual clock does not wait for.
#[track_caller]
fn wait_for_next(db: &Db, trigger: &str, seconds: i64) {
    let wanted = World::millis(seconds).to_string();
    eventually(&format!("{trigger} is planned again"), || {
        db.cell(trigger, "next_fire_time") == wanted
    });
}

/// Three triggers that have run for ten minutes, and then for two with the clock a year ahead.
fn misled(db: &Db) -> World {
    let world = World::new(db);
    world.add("daily", "0 9 * * *");
    world.add("interval", "every 7m");
    world.add("spent", "once");
    world.run(600);
    set_clock(&world, YEAR);
    world.run(120);
    assert_eq!(world.next("daily"), Some(YEAR + 9 * HOUR));
    world
}

/// The clock has been set to 1,000 seconds.
fn assert_cured(db: &Db, world: &World) {
    wait_for_next(db, "daily", 9 * HOUR);
    wait_for_next(db, "interval", 1260);
    let before = world.starts("interval").len();
    world.run(700);
    assert_eq!(world.starts("interval")[before..], [1260, 1680]);
    assert_eq!(world.starts("spent"), [0]);
    assert_eq!(world.health().unwrap().problems, []);
}

fn a_running_scheduler_plans_again_when_its_clock_is_corrected(db: &Db) {
    let world = misled(db);
    set_clock(&world, 1000);
    assert_cured(db, &world);
}

fn a_restart_with_the_right_clock_plans_again(db: &Db) {
    drop(misled(db));
    let world = world_at(db, 1000);
    world.run(0);
    assert_cured(db, &world);
}

fn what_was_added_or_edited_under_the_wrong_clock_starts_from_the_right_one(db: &Db) {
    let world = World::new(db);
    world.add("edited", "@yearly");
    world.run(0);
    set_clock(&world, YEAR);
    world.edit_trigger("edited", |trigger| trigger.schedule = "0 8 * * *".into()).unwrap();
    world.add("daily", "0 9 * * *");
    world.add("interval", "every 7m");
    db.sql("INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('by_sql', 'ok', '0 10 * * *')");
    let start = t0() + TimeDelta::seconds(2 * YEAR);
    world
        .declare(Job::new("ok"), Trigger::new("later", "@daily").unwrap().start_time(start))
        .unwrap();
    world.run(1);

    set_clock(&world, 1000);
    wait_for_next(db, "edited", 8 * HOUR);
    wait_for_next(db, "daily", 9 * HOUR);
    wait_for_next(db, "by_sql", 10 * HOUR);
    wait_for_next(db, "interval", 1420);
    world.run(0);
    assert_eq!(world.starts("interval"), [YEAR, 1000]);
    assert_eq!(world.next("later"), Some(2 * YEAR));
}

fn retrying(handler: &str) -> Job {
    Job::new(handler).max_retries(1).retry_delay(secs(100))
}

/// With its jitter, the retry is due 100 to 125 seconds after the clock was set to 1,000.
fn wait_for_retry(db: &Db) {
    let (first, last) = (World::millis(1100), World::millis(1125));
    let retry = format!("quartzite_runs WHERE attempt = 2 AND due_time BETWEEN {first} AND {last}");
    eventually("the retry is due by the right clock", || db.count(&retry) == 1);
}

fn a_retry_that_was_queued_under_the_wrong_clock_waits_only_its_delay(db: &Db) {
    let world = world_at(db, YEAR);
    world.add_for(retrying("fail"), "t", "once");
    world.run(1);
    set_clock(&world, 1000);
    wait_for_retry(db);
    world.run(125);
    assert_eq!(db.outcomes("fail"), ["FAILED"; 2]);
}

fn a_run_that_fails_after_the_correction_is_retried_by_the_right_clock(db: &Db) {
    let (go_on, told) = channel::<()>();
    let told = parking_lot::Mutex::new(told);
    let world = World::with(db, |builder| {
        builder.handler("slow", move |_| {
            Err(format!("{:?}", told.lock().recv_timeout(PATIENCE)).into())
        })
    });
    set_clock(&world, YEAR);
    world.add_for(retrying("slow"), "t", "once");
    world.start().unwrap();
    eventually("it runs", || db.outcomes("slow") == ["RUNNING"]);
    set_clock(&world, 1000);
    drop(go_on);
    wait_for_retry(db);
}

fn a_time_that_an_operator_set_outlasts_a_correction(db: &Db) {
    drop(misled(db));
    db.set("daily", &format!("next_fire_time = {}", World::millis(2000)));
    let world = world_at(db, 1000);
    world.run(0);
    wait_for_next(db, "interval", 1260);
    assert_eq!(world.next("daily"), Some(2000));
    world.run(1000);
    assert_eq!(world.starts("daily"), [YEAR, 2000]);
    assert_eq!(world.next("daily"), Some(9 * HOUR));
}

fn clearing_the_next_time_cures_a_trigger_that_fired_in_the_future(db: &Db) {
    drop(misled(db));
    db.set("daily", "next_fire_time = NULL");
    db.set("interval", "schedule = '30 * * * *'");
    // No scheduler runs, so only the edits can have done it.
    let world = world_at(db, 1000);
    assert_eq!([world.next("daily"), world.next("interval")], [Some(9 * HOUR), Some(1800)]);
}

fn a_resume_under_the_wrong_clock_drops_no_time_that_is_still_to_come(db: &Db) {
    let world = World::new(db);
    for (name, schedule) in [("due", "10 * * * *"), ("not_due", "30 * * * *")] {
        let trigger = Trigger::new(name, schedule).unwrap().misfire_policy(MisfirePolicy::Skip);
        world.declare(Job::new("ok"), trigger).unwrap();
        world.pause_trigger(name).unwrap();
    }
    set_clock(&world, YEAR);
    for name in ["due", "not_due"] {
        world.resume_trigger(name).unwrap();
    }
    set_clock(&world, 1000);
    world.run(0);
    eventually("the correction has been dealt with", || {
        db.count(&format!("quartzite_triggers WHERE resumed_time > {}", World::millis(1000))) == 0
    });
    world.run(3600);
    assert_eq!([world.starts("due"), world.starts("not_due")], [[4200], [1800]]);
}

fn a_step_back_of_under_three_hours_fires_nothing_twice(db: &Db) {
    let world = World::new(db);
    world.add("cron", "0 * * * *");
    world.add("interval", "every 1h");
    world.run(3 * HOUR as u64);
    drop(world);
    let world = world_at(db, 1);
    world.run(0);
    db.set("cron", "next_fire_time = NULL");
    world.run(4 * HOUR as u64);
    for name in ["cron", "interval"] {
        assert_eq!(world.starts(name), [0, 1, 2, 3, 4].map(|hour| hour * HOUR));
    }
}

/// Leaves triggers as a build would whose rules put Berlin's clocks this many minutes further ahead.
fn planned_by_other_rules(db: &Db, triggers: &[(&str, &str, i64)]) {
    let world = World::new(db);
    for (name, schedule, _) in triggers {
        let trigger = Trigger::new(*name, *schedule).unwrap().time_zone("Europe/Berlin").unwrap();
        world.declare(Job::new("ok"), trigger).unwrap();
    }
    world.run(0);
    eventually("the rules are recorded", || {
        db.count("quartzite_meta WHERE name = 'zone rules'") == 1
    });
    world.run(0);
    drop(world);
    db.sql("UPDATE quartzite_meta SET value = '2001a' WHERE name = 'zone rules'");
    for (name, _, minutes) in triggers {
        // A write that raises the revision is the store's own, and no edit.
        let moved = format!("next_fire_time = next_fire_time - {minutes} * 60000");
        db.set(name, &format!("revision = revision + 1, {moved}"));
    }
}

fn new_zone_rules_move_the_next_times_that_were_computed(db: &Db) {
    let nine = "0 9 * * *";
    let moves = [("early", nine, 60), ("late", nine, -30), ("twice", "0,30 9 * * *", -60)];
    planned_by_other_rules(db, &[&moves[..], &[("given", nine, 0)]].concat());
    db.set("given", &format!("next_fire_time = {}", World::millis(9 * HOUR)));
    let world = World::new(db);
    world.run(0);
    moves.iter().for_each(|(name, ..)| wait_for_next(db, name, 8 * HOUR));
    world.run(DAY as u64);
    assert_eq!([world.starts("early"), world.starts("given")], [[8 * HOUR], [9 * HOUR]]);
    assert_eq!(db.count("quartzite_meta WHERE value = '2001a'"), 0);
}

fn a_time_of_the_old_zone_rules_that_is_due_at_the_start_does_not_fire_the_day_twice(db: &Db) {
    planned_by_other_rules(db, &[("t", "0 9 * * *", 60)]);
    // An older instance keeps this one from recording its rules, as in a rolling deploy.
    let older = world_at(db, 0);
    let _instance = older.register_instance("older", ["other"]).unwrap();
    let world = world_at(db, 7 * HOUR);
    world.run(2 * HOUR as u64);
    assert_eq!(world.starts("t"), [8 * HOUR]);
    assert_eq!(world.history(RunQuery::new().outcome(Outcome::Skipped)).len(), 0);
}
