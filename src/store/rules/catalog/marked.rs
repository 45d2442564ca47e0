//! Works through the rows that an edit has marked, a batch at a time.

use super::{lookup, reconcile};
use crate::Result;
use crate::model::TriggerState;
use crate::store::driver::pending::PickPending;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::EDITS_AT_ONCE;
use crate::store::rules::runs::recheck;
use crate::store::rules::txn::Txn;

/// Deals with one batch of marked triggers and pending runs. True if there may be more.
pub(crate) fn reconcile_batch(txn: &mut Txn<'_>) -> Result<bool> {
    let mut rows = txn.tx.triggers(PickTriggers::Edited { limit: EDITS_AT_ONCE })?;
    // Reviving a row needs the standing pauses.
    let is_complete = |row: &TriggerRow| row.state == TriggerState::Complete;
    if rows.iter().any(is_complete) && !lookup::can_read_pauses(txn)? {
        rows.retain(|row| !is_complete(row));
    }
    reconcile::and_save(txn, &mut rows)?;
    let runs = txn.tx.pending(PickPending::ToRecheck { limit: EDITS_AT_ONCE })?;
    // Those with no trigger may be waiting for the standing pauses, and would only come back.
    let must_wait =
        runs.iter().any(|row| row.run.trigger.is_none()) && !lookup::can_read_pauses(txn)?;
    let rechecked = if must_wait { 0 } else { recheck::these(txn, runs)? };
    Ok(rows.len() == EDITS_AT_ONCE || rechecked == EDITS_AT_ONCE)
}

/// Reconciles the rows that a write has marked. Past one batch, a scheduler does the rest.
pub(crate) fn follow_up(txn: &mut Txn<'_>, marked: usize) -> Result<()> {
    txn.forget();
    if marked > 0 {
        txn.wake_now();
        reconcile_batch(txn)?;
    }
    Ok(())
}
