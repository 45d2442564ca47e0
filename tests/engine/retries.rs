//! Retries, timeouts and saved state.

use std::time::Duration;

use quartzite::{Concurrency, Job, JobError, Outcome, RunQuery, Trigger, WhenBusy};

use crate::support::{Db, World, secs};

on_every_database!(
    retries_back_off_and_survive_a_restart,
    a_handler_can_refuse_or_time_its_retry,
    a_snooze_uses_no_retry_fires_nothing_and_leaves_one_row,
    a_pause_or_an_interrupt_catches_a_run_that_snoozes,
    a_run_that_has_snoozed_is_not_skipped_as_a_new_firing,
    a_handler_can_unschedule_its_trigger_for_good,
    a_timeout_interrupts_the_run_and_uses_up_a_retry,
    a_pause_holds_retries_even_after_the_last_firing,
    a_back_off_blocks_nothing_and_a_due_retry_goes_first,
    a_paused_triggers_retry_does_not_block_its_siblings,
    saved_state_passes_to_the_next_run_of_the_same_trigger_and_shard,
);

fn retries_back_off_and_survive_a_restart(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("fail").max_retries(3).retry_delay(secs(100)), "t", "once");
    world.run(130);
    assert_eq!(db.outcomes("fail"), ["FAILED", "FAILED", "PENDING"]);
    assert_eq!(db.state("t"), "WAITING");
    let world = world.restart(db, Duration::ZERO);
    world.run(2000);
    let starts = world.starts("t");
    for (pair, least) in starts.windows(2).zip([100, 200, 400]) {
        assert!((least..=least * 5 / 4 + 1).contains(&(pair[1] - pair[0])), "{starts:?}");
    }
    assert_eq!(db.rows("SELECT attempt FROM quartzite_runs WHERE firing_id = (SELECT min(run_id) FROM quartzite_runs) ORDER BY run_id"), ["1", "2", "3", "4"]);
    assert_eq!(db.state("t"), "COMPLETE");
}

fn a_handler_can_refuse_or_time_its_retry(db: &Db) {
    let world = World::with(db, |builder| {
        builder
            .handler("never", |_| Err(JobError::no_retry("gone")))
            .handler("later", |_| Err(JobError::retry_after(secs(77), "busy")))
    });
    for name in ["never", "later"] {
        world.add_for(Job::new(name).max_retries(2), name, "once");
    }
    world.run(1000);
    assert_eq!((world.starts("never"), world.starts("later")), (vec![0], vec![0, 77, 154]));
}

/// Its handler `nap` works for a second, and then snoozes for nine until the first minute is over.
fn napping(db: &Db) -> World {
    World::with(db, |builder| {
        builder.failure_job("ok").handler("nap", |run| {
            run.sleep(secs(1))?;
            match run.store().now() < crate::support::t0() + secs(60) {
                true => Err(JobError::snooze(secs(9), "not yet")),
                false => Ok(()),
            }
        })
    })
}

fn a_snooze_uses_no_retry_fires_nothing_and_leaves_one_row(db: &Db) {
    let world = napping(db);
    world.declare_job(Job::new("ok")).unwrap();
    world.add_for(Job::new("nap").on_failure("ok"), "t", "once");
    world.run(35);
    let waiting = world.history(RunQuery::new());
    assert_eq!(waiting.len(), 1);
    assert_eq!(waiting[0].error.as_deref(), Some("not yet"));
    assert_eq!(waiting[0].due_time.timestamp_millis(), World::millis(40));
    assert_eq!(db.value("SELECT error FROM quartzite_runs WHERE outcome = 'PENDING'"), "not yet");
    assert_eq!(db.state("t"), "WAITING");
    world.run(100);
    let runs = world.history(RunQuery::new());
    let ends: Vec<_> = runs.iter().map(|run| (run.run_id, run.attempt, run.outcome)).collect();
    assert_eq!(ends, [(waiting[0].run_id, 1, Outcome::Succeeded)]);
    assert_eq!((world.starts("t"), db.state("t").as_str()), (vec![60], "COMPLETE"));
    assert_eq!(db.rows("SELECT outcome FROM quartzite_run_counts"), ["SUCCEEDED"]);
}

fn a_pause_or_an_interrupt_catches_a_run_that_snoozes(db: &Db) {
    let world = napping(db);
    for name in ["paused", "stopped", "removed"] {
        world.add_for(Job::new("nap"), name, "@yearly");
        world.fire_trigger(name).unwrap();
    }
    world.run(0);
    world.remove_trigger("removed").unwrap();
    world.run(5);
    world.pause_trigger("paused").unwrap();
    world.interrupt_run(world.history(RunQuery::new().trigger("stopped"))[0].run_id).unwrap();
    assert_eq!(db.outcomes("nap"), ["PENDING", "CANCELLED", "CANCELLED"]);
    world.run(95);
    world.resume_trigger("paused").unwrap();
    world.run(5);
    assert_eq!(world.starts("paused"), [100]);
}

fn a_run_that_has_snoozed_is_not_skipped_as_a_new_firing(db: &Db) {
    let world = napping(db);
    let job = Job::new("nap").concurrency(Concurrency::PerJob).when_busy(WhenBusy::Skip);
    world.declare_job(job).unwrap();
    world.fire_job("nap").unwrap();
    world.clock.run_for(&world, Duration::from_millis(9500));
    // This one is going when the first comes back.
    world.fire_job("nap").unwrap();
    world.run(100);
    assert_eq!(db.outcomes("nap"), ["SUCCEEDED"; 2]);
}

