//! The state that the scheduler's thread, its workers and its handles share.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::{Condvar, Mutex};

use super::handler::Assignment;
use super::run::Run;
use crate::error::Error;
use crate::model::{Completion, InterruptReason};
use crate::store::Watcher;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Phase {
    /// Its thread has not been started.
    #[default]
    New,
    Standby,
    /// In standby until this time, in the store's ticks.
    Delayed(i64),
    Firing,
    Stopping,
    /// Its last run has been stored, and its thread has ended or is about to.
    Stopped,
}

/// A run whose handler has returned.
pub(super) struct Returned {
    pub run: Run,
    pub completion: Completion,
    pub time: i64,
}

#[derive(Default)]
pub(super) struct State {
    pub phase: Phase,
    /// The scheduler's thread is in a turn that may start runs.
    pub starting_runs: bool,
    /// The store has changed in a way that the scheduler's thread must look at.
    pub changed: bool,
    /// The scheduler's thread must wake, although the store has not changed.
    pub nudged: bool,
    /// Runs that start from now on are interrupted at once.
    pub interrupting: bool,
    /// Why the scheduler has shut itself down, if it has.
    pub fatal_error: Option<Error>,

    /// Every run whose outcome has not been stored yet, by id.
    pub active: BTreeMap<i64, Run>,
    /// The runs that are themselves waiting for a shutdown, which therefore cannot wait for them.
    pub in_shutdown: Vec<i64>,
    /// Results that the scheduler's thread has not collected yet.
    pub returned: Vec<Returned>,
    /// The runtime has dropped a task, so it can take no more.
    pub runtime_gone: bool,

    /// Runs on their way to a worker. There is a free worker for each.
    pub queue: VecDeque<Assignment>,
    pub idle_workers: usize,
    pub workers: usize,
    /// A worker has been woken or started, and has not reached the queue yet.
    pub waking: bool,

    pub idle_requests: IdleRequests,
}

impl State {
    pub(super) fn interrupt_all(&self) {
        self.active.values().for_each(|run| run.control().interrupt(InterruptReason::Shutdown));
    }
}

/// What the scheduler must have done before it tells a manual clock that it is idle.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum CatchUp {
    /// Everything that is due has run.
    #[default]
    DueWork,
    /// Recovery and pruning have also been tried, without waiting for their usual interval.
    DueWorkAndUpkeep,
}

/// A manual clock's requests to be told when nothing is left to do at the present time.
#[derive(Default)]
pub(super) struct IdleRequests {
    /// Requests are numbered in order, and this is the number of the latest.
    pub asked: u64,
    /// The number of the latest request that the scheduler's thread has answered.
    pub answered: u64,
    pub catch_up: CatchUp,
    /// The answer: when there will next be something to do.
    pub next_work: Option<i64>,
}

#[derive(Default)]
pub(super) struct Shared {
    pub state: Mutex<State>,
    pub for_engine: Condvar,
    pub for_workers: Condvar,
    pub for_handles: Condvar,
    /// The length of `returned`, for the scheduler's thread to watch while it stays awake.
    pub returned_count: AtomicUsize,
    /// Async runs that have been spawned and not yet polled.
    pub unpolled: AtomicUsize,
}

impl Shared {
    /// Wakes the scheduler's thread without making it read the store.
    pub(super) fn nudge(&self) {
        self.state.lock().nudged = true;
        self.for_engine.notify_one();
    }

    /// Whether there are results, and every run of the last turn has begun. Waiting for that lets
    /// quick runs share a commit, and never waits for a slow one.
    pub(super) fn has_batch(&self, state: &State) -> bool {
        !state.returned.is_empty()
            && state.queue.is_empty()
            && self.unpolled.load(Ordering::SeqCst) == 0
    }

    /// Wakes the scheduler's thread if a batch of results is ready to be stored.
    pub(super) fn offer_batch(&self, state: &State) {
        if self.has_batch(state) {
            self.returned_count.store(state.returned.len(), Ordering::Relaxed);
            self.for_engine.notify_one();
        }
    }
}

impl Watcher for Shared {
    fn signal_scheduling_change(&self) {
        self.state.lock().changed = true;
        self.for_engine.notify_one();
    }
}

impl Returned {
    pub(super) fn new(run: Run, completion: Completion) -> Self {
        Self { time: run.store().time().now(), run, completion }
    }
}
