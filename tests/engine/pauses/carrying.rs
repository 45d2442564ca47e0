//! Pauses through a migration and a copy.

use quartzite::testing::ManualClock;
use quartzite::{ChangeQuery, JobStore, Pause, Resume, Scope};

use super::routes::trigger;
use crate::formats::load_format_1;
use crate::support::{Db, World, secs, t0};

on_every_database!(
    a_migration_tells_own_pauses_from_inherited_ones_and_keeps_a_resumed_row_firing,
    a_copy_keeps_the_pauses_what_was_let_through_and_the_record,
);

fn a_migration_tells_own_pauses_from_inherited_ones_and_keeps_a_resumed_row_firing(db: &Db) {
    load_format_1(db);
    db.sql(&format!(
        "INSERT INTO quartzite_jobs (job_name, handler) VALUES ('own', 'ok'), ('inherited', 'ok'), ('resumed', 'ok');
         INSERT INTO quartzite_triggers (trigger_group, trigger_name, job_name, schedule, start_time, next_fire_time)
         SELECT CASE job_name WHEN 'own' THEN 'free' ELSE 'held' END, job_name, job_name, 'every 1h', {start}, {start}
         FROM quartzite_jobs WHERE job_name IN ('own', 'inherited', 'resumed');
         INSERT INTO quartzite_pauses (scope, name) VALUES ('trigger_group', 'held')",
        start = World::millis(100)
    ));
    db.set("own", "trigger_state = 'PAUSED'");
    db.set("resumed", "trigger_state = 'WAITING'");
    let world =
        World::on(db, ManualClock::new(t0() + secs(100)), JobStore::options(), |builder| builder);
    let runs = || {
        world.run(1);
        ["own", "inherited", "resumed"].map(|job| db.outcomes(job).len())
    };
    assert_eq!((runs(), db.count("quartzite_changes")), ([0, 0, 1], 0));
    world.pause(Scope::All).unwrap();
    assert_eq!(db.state("resumed"), "PAUSED");
    world.resume(Scope::All).unwrap();
    assert_eq!((runs(), db.state("resumed").as_str()), ([0, 0, 1], "WAITING"));
    world.resume(Scope::trigger_group("held")).unwrap();
    assert_eq!(runs(), [0, 1, 1]);
    assert!(world.resume_trigger(("free", "own")).unwrap());
    assert_eq!(runs(), [1, 1, 1]);
}

fn a_copy_keeps_the_pauses_what_was_let_through_and_the_record(db: &Db) {
    let (first, last) = (&Db::sqlite(""), &Db::sqlite(""));
    let world = World::new(first);
    for name in ["own", "inherited", "through"] {
        world.add(name, "every 1h");
    }
    let ops = world.acting_as("ops");
    ops.pause(Pause::new(trigger("own")).reason("a bug").lasting(secs(20))).unwrap();
    ops.pause(Pause::new(Scope::Job("ok".into())).reason("an outage").lasting(secs(10))).unwrap();
    // The trigger is let through an id that no row has any more, and that must not be used again.
    ops.pause(Scope::All).unwrap();
    ops.lift(Resume::new(trigger("through")).force()).unwrap();
    ops.resume(Scope::All).unwrap();
    world.copy_to(&db.open(), |_, _| ()).unwrap();
    db.open().copy_to(&last.open(), |_, _| ()).unwrap();

    let contents = |store: &JobStore| {
        (store.pauses_in(&Scope::All, 9).unwrap(), store.changes(&ChangeQuery::new()).unwrap())
    };
    for copy in [db, last] {
        let copied = World::new(copy);
        assert_eq!(contents(&copied), contents(&world));
        let ids = "SELECT pause_id FROM quartzite_pauses";
        assert_eq!(copy.rows(ids), first.rows(ids));
        copied.pause(Pause::new(Scope::All).lasting(secs(5))).unwrap();
        copied.run(30);
        assert_eq!(
            ["through", "inherited", "own"].map(|name| copied.starts(name)),
            [[5], [10], [20]]
        );
    }
}
