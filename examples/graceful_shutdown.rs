//! Two jobs that never end by themselves, one of them on four shards. Ctrl-C tells every run to
//! stop, and the next start resumes each where it left off.

use std::time::Duration;

use quartzite::{Handler, InterruptReason, Job, JobResult, JobStore, Run, Scheduler, Trigger};

struct Counter;

impl Handler for Counter {
    fn run(&self, run: &Run) -> JobResult {
        let mut count: u64 = run.saved_state()?.unwrap_or(0);
        println!(
            "{} shard {}: attempt {} counts from {count}",
            run.job().key,
            run.shard(),
            run.attempt()
        );
        loop {
            run.sleep(Duration::from_millis(100))?;
            count += 1;
            run.save_state(&count)?;
        }
    }

    fn on_exit(&self, run: &Run, reason: InterruptReason) {
        println!("{} shard {}: exiting on {reason}", run.job().key, run.shard());
    }
}

fn main() -> quartzite::Result<()> {
    let scheduler = Scheduler::builder(JobStore::open("graceful_shutdown.db")?)
        .register("count", Counter)
        .build()?;
    for (name, shards) in [("single", 1), ("sharded", 4)] {
        scheduler
            .declare(Job::new(name).handler("count").shards(shards), Trigger::new(name, "once")?)?;
    }
    println!("Press Ctrl-C to stop.");
    scheduler.run_until_signal()
}
