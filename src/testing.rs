//! Testing scheduled code with no waiting.
//!
//! Give the store a [`ManualClock`], and let [`ManualClock::run_for`] play the time through. The
//! real scheduler runs the real handlers, at each due time in turn.
//!
//! ```
//! use std::time::Duration;
//! use quartzite::testing::ManualClock;
//! use quartzite::{Job, JobStore, RunQuery, Scheduler, Trigger};
//!
//! let clock = ManualClock::new("2027-03-01T00:00:00Z".parse()?);
//! let store = JobStore::options().clock(clock.clone()).in_memory()?;
//! let scheduler = Scheduler::builder(store).handler("report", |_| Ok(())).build()?;
//! scheduler.declare(Job::new("report"), Trigger::new("nightly", "30 2 * * MON-FRI")?)?;
//!
//! clock.run_for(&scheduler, Duration::from_secs(28 * 86_400));
//! assert_eq!(scheduler.runs(&RunQuery::new())?.len(), 20);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use chrono::{DateTime, Utc};

use crate::clock::{Clock, instant, millis};
use crate::scheduler::handle::Scheduler;
use crate::scheduler::shared::CatchUp;

/// A clock that stands still until it is told to move. Clones share one time.
#[derive(Clone, Debug)]
pub struct ManualClock(Arc<AtomicI64>);

impl ManualClock {
    /// A clock that shows this time.
    pub fn new(time: DateTime<Utc>) -> Self {
        Self(Arc::new(time.timestamp_millis().into()))
    }

    /// Jumps to a time, forwards or back, as a system's clock can. It does not wait for a scheduler.
    pub fn set(&self, time: DateTime<Utc>) {
        self.0.store(time.timestamp_millis(), Ordering::SeqCst);
    }

    /// Jumps forwards, as if the machine had been asleep. It does not wait for a scheduler.
    pub fn jump(&self, by: Duration) {
        self.0.store(self.millis().saturating_add(millis(by)), Ordering::SeqCst);
    }

    /// Moves forwards, stopping at each time when something is due until the scheduler has done it.
    /// With a duration of zero it runs what is due now. A scheduler that was never started is
    /// started.
    ///
    /// A handler takes no time by this clock, except in [`Run::sleep`](crate::Run::sleep): there
    /// the clock moves on around it, so overlaps, timeouts and retries can be tested too. A handler
    /// that waits for anything else is waited for.
    ///
    /// # Panics
    /// If the scheduler's store does not use this clock.
    pub fn run_for(&self, scheduler: &Scheduler, duration: Duration) {
        assert!(
            scheduler.time().is_injected() && scheduler.now() == self.now(),
            "the scheduler's store does not use this clock; pass it to StoreOptions::clock"
        );
        let end = self.millis().saturating_add(millis(duration));
        while self.millis() < end {
            let next = scheduler
                .wait_until_idle(CatchUp::DueWork)
                .map_or(end, |next| next.clamp(self.millis() + 1, end));
            self.0.store(next, Ordering::SeqCst);
        }
        scheduler.wait_until_idle(CatchUp::DueWorkAndUpkeep);
    }

    /// Like [`run_for`](Self::run_for), and lets async handlers run on this runtime meanwhile.
    #[cfg(feature = "tokio")]
    pub async fn run_for_async(&self, scheduler: &Scheduler, duration: Duration) {
        let (clock, scheduler) = (self.clone(), scheduler.clone());
        crate::scheduler::tasks::off_runtime(move || clock.run_for(&scheduler, duration)).await;
    }

    fn millis(&self) -> i64 {
        self.0.load(Ordering::SeqCst)
    }
}

impl Clock for ManualClock {
    fn now(&self) -> DateTime<Utc> {
        instant(self.millis())
    }
}
