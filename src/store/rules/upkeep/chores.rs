//! The chores that edits leave for a scheduler.

use crate::Result;
use crate::store::rules::budget::Budget;
use crate::store::rules::catalog::follow_ups::Left;
use crate::store::rules::catalog::{follow_ups, marked, pauses};
use crate::store::rules::txn::Txn;

/// A transaction that gives up its locks without an edit tells nobody, so its rows are tried this often.
const LOCKED_ROWS_AGAIN_MS: i64 = 1000;

/// What is left after a transaction's chores.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ChoresLeft {
    /// Whether there may be more to do at once.
    pub has_more: bool,
    /// When there will be more though nothing changes, as when a pause comes to its end.
    pub next_time: Option<i64>,
}

/// Each kind gets a budget of its own, so that a flood of one cannot starve the others.
pub(crate) fn step(txn: &mut Txn<'_>) -> Result<ChoresLeft> {
    txn.budget = Budget::new();
    let more_marked = marked::catch_up(txn)?;
    txn.budget = Budget::new();
    let pause_end = pauses::end_those_due(txn)?;
    txn.budget = Budget::new();
    let left = follow_ups::go_on(txn)?;
    txn.budget = Budget::new();
    let again = (left == Left::LockedRows).then(|| txn.now + LOCKED_ROWS_AGAIN_MS);
    Ok(ChoresLeft {
        has_more: more_marked || left == Left::Work,
        next_time: pause_end.into_iter().chain(again).min(),
    })
}
