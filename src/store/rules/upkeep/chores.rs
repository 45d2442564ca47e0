//! The chores that edits leave for a scheduler.

use crate::Result;
use crate::store::rules::budget::Budget;
use crate::store::rules::catalog::{follow_ups, marked, pauses};
use crate::store::rules::txn::Txn;

/// What is left after a transaction's chores.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChoresLeft {
    /// Whether there may be more to do at once.
    pub has_more: bool,
    /// When a pause next comes to its end.
    pub pause_end: Option<i64>,
}

/// Each kind gets a budget of its own, so that a flood of one cannot starve the others.
pub(crate) fn step(txn: &mut Txn<'_>) -> Result<ChoresLeft> {
    txn.budget = Budget::new();
    let more_marked = marked::catch_up(txn)?;
    txn.budget = Budget::new();
    let pause_end = pauses::end_those_due(txn)?;
    txn.budget = Budget::new();
    let more_follow_ups = follow_ups::go_on(txn)?;
    txn.budget = Budget::new();
    Ok(ChoresLeft { has_more: more_marked || more_follow_ups, pause_end })
}
