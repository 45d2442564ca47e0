//! [`Scheduler`], the handle that an application keeps.

use std::sync::Arc;
use std::time::Duration;

use super::lifecycle::Lifecycle;
use super::shared::{CatchUp, Phase};
use super::shutdown::Shutdown;
#[cfg(feature = "tokio")]
use super::shutdown::Waiter;
#[cfg(feature = "tokio")]
use super::tasks::off_runtime;
use crate::clock::millis;
use crate::error::Result;
use crate::model::RunInfo;
use crate::store::JobStore;

/// Fires a store's triggers, and runs their jobs.
///
/// It dereferences to its [`JobStore`], so `scheduler.declare(..)` and the rest work on it. A clone
/// is another handle on the same scheduler, and dropping the last one shuts it down. Any number of
/// schedulers, in any number of processes, may share a store.
///
/// ```
/// use quartzite::{Job, JobStore, Scheduler, Trigger};
///
/// let (done, ran) = std::sync::mpsc::channel();
/// let scheduler = Scheduler::builder(JobStore::in_memory()?)
///     .handler("hello", move |run| Ok(done.send(run.attempt())?))
///     .build()?;
/// scheduler.schedule(Job::new("hello"), Trigger::new("now", "once")?)?;
/// scheduler.start()?;
/// assert_eq!(ran.recv(), Ok(1));
/// assert!(scheduler.shutdown().is_empty());
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct Scheduler(Arc<Owner>);

/// Shuts the scheduler down when the last public handle goes.
struct Owner(Arc<Lifecycle>);

impl Scheduler {
    pub(super) fn new(lifecycle: Lifecycle) -> Self {
        Self(Arc::new(Owner(Arc::new(lifecycle))))
    }

    fn lifecycle(&self) -> &Arc<Lifecycle> {
        &self.0.0
    }

    /// Its store.
    pub fn store(&self) -> &JobStore {
        &self.lifecycle().store
    }

    /// Starts firing, or goes on after a [`standby`](Self::standby), and returns at once. Runs that
    /// a crash or a shutdown cut off run again, and misfire policies deal with missed times.
    ///
    /// # Errors
    /// If it has been shut down, its file is read-only, or it cannot make its lock file or its thread.
    pub fn start(&self) -> Result<()> {
        self.lifecycle().enter(Phase::Firing)
    }

    /// Like [`start`](Self::start), but it stays in standby for this long first.
    pub fn start_after(&self, delay: Duration) -> Result<()> {
        self.lifecycle().enter(Phase::Delayed(self.time().ticks().saturating_add(millis(delay))))
    }

    /// Stops firing until the next [`start`](Self::start). Once this returns, this instance starts
    /// no run; those that are going finish. It changes no trigger, so other instances go on.
    pub fn standby(&self) {
        self.lifecycle().standby();
    }

    /// Whether it has been started, and is not in standby or shut down.
    pub fn is_firing(&self) -> bool {
        self.lifecycle().phase() == Phase::Firing
    }

    /// Makes it look at the store now. It does so by itself after any change through its own
    /// [`JobStore`], and within 100 ms of any other commit.
    pub fn signal_scheduling_change(&self) {
        self.lifecycle().signal_scheduling_change();
    }

    /// Starts it if it was never started, blocks until SIGINT or SIGTERM comes or it is shut down
    /// from elsewhere, and then shuts down. After it returns, those signals end the process.
    ///
    /// # Errors
    /// If it cannot be started, or the signals cannot be caught. [`Error::FormatChanged`](crate::Error::FormatChanged)
    /// if it has shut itself down, because a newer version has migrated the store.
    pub fn run_until_signal(&self) -> Result<()> {
        self.lifecycle().run_until_signal(self.lifecycle().waiter())
    }

    /// Shuts down in the way that the builder was [given](crate::SchedulerBuilder::shutdown),
    /// and returns the runs that were still going, or not yet stored, at the deadline.
    ///
    /// Those runs keep their claim, so that nothing overlaps them, and are stored if they end before
    /// the process does. It is safe to call twice, and from a job, which it does not wait for.
    pub fn shutdown(&self) -> Vec<RunInfo> {
        self.shutdown_with(self.lifecycle().shutdown)
    }

    /// Like [`shutdown`](Self::shutdown), in this way.
    pub fn shutdown_with(&self, how: Shutdown) -> Vec<RunInfo> {
        self.lifecycle().shut_down(how, self.lifecycle().waiter())
    }

    /// Waits until nothing is left to do at the injected clock's present time, and returns the time
    /// at which there will next be something. It starts a scheduler that was never started.
    pub(crate) fn wait_until_idle(&self, catch_up: CatchUp) -> Option<i64> {
        self.lifecycle().wait_until_idle(catch_up)
    }
}

#[cfg(feature = "tokio")]
impl Scheduler {
    /// Like [`shutdown`](Self::shutdown), without blocking the runtime.
    pub async fn shutdown_async(&self) -> Vec<RunInfo> {
        let (lifecycle, waiter) = (self.lifecycle().clone(), self.lifecycle().waiter());
        off_runtime(move || {
            lifecycle.shut_down(lifecycle.shutdown, Waiter { blocks_tasks: false, ..waiter })
        })
        .await
    }

    /// Like [`run_until_signal`](Self::run_until_signal), without blocking the runtime.
    pub async fn run_until_signal_async(&self) -> Result<()> {
        let lifecycle = self.lifecycle().clone();
        off_runtime(move || lifecycle.run_until_signal(Waiter::default())).await
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let phase = self.0.phase();
        if !matches!(phase, Phase::Stopping | Phase::Stopped) {
            self.0.shut_down(self.0.shutdown, self.0.waiter());
        }
    }
}

impl std::ops::Deref for Scheduler {
    type Target = JobStore;

    fn deref(&self) -> &JobStore {
        self.store()
    }
}

impl std::fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let phase = self.lifecycle().phase();
        f.debug_struct("Scheduler").field("store", self.store()).field("phase", &phase).finish()
    }
}
