//! Shutting down.

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use quartzite::{InterruptReason, Job, Run, Scheduler, Shutdown, Trigger};

use crate::support::{Db, PATIENCE, World, eventually, secs};

on_every_database!(
    an_interrupted_run_costs_no_retry_and_runs_again_unless_it_opts_out,
    dropping_the_last_handle_shuts_down,
    a_grace_period_or_no_interrupt_lets_a_run_finish,
    the_interrupt_comes_when_the_grace_period_ends,
    shutdown_returns_at_its_deadline_and_the_run_keeps_its_claim,
    a_job_can_shut_its_own_scheduler_down,
    a_signal_interrupts_runs_and_stores_their_outcomes,
);

fn once() -> Trigger {
    Trigger::new("t", "once").unwrap()
}

fn an_interrupted_run_costs_no_retry_and_runs_again_unless_it_opts_out(db: &Db) {
    let mut world = World::new(db);
    world.add_for(World::sleeper("again", 60), "again", "once");
    world.add_for(World::sleeper("opted_out", 60).without_recovery(), "opted_out", "once");
    for _ in 0..2 {
        world.run(1);
        world = world.restart(db, secs(5));
    }
    world.run(60);
    assert_eq!(db.outcomes("again"), ["INTERRUPTED", "INTERRUPTED", "SUCCEEDED"]);
    assert_eq!(db.outcomes("opted_out"), ["INTERRUPTED"]);
    assert_eq!([db.state("again"), db.state("opted_out")], ["COMPLETE"; 2]);
}

fn dropping_the_last_handle_shuts_down(db: &Db) {
    let world = World::new(db);
    world.add_for(World::sleeper("j", 60), "t", "once");
    world.run(1);
    let handle = world.scheduler.clone();
    drop(world);
    assert_eq!(db.outcomes("j"), ["RUNNING"]);
    drop(handle);
    assert_eq!(db.outcomes("j"), ["INTERRUPTED", "PENDING"]);
}

fn a_grace_period_or_no_interrupt_lets_a_run_finish(db: &Db) {
    for (name, how) in
        [("grace", Shutdown::new().grace(PATIENCE)), ("never", Shutdown::new().never_interrupt())]
    {
        let world = World::new(db);
        world.add_for(World::sleeper(name, 60), name, "every 1m");
        world.run(1);
        std::thread::scope(|scope| {
            let stopping = scope.spawn(|| world.shutdown_with(how));
            eventually("it is stopping", || !world.is_firing());
            world.clock.jump(secs(600));
            assert_eq!(stopping.join().unwrap(), []);
        });
        assert_eq!(db.outcomes(name), ["SUCCEEDED"]);
        world.remove_job(name).unwrap();
    }
}

fn the_interrupt_comes_when_the_grace_period_ends(db: &Db) {
    let world = World::with(db, |builder| {
        builder.shutdown(Shutdown::new().grace(Duration::from_millis(20)))
    });
    world.add_for(World::sleeper("j", 60), "t", "once");
    world.run(1);
    assert_eq!((world.shutdown(), world.shutdown()), (vec![], vec![]));
    assert_eq!(db.outcomes("j"), ["INTERRUPTED", "PENDING"]);
}

fn shutdown_returns_at_its_deadline_and_the_run_keeps_its_claim(db: &Db) {
    let ((release, gate), (begin, begun)) = (channel::<()>(), channel());
    let gate = Mutex::new(gate);
    let world = World::with(db, |builder| {
        builder.handler("j", move |_| {
            begin.send(())?;
            gate.lock().unwrap().recv().ok();
            Ok(())
        })
    });
    world.add_for(Job::new("j"), "t", "every 1m");
    world.start().unwrap();
    begun.recv_timeout(PATIENCE).unwrap();
    let going = world.shutdown_with(Shutdown::new().deadline(Duration::from_millis(20)));
    assert_eq!(going.iter().map(|run| run.job.name()).collect::<Vec<_>>(), ["j"]);
    drop(world);

    let successor = World::with(db, |builder| builder.handler("j", |_| Ok(())));
    successor.run(90);
    assert_eq!(db.outcomes("j"), ["RUNNING"]);
    drop(release);
    eventually("the late result is stored and the next firing follows", || {
        db.outcomes("j") == ["SUCCEEDED"; 2]
    });
}

fn a_job_can_shut_its_own_scheduler_down(db: &Db) {
    let (handle, (send, returned)) = (Arc::new(OnceLock::<Scheduler>::new()), channel());
    let own = handle.clone();
    let stop = move |run: &Run| {
        let going = own.wait().shutdown_with(Shutdown::new().deadline(10 * PATIENCE));
        Ok(send.send((going.len(), run.interrupt_reason()))?)
    };
    let scheduler =
        handle.get_or_init(|| Scheduler::builder(db.open()).handler("j", stop).build().unwrap());
    scheduler.schedule(Job::new("j"), once()).unwrap();
    scheduler.start().unwrap();
    assert_eq!(returned.recv_timeout(PATIENCE), Ok((1, Some(InterruptReason::Shutdown))));
    assert_eq!(scheduler.shutdown(), []);
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"]);
}

fn a_signal_interrupts_runs_and_stores_their_outcomes(db: &Db) {
    use crate::support::Child;
    if Child::role().is_some() {
        let forever = |run: &Run| {
            println!("looping");
            loop {
                run.sleep(secs(1))?;
            }
        };
        let builder = Scheduler::builder(db.open()).handler("j", forever);
        return builder
            .on_exit("j", |_, reason| println!("exit hook: {reason}"))
            .build()
            .unwrap()
            .run_until_signal()
            .unwrap();
    }
    db.open().schedule(Job::new("j"), once()).unwrap();
    for signal in ["INT", "TERM"] {
        let mut child = Child::spawn(db, "scheduler");
        child.expect("looping");
        child.signal(signal);
        child.expect("exit hook: shutdown");
        assert!(child.wait().success());
    }
    assert_eq!(db.outcomes("j"), ["INTERRUPTED", "INTERRUPTED", "PENDING"]);
}
