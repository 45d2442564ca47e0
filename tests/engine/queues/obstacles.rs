//! The answers to "why is this not running?".

use quartzite::{
    Concurrency, Enqueue, FiringId, Job, JobError, Obstacle, Queue, RunId, Scope, Work,
};

use super::fixtures::{backlog, with_workers};
use crate::support::{Db, World, assert_fails, secs, t0};

on_every_database!(
    a_trigger_and_a_run_name_the_same_obstacle,
    a_run_says_what_it_waits_out,
    a_run_that_is_to_go_alone_waits_for_an_idle_instance,
);

fn of_firing(world: &World, firing: FiringId) -> Option<Obstacle> {
    let run = world.firing(firing).unwrap().unwrap().runs[0].run_id;
    world.why_not_running(&Work::Run(run)).unwrap()
}

fn a_trigger_and_a_run_name_the_same_obstacle(db: &Db) {
    let world = World::with(db, |builder| builder.workers(3).queues(["default", "slots", "rate"]));
    let both = |job: Job| {
        let name = job.key.name().to_owned();
        world.add_for(job.clone(), &name, "once");
        let firing = backlog(&world, job, 1)[0];
        world.run(0);
        let obstacle = of_firing(&world, firing);
        assert_eq!(world.why_not_running(&Work::Trigger(name.into())).unwrap(), obstacle);
        obstacle.unwrap()
    };
    let ok = |name: &str| Job::new(name).handler("ok");
    let occupy = |job: Job| {
        let firing = backlog(&world, job, 1)[0];
        world.run(0);
        assert_eq!(of_firing(&world, firing), None, "it is running");
        RunId(firing.0)
    };
    assert_eq!(both(ok("done")), Obstacle::Finished);
    assert_eq!(both(Job::new("x")), Obstacle::NoInstance { handler: "x".into(), queue: None });
    assert_eq!(
        both(ok("elsewhere").queue("video")).to_string(),
        "no scheduler with the handler ok takes the queue video"
    );

    world.pause(Scope::queue("held")).unwrap();
    let Obstacle::Paused { pauses } = both(ok("paused").queue("held")) else { panic!() };
    assert_eq!(pauses[0].scope, Scope::queue("held"));

    world.store_queue(Queue::new("rate").rate("2/m").unwrap()).unwrap();
    both(ok("within the rate").queue("rate"));
    let (rate, until) = ("2/m".parse().unwrap(), t0() + secs(60));
    let limit = Obstacle::RateLimit { queue: "rate".into(), rate, until };
    assert_eq!(both(ok("past the rate").queue("rate")), limit);

    world.store_queue(Queue::new("slots").max_running(1)).unwrap();
    occupy(World::sleeper("holder", 100).queue("slots"));
    let full = Obstacle::QueueFull { queue: "slots".into(), max_running: 1 };
    assert_eq!(both(ok("no slot").queue("slots")), full);

    let serial = World::sleeper("serial", 100).concurrency(Concurrency::PerJob);
    let run_id = Some(occupy(serial.clone()));
    assert_eq!(both(serial), Obstacle::EarlierRun { run_id });

    occupy(World::sleeper("last worker", 100));
    assert_eq!(both(ok("no worker")), Obstacle::NoFreeWorker);

    assert_fails(world.why_not_running(&Work::Trigger("typo".into())), "typo");
    assert_fails(world.why_not_running(&Work::Run(RunId(999_999))), "999999");
}

fn a_run_says_what_it_waits_out(db: &Db) {
    let world = World::with(db, |builder| {
        builder
            .handler("poll", |_| Err(JobError::snooze(secs(30), "not ready")))
            .handler("busy", |_| Err(JobError::retry_after(secs(40), "busy")))
    });
    let snoozed = backlog(&world, Job::new("poll"), 1)[0];
    let retried = backlog(&world, Job::new("busy").max_retries(1), 1)[0];
    world.add("hourly", "30 * * * *");
    let later = world.enqueue(Enqueue::new("ok").delay(secs(1800))).unwrap();
    world.run(1);
    let of_trigger = || world.why_not_running(&Work::Trigger("hourly".into())).unwrap();
    let snooze = Obstacle::Snoozed { until: t0() + secs(30), reason: "not ready".into() };
    assert_eq!(of_firing(&world, snoozed), Some(snooze));
    assert_eq!(of_firing(&world, retried), Some(Obstacle::BackOff { until: t0() + secs(40) }));
    for found in [of_firing(&world, later), of_trigger()] {
        assert_eq!(found, Some(Obstacle::NotDue { until: t0() + secs(1800) }));
    }
    db.sql("UPDATE quartzite_jobs SET job_data = '{oops' WHERE job_name = 'ok'");
    for found in [of_firing(&world, later), of_trigger()] {
        assert!(
            matches!(&found, Some(Obstacle::Faulty { error }) if error.contains("data")),
            "{found:?}"
        );
    }
}

fn a_run_that_is_to_go_alone_waits_for_an_idle_instance(db: &Db) {
    let world = with_workers(db, 2);
    backlog(&world, World::sleeper("long", 20), 1);
    world.run(0);
    world.declare_job(Job::new("ok")).unwrap();
    let firing = world.enqueue(Enqueue::new("ok").delay(secs(1))).unwrap();
    // As if it had been lost ten times.
    db.sql("UPDATE quartzite_pending_runs SET recoveries = 10");
    world.run(2);
    assert_eq!(of_firing(&world, firing), Some(Obstacle::NoIdleInstance));
    world.run(20);
    assert_eq!(of_firing(&world, firing), Some(Obstacle::Finished));
}
