//! [`Scheduler`]: the public handle, its thread, its workers and its listeners. No SQL.

mod builder;
mod control;
mod engine;
mod handler;
mod listeners;
mod run;
mod shared;
mod shutdown;
#[cfg(feature = "tokio")]
mod tasks;
mod trouble;
mod workers;

use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

pub use builder::SchedulerBuilder;
pub use control::Interrupted;
pub use handler::{Handler, JobError, JobResult};
pub use run::Run;
pub use shutdown::Shutdown;
#[cfg(feature = "tokio")]
pub(crate) use tasks::off_runtime;

use self::engine::{Engine, Setup};
use self::listeners::Listeners;
use self::shared::{Phase, Shared};
use crate::clock::millis;
use crate::model::{Event, RunInfo};
use crate::store::Watcher;
use crate::{Error, JobStore, Result};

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
struct Owner(Arc<Core>);

struct Core {
    store: JobStore,
    shared: Arc<Shared>,
    listeners: Arc<Listeners>,
    /// What the scheduler's thread will need, until that is started. Locked before `shared.state`.
    setup: Mutex<Option<Setup>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    shutdown: Shutdown,
    #[cfg(feature = "tokio")]
    runtime: Option<tokio::runtime::Handle>,
}

impl Scheduler {
    /// Begins a scheduler on this store.
    pub fn builder(store: JobStore) -> SchedulerBuilder {
        SchedulerBuilder::new(store)
    }

    fn new(core: Core) -> Self {
        let watcher: Weak<Shared> = Arc::downgrade(&core.shared);
        core.store.watch(watcher);
        Self(Arc::new(Owner(Arc::new(core))))
    }

    fn core(&self) -> &Arc<Core> {
        &self.0.0
    }

    /// Its store.
    pub fn store(&self) -> &JobStore {
        &self.core().store
    }

    /// Starts firing, or goes on after a [`standby`](Self::standby), and returns at once. Runs that
    /// a crash or a shutdown cut off run again, and misfire policies deal with missed times.
    ///
    /// # Errors
    /// If it has been shut down, its file is read-only, or it cannot make its lock file or its thread.
    pub fn start(&self) -> Result<()> {
        self.core().enter(Phase::Firing)
    }

    /// Like [`start`](Self::start), but it stays in standby for this long first.
    pub fn start_after(&self, delay: Duration) -> Result<()> {
        self.core().enter(Phase::Delayed(self.time().ticks().saturating_add(millis(delay))))
    }

    /// Stops firing until the next [`start`](Self::start). Once this returns, this instance starts
    /// no run; those that are going finish. It changes no trigger, so other instances go on.
    pub fn standby(&self) {
        let Core { shared, listeners, .. } = &**self.core();
        let mut state = shared.state.lock();
        if matches!(state.phase, Phase::Firing | Phase::Delayed(_)) {
            (state.phase, state.changed) = (Phase::Standby, true);
            listeners.send(Event::Standby);
            shared.for_engine.notify_one();
        }
        shared
            .for_handles
            .wait_while(&mut state, |state| state.starting_runs && state.phase != Phase::Firing);
    }

    /// Whether it has been started, and is not in standby or shut down.
    pub fn is_firing(&self) -> bool {
        self.core().shared.state.lock().phase == Phase::Firing
    }

    /// Makes it look at the store now. It does so by itself after any change through its own
    /// [`JobStore`], and within 100 ms of any other commit.
    pub fn signal_scheduling_change(&self) {
        self.core().shared.signal_scheduling_change();
    }

    /// Starts it if it was never started, blocks until SIGINT or SIGTERM comes or it is shut down
    /// from elsewhere, and then shuts down. After it returns, those signals end the process.
    ///
    /// # Errors
    /// If it cannot be started, or the signals cannot be caught.
    pub fn run_until_signal(&self) -> Result<()> {
        self.core().run_until_signal(self.core().waiter())
    }

    /// Shuts down in the way that the builder was [given](SchedulerBuilder::shutdown), and returns
    /// the runs that were still going, or not yet stored, at the deadline.
    ///
    /// Those runs keep their claim, so that nothing overlaps them, and are stored if they end before
    /// the process does. It is safe to call twice, and from a job, which it does not wait for.
    pub fn shutdown(&self) -> Vec<RunInfo> {
        self.shutdown_with(self.core().shutdown)
    }

    /// Like [`shutdown`](Self::shutdown), in this way.
    pub fn shutdown_with(&self, how: Shutdown) -> Vec<RunInfo> {
        self.core().shut_down(how, self.core().waiter())
    }

    /// Waits until nothing is left to do at the injected clock's present time, and returns the time
    /// at which there will be. `thorough` asks for the background duties too.
    pub(crate) fn settle(&self, thorough: bool) -> Option<i64> {
        if let Err(error) = self.core().start_if_new() {
            tracing::warn!(%error, "cannot start the scheduler");
            return None;
        }
        let shared = &self.core().shared;
        let mut state = shared.state.lock();
        let asked = state.settling.asked + 1;
        (state.settling.asked, state.settling.thorough, state.changed) = (asked, thorough, true);
        shared.for_engine.notify_one();
        shared.for_handles.wait_while(&mut state, |state| {
            state.settling.answered < asked && state.phase != Phase::Stopped
        });
        state.settling.next.filter(|_| state.phase != Phase::Stopped)
    }
}

impl Core {
    fn start_if_new(&self) -> Result<()> {
        let is_new = self.shared.state.lock().phase == Phase::New;
        if is_new { self.enter(Phase::Firing) } else { Ok(()) }
    }

    fn enter(&self, phase: Phase) -> Result<()> {
        let mut setup = self.setup.lock();
        if let Some(Setup { name, handlers, .. }) = &*setup {
            let shared = self.shared.clone();
            let on_lapse = Box::new(move || shared.state.lock().interrupt_all());
            let instance =
                self.store.new_instance(name, handlers.keys().cloned().collect(), on_lapse)?;
            let (hand_over, take_over) = std::sync::mpsc::channel::<Engine>();
            let thread = std::thread::Builder::new().name("quartzite".into());
            let thread = thread.spawn(move || take_over.recv().into_iter().for_each(Engine::run));
            *self.thread.lock() = Some(thread.map_err(|error| {
                Error::System(format!("cannot start the scheduler's thread: {error}"))
            })?);
            if let Some(setup) = setup.take() {
                let engine = Engine::new(
                    setup,
                    instance,
                    self.store.clone(),
                    self.shared.clone(),
                    self.listeners.clone(),
                );
                hand_over.send(engine).ok();
            }
        }
        let mut state = self.shared.state.lock();
        match state.phase {
            Phase::Stopping | Phase::Stopped => return Err(Error::ShutDown),
            Phase::Firing => return Ok(()),
            _ => (state.phase, state.changed) = (phase, true),
        }
        if phase == Phase::Firing {
            self.listeners.send(Event::Started);
        }
        self.shared.for_engine.notify_one();
        Ok(())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let phase = self.0.shared.state.lock().phase;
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
        let phase = self.core().shared.state.lock().phase;
        f.debug_struct("Scheduler").field("store", self.store()).field("phase", &phase).finish()
    }
}
