//! A snapshot of how a store is doing.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{HealthProblem, Outcome, Scope, TriggerState};

/// What [`JobStore::health`](crate::JobStore::health) found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Health {
    /// When it looked, by the store's clock.
    pub time: DateTime<Utc>,
    /// Each way in which work that is due is not being done. What a pause holds, and what waits its
    /// turn behind a run that is going, is no problem.
    pub problems: Vec<HealthProblem>,
    /// How many triggers are in each state. Every state is listed.
    pub triggers: BTreeMap<TriggerState, u64>,
    /// How many triggers could fire but are later than the misfire threshold.
    pub overdue: u64,
    /// How many runs are waiting to start.
    pub pending_runs: u64,
    /// How many runs are going.
    pub running_runs: u64,
    /// The instances that are alive.
    pub instances: Vec<InstanceInfo>,
    /// Handlers that a waiting trigger or a pending run needs, and no live instance has.
    pub missing_handlers: Vec<String>,
    /// The standing pauses.
    pub pauses: Vec<Scope>,
    /// When a scheduler on this [`JobStore`](crate::JobStore) handle last failed to use the
    /// database, and why. It stays after the scheduler has recovered.
    pub last_error: Option<StoreFailure>,
}

impl Health {
    /// How many triggers are in this state.
    pub fn count(&self, state: TriggerState) -> u64 {
        self.triggers.get(&state).copied().unwrap_or(0)
    }

    /// Whether there are no [`problems`](Self::problems).
    pub fn is_healthy(&self) -> bool {
        self.problems.is_empty()
    }
}

/// A time when a scheduler could not use the database.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct StoreFailure {
    /// When it was.
    pub time: DateTime<Utc>,
    /// What went wrong.
    pub message: String,
}

/// A scheduler that has registered with the store.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct InstanceInfo {
    /// Its name and a random suffix, as in a run's `instance` cell.
    pub id: String,
    /// The handlers that it has.
    pub handlers: Vec<String>,
    /// The only queues that it takes, if it has been told of any.
    pub queues: Option<Vec<String>>,
    /// How many runs it can have going; the lower number, if it has both blocking and async handlers.
    /// An instance that is driven by hand has none.
    pub workers: Option<usize>,
    /// When it registered.
    pub started_time: DateTime<Utc>,
}

impl InstanceInfo {
    pub(crate) fn has_handler(&self, handler: &str) -> bool {
        self.handlers.iter().any(|own| own == handler)
    }

    pub(crate) fn takes_queue(&self, queue: &str) -> bool {
        self.queues.as_ref().is_none_or(|queues| queues.iter().any(|own| own == queue))
    }
}

/// How many runs ended in one way in one hour. Pruning the history does not change it.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct OutcomeCount {
    /// The start of the hour.
    pub hour: DateTime<Utc>,
    /// How they ended.
    pub outcome: Outcome,
    /// How many there were.
    pub runs: u64,
}
