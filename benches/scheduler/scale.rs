//! What large tables cost.

use std::process::Command;
use std::time::{Duration, Instant};

use quartzite::chrono::TimeDelta;
use quartzite::rusqlite::Connection;
use quartzite::{Concurrency, Job, JobStore, Scheduler, Scope, Trigger};
use serde_json::{Value, json};

use crate::rig::{NOOP, Outcome, Rig, Size, millis, ms_since, once, rate, resident_mb};

pub const IDLE_CHILD: &str = "idle-child";

/// This process's processor time. Linux only.
pub fn cpu_ms() -> Outcome<f64> {
    let mut nanos = 0.0;
    for thread in std::fs::read_dir("/proc/self/task")? {
        let stats = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanos += stats.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanos / 1e6)
}

/// A new process on a store of `n` triggers that are not due.
pub fn idle(Size { n, .. }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    let first = rig.store.now() + TimeDelta::days(365);
    rig.load((0..n).map(|i| once("bench", i, first + millis(i))))?;
    rig.store.schedule(Job::new(NOOP), Trigger::new("first", "once")?)?;
    let child =
        Command::new(std::env::current_exe()?).args([IDLE_CHILD, &rig.location]).output()?;
    Ok(serde_json::from_slice(&child.stdout)?)
}

pub fn idle_child(arguments: &[String]) -> Outcome<()> {
    let location = arguments.first().ok_or("no store")?;
    let began = Instant::now();
    let (counter, tally) = crate::rig::tally(1);
    let scheduler = Scheduler::builder(JobStore::open(location)?)
        .handler(NOOP, move |_| counter.count())
        .build()?;
    scheduler.start()?;
    tally.wait()?;
    let open_to_first_run_ms = ms_since(began);

    std::thread::sleep(Duration::from_secs(1));
    let observer = Connection::open(location)?;
    let version = || observer.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0));
    let (before, cpu) = (version()?, cpu_ms()?);
    std::thread::sleep(Duration::from_secs(10));
    let result = json!({
        "open_to_first_run_ms": open_to_first_run_ms,
        "cpu_percent": (cpu_ms()? - cpu).round() / 100.0,
        "resident_mb": resident_mb()?,
        "wrote": version()? != before,
    });
    println!("{result}");
    Ok(())
}

/// Microseconds a firing, over the first 1,000, of a `per_job` job with 1,000 and with `n` triggers.
pub fn per_job(Size { n, workers }: Size) -> Outcome<Value> {
    let cost = |due: usize, distant: usize| {
        let rig = Rig::new()?;
        rig.store.declare_job(Job::new(NOOP).concurrency(Concurrency::PerJob))?;
        let later = rig.store.now() + TimeDelta::days(1);
        rig.load(
            rig.overdue("due", due)
                .chain((0..distant).map(|i| once("distant", i, later + millis(i)))),
        )?;
        let (scheduler, tally) = rig.scheduler(workers, 1000)?;
        let began = Instant::now();
        scheduler.start()?;
        tally.wait()?;
        Outcome::Ok((1e6 / rate(1000, began)).round())
    };
    Ok(
        json!({ "us_with_1000": cost(1000, 0)?, "us_with_n_due": cost(n, 0)?, "us_with_n_not_due": cost(1000, n)? }),
    )
}

/// A drain of 20,000 beside 1,000 and beside `n` earlier triggers that are paused, or have no handler.
pub fn bystanders(Size { n, workers }: Size) -> Outcome<Value> {
    let beside = |paused: usize, stranded: usize| {
        let rig = Rig::new()?;
        rig.store.declare_job(Job::new("elsewhere"))?;
        rig.store.pause(Scope::trigger_group("paused"))?;
        rig.load(rig.overdue("paused", paused))?;
        rig.load(rig.overdue("stranded", stranded).map(|trigger| trigger.job("elsewhere")))?;
        rig.load(rig.overdue("bench", 20_000))?;
        rig.drain(workers, 20_000)
    };
    Ok(
        json!({ "per_s_beside_1000": beside(1000, 1000)?, "per_s_beside_n_paused": beside(n, 0)?, "per_s_beside_n_no_handler": beside(0, n)? }),
    )
}
