//! Following a firing by its id: its status, waiting for it, and cancelling it.

use std::time::{Duration, Instant};

use quartzite::testing::ManualClock;
use quartzite::{Cancellation, Enqueue, FiringId, Job, JobError, JobStore, Outcome, Scheduler};

use super::fixtures::{backlog, outcome, starts};
use crate::support::{Db, PATIENCE, World, assert_fails, secs, t0};

on_every_database!(
    a_firing_is_pending_between_its_attempts_and_ends_as_its_last_did,
    a_wait_ends_with_the_firing_or_at_its_timeout,
    a_firing_that_waited_long_is_not_pruned_as_soon_as_it_ends,
    a_cancel_says_whether_it_came_too_late,
    a_cancel_that_races_with_the_start_tells_the_truth,
    a_snoozed_run_frees_its_slot_and_its_key_and_uses_no_retry,
);

fn a_firing_is_pending_between_its_attempts_and_ends_as_its_last_did(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("flaky", |run| {
            run.set_output(format!("attempt {}", run.attempt()));
            if run.attempt() == 1 { Err("not yet".into()) } else { Ok(()) }
        })
    });
    let [flaky, broken] = ["flaky", "fail"]
        .map(|name| backlog(&world, Job::new(name).max_retries(1).retry_delay(secs(10)), 1)[0]);
    world.run(1);
    assert_eq!([flaky, broken].map(|id| outcome(&world, id)), [Outcome::Pending; 2]);
    world.run(60);
    let [flaky, broken] = [flaky, broken].map(|id| world.firing(id).unwrap().unwrap());
    assert_eq!((flaky.outcome, flaky.output.as_deref()), (Outcome::Succeeded, Some("attempt 2")));
    assert_eq!((broken.outcome, broken.error.as_deref()), (Outcome::Failed, Some("it broke")));
    let retry = FiringId(flaky.runs[0].run_id.0);
    assert_eq!(world.firing(retry).unwrap(), None, "a retry's id is no firing's");
}

fn a_wait_ends_with_the_firing_or_at_its_timeout(db: &Db) {
    let scheduler = Scheduler::builder(db.open()).handler("double", |run| {
        run.set_output((2 * run.data::<u32>()?).to_string());
        Ok(())
    });
    let (scheduler, caller) = (scheduler.build().unwrap(), db.open());
    caller.declare_job(Job::new("double")).unwrap();
    let request = Enqueue::new("double").data(&21).unwrap();
    let firing = caller.enqueue(request.clone()).unwrap();
    let (began, timeout) = (Instant::now(), Duration::from_millis(30));
    assert!(!caller.wait(firing, timeout).unwrap().has_ended());
    assert!(began.elapsed() >= timeout);
    scheduler.start().unwrap();
    assert_eq!(caller.wait(firing, Duration::MAX).unwrap().output.as_deref(), Some("42"));
    // A scheduler that has gone idle is woken by its own handle, and by another.
    for store in [scheduler.store(), &caller] {
        let firing = store.enqueue(request.clone().queue("new")).unwrap();
        assert_eq!(store.wait(firing, PATIENCE).unwrap().outcome, Outcome::Succeeded);
    }
    assert_fails(caller.wait(FiringId(999_999), PATIENCE), "firing 999999");
}

fn a_firing_that_waited_long_is_not_pruned_as_soon_as_it_ends(db: &Db) {
    let options = JobStore::options().keep_runs(10);
    let world = World::on(db, ManualClock::new(t0()), options, |builder| builder.workers(1));
    let job = World::sleeper("step", 1);
    world.declare_job(job.clone()).unwrap();
    let delayed = world.enqueue(Enqueue::new("step").delay(secs(100))).unwrap();
    let first = backlog(&world, job.clone(), 30)[0];
    let is_kept_after = |seconds, firing| {
        world.run(seconds);
        world.prune().unwrap();
        world.firing(firing).unwrap().is_some()
    };
    assert!(is_kept_after(5, first), "the rest of its backlog is no history yet");
    assert!(is_kept_after(100, delayed));
    assert_eq!(db.count("quartzite_runs"), 11);
    backlog(&world, job, 10);
    assert!(!is_kept_after(100, delayed));
}

fn a_cancel_says_whether_it_came_too_late(db: &Db) {
    let world = World::with(db, |builder| builder.workers(2));
    world.declare_job(Job::new("ok")).unwrap();
    let retried = backlog(&world, Job::new("fail").max_retries(1).retry_delay(secs(30)), 1)[0];
    let firings = backlog(&world, World::sleeper("split", 10).shards(3).on_success("ok"), 2);
    world.run(1);
    for _ in 0..2 {
        assert_eq!(world.cancel(firings[0]).unwrap(), Cancellation::TooLate);
    }
    let later = world.enqueue(Enqueue::new("split").delay(secs(30))).unwrap();
    for id in [later, retried, later, retried] {
        assert_eq!(world.cancel(id).unwrap(), Cancellation::Cancelled);
    }
    world.run(100);
    assert_eq!(world.cancel(firings[0]).unwrap(), Cancellation::TooLate);
    let outcomes = [firings[0], later, retried].map(|id| outcome(&world, id));
    assert_eq!(outcomes, [Outcome::Succeeded, Outcome::Cancelled, Outcome::Cancelled]);
    assert_eq!(["fail", "split", "ok"].map(|job| starts(&world, job).len()), [1, 6, 2]);
    assert_fails(world.cancel(FiringId(999_999)), "firing 999999");
}

fn a_cancel_that_races_with_the_start_tells_the_truth(db: &Db) {
    let scheduler = Scheduler::builder(db.open()).handler("ok", |_| Ok(())).build().unwrap();
    let caller = db.open();
    caller.declare_job(Job::new("ok")).unwrap();
    scheduler.start().unwrap();
    for round in 0..60 {
        let firing = scheduler.enqueue(Enqueue::new("ok")).unwrap();
        std::thread::sleep(Duration::from_micros(round * 30));
        let expected = match caller.cancel(firing).unwrap() {
            Cancellation::Cancelled => Outcome::Cancelled,
            _ => Outcome::Succeeded,
        };
        assert_eq!(caller.wait(firing, PATIENCE).unwrap().outcome, expected);
    }
}

fn a_snoozed_run_frees_its_slot_and_its_key_and_uses_no_retry(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("poll", |run| match run.store().now() < t0() + secs(60) {
            true => Err(JobError::snooze(secs(30), "not ready")),
            false => Ok(()),
        })
    });
    world.store_queue(quartzite::Queue::new("own").max_running(1)).unwrap();
    world.declare_job(Job::new("ok")).unwrap();
    world.declare_job(Job::new("poll").on_success("ok")).unwrap();
    let enqueue = || world.enqueue(Enqueue::new("poll").unique("k").queue("own")).unwrap();
    let first = enqueue();
    world.run(1);
    let second = enqueue();
    world.run(1);
    assert_eq!(db.count("quartzite_runs WHERE error = 'not ready' AND queue = 'own'"), 2);
    assert_eq!(world.cancel(second).unwrap(), Cancellation::Cancelled);
    world.run(100);
    let found = world.firing(first).unwrap().unwrap();
    assert_eq!((found.outcome, found.runs[0].attempt), (Outcome::Succeeded, 1));
    assert_eq!(starts(&world, "ok"), [60]);
}
