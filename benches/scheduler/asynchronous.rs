//! Async handlers, on a runtime with one worker thread.

use std::time::Duration;

use quartzite::Scheduler;
use serde_json::{Value, json};

use crate::rig::{NOOP, Outcome, Rig, Size, tally, time_drain};

pub fn drain(size: Size) -> Outcome<Value> {
    Ok(json!({ "per_s": drain_with(size, None)? }))
}

/// `n` jobs that each sleep for a second.
pub fn sleep(size: Size) -> Outcome<Value> {
    Ok(
        json!({ "all_done_ms": (1000.0 * size.n as f64 / drain_with(size, Some(Duration::from_secs(1)))?).round() }),
    )
}

fn drain_with(Size { n, workers }: Size, sleep: Option<Duration>) -> Outcome<f64> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()?;
    let rig = Rig::new()?;
    rig.load(rig.overdue("bench", n))?;
    let (counter, tally) = tally(n);
    let builder = Scheduler::builder(rig.store.clone())
        .runtime(runtime.handle().clone())
        .async_workers(workers);
    let builder = builder.async_handler(NOOP, move |run| {
        let counter = counter.clone();
        async move {
            if let Some(duration) = sleep {
                run.sleep_async(duration).await?;
            }
            counter.count()
        }
    });
    time_drain(&builder.build()?, &tally)
}
