//! The one path by which a scheduler stops.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Core;
use super::shared::{Phase, State};
use crate::model::{Event, RunInfo};
use crate::{Error, Result};

/// How a scheduler shuts down.
///
/// It stops firing, releases what it has acquired, interrupts its runs, and waits for them to end
/// and be stored. A run that ends with an error after the interrupt is `INTERRUPTED`: that costs
/// no retry, and it runs again at the next start.
///
/// ```
/// use std::time::Duration;
/// use quartzite::Shutdown;
///
/// // Ten seconds to finish, then five more to stop.
/// let shutdown = Shutdown::new().grace(Duration::from_secs(10)).deadline(Duration::from_secs(5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Shutdown {
    /// None if runs are never interrupted.
    grace: Option<Duration>,
    deadline: Duration,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { grace: Some(Duration::ZERO), deadline: Duration::from_secs(30) }
    }
}

impl Shutdown {
    /// Interrupts at once, and waits for up to 30 seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets runs go on for this long before they are interrupted.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: Some(grace), ..self }
    }

    /// Never interrupts runs.
    pub fn never_interrupt(self) -> Self {
        Self { grace: None, ..self }
    }

    /// How long to wait for runs after any grace period. If the process exits while one is still
    /// going, that run is recovered as after a crash. A deadline that is shorter than one commit can
    /// pass before a run that was just being started has begun.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }
}

/// Who is waiting for a shutdown, since it cannot wait for runs that wait for it.
#[derive(Clone, Copy, Default)]
pub(super) struct Waiter {
    /// The run that is making the call.
    pub run: Option<i64>,
    /// Whether async runs cannot go on while it waits.
    pub blocks_tasks: bool,
}

impl Core {
    pub(super) fn waiter(&self) -> Waiter {
        Waiter {
            run: self.shared.calling_run(),
            #[cfg(feature = "tokio")]
            blocks_tasks: super::tasks::would_block_tasks(self.runtime.as_ref()),
            #[cfg(not(feature = "tokio"))]
            blocks_tasks: false,
        }
    }

    pub(super) fn shut_down(&self, how: Shutdown, waiter: Waiter) -> Vec<RunInfo> {
        // Holding this keeps a start from slipping in between.
        let mut setup = self.setup.lock();
        let mut state = self.shared.state.lock();
        if !matches!(state.phase, Phase::Stopping | Phase::Stopped) {
            self.listeners.send(Event::ShuttingDown);
            (state.phase, state.changed) =
                (if setup.is_some() { Phase::Stopped } else { Phase::Stopping }, true);
        }
        let never_started = setup.take();
        drop(setup);
        state.in_shutdown.extend(waiter.run);
        self.shared.for_engine.notify_one();
        self.shared.for_handles.notify_all();

        if let Some(grace) = how.grace {
            if !grace.is_zero() {
                self.wait_for_runs(&mut state, waiter, grace);
            }
            state.interrupting = true;
            state.interrupt_all();
        }
        self.wait_for_runs(&mut state, waiter, how.deadline);
        state.in_shutdown.retain(|&id| Some(id) != waiter.run);
        let going: Vec<RunInfo> = state.active.values().map(super::Run::info).collect();
        let stopped = state.phase == Phase::Stopped;
        drop(state);

        if never_started.is_some() {
            self.listeners.send(Event::Stopped);
            self.listeners.close();
        }
        if stopped {
            self.thread.lock().take().map(std::thread::JoinHandle::join);
            self.listeners.flush();
        }
        for run in going.iter().filter(|run| Some(run.run_id.0) != waiter.run) {
            tracing::warn!(run_id = run.run_id.0, job = %run.job, "shutdown has stopped waiting for a run");
        }
        going
    }

    fn wait_for_runs(&self, state: &mut MutexGuard<'_, State>, waiter: Waiter, longest: Duration) {
        let waiting = |state: &mut State| {
            let excused = |(id, run): (&i64, &super::Run)| {
                (waiter.run.is_some() && state.in_shutdown.contains(id))
                    || (waiter.blocks_tasks && run.is_async())
            };
            let only_excused = !state.active.is_empty()
                && !state.starting_runs
                && state.active.iter().all(excused);
            state.phase != Phase::Stopped && !only_excused
        };
        match Instant::now().checked_add(longest) {
            Some(deadline) => {
                _ = self.shared.for_handles.wait_while_until(state, waiting, deadline);
            }
            None => self.shared.for_handles.wait_while(state, waiting),
        }
    }

    pub(super) fn run_until_signal(&self, waiter: Waiter) -> Result<()> {
        let signals = Signals::catch()
            .map_err(|error| Error::System(format!("cannot handle signals: {error}")))?;
        self.start_if_new()?;
        let mut state = self.shared.state.lock();
        while !signals.caught.load(Ordering::SeqCst)
            && !matches!(state.phase, Phase::Stopping | Phase::Stopped)
        {
            self.shared.for_handles.wait_for(&mut state, Duration::from_millis(50));
        }
        drop(state);
        self.shut_down(self.shutdown, waiter);
        Ok(())
    }
}

/// Catches SIGINT and SIGTERM while it lives. Repeats are ignored, since supervisors send them.
struct Signals {
    caught: Arc<AtomicBool>,
    ids: Vec<signal_hook::SigId>,
}

/// How many `Signals` exist, and a flag that lets a signal end the process when none does. The
/// system's default action cannot be put back, so it is emulated.
static CATCHERS: Mutex<(usize, Option<Arc<AtomicBool>>)> = Mutex::new((0, None));

impl Signals {
    fn catch() -> std::io::Result<Self> {
        let mut catchers = CATCHERS.lock();
        let (caught, mut ids) = (Arc::new(AtomicBool::new(false)), Vec::new());
        let fatal = catchers.1.clone().unwrap_or_default();
        for signal in [SIGINT, SIGTERM] {
            ids.push(signal_hook::flag::register(signal, caught.clone())?);
            if catchers.1.is_none() {
                signal_hook::flag::register_conditional_default(signal, fatal.clone())?;
            }
        }
        fatal.store(false, Ordering::SeqCst);
        *catchers = (catchers.0 + 1, Some(fatal));
        Ok(Self { caught, ids })
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        let mut catchers = CATCHERS.lock();
        catchers.0 -= 1;
        if let (0, Some(fatal)) = &*catchers {
            fatal.store(true, Ordering::SeqCst);
        }
        for &id in &self.ids {
            signal_hook::low_level::unregister(id);
        }
    }
}
