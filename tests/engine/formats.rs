//! A stored file of each released format opens whole, and goes on working.
//!
//! The files in `tests/data` are never regenerated. Format 1 was left by a crash 100 seconds after
//! `t0`, with every state, outcome and option in it, and with an edit that nobody has seen yet.
//! The PostgreSQL dump is that same store, as the release's `copy` command wrote it to a server.

use quartzite::testing::ManualClock;
use quartzite::{
    Concurrency, Job, JobStore, MisfirePolicy, Outcome, RunQuery, Scope, Trigger, TriggerState,
    WhenBusy,
};

use crate::support::{Db, World, secs, t0};

on_every_database!(
    format_1_holds_what_it_held,
    format_1_goes_on_where_it_stopped,
    format_1_keeps_its_history_for_the_year_that_it_was_told_to,
);

/// Puts the store of format 1 in place, without opening it.
pub fn load_format_1(db: &Db) {
    if db.location.starts_with("postgres:") {
        db.sql(include_str!("../data/format-1.postgres.sql"));
        // The dump empties the search path of this connection, which the test goes on to use.
        db.sql("RESET ALL");
    } else {
        std::fs::write(&db.location, include_bytes!("../data/format-1.sqlite")).unwrap();
    }
}

fn format_1(db: &Db) -> World {
    load_format_1(db);
    World::on(db, ManualClock::new(t0() + secs(100)), JobStore::options(), |builder| {
        let builder = builder
            .handler("serial", |_| Ok(()))
            .handler("later", |_| Ok(()))
            .handler("quit", |_| Ok(()));
        builder
            .handler("count", |run| {
                run.set_output(format!("{:?}", run.saved_state::<u32>()?));
                Ok(())
            })
            .handler("tell", |run| {
                run.set_output(format!(
                    "{:?} {:?}",
                    run.data::<Option<String>>()?,
                    run.cause().map(|cause| cause.job.to_string())
                ));
                Ok(())
            })
    })
}

fn every_option() -> (Job, Trigger) {
    let job = (Job::new(("ops", "export"))
        .handler("ok")
        .data(&serde_json::json!({"table": "größe"}))
        .unwrap())
    .description("every option")
    .concurrency(Concurrency::Allow)
    .when_busy(WhenBusy::Replace)
    .without_recovery()
    .max_retries(4)
    .retry_delay(secs(2))
    .timeout(secs(90))
    .shards(2)
    .shard_parameters("0=a,1=b")
    .on_success("count")
    .on_failure("alarm");
    let trigger = Trigger::new(("billing", "nightly"), "0 30 2 ? * MON-FRI")
        .unwrap()
        .time_zone("Europe/Berlin")
        .unwrap();
    let trigger = (trigger
        .data(&[1, 2])
        .unwrap()
        .job(&job.key)
        .start_time(t0())
        .end_time(t0() + secs(86_400 * 30)))
    .repeat_count(7)
    .calendar("off")
    .misfire_policy(MisfirePolicy::Skip)
    .priority(9);
    (job, trigger)
}

fn format_1_holds_what_it_held(db: &Db) {
    let world = format_1(db);
    let (job, trigger) = every_option();
    assert_eq!(world.job(&job.key).unwrap(), Some(job));
    assert_eq!(world.trigger(&trigger.key).unwrap().unwrap().trigger, trigger);
    assert_eq!(world.calendar("off").unwrap(), Some("SAT,SUN; 2031-03-04".parse().unwrap()));
    assert_eq!(world.pauses().unwrap(), [Scope::trigger_group("maintenance")]);
    let health = world.health().unwrap();
    assert!(TriggerState::ALL.iter().all(|&state| health.count(state) > 0));
    assert!(
        Outcome::ALL
            .iter()
            .all(|&outcome| !world.history(RunQuery::new().outcome(outcome)).is_empty())
    );

    let triggers = db.rows(
        "SELECT trigger_group, trigger_name, trigger_state, job_group, job_name, schedule, time_zone, next_fire_utc,
                prev_fire_utc, error FROM quartzite_overview ORDER BY trigger_name",
    );
    let runs = db.rows(
        "SELECT run_id, firing_id, job_name, trigger_name, shard, attempt, scheduled_time, due_time, started_time,
                finished_time, outcome, error, output FROM quartzite_runs ORDER BY run_id",
    );
    assert_eq!(
        [triggers, runs].concat(),
        include_str!("../data/format-1.txt").lines().collect::<Vec<_>>()
    );
}

fn format_1_goes_on_where_it_stopped(db: &Db) {
    let world = format_1(db);
    let newest = world.runs(&RunQuery::new()).unwrap()[0].run_id;
    let (job, trigger) = every_option();
    db.sql("UPDATE quartzite_jobs SET max_retries = 5 WHERE job_name = 'export'");
    world.declare(job.clone(), trigger).unwrap();
    world
        .declare(Job::new("count"), Trigger::new("count", "every 40s").unwrap().repeat_count(3))
        .unwrap();
    assert_eq!(
        (world.job(&job.key).unwrap().unwrap().max_retries, db.cell("count", "priority").as_str()),
        (5, "1")
    );
    world.store_calendar("off", "SUN".parse().unwrap()).unwrap();
    world.run(5400);

    let since = format!(
        "SELECT coalesce(trigger_name, job_name), outcome, count(*) FROM quartzite_runs WHERE run_id > {newest} OR finished_time > {} GROUP BY 1, 2 ORDER BY 1, 2",
        World::millis(100)
    );
    assert_eq!(
        db.rows(&since),
        [
            "acquired|SUCCEEDED|1",
            "blocked|SUCCEEDED|2",
            "count|SUCCEEDED|2",
            "edited|SUCCEEDED|2",
            "nightly|SUCCEEDED|2",
            "ok|SUCCEEDED|1",
            "restarted|SUCCEEDED|2",
            "retrying|FAILED|1",
            "sharded|SUCCEEDED|5",
        ]
    );
    assert_eq!(world.starts("restarted"), [90, 1090, 2090]);
    assert_eq!(db.outcomes("serial")[0], "LOST");
    assert_eq!(
        world.history(RunQuery::new().trigger("count"))[3].output.as_deref(),
        Some("Some(3)")
    );
    let alarms =
        db.rows("SELECT output FROM quartzite_runs WHERE job_name = 'alarm' ORDER BY run_id");
    assert_eq!(alarms, ["None Some(\"doomed\")", "Some(\"by hand\") None"]);
    assert_eq!(
        ["paused", "paused-blocked", "error", "retired"].map(|name| db.state(name)),
        ["PAUSED", "PAUSED", "ERROR", "COMPLETE"]
    );
}

fn format_1_keeps_its_history_for_the_year_that_it_was_told_to(db: &Db) {
    let world = format_1(db);
    world.clock.jump(secs(364 * 86_400));
    assert_eq!(world.prune().unwrap(), 0);
    world.clock.jump(secs(2 * 86_400));
    assert!(world.prune().unwrap() > 0);
}
