//! The runs that a pause holds, and those that get through.

use quartzite::{Job, Pause, Scope};

use super::routes::{ROUTES, trigger};
use crate::support::{Db, World, secs};

on_every_database!(
    a_pause_holds_the_chain_that_its_trigger_began_until_the_resume,
    the_end_of_a_pause_releases_a_chained_run,
    removing_a_paused_trigger_cancels_the_chained_run_that_it_held,
    alarms_and_firings_by_hand_get_through,
);

/// `first` takes 10 seconds, and chains to `second`, which takes as long and chains to `ok`.
fn chain(db: &Db) -> World {
    let world = World::new(db);
    world.declare_job(Job::new("ok")).unwrap();
    world.declare_job(World::sleeper("second", 10).on_success("ok")).unwrap();
    world
}

fn begin(world: &World, name: &str) {
    world.add_for(World::sleeper("first", 10).on_success("second"), name, "once");
    world.run(15);
}

fn last_outcome(db: &Db) -> String {
    db.outcomes("ok").pop().unwrap()
}

fn a_pause_holds_the_chain_that_its_trigger_began_until_the_resume(db: &Db) {
    let world = chain(db);
    for route in ROUTES {
        for place in 0..5 {
            let name = format!("{route:?} {place}");
            let scopes = [
                trigger(&name),
                Scope::trigger_group("DEFAULT"),
                Scope::Job("first".into()),
                Scope::Job("ok".into()),
                Scope::All,
            ];
            begin(&world, &name);
            route.pause(db, &world, &scopes[place]);
            world.run(60);
            assert_eq!(last_outcome(db), "PENDING", "{name}");
            route.resume(db, &world, &scopes[place]);
            world.run(0);
            assert_eq!(last_outcome(db), "SUCCEEDED", "{name}");
        }
    }
    assert_eq!(db.outcomes("first").len(), 10);
}

fn the_end_of_a_pause_releases_a_chained_run(db: &Db) {
    let world = chain(db);
    for (name, scope) in [
        ("a", trigger("a")),
        ("b", Scope::trigger_group("DEFAULT")),
        ("c", Scope::Job("ok".into())),
    ] {
        begin(&world, name);
        world.pause(Pause::new(scope).lasting(secs(60))).unwrap();
        world.run(59);
        assert_eq!(last_outcome(db), "PENDING", "{name}");
        world.run(1);
        assert_eq!(last_outcome(db), "SUCCEEDED", "{name}");
    }
}

fn removing_a_paused_trigger_cancels_the_chained_run_that_it_held(db: &Db) {
    let world = chain(db);
    let removals: [&dyn Fn(); 2] =
        [&|| _ = world.remove_trigger("t").unwrap(), &|| db.sql("DELETE FROM quartzite_triggers")];
    for remove in removals {
        begin(&world, "t");
        world.pause_trigger("t").unwrap();
        world.run(60);
        remove();
        world.run(60);
    }
    assert_eq!(db.outcomes("ok"), ["CANCELLED"; 2]);
}

fn alarms_and_firings_by_hand_get_through(db: &Db) {
    let world = World::with(db, |builder| builder.failure_job("alarm"));
    world.declare_job(Job::new("alarm").handler("ok")).unwrap();
    world.declare_job(Job::new("ok")).unwrap();
    world.add_for(Job::new("fail").on_failure("ok"), "t", "@yearly");
    world.pause_trigger("t").unwrap();
    world.fire_trigger("t").unwrap();
    world.run(1);
    assert_eq!(
        db.outcomes("ok"),
        ["SUCCEEDED"],
        "a chain that began by hand under the pause goes on"
    );

    for scope in [Scope::All, Scope::Job("alarm".into()), Scope::Job("fail".into())] {
        world.pause(scope).unwrap();
    }
    world.fire_job("fail").unwrap();
    world.run(1);
    assert_eq!(db.outcomes("fail"), ["FAILED"; 2]);
    assert_eq!(db.outcomes("alarm"), ["SUCCEEDED"; 2]);
    assert_eq!(last_outcome(db), "PENDING", "a pause of the chained job itself holds it");
}
