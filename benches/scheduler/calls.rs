//! The cost of calls that change the store, beside a running scheduler.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use quartzite::chrono::TimeDelta;
use quartzite::rusqlite::Connection;
use quartzite::{IfExists, Scope, Trigger};
use serde_json::{Value, json};

use crate::rig::{Outcome, Rig, Size, millis, ms_since, once, rate};

fn distant(rig: &Rig, indexes: Range<usize>) -> impl Iterator<Item = Trigger> + use<> {
    let first = rig.store.now() + TimeDelta::days(365);
    indexes.map(move |i| once("bench", i, first + millis(i)))
}

/// On a store that holds `n`: `n` calls of one trigger, `10n` in calls of 1,000, `n` more calls
/// from each of several threads, and `10n` by one SQL statement.
pub fn schedule(Size { n, workers: callers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.load(distant(&rig, 0..n))?;
    let (scheduler, _) = rig.scheduler(10, usize::MAX)?;
    scheduler.start()?;
    let (next, first) = (AtomicUsize::new(12 * n), rig.store.now() + TimeDelta::days(400));
    let singly = |count| {
        let indexes = (0..count).map(|_| next.fetch_add(1, Ordering::Relaxed));
        indexes
            .map(|i| once("bench", i, first + millis(i)))
            .try_for_each(|trigger| rig.store.store_trigger(trigger, IfExists::Fail))
    };

    let began = Instant::now();
    singly(n)?;
    let single = rate(n, began);

    let began = Instant::now();
    for first in (2 * n..12 * n).step_by(1000) {
        rig.store
            .store_triggers(distant(&rig, first..(first + 1000).min(12 * n)), IfExists::Fail)?;
    }
    let bulk = rate(10 * n, began);

    let began = Instant::now();
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..callers).map(|_| scope.spawn(|| singly(n))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| Outcome::Ok(thread.join().map_err(|_| "a caller panicked")??))
    })?;
    let together = rate(callers * n, began);

    let began = Instant::now();
    Connection::open(&rig.location)?.execute(
        "WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < ?)
         INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) SELECT 's' || i, 'noop', '@yearly' FROM numbers",
        [10 * n as i64],
    )?;
    Ok(
        json!({ "single_per_s": single, "together_per_s": together, "bulk_per_s": bulk, "sql_per_s": rate(10 * n, began) }),
    )
}

/// Pauses and resumes a group of `n`, by the API and by SQL.
pub fn pause(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.load(distant(&rig, 0..n))?;
    let (scheduler, _) = rig.scheduler(workers, usize::MAX)?;
    scheduler.start()?;
    // A store's first scheduler begins by checking its triggers against the time zone rules.
    std::thread::sleep(std::time::Duration::from_millis(500));
    let time = |change: &dyn Fn() -> Outcome<usize>| {
        let began = Instant::now();
        assert_eq!(change()?, n);
        Outcome::Ok(ms_since(began))
    };
    let shell = Connection::open(&rig.location)?;
    let set = |state: &str| {
        Ok(shell.execute(
            "UPDATE quartzite_triggers SET trigger_state = ? WHERE trigger_group = 'bench'",
            [state],
        )?)
    };
    Ok(json!({
        "pause_ms": time(&|| Ok(rig.store.pause(Scope::trigger_group("bench"))?))?,
        "resume_ms": time(&|| Ok(rig.store.resume(Scope::trigger_group("bench"))?))?,
        "sql_pause_ms": time(&|| set("PAUSED"))?,
        "sql_resume_ms": time(&|| set("WAITING"))?,
    }))
}
