//! Which due work takes the next free worker.

use quartzite::{Enqueue, Job, MisfirePolicy, Outcome, Queue, Trigger};

use super::fixtures::{backlog, numbers, start_of, starts, with_workers};
use crate::support::{Db, World, secs, t0};

on_every_database!(
    other_work_passes_a_backlog_of_enqueued_runs,
    other_work_passes_a_backlog_of_triggers,
    a_cron_that_skips_is_not_dropped_behind_a_backlog,
    the_oldest_goes_first_within_a_pair_and_a_firing_by_hand_before_it,
    a_higher_priority_takes_every_worker_until_it_is_done,
    each_of_many_pairs_has_a_turn_before_any_has_a_second,
    an_edit_of_a_job_moves_the_runs_that_wait,
    an_edit_of_a_trigger_moves_the_firing_that_waits,
    priority_decides_who_gets_a_limited_queues_slot,
);

fn enqueued(count: usize) -> String {
    let (numbers, time) = (numbers(count), World::millis(-3600));
    format!(
        "{numbers} INSERT INTO quartzite_enqueue (job_name, due_time) SELECT 'bulk', {time} + i FROM numbers"
    )
}

fn triggered(count: usize) -> String {
    let (numbers, time) = (numbers(count), World::millis(-3600));
    format!(
        "{numbers} INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, start_time, next_fire_time)
         SELECT 'bulk ' || i, 'bulk', 'once', {time} + i, {time} + i FROM numbers"
    )
}

/// Every run takes a second, so two workers come free each second.
fn pass_a_backlog(db: &Db, fill: &str) {
    let world = with_workers(db, 2);
    world.declare_job(World::sleeper("bulk", 1)).unwrap();
    db.sql(fill);
    world.run(2);
    let others = [
        (World::sleeper("higher", 1), 6),
        (World::sleeper("other queue", 1).queue("other"), 5),
        (World::sleeper("other handler", 1).handler("nap"), 5),
    ];
    let mut now = 2;
    for (job, priority) in others {
        let name = job.key.name().to_owned();
        world.declare_job(job.clone()).unwrap();
        world.enqueue(Enqueue::new(&*name).priority(priority)).unwrap();
        world.run(2);
        world.schedule(job, Trigger::new(&*name, "once").unwrap().priority(priority)).unwrap();
        world.run(2);
        assert_eq!(starts(&world, &name), [now + 1, now + 3], "{name}");
        now += 4;
    }
    // The first few are not among the newest million runs, and may have been pruned.
    let started = db.count(&format!("quartzite_runs WHERE started_time > {}", World::millis(2)));
    assert_eq!(started, 2 * 12, "no worker was idle");
}

fn other_work_passes_a_backlog_of_enqueued_runs(db: &Db) {
    pass_a_backlog(db, &enqueued(2000));
}

fn other_work_passes_a_backlog_of_triggers(db: &Db) {
    pass_a_backlog(db, &triggered(2000));
}

#[test]
#[ignore = "writes two million rows"]
fn other_work_passes_a_backlog_of_a_million() {
    pass_a_backlog(&Db::sqlite(""), &enqueued(1_000_000));
    pass_a_backlog(&Db::sqlite(""), &triggered(1_000_000));
}

fn a_cron_that_skips_is_not_dropped_behind_a_backlog(db: &Db) {
    let world = with_workers(db, 2);
    world.declare_job(World::sleeper("bulk", 7)).unwrap();
    db.sql(&enqueued(200));
    db.sql(&triggered(200));
    let billing = Trigger::new("billing", "* * * * *").unwrap().start_time(t0() + secs(1));
    world.declare(Job::new("ok"), billing.misfire_policy(MisfirePolicy::Skip)).unwrap();
    world.run(200);
    assert_eq!(world.scheduled("billing", Outcome::Succeeded), [60, 120, 180]);
    assert_eq!(world.starts("billing"), [63, 126, 182]);
}

fn the_oldest_goes_first_within_a_pair_and_a_firing_by_hand_before_it(db: &Db) {
    let world = with_workers(db, 1);
    for (name, age) in [("c", 30), ("a", 50), ("e", 10)] {
        world.declare_job(World::sleeper(name, 1)).unwrap();
        world.enqueue(Enqueue::new(name).at(t0() - secs(age))).unwrap();
    }
    for (name, age) in [("d", 20), ("b", 40)] {
        world.schedule(World::sleeper(name, 1), Trigger::once(name, t0() - secs(age))).unwrap();
    }
    world.declare_job(World::sleeper("by hand", 1)).unwrap();
    world.fire_job("by hand").unwrap();
    world.run(10);
    let order = db.rows("SELECT job_name FROM quartzite_runs ORDER BY started_time");
    assert_eq!(order, ["by hand", "a", "b", "c", "d", "e"]);
}

fn a_higher_priority_takes_every_worker_until_it_is_done(db: &Db) {
    let world = with_workers(db, 4);
    backlog(&world, World::sleeper("lowest", 1).priority(i32::MIN), 4);
    backlog(&world, World::sleeper("long", 1).queue("a"), 8);
    backlog(&world, World::sleeper("short", 1).queue("b"), 1);
    backlog(&world, World::sleeper("highest", 1).priority(i32::MAX), 5);
    world.run(10);
    assert_eq!(starts(&world, "highest"), [0, 0, 0, 0, 1]);
    assert_eq!(starts(&world, "short"), [1]);
    assert_eq!(starts(&world, "long"), [1, 1, 2, 2, 2, 2, 3, 3]);
    assert_eq!(starts(&world, "lowest"), [3, 3, 4, 4]);
}

