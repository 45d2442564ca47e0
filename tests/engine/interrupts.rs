//! Telling a run to stop.

use std::io::Read;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

use quartzite::{
    Event, Handler, InterruptReason, Job, JobResult, Outcome, Run, RunQuery, Scheduler, Trigger,
    WhenBusy,
};

use crate::support::{Db, PATIENCE, World, assert_fails, eventually, secs};

on_every_database!(
    another_handle_can_interrupt_a_run_and_the_exit_hook_runs_once,
    interrupting_a_job_cancels_the_waiting_shards_too,
    an_interrupt_cancels_back_offs_and_recoveries_but_no_firing_that_has_not_begun,
    a_firing_that_is_replaced_loses_its_waiting_runs,
    a_pending_run_can_be_cancelled,
    a_callback_unblocks_io,
    a_cancelled_run_is_not_retried_even_if_it_fails_before_it_is_told,
    a_run_that_ignores_its_timeout_is_reported_and_never_overlapped,
);

struct Looper(Sender<String>);

impl Handler for Looper {
    fn run(&self, run: &Run) -> JobResult {
        self.0.send("started".into())?;
        let first = run.sleep(secs(3600)).unwrap_err();
        assert_eq!(
            (run.check_interrupt(), run.sleep(secs(3600))),
            (Err(first), Err(first)),
            "the flag stays set"
        );
        Err(first.into())
    }

    fn on_exit(&self, run: &Run, reason: InterruptReason) {
        run.set_output("cleaned up");
        self.0.send(format!("exit {reason}")).unwrap();
    }
}

fn another_handle_can_interrupt_a_run_and_the_exit_hook_runs_once(db: &Db) {
    let (send, said) = channel();
    let scheduler = Scheduler::builder(db.open()).register("j", Looper(send)).build().unwrap();
    scheduler.schedule(Job::new("j").max_retries(5), Trigger::new("t", "once").unwrap()).unwrap();
    scheduler.start().unwrap();
    assert_eq!(said.recv_timeout(PATIENCE).unwrap(), "started");

    let operator = db.open();
    let id = operator.runs(&RunQuery::new().outcome(Outcome::Running)).unwrap()[0].run_id;
    operator.interrupt_run(id).unwrap();
    eventually("it is over", || db.state("t") == "COMPLETE");
    assert_eq!(
        db.rows("SELECT outcome, error, output FROM quartzite_runs"),
        ["CANCELLED|interrupted by cancel|cleaned up"]
    );
    assert_fails(operator.interrupt_run(id), "not pending or running");
    drop(scheduler);
    assert_eq!(said.iter().collect::<Vec<_>>(), ["exit cancel"]);
}

fn interrupting_a_job_cancels_the_waiting_shards_too(db: &Db) {
    let world = World::with(db, |builder| builder.workers(2));
    world.add_for(World::sleeper("j", 60).shards(4), "t", "every 1h");
    world.run(1);
    assert_eq!(
        world.interrupt_job("j").unwrap().to_string(),
        "Told 2 runs to stop, and cancelled 2 waiting runs."
    );
    world.run(1);
    assert_eq!(db.outcomes("j"), ["CANCELLED"; 4]);
    assert_eq!(world.interrupt_trigger("t").unwrap().interrupted, 0);
    world.run(3600);
    assert_eq!(world.interrupt_trigger("t").unwrap().interrupted, 2, "the schedule goes on");
}

fn an_interrupt_cancels_back_offs_and_recoveries_but_no_firing_that_has_not_begun(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("fail").max_retries(9).retry_delay(secs(60)), "t", "once");
    world.add_for(World::sleeper("cut_off", 60).shards(2), "u", "once");
    world.run(1);
    world.shutdown();
    world.fire_trigger("u").unwrap();
    let stopped = [world.interrupt_trigger("t"), world.interrupt_job("cut_off")];
    let world = world.restart(db, secs(0));
    world.run(600);
    assert_eq!(
        (db.outcomes("fail").join(" "), db.state("t")),
        ("FAILED CANCELLED".into(), "COMPLETE".into())
    );
    assert_eq!(
        db.outcomes("cut_off"),
        ["INTERRUPTED", "CANCELLED", "SUCCEEDED"].map(|one| [one; 2]).concat()
    );
    assert_eq!(
        stopped.map(|one| one.unwrap().to_string()),
        ["Cancelled 1 waiting run.", "Cancelled 2 waiting runs."]
    );
}

