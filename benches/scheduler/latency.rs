//! How long things wait.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use quartzite::chrono::{TimeDelta, Utc};
use quartzite::rusqlite::Connection;
use quartzite::{Event, Job, JobStore, Run, Scheduler, Trigger};
use serde_json::{Value, json};

use crate::rig::{NOOP, Outcome, Rig, Size, millis, ms_since, once, percentiles, rate};

fn ms(delta: TimeDelta) -> f64 {
    delta.num_microseconds().unwrap_or(i64::MAX) as f64 / 1000.0
}

fn lateness_of(run: &Run) -> f64 {
    ms(Utc::now() - run.scheduled_time())
}

/// From the due time to the handler's first line, for `n` one-shots 5 ms apart.
pub fn lateness(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    let first = rig.store.now() + millis(500);
    rig.load((0..n).map(|i| once("bench", i, first + millis(5 * i))))?;
    let (send, samples) = channel();
    let scheduler = Scheduler::builder(rig.store.clone())
        .workers(workers)
        .handler(NOOP, move |run| Ok(send.send(lateness_of(run))?))
        .build()?;
    scheduler.start()?;
    std::thread::sleep((first + millis(5 * n) - Utc::now()).to_std()?);
    Ok(percentiles(samples.iter().take(n).collect()))
}

/// From the call to the end of a run's sleep, through the scheduler's own store and through another.
pub fn interrupt(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    let (send, moments) = channel();
    let sleep = move |run: &Run| {
        send.send(Instant::now())?;
        run.sleep(Duration::from_secs(60)).ok();
        Ok(send.send(Instant::now())?)
    };
    let scheduler =
        Scheduler::builder(rig.store.clone()).workers(workers).handler(NOOP, sleep).build()?;
    scheduler.start()?;
    let through = |store: &JobStore| {
        let sample = |_| {
            rig.store.fire_job(NOOP)?;
            moments.recv()?;
            std::thread::sleep(Duration::from_micros(fastrand::u64(1000..26_000)));
            let began = Instant::now();
            store.interrupt_job(NOOP)?;
            Outcome::Ok((moments.recv()? - began).as_micros() as f64 / 1000.0)
        };
        (0..n).map(sample).collect::<Outcome<_>>().map(percentiles)
    };
    Ok(
        json!({ "same_store": through(&rig.store)?, "other_store": through(&JobStore::open(&rig.location)?)? }),
    )
}

/// `n` updates by another connection with SQLite's own busy handler and a timeout of five seconds,
/// as the shell's, and `n` API calls, while the scheduler is saturated.
pub fn outside(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.load_repeating(1000)?;
    rig.store.schedule(Job::new("other"), Trigger::new("edited", "@yearly")?)?;
    let (scheduler, tally) = rig.scheduler(workers, usize::MAX)?;
    let started = Instant::now();
    scheduler.start()?;
    let shell = Connection::open(&rig.location)?;
    shell.busy_timeout(Duration::from_secs(5))?;
    let sample = |longest_pause_us: u64, change: &dyn Fn(usize) -> Outcome<()>| {
        let one = |i| {
            std::thread::sleep(Duration::from_micros(fastrand::u64(..longest_pause_us)));
            let began = Instant::now();
            change(i).map(|()| ms_since(began))
        };
        (0..n).map(one).collect::<Outcome<_>>().map(percentiles)
    };
    let sql = "UPDATE quartzite_triggers SET priority = ? WHERE trigger_group = 'DEFAULT' AND trigger_name = 'edited'";
    Ok(json!({
        "sql": sample(300_000, &|i| Ok(shell.execute(sql, [i as i64]).map(drop)?))?,
        "api": sample(10_000, &|i| Ok(rig.store.edit_trigger("edited", |trigger| trigger.priority = i as i32)?))?,
        "per_s": rate(tally.so_far(), started),
    }))
}

/// For 20 seconds, `n` cron triggers in many zones that each fire every five seconds, with 1 KiB of
/// data. A job takes 0 to 50 ms; one in ten fails and is retried, and one in twenty has four shards.
pub fn mix(Size { n, workers }: Size) -> Outcome<Value> {
    const ZONES: [&str; 6] = [
        "UTC",
        "Europe/Berlin",
        "America/New_York",
        "Asia/Kolkata",
        "Australia/Lord_Howe",
        "America/Santiago",
    ];
    let rig = Rig::new()?;
    let mut random = fastrand::Rng::with_seed(7);
    rig.store.transaction(|changes| {
        for i in 0..n {
            let job = Job::new(format!("job {}", i % 100))
                .handler(format!("handler {}", i % 5))
                .max_retries(1);
            let job = job.shards(if i % 20 == 0 { 4 } else { 1 });
            let trigger = Trigger::new(format!("t{i}"), format!("{}/5 * * * * ?", random.u8(..5)))?;
            let data = json!({ "padding": "x".repeat(1000), "ms": random.u64(..=50) });
            changes.declare(job, trigger.time_zone(ZONES[i % ZONES.len()])?.data(&data)?)?;
        }
        Ok(())
    })?;
    let (send, recorded) = channel();
    let mut builder =
        Scheduler::builder(rig.store.clone()).workers(workers).listener(move |event| {
            if let Event::RunFinished(run) = event {
                send.send(run.finished_time.map(|end| ms(Utc::now() - end))).ok();
            }
        });
    for handler in 0..5 {
        builder = builder.handler(format!("handler {handler}"), |run| {
            run.sleep(Duration::from_millis(run.data::<Value>()?["ms"].as_u64().unwrap_or(0)))?;
            if fastrand::u8(..10) == 0 { Err("bad luck".into()) } else { Ok(()) }
        });
    }
    let scheduler = builder.build()?;
    let (began, cpu) = (Instant::now(), crate::scale::cpu_ms()?);
    scheduler.start()?;
    std::thread::sleep(Duration::from_secs(20));
    let cpu_percent = ((crate::scale::cpu_ms()? - cpu) / ms_since(began) * 1000.0).round() / 10.0;
    drop(scheduler);
    let waits: Vec<f64> = recorded.iter().flatten().collect();
    Ok(
        json!({ "per_s": rate(waits.len(), began), "cpu_percent": cpu_percent, "return_to_commit": percentiles(waits) }),
    )
}
