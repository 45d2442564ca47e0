//! Starts a scheduler's thread, moves it from phase to phase, and stops it.

use std::sync::{Arc, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::Mutex;

use super::current;
use super::engine::{Engine, Setup};
use super::listeners::Listeners;
use super::run::Run;
use super::shared::{CatchUp, Phase, Shared};
use super::shutdown::{Shutdown, Waiter, stop_runs};
use super::signals::Signals;
use crate::error::{Error, Result};
use crate::model::{Event, RunInfo};
use crate::store::{JobStore, Watcher};

/// One scheduler, as all of its handles see it.
pub(super) struct Lifecycle {
    pub store: JobStore,
    shared: Arc<Shared>,
    listeners: Arc<Listeners>,
    /// What the scheduler's thread will need, until that is started. Locked before `shared.state`.
    setup: Mutex<Option<Setup>>,
    thread: Mutex<Option<JoinHandle<()>>>,
    pub shutdown: Shutdown,
    #[cfg(feature = "tokio")]
    runtime: Option<tokio::runtime::Handle>,
}

impl Lifecycle {
    pub(super) fn new(
        store: JobStore,
        setup: Setup,
        listeners: Listeners,
        shutdown: Shutdown,
    ) -> Self {
        let shared = Arc::new(Shared::default());
        let watcher: Weak<Shared> = Arc::downgrade(&shared);
        store.watch(watcher);
        Self {
            store,
            shared,
            listeners: Arc::new(listeners),
            #[cfg(feature = "tokio")]
            runtime: setup.runtime.clone(),
            setup: Mutex::new(Some(setup)),
            thread: Mutex::new(None),
            shutdown,
        }
    }

    pub(super) fn phase(&self) -> Phase {
        self.shared.state.lock().phase
    }

    pub(super) fn signal_scheduling_change(&self) {
        self.shared.signal_scheduling_change();
    }

    fn start_if_new(&self) -> Result<()> {
        if self.phase() == Phase::New { self.enter(Phase::Firing) } else { Ok(()) }
    }

    /// Begins firing, now or after a delay. The first call starts the scheduler's thread.
    pub(super) fn enter(&self, phase: Phase) -> Result<()> {
        let mut setup = self.setup.lock();
        if let Some(Setup { name, handlers, queues, workers, .. }) = &*setup {
            let shared = self.shared.clone();
            let on_lapse = Box::new(move || shared.state.lock().interrupt_all());
            let offer = crate::store::Offer {
                handlers: handlers.keys().cloned().collect(),
                queues: queues.clone(),
                workers: handlers.values().map(|handler| workers[handler.body.kind()]).min(),
            };
            let instance = self.store.new_instance(name, offer, on_lapse)?;
            // The engine is sent once its thread exists, so a failed start keeps the setup.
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

    pub(super) fn standby(&self) {
        let Self { shared, listeners, .. } = self;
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

    /// Asks the scheduler's thread to say when it is idle, and waits for its answer.
    pub(super) fn wait_until_idle(&self, catch_up: CatchUp) -> Option<i64> {
        if let Err(error) = self.start_if_new() {
            tracing::warn!(%error, "cannot start the scheduler");
            return None;
        }
        let shared = &self.shared;
        let mut state = shared.state.lock();
        let asked = state.idle_requests.asked + 1;
        (state.idle_requests.asked, state.idle_requests.catch_up, state.changed) =
            (asked, catch_up, true);
        shared.for_engine.notify_one();
        shared.for_handles.wait_while(&mut state, |state| {
            state.idle_requests.answered < asked && state.phase != Phase::Stopped
        });
        state.idle_requests.next_work.filter(|_| state.phase != Phase::Stopped)
    }

    pub(super) fn waiter(&self) -> Waiter {
        Waiter {
            run: current::calling_run(&self.shared),
            #[cfg(feature = "tokio")]
            blocks_tasks: super::tasks::would_block_tasks(self.runtime.as_ref()),
            #[cfg(not(feature = "tokio"))]
            blocks_tasks: false,
        }
    }

    /// Every way of stopping a scheduler comes here. Returns the runs that are still going.
    pub(super) fn shut_down(&self, how: Shutdown, waiter: Waiter) -> Vec<RunInfo> {
        // While the setup is locked, no other thread can start the scheduler.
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

        stop_runs(&self.shared, &mut state, how, waiter);
        state.in_shutdown.retain(|&id| Some(id) != waiter.run);
        let going: Vec<RunInfo> = state.active.values().map(Run::info).collect();
        let stopped = state.phase == Phase::Stopped;
        drop(state);

        if never_started.is_some() {
            self.listeners.send(Event::Stopped);
            self.listeners.close();
        }
        if stopped {
            self.thread.lock().take().map(JoinHandle::join);
            self.listeners.flush();
        }
        for run in going.iter().filter(|run| Some(run.run_id.0) != waiter.run) {
            tracing::warn!(run_id = run.run_id.0, job = %run.job, "shutdown has stopped waiting for a run");
        }
        going
    }

    pub(super) fn run_until_signal(&self, waiter: Waiter) -> Result<()> {
        let signals = Signals::catch()
            .map_err(|error| Error::System(format!("cannot handle signals: {error}")))?;
        self.start_if_new()?;
        let mut state = self.shared.state.lock();
        while !signals.caught() && !matches!(state.phase, Phase::Stopping | Phase::Stopped) {
            self.shared.for_handles.wait_for(&mut state, Duration::from_millis(50));
        }
        drop(state);
        self.shut_down(self.shutdown, waiter);
        self.shared.state.lock().fatal_error.clone().map_or(Ok(()), Err)
    }
}