fn a_firing_that_is_replaced_loses_its_waiting_runs(db: &Db) {
    // In a trigger's first firing, shard 0 goes on and on while shard 1 backs off.
    let world = World::with(db, |builder| {
        builder.handler("j", |run| match run.shard() {
            _ if run.scheduled_time() > crate::support::t0() => Ok(()),
            0 => Ok(run.sleep(secs(3600))?),
            _ => Err("it broke".into()),
        })
    });
    let job = |name| {
        let job = Job::new(name).handler("j").shards(2).when_busy(WhenBusy::Replace);
        job.max_retries(1).retry_delay(secs(100))
    };
    world.declare(job("on_time"), Trigger::new("a", "every 10s").unwrap().repeat_count(1)).unwrap();
    world.add_for(job("by_hand"), "b", "once");
    world.run(10);
    world.fire_trigger("b").unwrap();
    world.run(600);
    for job in ["on_time", "by_hand"] {
        assert_eq!(
            db.outcomes(job),
            ["CANCELLED", "FAILED", "CANCELLED", "SUCCEEDED", "SUCCEEDED"],
            "{job}"
        );
    }
}

fn a_pending_run_can_be_cancelled(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("fail").max_retries(9), "t", "once");
    world.run(0);
    world
        .interrupt_run(world.history(RunQuery::new().outcome(Outcome::Pending))[0].run_id)
        .unwrap();
    world.run(600);
    assert_eq!(
        (db.outcomes("fail"), db.state("t").as_str()),
        (vec!["FAILED".into(), "CANCELLED".into()], "COMPLETE")
    );
}

fn a_callback_unblocks_io(db: &Db) {
    let (send, reading) = channel();
    let read = move |run: &Run| {
        let (mut pipe, writer) = std::io::pipe()?;
        run.on_interrupt(move |_| drop(writer));
        send.send(())?;
        Ok(pipe.read_exact(&mut [0])?)
    };
    let scheduler = Scheduler::builder(db.open()).handler("j", read).build().unwrap();
    scheduler.schedule(Job::new("j"), Trigger::new("t", "once").unwrap()).unwrap();
    scheduler.start().unwrap();
    reading.recv_timeout(PATIENCE).unwrap();
    scheduler.interrupt_job("j").unwrap();
    eventually("it is over", || db.outcomes("j") == ["CANCELLED"]);
}

fn a_cancelled_run_is_not_retried_even_if_it_fails_before_it_is_told(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("j").max_retries(5), "t", "once");
    let instance = world.register_instance("by-hand", ["j"]).unwrap();
    let acquired = world.acquire_next_triggers(&instance, world.now(), 1).unwrap();
    let quartzite::Fired::Started(firing) = world.trigger_fired(&instance, &acquired[0]).unwrap()
    else {
        panic!()
    };
    world.interrupt_job("j").unwrap();
    world.triggered_job_complete(&firing, quartzite::Completion::failed("by chance")).unwrap();
    assert_eq!(db.outcomes("j"), ["CANCELLED"]);
}

fn a_run_that_ignores_its_timeout_is_reported_and_never_overlapped(db: &Db) {
    let ((release, gate), (report, reports)) = (channel::<()>(), channel());
    let (gate, (begin, begun)) = (Mutex::new(gate), channel());
    let deaf = move |_: &quartzite::Run| {
        begin.send(())?;
        Ok(gate.lock().unwrap().recv()?)
    };
    let world = World::with(db, |builder| {
        builder.handler("deaf", deaf).listener(move |event| {
            if let Event::InterruptIgnored(run) = event {
                report.send(run.attempt).unwrap();
            }
        })
    });
    world.add_for(Job::new("deaf").timeout(secs(1)), "t", "every 10s");
    world.start().unwrap();
    // Its timeout counts from just after its row is committed.
    begun.recv_timeout(PATIENCE).unwrap();
    world.clock.jump(secs(15));
    assert_eq!(reports.recv_timeout(PATIENCE), Ok(1));
    assert_eq!((db.outcomes("deaf"), db.state("t").as_str()), (vec!["RUNNING".into()], "BLOCKED"));
    drop(release);
    world.run(0);
    assert_eq!(db.outcomes("deaf"), ["TIMED_OUT", "FAILED"]);
}
