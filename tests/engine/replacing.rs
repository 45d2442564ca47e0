//! Storing a job or a trigger in place of one with the same key.

use quartzite::{IfExists, Job, Trigger};

use crate::support::{Db, World, assert_fails, secs, t0};

on_every_database!(
    the_same_definition_again_changes_nothing,
    a_replacement_with_the_same_times_keeps_its_place,
    a_replacement_with_other_times_begins_afresh,
    replacing_a_running_one_shot_keeps_its_retries,
);

fn trigger(name: &str, schedule: &str) -> Trigger {
    Trigger::new(name, schedule).unwrap().job("ok")
}

fn replace(world: &World, trigger: Trigger) {
    world.store_trigger(trigger, IfExists::Replace).unwrap();
}

fn the_same_definition_again_changes_nothing(db: &Db) {
    let world = World::new(db);
    let store_all = |data: &str| {
        let mut job = Job::new("fail").max_retries(1).retry_delay(secs(100));
        job.data = Some(data.into());
        world.store_job(job, IfExists::Replace).unwrap();
        world.store_job(Job::new("ok"), IfExists::Replace).unwrap();
        let mut weekly = trigger("weekly", "every 1 week");
        weekly.data = Some(data.into());
        let odd_time = t0() + std::time::Duration::from_nanos(1500);
        let others = [trigger("now", "once"), Trigger::once("at", odd_time).job("fail")];
        world.store_triggers(others.into_iter().chain([weekly]), IfExists::Replace).unwrap();
    };
    let tables = || {
        ["jobs", "triggers", "runs"]
            .map(|table| db.rows(&format!("SELECT * FROM quartzite_{table} ORDER BY 1")))
    };
    store_all(r#"{"a": 1, "b": 2}"#);
    world.run(10);
    let before = tables();
    store_all(r#"{"b":2,"a":1}"#);
    world.run(10);
    assert_eq!(tables(), before);
    world.run(200);
    assert_eq!([db.outcomes("ok"), db.outcomes("fail")], [["SUCCEEDED"; 2], ["FAILED"; 2]]);
}

fn a_replacement_with_the_same_times_keeps_its_place(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new("ok")).unwrap();
    for priority in [1, 2] {
        replace(&world, trigger("interval", "every 100s").priority(priority));
        replace(&world, Trigger::once("at", t0()).job("ok").priority(priority));
        world.run(60);
    }
    assert_eq!((world.starts("interval"), world.starts("at")), (vec![0, 100], vec![0]));
    assert_eq!(db.rows("SELECT priority FROM quartzite_triggers"), ["2"; 2]);
    let faulty = trigger("interval", "every 100s").calendar("typo");
    assert_fails(world.store_trigger(faulty, IfExists::Replace), "typo");
}

fn a_replacement_with_other_times_begins_afresh(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new("ok")).unwrap();
    replace(&world, trigger("interval", "every 100s"));
    replace(&world, trigger("put_off", "every 100s").start_time(t0() + secs(9000)));
    replace(&world, trigger("now", "once"));
    replace(&world, Trigger::once("at", t0()).job("ok"));
    world.run(30);
    replace(&world, trigger("interval", "every 50s"));
    replace(&world, trigger("put_off", "every 100s"));
    replace(&world, trigger("now", "once").data(&"news").unwrap());
    replace(&world, Trigger::once("at", t0() + secs(9000)).job("ok"));
    assert_eq!(db.cell("at", "prev_fire_time"), "");
    replace(&world, Trigger::once("at", t0() - secs(5)).job("ok"));
    world.run(60);
    let starts = ["interval", "put_off", "now", "at"].map(|name| world.starts(name));
    assert_eq!(starts, [vec![0, 30, 80], vec![30], vec![0, 30], vec![0, 30]]);
}

fn replacing_a_running_one_shot_keeps_its_retries(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("j", |run| {
            run.sleep(secs(10))?;
            if run.attempt() == 1 { Err("not this time".into()) } else { Ok(()) }
        })
    });
    world.schedule(Job::new("j").max_retries(1), Trigger::once("t", t0())).unwrap();
    world.run(5);
    replace(&world, Trigger::once("t", t0() + secs(1000)).job("j"));
    world.run(100);
    assert_eq!(db.outcomes("j"), ["FAILED", "SUCCEEDED"]);
    assert_eq!(world.next("t"), Some(1000));
}
