//! The alarm goes off whichever route and process finds the fault.

use quartzite::{Cause, IfExists, Job, Outcome, RunQuery, SchedulerBuilder, Trigger};

use crate::support::{Db, World, secs};

on_every_database!(
    a_call_from_another_handle_that_ends_a_failed_firing_raises_the_alarm,
    the_alarm_outlasts_a_restart_without_it_until_its_job_is_removed,
    the_commands_alarm_job_needs_no_scheduler_to_name_it,
    a_chain_to_a_missing_job_raises_the_alarm,
    a_thousand_triggers_broken_by_one_edit_raise_one_alarm,
    another_fault_soon_after_an_alarm_is_put_off_and_not_lost,
    a_fault_that_is_only_read_or_is_mended_at_once_raises_no_alarm,
);

fn with_handlers(builder: SchedulerBuilder) -> SchedulerBuilder {
    builder
        .handler("tell", |run| {
            run.set_output(serde_json::to_string(&run.cause())?);
            Ok(())
        })
        .handler("shards", |run| match run.shard() {
            0 => Err(quartzite::JobError::no_retry("for good")),
            _ => Err("for now".into()),
        })
}

fn alarmed(db: &Db) -> World {
    let world = World::with(db, |builder| with_handlers(builder).failure_job("alarm"));
    world.declare_job(Job::new("alarm").handler("tell")).unwrap();
    world
}

/// The error that each alarm was told of.
fn heard(world: &World) -> Vec<String> {
    let runs = world.history(RunQuery::new().job("alarm").outcome(Outcome::Succeeded));
    let cause = |json: &str| serde_json::from_str::<Cause>(json).unwrap();
    runs.iter().map(|run| cause(run.output.as_ref().unwrap()).error.unwrap()).collect()
}

fn a_call_from_another_handle_that_ends_a_failed_firing_raises_the_alarm(db: &Db) {
    let world = alarmed(db);
    let job = Job::new("shards").shards(2).max_retries(1).retry_delay(secs(600));
    for name in ["by_run", "by_trigger", "removed"] {
        world.add_for(job.clone(), name, "once");
    }
    world.run(1);
    let other =
        quartzite::JobStore::options().clock(world.clock.clone()).open(&db.location).unwrap();
    let retry = &world.history(RunQuery::new().trigger("by_run").outcome(Outcome::Pending))[0];
    other.interrupt_run(retry.run_id).unwrap();
    other.interrupt_trigger("by_trigger").unwrap();
    other.remove_trigger("removed").unwrap();
    world.run(1);
    assert_eq!(heard(&world), ["for good"; 3]);
}

fn the_alarm_outlasts_a_restart_without_it_until_its_job_is_removed(db: &Db) {
    alarmed(db).run(0);
    let world = World::with(db, with_handlers);
    world.add_for(Job::new("fail"), "t", "every 1m");
    world.run(0);
    assert_eq!(heard(&world), ["it broke"]);
    world.remove_job("alarm").unwrap();
    world.run(60);
    assert_eq!((db.outcomes("fail").len(), db.outcomes("alarm").len()), (2, 1));
}

fn the_commands_alarm_job_needs_no_scheduler_to_name_it(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new(("quartzite", "on-failure")).handler("ok")).unwrap();
    world.add_for(Job::new("fail"), "t", "once");
    world.run(0);
    assert_eq!(db.outcomes("on-failure"), ["SUCCEEDED"]);
}

fn a_chain_to_a_missing_job_raises_the_alarm(db: &Db) {
    let world = alarmed(db);
    world.add_for(Job::new("ok").on_success("typo"), "t", "once");
    world.run(0);
    assert_eq!(heard(&world), ["job ok chains to job typo, which does not exist"]);
}

fn a_thousand_triggers_broken_by_one_edit_raise_one_alarm(db: &Db) {
    let world = alarmed(db);
    world.declare_job(Job::new("ok")).unwrap();
    let trigger = |i| Trigger::new(format!("t{i}"), "@yearly").unwrap().job("ok");
    world.store_triggers((0..1000).map(trigger), IfExists::Fail).unwrap();
    world.run(0);
    db.sql("UPDATE quartzite_triggers SET time_zone = 'Nowhere'");
    world.run(600);
    assert_eq!(db.count("quartzite_triggers WHERE trigger_state = 'ERROR'"), 1000);
    let [error] = &heard(&world)[..] else { panic!("{:?}", heard(&world)) };
    assert!(error.contains("cannot fire") && error.contains("Nowhere"), "{error}");
}

fn another_fault_soon_after_an_alarm_is_put_off_and_not_lost(db: &Db) {
    let world = alarmed(db);
    for name in ["a", "b", "c"] {
        world.add(name, "@yearly");
        db.set(name, &format!("calendar_name = 'no_{name}'"));
        world.run(10);
    }
    assert_eq!(heard(&world).len(), 1);
    world.run(600);
    let [first, second] = &heard(&world)[..] else { panic!("{:?}", heard(&world)) };
    assert!(first.contains("no_a") && second.contains("no_b"), "{first}; {second}");

    // An edit through the API can break a trigger too.
    world.store_calendar("closed", "SUN".parse().unwrap()).unwrap();
    let mondays = Trigger::new("d", "0 9 * * MON").unwrap().calendar("closed");
    world.declare(Job::new("ok"), mondays).unwrap();
    world.store_calendar("closed", "MON".parse().unwrap()).unwrap();
    world.run(0);
    assert!(heard(&world)[2].contains("trigger d cannot fire"));
}

fn a_fault_that_is_only_read_or_is_mended_at_once_raises_no_alarm(db: &Db) {
    let world = alarmed(db);
    world.add("t", "@yearly");
    world.run(0);
    world.shutdown();
    db.set("t", "schedule = '?'");
    assert!(world.trigger("t").unwrap().unwrap().error.is_some());
    world.reschedule("t", "@monthly").unwrap();
    assert_eq!(db.count("quartzite_runs"), 0);
}
