//! What the tests of queues share.

use quartzite::{Enqueue, FiringId, Job, JobStore, Outcome, RunQuery};

use crate::support::{Db, World, secs, t0};

/// A world with this many workers, and two more handlers: `nap`, which does what `sleep` does, and
/// `echo`, whose output is its data.
pub fn with_workers(db: &Db, workers: usize) -> World {
    World::with(db, |builder| {
        builder.workers(workers).handler("nap", |run| Ok(run.sleep(secs(run.data()?))?)).handler(
            "echo",
            |run| {
                run.set_output(run.data::<serde_json::Value>()?.to_string());
                Ok(())
            },
        )
    })
}

/// Declares a job, and enqueues this many firings of it.
pub fn backlog(store: &JobStore, job: Job, count: usize) -> Vec<FiringId> {
    let requests = vec![Enqueue::new(job.key.clone()); count];
    store.declare_job(job).unwrap();
    store.enqueue_all(requests).unwrap()
}

/// When each of a job's runs started, in seconds after `t0`, earliest first.
pub fn starts(world: &World, job: &str) -> Vec<i64> {
    let runs = world.history(RunQuery::new().job(job));
    let mut times: Vec<_> =
        runs.iter().filter_map(|run| Some((run.started_time? - t0()).num_seconds())).collect();
    times.sort_unstable();
    times
}

/// When a firing's first shard last started, in seconds after `t0`.
pub fn start_of(world: &World, firing: FiringId) -> Option<i64> {
    let time = world.firing(firing).unwrap().unwrap().runs[0].started_time?;
    Some((time - t0()).num_seconds())
}

pub fn outcome(store: &JobStore, firing: FiringId) -> Outcome {
    store.firing(firing).unwrap().unwrap().outcome
}

/// The start of a statement that can select the numbers from 1 to `count`, as `i` from `numbers`.
pub fn numbers(count: usize) -> String {
    format!(
        "WITH RECURSIVE numbers (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < {count})"
    )
}
