//! Real processes that are killed.

use quartzite::{Job, Run, Scheduler, Trigger};

use crate::support::{Child, Db, World, eventually, secs};

on_every_database!(
    a_one_shot_that_is_killed_runs_again_at_the_next_start,
    a_live_instance_takes_over_from_one_that_is_killed,
    a_lost_run_that_opted_out_raises_its_alarm,
    a_pause_holds_a_recovery,
    a_job_that_kills_its_process_is_given_up_and_takes_no_other_with_it,
);

/// In a child, runs the jobs `hang`, `abort` and `innocent` until it is killed.
fn is_child(db: &Db) -> bool {
    if Child::role().is_none() {
        return false;
    }
    let hang = |run: &Run| {
        println!("hanging in attempt {}", run.attempt());
        Ok(run.sleep(secs(3600))?)
    };
    // It waits until the innocent run has started too, unless it has the instance to itself.
    let abort = |run: &Run| {
        eventually("both run", || {
            run.attempt() > 10 || run.store().health().unwrap().running_runs == 2
        });
        std::process::exit(9)
    };
    let innocent = |run: &Run| Ok(run.sleep(secs(if run.attempt() > 10 { 0 } else { 3600 }))?);
    let builder = Scheduler::builder(db.open())
        .handler("hang", hang)
        .handler("abort", abort)
        .handler("innocent", innocent);
    builder.build().unwrap().run_until_signal().unwrap();
    true
}

fn kill_during(db: &Db, job: Job) {
    db.open().schedule(job, Trigger::new("t", "once").unwrap()).unwrap();
    let mut child = Child::spawn(db, "scheduler");
    child.expect("hanging in attempt 1");
    child.kill();
}

fn survivor(db: &Db) -> World {
    World::with(db, |builder| builder.handler("hang", |_| Ok(())))
}

fn a_one_shot_that_is_killed_runs_again_at_the_next_start(db: &Db) {
    if is_child(db) {
        return;
    }
    kill_during(db, Job::new("hang"));
    let mut child = Child::spawn(db, "scheduler");
    child.expect("hanging in attempt 2");
    child.kill();
    let world = survivor(db);
    world.start().unwrap();
    eventually("it is recovered again", || db.state("t") == "COMPLETE");
    assert_eq!(
        db.rows("SELECT attempt, outcome FROM quartzite_runs ORDER BY run_id"),
        ["1|LOST", "2|LOST", "3|SUCCEEDED"]
    );
    assert_eq!(db.value("SELECT count(DISTINCT firing_id) FROM quartzite_runs"), "1");
}

fn a_live_instance_takes_over_from_one_that_is_killed(db: &Db) {
    if is_child(db) {
        return;
    }
    db.open().schedule(Job::new("hang"), Trigger::new("t", "once").unwrap()).unwrap();
    let mut child = Child::spawn(db, "scheduler");
    child.expect("hanging");
    let world = survivor(db);
    world.run(0);
    assert_eq!(db.outcomes("hang"), ["RUNNING"]);
    child.kill();
    eventually("it takes over", || db.outcomes("hang") == ["LOST", "SUCCEEDED"]);
    assert_eq!(world.instances().unwrap().len(), 1);
}

fn a_lost_run_that_opted_out_raises_its_alarm(db: &Db) {
    if is_child(db) {
        return;
    }
    kill_during(db, Job::new("hang").without_recovery().max_retries(3).on_failure("ok"));
    let world = survivor(db);
    world.declare_job(Job::new("ok")).unwrap();
    world.start().unwrap();
    eventually("the alarm has run", || db.outcomes("ok") == ["SUCCEEDED"]);
    assert_eq!((db.outcomes("hang"), db.state("t").as_str()), (vec!["LOST".into()], "COMPLETE"));
}

fn a_pause_holds_a_recovery(db: &Db) {
    if is_child(db) {
        return;
    }
    kill_during(db, Job::new("hang"));
    db.set("t", "trigger_state = 'PAUSED'");
    let world = survivor(db);
    world.start().unwrap();
    eventually("it is found lost", || db.outcomes("hang").len() == 2);
    world.run(600);
    assert_eq!(db.outcomes("hang"), ["LOST", "PENDING"]);
    world.resume_trigger("t").unwrap();
    world.run(0);
    assert_eq!(db.outcomes("hang"), ["LOST", "SUCCEEDED"]);
}

fn a_job_that_kills_its_process_is_given_up_and_takes_no_other_with_it(db: &Db) {
    if is_child(db) {
        return;
    }
    let store = db.open();
    for name in ["abort", "innocent"] {
        store.schedule(Job::new(name), Trigger::new(name, "once").unwrap()).unwrap();
    }
    let all_over = || db.count("quartzite_triggers WHERE trigger_state = 'COMPLETE'") == 2;
    let mut deaths = 0;
    while !all_over() {
        let mut child = Child::spawn(db, "scheduler");
        eventually("it dies or has nothing left", || child.has_ended() || all_over());
        deaths += usize::from(child.has_ended());
        assert!(deaths <= 11);
    }
    assert_eq!(db.outcomes("abort"), ["LOST"; 11]);
    assert_eq!(db.outcomes("innocent"), [["LOST"; 10].as_slice(), &["SUCCEEDED"]].concat());
}
