//! What becomes of the times that came during a pause.

use quartzite::{Job, MisfirePolicy, Outcome, Resume, RunQuery, Scope, Trigger};

use super::routes::{ROUTES, scopes_over};
use crate::support::{Db, World, secs};

on_every_database!(
    skip_drops_a_paused_time_however_recent,
    a_resume_says_how_many_will_run_at_once,
    skip_missed_drops_those_that_would_run_at_once,
    a_later_misfire_is_not_blamed_on_the_pause,
    a_time_that_is_given_with_the_resume_is_not_dropped,
    a_trigger_that_is_moved_out_of_a_pause_drops_its_paused_time,
);

/// Adds a trigger that is due a second from now, and every hour after that.
fn add(world: &World, name: &str, policy: MisfirePolicy) {
    let trigger = Trigger::new(name, "every 1h").unwrap().start_time(world.now() + secs(1));
    world.declare(Job::new("ok"), trigger.misfire_policy(policy)).unwrap();
}

fn skipped(world: &World, name: &str) -> Vec<String> {
    let runs = world.history(RunQuery::new().trigger(name).outcome(Outcome::Skipped));
    runs.into_iter().filter_map(|run| run.error).collect()
}

fn skip_drops_a_paused_time_however_recent(db: &Db) {
    let world = World::new(db);
    for route in ROUTES {
        for place in 0..5 {
            let name = format!("{route:?} {place}");
            add(&world, &name, MisfirePolicy::Skip);
            route.pause(db, &world, &scopes_over(&name)[place]);
            world.run(1);
            route.resume(db, &world, &scopes_over(&name)[place]);
            world.run(1);
            assert_eq!(world.starts(&name), [0; 0], "{name}");
            let [words] = skipped(&world, &name).try_into().unwrap();
            assert!(words.starts_with("it was paused"), "{name}: {words}");
        }
    }
    world.run(3600);
    assert_eq!(db.count("quartzite_runs WHERE outcome = 'SUCCEEDED'"), 10);
}

/// Three of these triggers would run at once if all were resumed.
fn paused_for_hours(db: &Db) -> World {
    let world = World::new(db);
    for (name, policy) in [
        ("smart", MisfirePolicy::Smart),
        ("all", MisfirePolicy::FireAll),
        ("skip", MisfirePolicy::Skip),
        ("own", MisfirePolicy::Smart),
    ] {
        add(&world, name, policy);
    }
    world.add("once", "once");
    world.add("not due", "@yearly");
    world.pause_trigger("own").unwrap();
    world.pause(Scope::All).unwrap();
    world.run(9000);
    world
}

const STARTED: &str =
    "SELECT DISTINCT trigger_name FROM quartzite_runs WHERE started_time IS NOT NULL ORDER BY 1";

fn a_resume_says_how_many_will_run_at_once(db: &Db) {
    let world = paused_for_hours(db);
    let answer = world.lift(Scope::All).unwrap();
    assert_eq!(
        (answer.lifted, answer.triggers, answer.run_at_once, answer.still_paused),
        (1, 5, 3, 1)
    );
    world.run(0);
    assert_eq!(db.rows(STARTED), ["all", "once", "smart"]);
    assert!(skipped(&world, "smart")[0].starts_with("it was paused, and misfire policy smart"));
}

fn skip_missed_drops_those_that_would_run_at_once(db: &Db) {
    let world = paused_for_hours(db);
    let answer = world.lift(Resume::new(Scope::All).skip_missed()).unwrap();
    assert_eq!((answer.triggers, answer.run_at_once), (5, 0));
    world.run(0);
    assert_eq!(
        db.count("quartzite_runs WHERE outcome = 'SKIPPED' AND error LIKE 'it was paused%'"),
        4
    );
    assert_eq!((db.rows(STARTED), db.state("once").as_str()), (vec![], "COMPLETE"));
    world.run(1801);
    assert_eq!(["smart", "all", "skip"].map(|name| world.starts(name)), [[10_801]; 3]);
}

fn a_later_misfire_is_not_blamed_on_the_pause(db: &Db) {
    let world = paused_for_hours(db);
    world.resume(Scope::All).unwrap();
    world.run(1);
    let world = world.restart(db, secs(9000));
    world.run(0);
    for name in ["smart", "skip"] {
        assert!(
            skipped(&world, name)[1].starts_with("misfire policy"),
            "{:?}",
            skipped(&world, name)
        );
    }
}

fn a_time_that_is_given_with_the_resume_is_not_dropped(db: &Db) {
    let world = paused_for_hours(db);
    world.pause_trigger("skip").unwrap();
    world.resume(Scope::All).unwrap();
    db.set("skip", &format!("trigger_state = 'WAITING', next_fire_time = {}", World::millis(9000)));
    world.run(0);
    assert_eq!(world.starts("skip"), [9000]);
}

fn a_trigger_that_is_moved_out_of_a_pause_drops_its_paused_time(db: &Db) {
    let world = World::new(db);
    add(&world, "t", MisfirePolicy::Skip);
    world.pause(Scope::trigger_group("DEFAULT")).unwrap();
    world.run(1);
    db.set("t", "trigger_group = 'free'");
    world.run(0);
    assert_eq!(db.outcomes("ok"), ["SKIPPED"]);
}
