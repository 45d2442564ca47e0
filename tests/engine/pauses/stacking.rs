//! Only its own resume lifts a pause.

use quartzite::{IfExists, Job, Pause, Resume, Scope, Trigger};

use super::routes::{ROUTES, record, scopes_over, trigger};
use crate::support::{Db, World, secs};

on_every_database!(
    a_trigger_is_paused_until_the_last_of_its_pauses_is_lifted_in_any_order,
    a_jobs_pause_catches_later_triggers_and_outlasts_the_job,
    a_resume_of_what_is_not_paused_in_that_way_changes_nothing_and_says_what_is,
    a_forced_resume_lets_one_trigger_through_until_the_next_pause,
    a_paused_trigger_that_a_declaration_drops_is_kept_paused,
    a_replaced_trigger_keeps_its_pause_and_its_terms,
);

fn a_trigger_is_paused_until_the_last_of_its_pauses_is_lifted_in_any_order(db: &Db) {
    let store = db.open();
    store.declare(Job::new("ok"), Trigger::new("t", "@yearly").unwrap()).unwrap();
    let scopes = scopes_over("t");
    let pairs = scopes.iter().flat_map(|a| scopes.iter().map(move |b| (a, b)));
    for (first, second) in pairs.filter(|(a, b)| a != b) {
        for (lifted, left) in [(first, second), (second, first)] {
            for (pausing, resuming) in ROUTES.into_iter().flat_map(|a| ROUTES.map(|b| (a, b))) {
                let case =
                    format!("{first}, {second} by {pausing:?}; lift {lifted} by {resuming:?}");
                pausing.pause(db, &store, first);
                pausing.pause(db, &store, second);
                resuming.resume(db, &store, lifted);
                let pauses = store.trigger("t").unwrap().unwrap().pauses;
                assert_eq!(
                    Vec::from_iter(pauses.iter().map(|pause| &pause.scope)),
                    [left],
                    "{case}"
                );
                assert_eq!(db.state("t"), "PAUSED", "{case}");
                resuming.resume(db, &store, left);
                assert_eq!(db.state("t"), "WAITING", "{case}");
            }
        }
    }
}

fn a_jobs_pause_catches_later_triggers_and_outlasts_the_job(db: &Db) {
    let world = World::new(db);
    for route in ROUTES {
        let key = ("billing", format!("{route:?}"));
        let (job, scope) = (
            Job::new((key.0, key.1.as_str())).handler("ok"),
            Scope::Job((key.0, key.1.as_str()).into()),
        );
        world.declare_job(job.clone()).unwrap();
        route.pause(db, &world, &scope);
        world.remove_job(job.key.clone()).unwrap();
        world.add_for(job, &format!("{route:?} 1"), "once");
        db.sql(&format!(
            "INSERT INTO quartzite_triggers (trigger_name, job_group, job_name, schedule) VALUES ('{route:?} 2', 'billing', '{route:?}', 'once')"
        ));
        assert_eq!(db.count("quartzite_triggers WHERE trigger_state = 'PAUSED'"), 2);
        world.run(60);
        assert!(db.outcomes(&key.1).is_empty());
        route.resume(db, &world, &scope);
        world.run(1);
        assert_eq!(db.outcomes(&key.1), ["SUCCEEDED"; 2]);
    }
}

fn a_resume_of_what_is_not_paused_in_that_way_changes_nothing_and_says_what_is(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 1s");
    for paused in scopes_over("t") {
        world.pause(Pause::new(paused.clone()).reason("why")).unwrap();
        let before = record(db);
        for other in scopes_over("t").into_iter().filter(|other| *other != paused) {
            ROUTES.iter().for_each(|route| route.resume(db, &world, &other));
            let answer = world.lift(other.clone()).unwrap();
            assert_eq!((answer.lifted, answer.triggers, answer.still_paused), (0, 0, 1), "{other}");
            let left = answer.pauses.iter().map(|pause| (&pause.scope, pause.reason.as_deref()));
            assert_eq!(Vec::from_iter(left), [(&paused, Some("why"))], "{other}");
        }
        world.run(5);
        assert_eq!((record(db), world.starts("t")), (before, vec![]));
        world
            .transaction(|changes| {
                changes.resume(paused.clone()).and_then(|_| changes.reschedule("t", "@yearly"))
            })
            .unwrap();
    }
}

fn a_forced_resume_lets_one_trigger_through_until_the_next_pause(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 10s");
    world.add("other", "every 10s");
    for route in ROUTES {
        let before = world.starts("t").len();
        scopes_over("t").iter().for_each(|scope| route.pause(db, &world, scope));
        let answer = world.lift(Resume::new(trigger("t")).force()).unwrap();
        assert_eq!((answer.lifted, answer.triggers, answer.still_paused), (1, 1, 0));
        db.set("t", "priority = priority + 1");
        world.run(1);
        route.pause(db, &world, &Scope::All);
        world.run(60);
        assert_eq!((world.starts("t").len(), world.starts("other")), (before + 1, vec![]));
    }
}

fn a_paused_trigger_that_a_declaration_drops_is_kept_paused(db: &Db) {
    let world = World::new(db);
    let new_version = || world.declare_group("g", []).unwrap();
    let scope = Scope::Trigger(("g", "t").into());
    for route in ROUTES {
        let every_second = Trigger::new("t", "every 1s").unwrap().start_time(world.now() + secs(1));
        let old_version =
            || world.declare_group("g", [(Job::new("ok"), every_second.clone())]).unwrap();
        old_version();
        route.pause(db, &world, &scope);
        for _ in 0..2 {
            assert_eq!((new_version(), old_version(), new_version()), (0, 0, 0));
            world.run(5);
        }
        assert_eq!((db.state("t").as_str(), db.count("quartzite_runs")), ("PAUSED", 0));
        let removed = world.transaction(|changes| {
            changes.resume(scope.clone()).and_then(|_| changes.declare_group("g", []))
        });
        assert_eq!(removed.unwrap(), 1);
    }
}

fn a_replaced_trigger_keeps_its_pause_and_its_terms(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 10s");
    world
        .acting_as("ops")
        .pause(Pause::new(trigger("t")).reason("a bug").lasting(secs(45)))
        .unwrap();
    let pauses = || world.trigger("t").unwrap().unwrap().pauses;
    let before = pauses();
    world.run(5);
    world.store_trigger(Trigger::new("t", "once").unwrap().job("ok"), IfExists::Replace).unwrap();
    assert_eq!(pauses(), before);
    world.run(60);
    assert_eq!(world.starts("t"), [45]);
}
