//! One firing every five seconds, split into a shard for each city. One shard fails at first and is
//! retried by itself; a second job follows when all three have succeeded.

use std::time::Duration;

use quartzite::{Job, JobStore, Scheduler, Trigger};

fn main() -> quartzite::Result<()> {
    let scheduler = Scheduler::builder(JobStore::open("sharded.db")?)
        .workers(2)
        .handler("settle", |run| {
            let city = run.shard_parameter().ok_or("this shard has no city")?;
            println!(
                "firing {}: shard {} of {} settles {city}, attempt {}",
                run.firing_id(),
                run.shard(),
                run.shards(),
                run.attempt()
            );
            run.sleep(Duration::from_millis(300))?;
            if city == "Shanghai" && run.attempt() == 1 {
                return Err("the ledger was busy".into());
            }
            Ok(())
        })
        .handler("summarise", |run| {
            let cause = run.cause().ok_or("this job is only for chaining")?;
            println!("firing {}: every city is settled", cause.firing_id);
            Ok(())
        })
        .build()?;

    scheduler.declare_job(Job::new("summarise"))?;
    let settle = Job::new("settle")
        .shards(3)
        .shard_parameters("0=Beijing,1=Shanghai,2=Guangzhou")
        .max_retries(2)
        .on_success("summarise");
    scheduler.declare(settle, Trigger::new("settle", "every 5s")?)?;
    scheduler.run_until_signal()
}
