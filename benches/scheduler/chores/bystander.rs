//! The scheduler that is measured, and its trigger every 100 ms.

use std::io::{BufRead, BufReader, Lines, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use quartzite::{Job, JobStore, MisfirePolicy, Scheduler, Trigger};
use serde_json::{Value, json};

use crate::rig::{NOOP, Outcome, Rig, memory_mb, ms_since};

pub const CHILD: &str = "chores-child";
const TICK_MS: i64 = 100;
/// A chore that takes longer is measured only for this long, and its `done_ms` is null.
const WATCH: Duration = Duration::from_secs(8);

/// What the scheduler keeps of the history.
#[derive(Clone, Copy)]
pub enum Keep {
    Default,
    /// 1,000 runs and 10 MB.
    Little,
}

pub struct Bystander {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Bystander {
    /// Returns when the scheduler has been started.
    pub fn start(rig: &Rig, keep: Keep) -> Outcome<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args([CHILD, &rig.location]).args(matches!(keep, Keep::Little).then_some("little"));
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut lines = BufReader::new(process.stdout.take().ok_or("no output")?).lines();
        lines.next().ok_or("the scheduler did not start")??;
        Ok(Self { process, lines })
    }

    /// Stops the scheduler, and adds what it measured to a case's own figures.
    pub fn finish(mut self, mut figures: Value) -> Outcome<Value> {
        drop(self.process.stdin.take());
        let line = self.lines.next().ok_or("the scheduler died")??;
        self.process.wait()?;
        for (name, value) in serde_json::from_str::<serde_json::Map<_, _>>(&line)? {
            figures[name] = value;
        }
        Ok(figures)
    }
}

/// How many milliseconds pass until something is done, unless that takes too long.
pub fn watch(is_done: impl FnMut() -> Outcome<bool>) -> Outcome<Option<f64>> {
    watch_for(WATCH, is_done)
}

pub fn watch_for(
    patience: Duration,
    mut is_done: impl FnMut() -> Outcome<bool>,
) -> Outcome<Option<f64>> {
    let began = Instant::now();
    while began.elapsed() < patience {
        if is_done()? {
            return Ok(Some(ms_since(began).round()));
        }
        // Looking must not become the load.
        std::thread::sleep((began.elapsed() / 20).max(Duration::from_millis(10)));
    }
    Ok(None)
}

/// Runs a scheduler until its input closes.
pub fn child(arguments: &[String]) -> Outcome<()> {
    let (location, keep) = arguments.split_first().ok_or("no store")?;
    let options = match keep {
        [] => JobStore::options(),
        _ => JobStore::options().keep_runs(1000).keep_bytes(10_000_000),
    };
    let store = options.open(location)?;
    let start = store.now();
    // With this policy no time is dropped, so each firing shows how late it is.
    let trigger = Trigger::new("tick", format!("every {TICK_MS}ms").as_str())?;
    store.schedule(
        Job::new("tick"),
        trigger.start_time(start).misfire_policy(MisfirePolicy::FireAll),
    )?;
    let (worst, next) =
        (Arc::new(AtomicI64::new(0)), Arc::new(AtomicI64::new(start.timestamp_millis())));
    let seen = (worst.clone(), next.clone());
    let scheduler = Scheduler::builder(store)
        .handler(NOOP, |_| Ok(()))
        .handler("tick", move |run| {
            let due = run.scheduled_time().timestamp_millis();
            seen.0.fetch_max(run.store().now().timestamp_millis() - due, Ordering::Relaxed);
            seen.1.fetch_max(due + TICK_MS, Ordering::Relaxed);
            Ok(())
        })
        .build()?;
    scheduler.start()?;
    println!("started");
    std::io::stdin().read_to_end(&mut Vec::new())?;
    // A firing that has still not come counts too.
    let owed = scheduler.now().timestamp_millis() - next.load(Ordering::Relaxed);
    let late_ms = worst.load(Ordering::Relaxed).max(owed);
    println!("{}", json!({ "late_ms": late_ms, "peak_mb": memory_mb("VmHWM")? }));
    Ok(())
}
