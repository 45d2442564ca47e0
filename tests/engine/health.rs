//! Health: it is bad whenever work that is due is not being done, and only then.

use quartzite::testing::ManualClock;
use quartzite::{Concurrency, Job, JobStore, ProblemKind};

use crate::support::{Db, World, eventually, secs, t0};

on_every_database!(
    a_due_run_or_trigger_with_no_handler_is_a_problem_at_once,
    a_pending_run_that_no_worker_takes_becomes_overdue,
    what_a_pause_holds_or_waits_its_turn_is_no_problem,
    an_edit_that_no_scheduler_takes_up_is_a_problem,
    a_trigger_that_is_blocked_by_nothing_is_a_problem,
    a_trigger_that_last_fired_in_the_future_is_a_problem,
    a_scheduler_whose_turns_keep_failing_is_a_problem,
    a_frozen_scheduler_is_a_problem_though_nothing_is_due,
);

fn problems(store: &JobStore) -> Vec<ProblemKind> {
    let health = store.health().unwrap();
    assert_eq!(health.is_healthy(), health.problems.is_empty());
    health.problems.iter().map(|problem| problem.kind).collect()
}

/// Another handle on the store, whose clock stands this many seconds after `t0`.
fn observer(db: &Db, seconds: u64) -> JobStore {
    JobStore::options().clock(ManualClock::new(t0() + secs(seconds))).open(&db.location).unwrap()
}

/// A store with an hourly trigger `t` that is due at `t0`, and no scheduler to put anything right.
fn unattended(db: &Db) -> (JobStore, quartzite::Instance) {
    World::new(db).add("t", "every 1h");
    let store = observer(db, 100);
    let instance = store.register_instance("by-hand", ["ok"]).unwrap();
    (store, instance)
}

/// Sets cells as the scheduler would, so that it counts as no edit.
fn set_unnoticed(db: &Db, assignments: &str) {
    match db.location.starts_with("postgres") {
        true => db.sql(&format!(
            "BEGIN; SET LOCAL quartzite.own = on; UPDATE quartzite_triggers SET {assignments}; COMMIT"
        )),
        false => {
            let connection = db.connect();
            let triggers = quartzite::rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
            connection.set_db_config(triggers, false).unwrap();
            connection.execute_batch(&format!("UPDATE quartzite_triggers SET {assignments}")).unwrap();
        }
    }
}

fn a_due_run_or_trigger_with_no_handler_is_a_problem_at_once(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("report"), "later", "30 * * * *");
    world.declare_job(Job::new("mail")).unwrap();
    world.run(0);
    assert_eq!(problems(&world), []);
    world.fire_job("mail").unwrap();
    world.run(1800);
    assert_eq!(problems(&world), [ProblemKind::MissingHandlers, ProblemKind::OverdueRuns]);
    assert!(world.health().unwrap().problems[0].message.ends_with("has: mail, report"));
}

fn a_pending_run_that_no_worker_takes_becomes_overdue(db: &Db) {
    let world = World::with(db, |builder| builder.workers(1));
    world.add_for(World::sleeper("slow", 500), "slow", "once");
    world.declare_job(Job::new("ok")).unwrap();
    world.run(0);
    world.fire_job("ok").unwrap();
    world.run(60);
    assert_eq!(problems(&world), []);
    world.run(1);
    assert_eq!(problems(&world), [ProblemKind::OverdueRuns]);
    world.run(500);
    assert_eq!(problems(&world), []);
}

fn what_a_pause_holds_or_waits_its_turn_is_no_problem(db: &Db) {
    let world = World::new(db);
    world.add_for(World::sleeper("slow", 5000), "behind itself", "every 10s");
    let serial = World::sleeper("serial", 5000).concurrency(Concurrency::PerJob);
    world.add_for(serial.clone(), "first", "every 10s");
    world.add_for(serial, "behind its sibling", "every 10s");
    world.add_for(Job::new("fail").max_retries(1).retry_delay(secs(10)), "retrying", "every 20s");
    world.run(0);
    world.pause_trigger("retrying").unwrap();
    world.fire_job("serial").unwrap();
    world.run(1000);
    assert_eq!((problems(&world), world.health().unwrap().pending_runs), (vec![], 2));
}

fn an_edit_that_no_scheduler_takes_up_is_a_problem(db: &Db) {
    let (store, _instance) = unattended(db);
    db.set("t", "schedule = 'every 1m'");
    set_unnoticed(db, &format!("edit_time = {}", World::millis(41)));
    assert_eq!(problems(&store), []);
    set_unnoticed(db, &format!("edit_time = {}", World::millis(39)));
    assert_eq!(problems(&store), [ProblemKind::WaitingEdits]);
}

fn a_trigger_that_is_blocked_by_nothing_is_a_problem(db: &Db) {
    let (store, _instance) = unattended(db);
    set_unnoticed(db, "trigger_state = 'BLOCKED'");
    assert_eq!(problems(&store), [ProblemKind::Stuck]);
}

fn a_trigger_that_last_fired_in_the_future_is_a_problem(db: &Db) {
    let (store, _instance) = unattended(db);
    set_unnoticed(db, &format!("next_fire_time = {}", World::millis(31_000_000)));
    assert_eq!(problems(&store), []);
    set_unnoticed(db, &format!("prev_fire_time = {}", World::millis(30_000_000)));
    assert_eq!(problems(&store), [ProblemKind::FiredInFuture]);
}

fn a_scheduler_whose_turns_keep_failing_is_a_problem(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 10s");
    world.run(0);
    db.sql("CREATE UNIQUE INDEX in_the_way ON quartzite_finished_runs (job_name)");
    world.clock.jump(secs(10));
    eventually("a turn has failed", || world.health().unwrap().last_error.is_some());
    world.clock.jump(secs(40));
    // Time for a few sweeps, none of which may count as progress.
    std::thread::sleep(secs(1));
    assert_eq!(problems(&world), [ProblemKind::StalledInstances]);
    db.sql("DROP INDEX in_the_way");
    eventually("it is well again", || problems(&world).is_empty());
}

fn a_frozen_scheduler_is_a_problem_though_nothing_is_due(db: &Db) {
    let world = World::new(db);
    world.run(0);
    // Its clock stands still, so to an observer whose clock has gone on it has stopped.
    assert_eq!(problems(&observer(db, 30)), []);
    assert_eq!(problems(&observer(db, 31)), [ProblemKind::StalledInstances]);
    world.run(31);
    assert_eq!(problems(&observer(db, 31)), []);
}
