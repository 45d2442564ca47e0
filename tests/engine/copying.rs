//! Copying a store, to and from every database.

use quartzite::{Job, JobQuery, JobStore, RunQuery, Scope, Trigger, TriggerQuery};

use crate::support::{Db, World, assert_fails, secs, t0};

on_every_database!(a_copy_there_and_back_is_whole_and_goes_on_where_the_first_stopped);

fn contents(store: &JobStore) -> impl PartialEq + std::fmt::Debug + use<> {
    let rows = (
        store.jobs(&JobQuery::new()),
        store.triggers(&TriggerQuery::new()),
        store.runs(&RunQuery::new().limit(9999)),
    );
    let rest = (
        store.pauses().unwrap(),
        store.calendar("c").unwrap(),
        store.outcome_counts(t0()).unwrap(),
    );
    (rows.0.unwrap(), rows.1.unwrap(), rows.2.unwrap(), rest)
}

fn a_copy_there_and_back_is_whole_and_goes_on_where_the_first_stopped(db: &Db) {
    let (first, last) = (&Db::sqlite(""), &Db::sqlite(""));
    let count = |builder: quartzite::SchedulerBuilder| {
        builder.workers(2).handler("count", |run| {
            let count = run.saved_state()?.unwrap_or(0) + 1;
            run.set_output(count.to_string());
            Ok(run.save_state(&count)?)
        })
    };
    let world = World::with(first, count);
    world.declare_calendar("c", "SAT; SUN".parse().unwrap()).unwrap();
    world
        .declare(Job::new("count"), Trigger::new("count", "every 10s").unwrap().calendar("c"))
        .unwrap();
    world.add_for(Job::new("ok").shards(2500), "many", "once");
    world.run(10);
    world.add_for(World::sleeper("sleep", 60).shards(3).on_success("count"), "sharded", "once");
    world.pause(Scope::trigger_group("later")).unwrap();
    world.run(0);
    assert_fails(world.copy_to(&db.open(), |_, _| ()), "is running it");
    world.shutdown();
    first.set("count", "priority = 9");
    first.sql("DELETE FROM quartzite_calendars WHERE excludes = 'SAT'");

    let mut progress = Vec::new();
    let rows = world.copy_to(&db.open(), |done, total| progress.push((done, total))).unwrap();
    assert!(rows > 2500 && progress.is_sorted() && progress.last() == Some(&(rows, rows)));
    assert_fails(world.copy_to(&db.open(), |_, _| ()), "not empty");
    assert_eq!(db.open().copy_to(&last.open(), |_, _| ()).unwrap(), rows);

    for copy in [db, last] {
        let clock = quartzite::testing::ManualClock::new(t0() + secs(10));
        let copied =
            World::on(copy, clock, JobStore::options(), |builder| count(builder).workers(5));
        assert_eq!(contents(&copied), contents(&world));
        copied.declare_calendar("c", "SAT; SUN".parse().unwrap()).unwrap();
        copied
            .declare(Job::new("count"), Trigger::new("count", "every 10s").unwrap().calendar("c"))
            .unwrap();
        assert_eq!(
            (copy.count("quartzite_calendars"), copy.cell("count", "priority").as_str()),
            (1, "9")
        );
        copied.add("new", "@yearly");
        copied.run(60);
        assert_eq!(
            copied.runs(&RunQuery::new().trigger("count")).unwrap()[0].output.as_deref(),
            Some("8")
        );
        assert_eq!(
            copy.count("quartzite_runs WHERE job_name = 'count' AND trigger_name IS NULL"),
            1,
            "the sharded firing has ended"
        );
    }
}
