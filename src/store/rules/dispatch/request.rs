//! What a scheduler asks of a turn, and what it gets back.

use std::cell::RefCell;
use std::collections::HashSet;

use super::agenda::Agenda;
use crate::model::{Event, InterruptReason};
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::runs::finish::Finished;
use crate::store::rules::runs::started::Started;
use crate::store::rules::upkeep::chores::ChoresLeft;

/// Workers that share a set of handlers.
#[derive(Clone, Copy)]
pub(crate) struct Pool<'a> {
    pub agenda: &'a RefCell<Agenda>,
    pub free: usize,
    /// Since when every turn has ended with all of its workers taken.
    pub full_since: Option<i64>,
}

impl Pool<'_> {
    /// Whether a trigger's firings are this pool's to run.
    pub(super) fn runs(&self, row: &TriggerRow) -> bool {
        self.agenda.borrow().takes(&row.handler, &row.queue)
    }
}

/// Why a turn is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// There may be nothing to do, so the write lock is taken only if it is needed.
    Check,
    /// Something is known to be due.
    StartDueWork,
    /// It is the instance's last turn.
    Leave,
}

/// How the turn before this one went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LastTurn {
    Committed,
    /// It met a lock that did not clear.
    MetLock,
    /// It failed, and so may or may not have committed.
    InDoubt,
}

/// Whether anyone else may have changed the store since the last turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outside {
    Quiet,
    /// There may be edits to reconcile and interrupts to pass on.
    Changed,
}

/// Whether the instance has runs going, once the finished ones are counted out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    Idle,
    Busy,
}

/// Whether the instance has triggers in the state `ACQUIRED`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Acquisitions {
    #[default]
    None,
    Possible,
}

pub(crate) struct Turn<'a> {
    pub purpose: Purpose,
    pub last_turn: LastTurn,
    pub outside: Outside,
    pub load: Load,
    pub acquisitions: Acquisitions,
    /// As the last turn reported them.
    pub chores: ChoresLeft,
    pub finished: &'a [Finished<'a>],
    /// Empty when nothing is to start.
    pub pools: &'a [Pool<'a>],
    /// Runs that are going, whose triggers may come due while no worker is free.
    pub watch: &'a [&'a Started],
    /// The runs that the scheduler knows itself to have, finished or not.
    pub known_runs: &'a dyn Fn() -> HashSet<i64>,
}

#[derive(Default)]
pub(crate) struct Report {
    /// The runs to begin at once.
    pub started: Vec<Started>,
    /// Whether some pool has no free worker left, or has work that waits for a queue's limit.
    pub saturated: bool,
    /// For each of the turn's pools, its `full_since` for the next turn.
    pub full_since: Vec<Option<i64>>,
    /// The finished runs that could not be recorded yet.
    pub deferred: Vec<i64>,
    pub interrupts: Vec<(i64, InterruptReason)>,
    /// When the next turn is needed, if nothing else happens first.
    pub wake: Option<i64>,
    /// When a turn could acquire the next trigger, if that is before `wake`.
    pub acquire_at: Option<i64>,
    /// When a watched run's trigger is next due.
    pub watch_wake: Option<i64>,
    pub acquisitions: Acquisitions,
    pub chores: ChoresLeft,
    pub wrote: bool,
    pub events: Vec<Event>,
}