fn each_of_many_pairs_has_a_turn_before_any_has_a_second(db: &Db) {
    let world = with_workers(db, 10);
    world.declare_job(World::sleeper("bulk", 1)).unwrap();
    let request = |i| Enqueue::new("bulk").queue(format!("tenant {}", i / 3));
    world.enqueue_all((0..300).map(request)).unwrap();
    for round in 1..=3 {
        // Each call has the scheduler read all the pairs again, which must not disturb the round.
        (0..if round == 1 { 9 } else { 10 }).for_each(|_| world.run(1));
        let counts = db.rows(
            "SELECT count(*) FROM quartzite_runs WHERE started_time IS NOT NULL GROUP BY queue",
        );
        assert_eq!(counts, vec![round.to_string(); 100]);
    }
}

fn an_edit_of_a_job_moves_the_runs_that_wait(db: &Db) {
    let world = with_workers(db, 1);
    world.declare_job(World::sleeper("bulk", 1)).unwrap();
    db.sql(&enqueued(100));
    let by_sql = |name: &str, cells: &str| {
        db.sql(&format!("UPDATE quartzite_jobs SET {cells} WHERE job_name = '{name}'"));
    };
    let edits: [&dyn Fn(&str); 4] = [
        &|name| by_sql(name, "priority = 6"),
        &|name| by_sql(name, "queue = 'by sql'"),
        &|name| world.edit_job(name, |job| job.priority = 6).unwrap(),
        &|name| world.edit_job(name, |job| job.queue = Some("by api".into())).unwrap(),
    ];
    for (index, edit) in (0..).zip(edits) {
        let name = format!("job {index}");
        let follows = backlog(&world, World::sleeper(&name, 1), 1)[0];
        let stays = world.enqueue(Enqueue::new(&*name).queue("default").priority(5)).unwrap();
        world.run(2);
        edit(&name);
        world.run(3);
        assert_eq!([follows, stays].map(|one| start_of(&world, one)), [Some(index * 5 + 3), None]);
    }
}

fn an_edit_of_a_trigger_moves_the_firing_that_waits(db: &Db) {
    let world = with_workers(db, 1);
    world.declare_job(World::sleeper("bulk", 1)).unwrap();
    db.sql(&enqueued(100));
    let edits: [&dyn Fn(&str); 6] = [
        &|name| db.set(name, "priority = 6"),
        &|name| db.set(name, "queue = 'own'"),
        &|name| db.sql(&format!("UPDATE quartzite_jobs SET queue = 'x' WHERE job_name = '{name}'")),
        &|name| world.edit_trigger(name, |trigger| trigger.priority = 6).unwrap(),
        &|name| world.edit_trigger(name, |trigger| trigger.queue = Some("y".into())).unwrap(),
        &|name| world.edit_job(name, |job| job.queue = Some("z".into())).unwrap(),
    ];
    for (index, edit) in (0..).zip(edits) {
        let name = format!("t{index}");
        world.add_for(World::sleeper(&name, 1), &name, "once");
        world.run(2);
        edit(&name);
        world.run(3);
        assert_eq!(world.starts(&name), [index * 5 + 3], "{name}");
    }
    let queues = "SELECT queue FROM quartzite_runs WHERE job_name <> 'bulk' ORDER BY job_name";
    assert_eq!(db.rows(queues), ["default", "own", "x", "default", "y", "z"]);
}

fn priority_decides_who_gets_a_limited_queues_slot(db: &Db) {
    let world = with_workers(db, 8);
    world.store_queue(Queue::new("q").max_running(1)).unwrap();
    backlog(&world, World::sleeper("low", 1).queue("q").priority(1), 2);
    backlog(&world, World::sleeper("a", 1).queue("q"), 3);
    backlog(&world, World::sleeper("b", 1).queue("q").handler("nap"), 3);
    world.run(10);
    let mut equals = [starts(&world, "a"), starts(&world, "b")];
    equals.sort();
    assert_eq!(equals, [[0, 2, 4], [1, 3, 5]]);
    assert_eq!(starts(&world, "low"), [6, 7]);
}

#[cfg(feature = "tokio")]
#[test]
fn blocking_and_async_handlers_share_a_limit_by_priority_and_in_turn() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let db = &Db::sqlite("");
    let world = World::with(db, |builder| {
        builder.runtime(runtime.handle().clone()).async_handler("async", |_| async { Ok(()) })
    });
    world.store_queue(Queue::new("default").rate("1/s").unwrap()).unwrap();
    backlog(&world, Job::new("ok"), 3);
    backlog(&world, Job::new("async"), 3);
    backlog(&world, Job::new("first").handler("async").priority(9), 2);
    backlog(&world, Job::new("last").handler("ok").priority(1), 2);
    world.run(10);
    assert_eq!([starts(&world, "first"), starts(&world, "last")], [[0, 1], [8, 9]]);
    let mut equals = [starts(&world, "ok"), starts(&world, "async")];
    equals.sort();
    assert_eq!(equals, [[2, 4, 6], [3, 5, 7]]);
}