fn a_handler_can_unschedule_its_trigger_for_good(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("quit", |run| {
            run.unschedule();
            Err("no more".into())
        })
    });
    let declare = || {
        world
            .declare(
                Job::new("quit").max_retries(5),
                Trigger::new("t", "every 1m").unwrap().calendar("c"),
            )
            .unwrap()
    };
    world.store_calendar("c", "SUN".parse().unwrap()).unwrap();
    declare();
    world.run(300);
    declare();
    world.store_calendar("c", "SAT".parse().unwrap()).unwrap();
    world.run(300);
    assert_eq!((world.starts("t"), db.state("t").as_str()), (vec![0], "COMPLETE"));
    world.reschedule("t", "@hourly").unwrap();
    world.run(3600);
    assert_eq!(world.starts("t"), [0, 3600]);
}

fn a_timeout_interrupts_the_run_and_uses_up_a_retry(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("finishes_anyway", |run| {
            run.sleep(secs(60)).ok();
            Ok(())
        })
    });
    world.add_for(
        World::sleeper("slow", 60).timeout(secs(5)).max_retries(1).retry_delay(Duration::ZERO),
        "slow",
        "once",
    );
    world.add_for(World::sleeper("quick", 4).timeout(secs(5)), "quick", "once");
    world.add_for(Job::new("finishes_anyway").timeout(secs(5)), "ok", "once");
    world.run(100);
    assert_eq!(
        (db.outcomes("slow"), world.starts("slow")),
        (vec!["TIMED_OUT".into(); 2], vec![0, 5])
    );
    assert_eq!([db.outcomes("quick"), db.outcomes("finishes_anyway")], [["SUCCEEDED"]; 2]);
}

fn a_pause_holds_retries_even_after_the_last_firing(db: &Db) {
    let world = World::new(db);
    for name in ["api", "sql"] {
        world.add_for(Job::new("fail").max_retries(1), name, "once");
    }
    world.run(0);
    world.pause_trigger("api").unwrap();
    db.set("sql", "trigger_state = 'PAUSED'");
    world.run(100);
    assert_eq!(db.outcomes("fail"), ["FAILED", "FAILED", "PENDING", "PENDING"]);
    world.resume_trigger("api").unwrap();
    db.set("sql", "trigger_state = 'WAITING'");
    world.run(0);
    assert_eq!([world.starts("api"), world.starts("sql")], [[0, 100]; 2]);
    assert_eq!([db.state("api"), db.state("sql")], ["COMPLETE"; 2]);
}

fn a_back_off_blocks_nothing_and_a_due_retry_goes_first(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("j", |run| match run.attempt() {
            1 if run.scheduled_time() == crate::support::t0() => {
                Err(JobError::retry_after(secs(20), "first"))
            }
            _ => Ok(run.sleep(secs(3))?),
        })
    });
    world.add_for(Job::new("j").max_retries(1), "t", "every 10s");
    world.run(29);
    assert_eq!(
        db.rows("SELECT attempt FROM quartzite_runs ORDER BY started_time"),
        ["1", "1", "2", "1"]
    );
    let mut starts = world.starts("t");
    starts.sort();
    assert_eq!(starts, [0, 10, 20, 23]);
}

fn a_paused_triggers_retry_does_not_block_its_siblings(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("j", |run| {
            if run.trigger().unwrap().name() == "a" {
                Err(JobError::retry_after(secs(10), "a"))
            } else {
                Ok(())
            }
        })
    });
    let job = Job::new("j").concurrency(Concurrency::PerJob).max_retries(1);
    world.add_for(job.clone(), "a", "once");
    world.add_for(job, "b", "every 10s");
    world.run(1);
    world.pause_trigger("a").unwrap();
    world.run(20);
    assert_eq!((world.starts("a"), world.starts("b")), (vec![0], vec![0, 10, 20]));
}

fn saved_state_passes_to_the_next_run_of_the_same_trigger_and_shard(db: &Db) {
    let count = |builder: quartzite::SchedulerBuilder| {
        builder.handler("count", |run| {
            let count = run.saved_state()?.unwrap_or(100 * run.shard()) + 1;
            run.save_state(&count)?;
            run.set_output(count.to_string());
            if count == 2 { Err("saved all the same".into()) } else { Ok(()) }
        })
    };
    let world = World::with(db, count);
    let job = Job::new("count").shards(2).data(&"untouched").unwrap();
    world.add_for(job.clone(), "a", "every 1m");
    world.add_for(job, "b", "every 2m");
    world.run(60);
    world.shutdown();
    let world = World::on(db, world.clock.clone(), quartzite::JobStore::options(), count);
    world.run(60);
    let outputs = |name| {
        world
            .history(RunQuery::new().trigger(name))
            .into_iter()
            .map(|run| run.output.unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(outputs("a"), ["1", "101", "2", "102", "3", "103"]);
    assert_eq!(outputs("b"), ["1", "101", "2", "102"]);
    assert_eq!(world.scheduled("a", Outcome::Failed), [60]);
    assert_eq!(db.value("SELECT job_data FROM quartzite_jobs"), "\"untouched\"");
}
