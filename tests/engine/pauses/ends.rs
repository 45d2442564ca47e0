//! Pauses that end by themselves.

use quartzite::{Job, MisfirePolicy, Pause, Scope, Trigger, TriggerStatus};

use super::routes::{ROUTES, scopes_over, trigger};
use crate::support::{Db, World, secs};

on_every_database!(
    a_pause_of_any_scope_ends_on_time,
    an_end_lifts_no_other_pause,
    an_end_that_passes_while_no_scheduler_runs_counts_from_that_moment,
    of_two_ends_that_pass_unseen_the_later_counts,
);

fn a_pause_of_any_scope_ends_on_time(db: &Db) {
    let world = World::new(db);
    let mut now = 0;
    for route in ROUTES {
        for place in 0..5 {
            let name = format!("t{now}");
            world
                .schedule(Job::new("ok"), Trigger::once(name.as_str(), world.now() + secs(1)))
                .unwrap();
            route.pause_with(
                db,
                &world,
                &scopes_over(&name)[place],
                None,
                Some(World::millis(now + 7)),
            );
            world.run(10);
            assert_eq!(world.starts(&name), [now + 7], "{route:?}, scope {place}");
            now += 10;
        }
    }
    assert_eq!(db.count("quartzite_pauses"), 0);
    assert_eq!(
        db.count(
            "quartzite_changes WHERE action = 'resume' AND source = 'scheduler' AND actor IS NULL"
        ),
        10
    );
}

fn an_end_lifts_no_other_pause(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 1s");
    world.pause(Pause::new(trigger("t")).lasting(secs(5))).unwrap();
    world.pause(Pause::new(Scope::All).lasting(secs(10))).unwrap();
    world.run(7);
    world.pause(Pause::new(trigger("t")).lasting(secs(8))).unwrap();
    world.run(8);
    assert_eq!(world.starts("t"), [15]);
}

fn an_end_that_passes_while_no_scheduler_runs_counts_from_that_moment(db: &Db) {
    let world = World::new(db);
    for (name, scope) in [("own", trigger("own")), ("inherited", Scope::All)] {
        world.declare(Job::new("ok"), Trigger::new(name, "every 1h").unwrap()).unwrap();
        world.pause(Pause::new(scope).lasting(secs(100))).unwrap();
    }
    let world = world.restart(db, secs(600));
    for name in ["own", "inherited"] {
        assert_eq!(world.trigger_status(name).unwrap(), TriggerStatus::Normal);
    }
    assert_eq!(world.pauses_in(&Scope::All, 9).unwrap(), []);
    world.run(0);
    assert_eq!((world.starts("own"), world.starts("inherited")), (vec![600], vec![600]));
    let ends = db.rows("SELECT change_time FROM quartzite_changes WHERE action = 'resume'");
    assert_eq!(ends, vec![World::millis(100).to_string(); 2]);
}

fn of_two_ends_that_pass_unseen_the_later_counts(db: &Db) {
    let world = World::new(db);
    for (name, own_end, groups_end) in [("a", 50, 101), ("b", 101, 50)] {
        let skipping =
            Trigger::new((name, name), "every 100s").unwrap().misfire_policy(MisfirePolicy::Skip);
        world
            .declare(Job::new(name).handler("ok"), skipping.start_time(world.now() + secs(100)))
            .unwrap();
        world
            .pause(Pause::new(Scope::Trigger((name, name).into())).lasting(secs(own_end)))
            .unwrap();
        world.pause(Pause::new(Scope::trigger_group(name)).lasting(secs(groups_end))).unwrap();
    }
    let world = world.restart(db, secs(102));
    world.run(0);
    assert_eq!([db.outcomes("a"), db.outcomes("b")], [["SKIPPED"]; 2]);
}
