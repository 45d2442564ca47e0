//! One-off work, and how well priorities and queues keep work apart.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use quartzite::{Enqueue, Job, Queue, Scheduler};
use serde_json::{Value, json};

use crate::rig::{NOOP, Outcome, Rig, Size, ms_since, percentiles, rate, tally, time_drain};

fn enqueue_in_batches(rig: &Rig, n: usize, make: impl Fn(usize) -> Enqueue) -> Outcome<()> {
    for first in (0..n).step_by(1000) {
        rig.store.enqueue_all((first..n.min(first + 1000)).map(&make))?;
    }
    Ok(())
}

/// Enqueues `n` in calls of 1,000 and a tenth as many singly, and drains them all.
pub fn enqueue(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    let began = Instant::now();
    enqueue_in_batches(&rig, n, |_| Enqueue::new(NOOP))?;
    let bulk = rate(n, began);
    let began = Instant::now();
    (0..n / 10).try_for_each(|_| rig.store.enqueue(Enqueue::new(NOOP)).map(drop))?;
    let single = rate(n / 10, began);
    let drained = rig.drain(workers, n + n / 10)?;
    Ok(json!({ "bulk_per_s": bulk, "single_per_s": single, "drain_per_s": drained }))
}

/// Drains 50,000 runs that are spread at random over `n` queues, each of which has a limit.
pub fn many_queues(Size { n, workers }: Size) -> Outcome<Value> {
    const RUNS: usize = 50_000;
    let rig = Rig::new()?;
    let mut random = fastrand::Rng::with_seed(1);
    let names: Vec<String> = (0..n).map(|_| format!("{:x}", random.u64(..))).collect();
    for name in &names {
        rig.store.store_queue(Queue::new(name).max_running(100))?;
    }
    let choices: Vec<usize> = (0..RUNS).map(|_| random.usize(..n)).collect();
    enqueue_in_batches(&rig, RUNS, |i| Enqueue::new(NOOP).queue(&names[choices[i]]))?;
    let (scheduler, tally) = rig.scheduler(workers, RUNS)?;
    Ok(json!({ "per_s": time_drain(&scheduler, &tally)? }))
}

/// How long other work waits behind `n` enqueued runs that are due.
pub fn behind_runs(size: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    enqueue_in_batches(&rig, size.n, |_| Enqueue::new(NOOP))?;
    overtake(&rig, size)
}

/// The same behind `n` triggers.
pub fn behind_triggers(size: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.load(rig.overdue("bench", size.n))?;
    overtake(&rig, size)
}

/// From the call of `enqueue` to the handler's first line, while the backlog keeps every worker busy.
fn overtake(rig: &Rig, Size { n, workers }: Size) -> Outcome<Value> {
    const PROBES: usize = 100;
    const OTHER: &str = "other";
    let (counter, backlog) = tally(n);
    let (started, starts) = channel();
    let also_started = started.clone();
    rig.store.declare_job(Job::new("probe").handler(NOOP))?;
    rig.store.declare_job(Job::new(OTHER))?;
    let scheduler = Scheduler::builder(rig.store.clone())
        .workers(workers)
        .handler(NOOP, move |run| match run.job().key.name() {
            NOOP => counter.count(),
            _ => Ok(started.send(())?),
        })
        .handler(OTHER, move |_| Ok(also_started.send(())?))
        .build()?;
    scheduler.start()?;
    let wait_of = |work: Enqueue| -> Outcome<Value> {
        let mut waits = Vec::new();
        for _ in 0..PROBES {
            std::thread::sleep(Duration::from_millis(5));
            let began = Instant::now();
            rig.store.enqueue(work.clone())?;
            starts.recv_timeout(Duration::from_secs(600))?;
            waits.push(ms_since(began));
        }
        Ok(percentiles(waits))
    };
    Ok(json!({
        "higher_priority": wait_of(Enqueue::new("probe").priority(9))?,
        "other_queue": wait_of(Enqueue::new("probe").queue(OTHER))?,
        "other_handler": wait_of(Enqueue::new(OTHER))?,
        "backlog_left": n - backlog.so_far(),
    }))
}
