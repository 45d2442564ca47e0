//! A queue's limits are never exceeded, and are fully used.

use std::time::Duration;

use quartzite::{Enqueue, Job, Pause, Queue, Run, RunId, Scheduler, Scope, Trigger};

use super::fixtures::{backlog, numbers, starts, with_workers};
use crate::support::{Child, Db, World, eventually, secs};

on_every_database!(
    max_running_is_kept_and_fully_used_by_triggers_and_runs_together,
    no_window_holds_more_starts_than_the_rate,
    a_rate_is_kept_across_a_restart,
    an_edit_of_a_limit_is_in_force_at_once,
    a_run_that_waits_for_a_limit_holds_no_worker_and_cannot_time_out,
    a_pause_catches_the_runs_that_wait_for_a_limit,
    retries_shards_chains_and_firings_by_hand_count,
    a_run_that_is_interrupted_times_out_or_panics_frees_its_slot,
    a_killed_process_leaks_no_slot_and_its_recoveries_count,
    a_slot_that_another_instance_frees_is_taken,
    many_queues_at_their_limits_hold_up_no_other_while_commits_keep_coming,
    ten_thousand_queues_each_keep_their_limit,
);

fn rate(name: &str, rate: &str) -> Queue {
    Queue::new(name).rate(rate).unwrap()
}

fn max_running_is_kept_and_fully_used_by_triggers_and_runs_together(db: &Db) {
    let world = with_workers(db, 10);
    world.store_queue(Queue::new("q").max_running(3)).unwrap();
    let job = World::sleeper("call", 10).queue("q");
    backlog(&world, job.clone(), 5);
    (0..5).for_each(|i| world.add_for(job.clone(), &format!("t{i}"), "once"));
    world.run(5);
    let listed = world.queues().unwrap().pop().unwrap();
    assert_eq!((listed.queue.max_running, listed.running_runs, listed.due), (Some(3), 3, 7));
    world.run(60);
    assert_eq!(starts(&world, "call"), [0, 0, 0, 10, 10, 10, 20, 20, 20, 30]);
}

fn no_window_holds_more_starts_than_the_rate(db: &Db) {
    let world = with_workers(db, 10);
    world.store_queue(rate("q", "3/m")).unwrap();
    let job = Job::new("ok").queue("q");
    backlog(&world, job.clone(), 1);
    world.run(50);
    backlog(&world, job.clone(), 4);
    (0..3).for_each(|i| world.add_for(job.clone(), &format!("t{i}"), "once"));
    world.run(950);
    // A long rest saves up no starts.
    backlog(&world, job, 4);
    world.run(100);
    assert_eq!(starts(&world, "ok"), [0, 50, 50, 60, 110, 110, 120, 170, 1000, 1000, 1000, 1060]);
}

fn a_rate_is_kept_across_a_restart(db: &Db) {
    let world = World::new(db);
    world.store_queue(rate("default", "2/h")).unwrap();
    backlog(&world, Job::new("ok"), 3);
    world.run(1);
    let world = world.restart(db, secs(10));
    world.run(4000);
    assert_eq!(starts(&world, "ok"), [0, 0, 3600]);
}

fn an_edit_of_a_limit_is_in_force_at_once(db: &Db) {
    let world = with_workers(db, 10);
    backlog(&world, World::sleeper("call", 1000).queue("q"), 10);
    let edits: [(&dyn Fn(), usize); 7] = [
        (&|| db.sql("INSERT INTO quartzite_queues (queue_name, max_running) VALUES ('q', 1)"), 1),
        (&|| db.sql("UPDATE quartzite_queues SET max_running = 3"), 3),
        (&|| db.sql("UPDATE quartzite_queues SET max_running = 2"), 3),
        (&|| db.sql("UPDATE quartzite_queues SET max_running = NULL, rate = '2/h'"), 5),
        (&|| db.sql("UPDATE quartzite_queues SET rate = '3/h'"), 6),
        (&|| world.store_queue(Queue::new("q").max_running(7)).unwrap(), 7),
        (&|| db.sql("DELETE FROM quartzite_queues"), 10),
    ];
    for (edit, running) in edits {
        edit();
        world.run(0);
        assert_eq!(starts(&world, "call").len(), running);
        world.run(1);
    }
}

