//! A long saturated run, to show that nothing grows without bound.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use quartzite::{JobStore, RunQuery, TriggerQuery};
use serde_json::{Value, json};

use crate::rig::{Outcome, Rig, Size, rate, resident_mb};

/// For `n` seconds, with two readers whose searches overlap. Gives ten samples.
pub fn soak(Size { n, workers }: Size) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.load_repeating(1000)?;
    let (scheduler, tally) = rig.scheduler(workers, usize::MAX)?;
    scheduler.start()?;
    let done = AtomicBool::new(false);
    let read = || {
        let reader = JobStore::open(&rig.location)?;
        while !done.load(Ordering::Relaxed) {
            reader.health()?;
            reader.triggers(&TriggerQuery::new())?;
            reader
                .runs(&RunQuery::new().trigger(("bench", format!("t{}", fastrand::u32(..1000)))))?;
            std::thread::sleep(Duration::from_millis(fastrand::u64(..40)));
        }
        Outcome::Ok(())
    };
    let megabytes = |suffix: &str| {
        Outcome::Ok(std::fs::metadata(format!("{}{suffix}", rig.location))?.len() / 1_000_000)
    };
    let sample = |_| {
        let (began, before, mut wal) = (Instant::now(), tally.so_far(), 0);
        while began.elapsed() < Duration::from_millis(100 * n as u64) {
            std::thread::sleep(Duration::from_millis(100));
            wal = wal.max(megabytes("-wal")?);
        }
        let per_s = rate(tally.so_far() - before, began);
        Ok(
            json!({ "per_s": per_s, "resident_mb": resident_mb()?, "file_mb": megabytes("")?, "peak_wal_mb": wal }),
        )
    };
    std::thread::scope(|scope| {
        let readers = [scope.spawn(read), scope.spawn(read)];
        let samples = (0..10).map(sample).collect::<Outcome<Vec<_>>>();
        done.store(true, Ordering::Relaxed);
        for reader in readers {
            reader.join().map_err(|_| "a reader panicked")??;
        }
        Ok(json!({ "runs": tally.so_far(), "samples": samples? }))
    })
}
