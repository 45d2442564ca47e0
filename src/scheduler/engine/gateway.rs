//! The engine's transactions: turns, the search for outside commits, and upkeep.
//!
//! This is the only file of the scheduler that knows how the store wants to be asked for them.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::time::Instant;

use super::pools::Pools;
use super::trouble::Trouble;
use crate::error::{Error, Result};
use crate::model::{Event, InterruptReason, Key};
use crate::scheduler::kind::{Kind, PerKind};
use crate::scheduler::listeners::Listeners;
use crate::scheduler::run::Run;
use crate::scheduler::shared::{Returned, Shared};
use crate::store::{
    Agenda, Caller, Finished, Instance, JobStore, LastTurn, Load, Outside, Pool, Purpose, Report,
    Started, Turn, Upkeep,
};

/// Why the engine wants a turn. Several reasons may be true at once.
#[derive(Clone, Copy)]
pub(super) struct Reasons {
    /// A time that the last turn gave has come.
    pub work_is_due: bool,
    /// The triggers of the runs that are going must be checked.
    pub watch_is_due: bool,
    /// There may be edits or interrupts from elsewhere.
    pub store_changed: bool,
    /// The last attempt at a turn failed.
    pub retrying: bool,
    /// The scheduler is stopping, and no run is going.
    pub leaving: bool,
}

/// What the engine must act on after a turn.
pub(super) struct Committed {
    pub started: Vec<Started>,
    pub interrupts: Vec<(i64, InterruptReason)>,
    pub events: Vec<Event>,
    /// The ids of the returned runs that could not be stored yet.
    pub deferred: Vec<i64>,
    /// When the trigger of a watched run is next due.
    pub next_watched_time: Option<i64>,
    pub edits_left: bool,
    pub wrote: bool,
}

pub(super) struct Gateway {
    instance: Instance,
    store: JobStore,
    listeners: Arc<Listeners>,
    failure_job: Option<Key>,
    has_kept_failure_job: bool,
    /// The last turn's report, less its runs and events.
    last: Report,
    /// A turn has failed in such a way that it may or may not have committed.
    in_doubt: bool,
    last_turn_failed: bool,
    agendas: PerKind<RefCell<Agenda>>,
    /// Since when each pool has had no free worker.
    full_since: PerKind<Option<i64>>,
    /// The store's count of outside commits at the last poll, if it could be read.
    changes: Option<(u64, u64)>,
    upkeep: Upkeep,
    upkeep_trouble: Trouble,
}

impl Gateway {
    pub(super) fn new(
        store: JobStore,
        instance: Instance,
        pools: &Pools,
        failure_job: Option<Key>,
        listeners: Arc<Listeners>,
    ) -> Self {
        if !listeners.is_empty() {
            let audience: Weak<Listeners> = Arc::downgrade(&listeners);
            store.add_audience(audience);
        }
        let agenda = |kind| {
            RefCell::new(Agenda::new(pools.handler_names(kind), instance.info().queues.as_deref()))
        };
        let agendas =
            PerKind { blocking: agenda(Kind::Blocking), asynchronous: agenda(Kind::Async) };
        Self {
            instance,
            store,
            listeners,
            failure_job,
            has_kept_failure_job: false,
            last: Report::default(),
            in_doubt: false,
            last_turn_failed: false,
            agendas,
            full_since: PerKind::default(),
            changes: None,
            upkeep: Upkeep::default(),
            upkeep_trouble: Trouble::default(),
        }
    }

    /// Whether other instances may have taken this one for dead, so that it must start nothing.
    pub(super) fn has_lapsed(&self) -> bool {
        self.instance.has_lapsed()
    }

    /// Whether the last turn left some pool with no free worker.
    pub(super) fn filled_a_pool(&self) -> bool {
        self.last.saturated
    }

    /// When work is next due, as far as the last turn knew.
    pub(super) fn next_due(&self) -> Option<i64> {
        self.last.wake
    }

    /// When the next turn is wanted, either for due work or to acquire a trigger ahead of its time.
    pub(super) fn next_turn(&self) -> Option<i64> {
        self.last.wake.into_iter().chain(self.last.acquire_at).min()
    }

