//! A large history is read and pruned.

use std::time::Instant;

use quartzite::{Job, RunQuery, Scheduler, Trigger};
use serde_json::{Value, json};

use super::bystander::{Bystander, Keep, watch};
use super::operator::Operator;
use crate::rig::{NOOP, Outcome, Rig, ms_since, tally, time_drain};

/// The history has `n` runs that pruning must keep, and after them some that it must delete.
pub fn protected(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    let mut operator = Operator::new(&rig)?;
    // The runs of a trigger's latest firings are protected.
    rig.store.schedule(Job::new(NOOP), Trigger::new("kept", "every 1000 days")?)?;
    rig.drain(1, 1)?;
    operator.copy_newest_run("quartzite_finished_runs", n - 1)?;
    let since = rig.store.now();
    rig.store.declare_job(Job::new("spare").handler(NOOP))?;
    let first_spare = rig.store.fire_job("spare")?;
    rig.drain(1, 1)?;
    operator.copy_newest_run("quartzite_finished_runs", 2000)?;
    operator.settle()?;

    let bystander = Bystander::start(&rig, Keep::Little)?;
    let spare = format!("quartzite_runs WHERE run_id = {first_spare}");
    let done_ms = watch(|| operator.has_none(&spare))?;
    let began = Instant::now();
    rig.store.runs(&RunQuery::new().since(since).limit(10_000))?;
    let (since_ms, began) = (ms_since(began).round(), Instant::now());
    rig.store.health()?;
    let health_ms = ms_since(began).round();
    bystander.finish(json!({ "done_ms": done_ms, "since_ms": since_ms, "health_ms": health_ms }))
}

/// The history has `n` runs with 64 KiB of output each, and its bound is lowered to 10 MB.
pub fn large_outputs(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.store.declare_job(Job::new("wordy").shards(n.try_into()?))?;
    let first = rig.store.fire_job("wordy")?;
    let ((counter, tally), output) = (tally(n), "x".repeat(64 << 10));
    let writer = Scheduler::builder(rig.store.clone()).workers(64).handler("wordy", move |run| {
        run.set_output(&output);
        counter.count()
    });
    time_drain(&writer.build()?, &tally)?;
    let mut operator = Operator::new(&rig)?;
    operator.settle()?;

    let bystander = Bystander::start(&rig, Keep::Little)?;
    let surplus = format!("quartzite_runs WHERE run_id < {first} + {}", n.saturating_sub(200));
    let done_ms = watch(|| operator.has_none(&surplus))?;
    bystander.finish(json!({ "done_ms": done_ms }))
}
