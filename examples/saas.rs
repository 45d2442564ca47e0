//! A small backend whose scheduler shares its SQLite file.
//!
//! ```sh
//! cargo run --example saas --features tokio                    # serve until Ctrl-C
//! cargo run --example saas --features tokio -- sign-up acme    # from another terminal
//! cargo run --example saas --features tokio -- pause           # and: resume, history
//! ```
//!
//! SQL pauses the syncs as well:
//! `INSERT INTO quartzite_pauses (scope, name) VALUES ('trigger_group', 'sync')`.

use std::time::Duration;

use quartzite::chrono::TimeDelta;
use quartzite::rusqlite::{Connection, TransactionBehavior};
use quartzite::{Job, JobResult, JobStore, Run, RunQuery, Scheduler, Scope, Trigger};
use serde::{Deserialize, Serialize};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const DATABASE: &str = "saas.db";

#[derive(Serialize, Deserialize)]
struct Customer {
    name: String,
}

async fn report(run: Run) -> JobResult {
    println!("report for {}", run.scheduled_time());
    Ok(())
}

/// A trigger never overlaps itself, so a slow sync only delays that customer's next one.
async fn sync(run: Run) -> JobResult {
    let Customer { name } = run.data()?;
    println!("syncing {name}");
    run.sleep_async(Duration::from_secs(20)).await?; // stands in for the work
    run.set_output(format!("{name} is up to date"));
    Ok(())
}

async fn remind(run: Run) -> JobResult {
    let Customer { name } = run.data()?;
    println!("reminding {name} that the trial is ending");
    Ok(())
}

fn scheduler(store: JobStore) -> Result<Scheduler> {
    let scheduler = Scheduler::builder(store)
        .async_handler("report", report)
        .async_handler("sync", sync)
        .on_exit("sync", |run, reason| println!("run {} cleans up after {reason}", run.id()))
        .async_handler("remind", remind)
        .build()?;

    scheduler
        .declare_calendar("holidays", "every year 01-01, 05-01, 10-03, 12-25, 12-26".parse()?)?;
    let nightly = Trigger::new("nightly", "30 2 * * MON-FRI")?
        .time_zone("Europe/Berlin")?
        .calendar("holidays");
    scheduler.declare(Job::new("report"), nightly)?;
    Ok(scheduler)
}

/// The customer's row and both triggers are committed together, or not at all.
fn sign_up(store: &JobStore, database: &mut Connection, name: &str) -> Result<()> {
    let customer = Customer { name: name.into() };
    let syncs = Trigger::new(("sync", name), "every 5m")?.data(&customer)?;
    let reminder =
        Trigger::once(("remind", name), store.now() + TimeDelta::weeks(3)).data(&customer)?;

    let tx = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    tx.execute("CREATE TABLE IF NOT EXISTS customers (name TEXT PRIMARY KEY)", [])?;
    tx.execute("INSERT INTO customers VALUES (?)", [name])?;
    store.within(&tx, |changes| {
        changes.schedule(Job::new("sync").max_retries(3), syncs)?;
        changes.schedule(Job::new("remind"), reminder)
    })?;
    Ok(tx.commit()?)
}

fn history(store: &JobStore) -> Result<()> {
    for run in store.runs(&RunQuery::new().limit(20))? {
        let note = run.error.or(run.output).unwrap_or_default();
        println!("{}  {:8} {:12} {note}", run.scheduled_time.format("%F %T"), run.job, run.outcome);
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let store = JobStore::open(DATABASE)?;
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => {
            println!("Serving {DATABASE}. Press Ctrl-C to stop.");
            scheduler(store)?.run_until_signal_async().await?;
        }
        ["sign-up", name] => sign_up(&store, &mut Connection::open(DATABASE)?, name)?,
        ["pause"] => println!("paused {}", store.pause(Scope::trigger_group("sync"))?),
        ["resume"] => println!("resumed {}", store.resume(Scope::trigger_group("sync"))?),
        ["history"] => history(&store)?,
        _ => return Err("usage: saas [sign-up NAME | pause | resume | history]".into()),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use quartzite::testing::ManualClock;
    use quartzite::{Durability, Outcome};

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn a_december_with_maintenance_and_a_restart() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join(DATABASE);
        let clock = ManualClock::new("2028-12-01T00:00:00Z".parse()?);
        let start = || {
            scheduler(
                JobStore::options()
                    .clock(clock.clone())
                    .durability(Durability::Relaxed)
                    .open(&path)?,
            )
        };
        let successes = |store: &JobStore, job| {
            store.runs(&RunQuery::new().job(job).outcome(Outcome::Succeeded)).map(|runs| runs.len())
        };

        let app = start()?;
        sign_up(&app, &mut Connection::open(&path)?, "acme")?;
        assert!(sign_up(&app, &mut Connection::open(&path)?, "acme").is_err());
        clock.run_for_async(&app, HOUR).await;
        assert_eq!(successes(&app, "sync")?, 12);

        app.pause(Scope::trigger_group("sync"))?;
        app.shutdown_async().await;
        let app = start()?;
        clock.run_for_async(&app, 30 * 24 * HOUR - HOUR).await;
        assert_eq!(successes(&app, "sync")?, 12, "the pause has outlived the restart");
        assert_eq!(successes(&app, "report")?, 19, "21 weekdays, less Christmas");
        assert_eq!(successes(&app, "remind")?, 1);
        Ok(())
    }
}