    /// In one transaction, stores the returned runs and starts due work of the given kinds.
    pub(super) fn turn(
        &mut self,
        reasons: Reasons,
        pools: &Pools,
        kinds: &[Kind],
        returned: &[Returned],
        watched: &[Run],
        shared: &Shared,
    ) -> Result<Committed> {
        if !self.has_kept_failure_job {
            self.store.keep_failure_job(self.caller())?;
            self.has_kept_failure_job = true;
        }
        let pool = |&kind| Pool {
            agenda: &self.agendas[kind],
            free: pools.free(kind),
            full_since: self.full_since[kind],
        };
        let finished = returned.iter().map(|one| Finished {
            started: one.run.started(),
            completion: &one.completion,
            time: one.time,
        });
        let turn = Turn {
            finished: &finished.collect::<Vec<_>>(),
            pools: &kinds.iter().map(pool).collect::<Vec<_>>(),
            purpose: match reasons {
                Reasons { leaving: true, .. } => Purpose::Leave,
                Reasons { work_is_due: true, .. } => Purpose::StartDueWork,
                _ => Purpose::Check,
            },
            last_turn: if self.in_doubt {
                LastTurn::InDoubt
            } else if reasons.retrying || !self.last.deferred.is_empty() {
                LastTurn::MetLock
            } else {
                LastTurn::Committed
            },
            outside: if reasons.store_changed { Outside::Changed } else { Outside::Quiet },
            load: if pools.is_idle() { Load::Idle } else { Load::Busy },
            acquisitions: self.last.acquisitions,
            chores: self.last.chores,
            watch: &watched.iter().map(Run::started).collect::<Vec<_>>(),

            known_runs: &|| shared.state.lock().active.keys().copied().collect(),
        };
        self.last = self.store.turn(self.caller(), &turn)?;
        self.in_doubt = false;
        self.last_turn_failed = false;
        let report = &mut self.last;
        self.full_since = PerKind::default();
        for (&kind, &since) in kinds.iter().zip(&report.full_since) {
            self.full_since[kind] = since;
        }
        Ok(Committed {
            started: std::mem::take(&mut report.started),
            interrupts: std::mem::take(&mut report.interrupts),
            events: std::mem::take(&mut report.events),
            deferred: report.deferred.clone(),
            next_watched_time: report.watch_wake,
            edits_left: report.chores.has_more,
            wrote: report.wrote,
        })
    }

    /// Notes that a turn failed. Only one that never got the lock is sure not to have committed.
    pub(super) fn note_failure(&mut self, error: &Error) {
        self.in_doubt |= !matches!(error, Error::Busy);
        self.last_turn_failed = true;
    }

    /// Whether others may have committed since the last call. It also says so if the store cannot
    /// be read, since the turn that follows will report the cause.
    pub(super) fn poll(&mut self) -> bool {
        let changes = self
            .instance
            .keep_up()
            .and_then(|()| self.store.changes_by_others(&self.instance))
            .ok();
        let changed = changes.is_none() || changes != self.changes;
        self.changes = changes;
        changed
    }

    /// Counts runs that have been added to the history, so that pruning keeps pace with them.
    pub(super) fn note_stored_runs(&mut self, count: usize) {
        self.upkeep.add_runs(count);
    }

    pub(super) fn pruning_is_behind(&self) -> bool {
        self.upkeep.is_behind()
    }

    /// Does the periodic checks, such as for dead instances. True if the store may have changed.
    pub(super) fn sweep(&mut self) -> bool {
        // The first record only makes it known as a scheduler, from which more are to be expected.
        let is_working = !self.last_turn_failed || !self.upkeep.has_noted_progress();
        self.do_upkeep(|store, caller, upkeep| {
            if is_working {
                store.note_progress(caller, upkeep)?;
            }
            store.sweep(caller, upkeep)
        })
    }

    /// Prunes a little of the history. True if the store may have changed in any other way.
    pub(super) fn prune(&mut self) -> bool {
        self.do_upkeep(|store, caller, upkeep| {
            store.prune_step(caller, upkeep).map(|()| (false, Vec::new()))
        })
    }

    /// Runs a background duty. Its failures have their own back-off, so that firing goes on.
    fn do_upkeep(
        &mut self,
        duty: impl FnOnce(&JobStore, Caller<'_>, &mut Upkeep) -> Result<(bool, Vec<Event>)>,
    ) -> bool {
        if self.upkeep_trouble.retry_at.is_some_and(|time| time > Instant::now()) {
            return false;
        }
        let mut upkeep = self.upkeep;
        match duty(&self.store, self.caller(), &mut upkeep) {
            Ok((changed, events)) => {
                self.upkeep = upkeep;
                self.publish(events);
                self.upkeep_trouble.reset_wait();
                changed
            }
            Err(Error::Busy) => false,
            // The turn that follows finds the same, and shuts the scheduler down.
            Err(Error::FormatChanged { .. }) => true,
            Err(error) => {
                if self.upkeep_trouble.note(&error) {
                    self.publish_error(&error);
                }
                // The duty may have committed in spite of the error.
                true
            }
        }
    }

    fn caller(&self) -> Caller<'_> {
        Caller {
            instance: &self.instance,
            failure_job: self.failure_job.as_ref(),
            has_listeners: !self.listeners.is_empty(),
        }
    }

    /// Tells the store's health report and the listeners of a failure.
    pub(super) fn publish_error(&self, error: &Error) {
        self.store.note_error(error);
        self.listeners.send(Event::StoreError(error.clone()));
    }

    pub(super) fn publish(&self, events: Vec<Event>) {
        for event in events {
            if let Event::TriggerError { trigger, error } = &event {
                tracing::warn!(%trigger, ?error, "a trigger cannot fire until it is corrected");
            }
            if !self.listeners.is_empty() {
                self.listeners.send(event);
            }
        }
    }
}