fn a_run_that_waits_for_a_limit_holds_no_worker_and_cannot_time_out(db: &Db) {
    let world = with_workers(db, 2);
    world.store_queue(Queue::new("q").max_running(1)).unwrap();
    backlog(&world, World::sleeper("call", 10).queue("q").priority(9).timeout(secs(11)), 4);
    world.add("tick", "every 15s");
    world.run(44);
    assert_eq!(db.outcomes("call"), ["SUCCEEDED"; 4]);
    assert_eq!(world.starts("tick"), [0, 15, 30]);
}

fn a_pause_catches_the_runs_that_wait_for_a_limit(db: &Db) {
    let world = with_workers(db, 4);
    world.store_queue(Queue::new("q").max_running(1)).unwrap();
    let job = World::sleeper("call", 10).queue("q");
    backlog(&world, job.clone(), 2);
    world.add_for(job, "t", "once");
    world.run(5);
    world.pause(Pause::new(Scope::Job("call".into())).lasting(secs(95))).unwrap();
    world.run(200);
    assert_eq!(starts(&world, "call"), [0, 100, 110]);
}

fn retries_shards_chains_and_firings_by_hand_count(db: &Db) {
    let world = with_workers(db, 10);
    for queue in ["retries", "shards", "chains", "by hand"] {
        world.store_queue(rate(queue, "2/m")).unwrap();
    }
    let retried = Job::new("fail").max_retries(4).retry_delay(Duration::ZERO);
    world.declare(retried, Trigger::new("retried", "once").unwrap().queue("retries")).unwrap();
    world.add_for(Job::new("sharded").handler("ok").shards(5).queue("shards"), "sharded", "once");
    world.declare_job(Job::new("child").handler("ok").queue("chains")).unwrap();
    backlog(&world, Job::new("ok").on_success("child"), 5);
    world.declare_job(Job::new("manual").handler("ok").queue("by hand")).unwrap();
    (0..5).for_each(|_| _ = world.fire_job("manual").unwrap());
    world.run(300);
    for job in ["fail", "sharded", "child", "manual"] {
        assert_eq!(starts(&world, job), [0, 0, 60, 60, 120], "{job}");
    }
}

fn a_run_that_is_interrupted_times_out_or_panics_frees_its_slot(db: &Db) {
    let world = World::with(db, |builder| builder.handler("panic", |_| panic!("on purpose")));
    world.store_queue(Queue::new("default").max_running(1)).unwrap();
    let first = backlog(&world, World::sleeper("interrupted", 1000).priority(9), 1)[0];
    backlog(&world, World::sleeper("slow", 1000).timeout(secs(5)).priority(8), 1);
    backlog(&world, Job::new("panic").priority(7), 1);
    let cancelled = backlog(&world, Job::new("ok"), 2)[0];
    world.run(10);
    world.cancel(cancelled).unwrap();
    world.interrupt_run(RunId(first.0)).unwrap();
    world.run(10);
    let all = ["interrupted", "slow", "panic", "ok"].map(|job| starts(&world, job));
    assert_eq!(all, [[0], [10], [15], [15]]);
}

fn a_killed_process_leaks_no_slot_and_its_recoveries_count(db: &Db) {
    if Child::role().is_some() {
        let hang = |run: &Run| {
            println!("hanging");
            Ok(run.sleep(secs(3600))?)
        };
        let scheduler = Scheduler::builder(db.open()).handler("hang", hang).build().unwrap();
        return scheduler.run_until_signal().unwrap();
    }
    let store = db.open();
    store.store_queue(Queue::new("default").max_running(2)).unwrap();
    backlog(&store, Job::new("hang"), 4);
    let mut child = Child::spawn(db, "scheduler");
    child.expect("hanging");
    child.kill();
    let world = World::with(db, |builder| builder.handler("hang", |run| Ok(run.sleep(secs(10))?)));
    world.start().unwrap();
    eventually("both are found lost", || db.count("quartzite_runs WHERE outcome = 'LOST'") == 2);
    world.run(60);
    assert_eq!(starts(&world, "hang")[2..], [0, 0, 10, 10]);
    assert_eq!(db.count("quartzite_runs WHERE outcome = 'SUCCEEDED'"), 4);
}

