//! Async handlers, and the API inside a runtime.

use std::sync::Arc;
use std::time::Duration;

use quartzite::{IfExists, Job, JobResult, Scheduler, Trigger};
use tokio::runtime::{Builder, Runtime};

use crate::support::{Db, PATIENCE, World, assert_fails, eventually, secs, t0};

on_every_database!(
    thousands_of_async_runs_are_going_at_once,
    async_runs_have_their_own_limit_and_follow_the_manual_clock,
    an_async_shutdown_lets_tasks_clean_up,
    an_interrupt_ends_a_wait_that_is_interruptible,
    a_panicking_task_fails_only_its_run,
    dropping_a_scheduler_on_its_runtimes_only_thread_does_not_hang,
    a_runtime_that_goes_away_interrupts_its_runs,
    async_handlers_need_a_runtime,
);

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

fn thousands_of_async_runs_are_going_at_once(db: &Db) {
    one_thread().block_on(async {
        let barrier = Arc::new(tokio::sync::Barrier::new(3001));
        let all_here = barrier.clone();
        let meet = move |_| {
            let barrier = barrier.clone();
            async move {
                barrier.wait().await;
                Ok(())
            }
        };
        let scheduler = Scheduler::builder(db.open())
            .async_workers(3000)
            .async_handler("j", meet)
            .build()
            .unwrap();
        scheduler.declare_job(Job::new("j")).unwrap();
        let now = scheduler.now();
        scheduler
            .store_triggers(
                (0..3000).map(|i| Trigger::once(format!("t{i}"), now).job("j")),
                IfExists::Fail,
            )
            .unwrap();
        scheduler.start().unwrap();
        tokio::time::timeout(PATIENCE, all_here.wait()).await.unwrap();
        assert_eq!(scheduler.shutdown_async().await, []);
    });
    assert_eq!(db.count("quartzite_runs WHERE outcome = 'SUCCEEDED'"), 3000);
}

fn async_runs_have_their_own_limit_and_follow_the_manual_clock(db: &Db) {
    one_thread().block_on(async {
        let world = World::with(db, |builder| {
            builder
                .workers(1)
                .async_workers(2)
                .async_handler("nap", |run| async move { Ok(run.sleep_async(secs(10)).await?) })
        });
        world.add_for(World::sleeper("blocking", 100), "blocking", "once");
        world.add_for(Job::new("nap").shards(3), "async", "once");
        world
            .schedule(
                Job::new("late").handler("nap").timeout(secs(3)),
                Trigger::once("late", t0() + secs(50)),
            )
            .unwrap();
        world.clock.run_for_async(&world, secs(100)).await;
        assert_eq!((world.starts("blocking"), world.starts("async")), (vec![0], vec![0, 0, 10]));
        assert_eq!(db.outcomes("late"), ["TIMED_OUT"]);
    });
}

fn an_async_shutdown_lets_tasks_clean_up(db: &Db) {
    one_thread().block_on(async {
        let (send, mut started) = tokio::sync::mpsc::unbounded_channel();
        let builder = Scheduler::builder(db.open()).async_handler("j", move |run| {
            send.send(()).unwrap();
            async move {
                let reason = run.interrupted().await;
                tokio::time::sleep(Duration::from_millis(1)).await;
                Err(format!("stopped by {reason}").into())
            }
        });
        let scheduler =
            builder.on_exit("j", |run, _| run.set_output("cleaned up")).build().unwrap();
        scheduler.schedule(Job::new("j"), Trigger::new("t", "once").unwrap()).unwrap();
        scheduler.start().unwrap();
        started.recv().await;
        assert_eq!(scheduler.shutdown_async().await, []);
    });
    assert_eq!(
        db.rows("SELECT outcome, error, output FROM quartzite_runs WHERE attempt = 1"),
        ["INTERRUPTED|stopped by shutdown|cleaned up"]
    );
}

fn a_panicking_task_fails_only_its_run(db: &Db) {
    async fn explode(_: quartzite::Run) -> JobResult {
        tokio::task::yield_now().await;
        panic!("mid-flight")
    }
    one_thread().block_on(async {
        let world = World::with(db, |builder| builder.async_handler("j", explode));
        world.add_for(Job::new("j"), "t", "every 1s");
        world.clock.run_for_async(&world, secs(1)).await;
    });
    assert_eq!(
        db.rows("SELECT outcome, error FROM quartzite_runs"),
        ["FAILED|panicked: mid-flight"; 2]
    );
}

fn sleeping_task(db: &Db, runtime: &Runtime) -> World {
    let world = World::with(db, |builder| {
        builder
            .runtime(runtime.handle().clone())
            .shutdown(quartzite::Shutdown::new().deadline(100 * PATIENCE))
            .async_handler("j", |run| async move { Ok(run.sleep_async(secs(60)).await?) })
    });
    world.add_for(Job::new("j"), "t", "once");
    runtime.block_on(world.clock.run_for_async(&world, secs(1)));
    world
}

fn dropping_a_scheduler_on_its_runtimes_only_thread_does_not_hang(db: &Db) {
    let runtime = one_thread();
    let world = sleeping_task(db, &runtime);
    runtime.block_on(async move { drop(world) });
    drop(runtime);
    eventually("the run is stored", || db.outcomes("j") == ["INTERRUPTED", "PENDING"]);
}

fn a_runtime_that_goes_away_interrupts_its_runs(db: &Db) {
    let runtime = one_thread();
    let world = sleeping_task(db, &runtime);
    drop(runtime);
    world.add("blocking", "once");
    world.run(1);
    assert_eq!(db.outcomes("j"), ["INTERRUPTED", "PENDING"]);
    assert_eq!(db.outcomes("ok"), ["SUCCEEDED"]);
}

fn async_handlers_need_a_runtime(db: &Db) {
    assert_fails(
        Scheduler::builder(db.open()).async_handler("j", |_| async { Ok(()) }).build(),
        "need a tokio runtime",
    );
}

fn an_interrupt_ends_a_wait_that_is_interruptible(db: &Db) {
    let runtime = Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let world = World::with(db, |builder| {
        builder.runtime(runtime.handle().clone()).async_handler("j", |run| async move {
            Ok(run.interruptible(std::future::pending()).await?)
        })
    });
    world.add_for(Job::new("j"), "t", "once");
    world.start().unwrap();
    eventually("it runs", || db.outcomes("j") == ["RUNNING"]);
    world.interrupt_job("j").unwrap();
    eventually("it has ended", || db.state("t") == "COMPLETE");
    assert_eq!(
        db.value("SELECT outcome, error FROM quartzite_runs"),
        "CANCELLED|interrupted by cancel"
    );
}
