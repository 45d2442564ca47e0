//! How many runs a second.

use std::time::{Duration, Instant};

use quartzite::{Durability, Job, JobStore, Run, Scheduler};
use serde_json::{Value, json};

use crate::rig::{NOOP, Outcome, Rig, Size, rate, tally};

/// `n` one-shots that are all due.
pub fn drain(size: Size) -> Outcome<Value> {
    drain_in(&Rig::new()?, size)
}

pub fn drain_relaxed(size: Size) -> Outcome<Value> {
    drain_in(&Rig::with(JobStore::options().durability(Durability::Relaxed))?, size)
}

fn drain_in(rig: &Rig, Size { n, workers }: Size) -> Outcome<Value> {
    rig.load(rig.overdue("bench", n))?;
    Ok(json!({ "per_s": rig.drain(workers, n)? }))
}

/// The same, stored in random order, so that rows which fire together lie far apart.
pub fn drain_scattered(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    let mut triggers: Vec<_> = rig.overdue("bench", n).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut triggers);
    rig.load(triggers.into_iter())?;
    Ok(json!({ "per_s": rig.drain(workers, n)? }))
}

/// `n` repeating triggers that are always due, for five seconds.
pub fn repeating(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.load_repeating(n)?;
    let (scheduler, tally) = rig.scheduler(workers, usize::MAX)?;
    let began = Instant::now();
    scheduler.start()?;
    std::thread::sleep(Duration::from_secs(5));
    scheduler.shutdown();
    Ok(json!({ "per_s": rate(tally.so_far(), began) }))
}

/// The cost of a shard in firings of 100 shards, and in one of `n`.
pub fn shards(Size { n, workers }: Size) -> Outcome<Value> {
    let micros_each = |shards: usize| {
        let rig = Rig::new()?;
        rig.store.declare_job(Job::new(NOOP).shards(shards.try_into()?))?;
        rig.load(rig.overdue("bench", n / shards))?;
        Outcome::Ok((1e7 / rig.drain(workers, n / shards * shards)?).round() / 10.0)
    };
    Ok(json!({ "us_each_of_100": micros_each(100)?, "us_each_of_n": micros_each(n)? }))
}

/// `n` jobs of 20 ms on one instance, and `3n` on three. Each has its own connections.
pub fn instances(Size { n, workers }: Size) -> Outcome<Value> {
    let with = |instances: usize| {
        let rig = Rig::new()?;
        rig.load(rig.overdue("bench", instances * n))?;
        let (counter, tally) = tally(instances * n);
        let build = |_| {
            let counter = counter.clone();
            let job =
                move |run: &Run| run.sleep(Duration::from_millis(20)).map(|()| counter.count())?;
            Scheduler::builder(JobStore::open(&rig.location)?)
                .workers(workers)
                .handler(NOOP, job)
                .build()
        };
        let schedulers = (0..instances).map(build).collect::<Result<Vec<_>, _>>()?;
        let began = Instant::now();
        schedulers.iter().try_for_each(Scheduler::start)?;
        tally.wait()?;
        Outcome::Ok(rate(instances * n, began))
    };
    Ok(json!({ "per_s_on_one": with(1)?, "per_s_on_three": with(3)? }))
}