/// By the real clock, since nothing tells the second instance to look again.
fn a_slot_that_another_instance_frees_is_taken(db: &Db) {
    let holder = Scheduler::builder(db.open()).handler("hold", |run| Ok(run.sleep(secs(3600))?));
    let waiter = Scheduler::builder(db.open()).handler("ok", |_| Ok(()));
    let [holder, waiter] = [holder, waiter].map(|builder| builder.build().unwrap());
    holder.store_queue(Queue::new("default").max_running(1)).unwrap();
    backlog(&holder, Job::new("hold"), 1);
    holder.start().unwrap();
    eventually("the slot is held", || db.outcomes("hold") == ["RUNNING"]);
    backlog(&waiter, Job::new("ok"), 1);
    backlog(&waiter, Job::new("free").handler("ok").queue("free").priority(1), 1);
    waiter.start().unwrap();
    eventually("it has passed the limited run over", || db.outcomes("free") == ["SUCCEEDED"]);
    assert_eq!(db.outcomes("ok"), ["PENDING"]);
    holder.interrupt_job("hold").unwrap();
    eventually("it has run", || db.outcomes("ok") == ["SUCCEEDED"]);
}

/// By the real clock. Any outside commit may have changed a limit, so each casts doubt on all of them.
fn many_queues_at_their_limits_hold_up_no_other_while_commits_keep_coming(db: &Db) {
    let (store, scheduler) = (db.open(), Scheduler::builder(db.open()).handler("ok", |_| Ok(())));
    let scheduler = scheduler.build().unwrap();
    db.sql(&format!(
        "{} INSERT INTO quartzite_queues (queue_name, rate) SELECT 'tenant ' || i, '1/d' FROM numbers",
        numbers(1500)
    ));
    store.declare_job(Job::new("ok")).unwrap();
    let request = |i| Enqueue::new("ok").queue(format!("tenant {}", 1 + i / 2)).priority(9);
    store.enqueue_all((0..3000).map(request)).unwrap();
    let done = || db.count("quartzite_runs WHERE outcome = 'SUCCEEDED'");
    scheduler.start().unwrap();
    eventually("each queue is at its rate", || done() == 1500);

    let keep_committing_until = |what, count| {
        eventually(what, || {
            scheduler.enqueue(Enqueue::new("ok").delay(secs(3600))).unwrap();
            scheduler.signal_scheduling_change();
            done() == count
        });
    };
    for round in 1..=10 {
        store.enqueue(Enqueue::new("ok")).unwrap();
        keep_committing_until("the other queue's run has ended", 1500 + round);
    }
    db.sql("UPDATE quartzite_queues SET rate = '2/d' WHERE queue_name = 'tenant 999'");
    keep_committing_until("the higher rate is in force", 1511);
}

fn ten_thousand_queues_each_keep_their_limit(db: &Db) {
    let world = with_workers(db, 64);
    db.sql(&format!(
        "{} INSERT INTO quartzite_queues (queue_name, rate) SELECT 'tenant ' || i, '1/m' FROM numbers",
        numbers(10_000)
    ));
    world.declare_job(Job::new("ok")).unwrap();
    let request = |i| Enqueue::new("ok").queue(format!("tenant {}", 1 + i / 2));
    world.enqueue_all((0..20_000).map(request)).unwrap();
    world.run(60);
    let rounds = db.rows(
        "SELECT started_time, count(*), count(DISTINCT queue) FROM quartzite_runs GROUP BY 1 ORDER BY 1",
    );
    assert_eq!(rounds, [0, 60].map(|time| format!("{}|10000|10000", World::millis(time))));
    assert_eq!(world.queues().unwrap().len(), 10_000);
}
