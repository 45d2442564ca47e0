//! What the workloads share: a fresh store, a counting handler, and statistics.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use quartzite::chrono::{DateTime, TimeDelta, Utc};
use quartzite::{
    IfExists, Job, JobStore, MisfirePolicy, RunQuery, Scheduler, StoreOptions, Trigger,
};
use serde_json::{Value, json};

pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The job that does nothing, and its handler.
pub const NOOP: &str = "noop";

#[derive(Clone, Copy)]
pub struct Size {
    pub n: usize,
    pub workers: usize,
}

/// Names a PostgreSQL database to use in place of a file. Its schema `quartzite_bench` is replaced.
pub const URL: &str = "QUARTZITE_BENCH_URL";

/// A new store with the job [`NOOP`]. A file goes into `TMPDIR`, which should be on a real disk.
pub struct Rig {
    pub store: JobStore,
    pub location: String,
    _folder: tempfile::TempDir,
}

impl Rig {
    pub fn new() -> Outcome<Self> {
        Self::with(JobStore::options())
    }

    pub fn with(options: StoreOptions) -> Outcome<Self> {
        let folder = tempfile::tempdir()?;
        let location = match std::env::var(URL) {
            #[cfg(feature = "postgres")]
            Ok(url) => {
                let mut client =
                    quartzite::postgres::Client::connect(&url, quartzite::postgres::NoTls)?;
                client.batch_execute(
                    "DROP SCHEMA IF EXISTS quartzite_bench CASCADE; CREATE SCHEMA quartzite_bench",
                )?;
                format!("{url}?options=-csearch_path%3Dquartzite_bench")
            }
            #[cfg(not(feature = "postgres"))]
            Ok(_) => return Err(format!("{URL} needs the feature postgres").into()),
            Err(_) => folder.path().join("bench.db").display().to_string(),
        };
        let store = options.open(&location)?;
        store.declare_job(Job::new(NOOP))?;
        Ok(Self { store, location, _folder: folder })
    }

    pub fn load(&self, mut triggers: impl Iterator<Item = Trigger>) -> Outcome<()> {
        loop {
            let batch: Vec<_> = triggers.by_ref().take(10_000).collect();
            if batch.is_empty() {
                return Ok(());
            }
            self.store.store_triggers(batch, IfExists::Fail)?;
        }
    }

    /// One-shots that are due one millisecond apart, the last a second ago.
    pub fn overdue(&self, group: &'static str, n: usize) -> impl Iterator<Item = Trigger> + use<> {
        let first = self.store.now() - millis(n + 1000);
        (0..n).map(move |i| once(group, i, first + millis(i)))
    }

    /// Triggers that are a day behind and repeat every `n` milliseconds, so that they stay due.
    pub fn load_repeating(&self, n: usize) -> Outcome<()> {
        let first = self.store.now() - TimeDelta::days(1);
        let schedule = format!("every {n}ms");
        self.load((0..n).map(|i| {
            let mut trigger = once("bench", i, first + millis(i));
            trigger.schedule.clone_from(&schedule);
            trigger
        }))
    }

    /// A scheduler whose [`NOOP`] handler counts its runs towards `goal`.
    pub fn scheduler(&self, workers: usize, goal: usize) -> Outcome<(Scheduler, Tally)> {
        let (counter, tally) = tally(goal);
        let builder = Scheduler::builder(self.store.clone()).workers(workers);
        Ok((builder.handler(NOOP, move |_| counter.count()).build()?, tally))
    }

    /// Runs a second, from the start until the last of `n` results has been committed.
    pub fn drain(&self, workers: usize, n: usize) -> Outcome<f64> {
        let (scheduler, tally) = self.scheduler(workers, n)?;
        time_drain(&scheduler, &tally)
    }
}

pub fn time_drain(scheduler: &Scheduler, tally: &Tally) -> Outcome<f64> {
    let running = RunQuery::new().outcome(quartzite::Outcome::Running).limit(1);
    scheduler.runs(&running)?;
    let began = Instant::now();
    scheduler.start()?;
    tally.wait()?;
    while !scheduler.runs(&running)?.is_empty() {
        std::thread::sleep(Duration::from_micros(200));
    }
    Ok(rate(tally.counter.goal, began))
}

/// Like the peers' triggers, it ignores misfires.
pub fn once(group: &str, index: usize, time: DateTime<Utc>) -> Trigger {
    Trigger::once((group, format!("t{index}")), time)
        .job(NOOP)
        .misfire_policy(MisfirePolicy::FireAll)
}

pub fn millis(count: usize) -> TimeDelta {
    TimeDelta::milliseconds(count as i64)
}

pub fn rate(count: usize, since: Instant) -> f64 {
    (count as f64 / since.elapsed().as_secs_f64()).round()
}

pub fn ms_since(since: Instant) -> f64 {
    since.elapsed().as_micros() as f64 / 1000.0
}

pub fn percentiles(mut ms: Vec<f64>) -> Value {
    ms.sort_by(f64::total_cmp);
    let at = |share: f64| ms.get(((ms.len() as f64 * share).ceil() as usize).saturating_sub(1));
    json!({ "min_ms": at(0.0), "p50_ms": at(0.5), "p99_ms": at(0.99), "max_ms": at(1.0) })
}

/// This process's resident memory. Linux only.
pub fn resident_mb() -> Outcome<f64> {
    memory_mb("VmRSS")
}

/// One of the kernel's figures for this process's memory. Linux only.
pub fn memory_mb(figure: &str) -> Outcome<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(figure)?.strip_prefix(':'))
        .ok_or("no such figure")?;
    Ok((line.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e5).round() / 10.0)
}

pub struct Counter {
    count: AtomicUsize,
    goal: usize,
    reached: Sender<()>,
}

impl Counter {
    pub fn count(&self) -> quartzite::JobResult {
        if self.count.fetch_add(1, Ordering::Relaxed) + 1 == self.goal {
            self.reached.send(())?;
        }
        Ok(())
    }
}

pub struct Tally {
    counter: Arc<Counter>,
    reached: Receiver<()>,
}

impl Tally {
    pub fn so_far(&self) -> usize {
        self.counter.count.load(Ordering::Relaxed)
    }

    pub fn wait(&self) -> Outcome<()> {
        Ok(self.reached.recv_timeout(Duration::from_secs(600))?)
    }
}

pub fn tally(goal: usize) -> (Arc<Counter>, Tally) {
    let (sender, reached) = channel();
    let counter = Arc::new(Counter { count: AtomicUsize::new(0), goal, reached: sender });
    (counter.clone(), Tally { counter, reached })
}
