//! Counts of the whole store, for a health snapshot.

use std::collections::BTreeMap;

use crate::Result;
use crate::model::TriggerState;

/// Counts for a health snapshot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Census {
    pub triggers: BTreeMap<TriggerState, u64>,
    pub overdue: u64,
    pub pending_runs: u64,
    pub running_runs: u64,
    /// The handlers that waiting triggers and pending runs need.
    pub handlers: Vec<String>,
}

/// Statements that count.
pub(crate) trait Counting {
    fn census(&mut self, overdue_before: i64) -> Result<Census>;
}
