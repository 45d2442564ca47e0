//! Works through the rows that an edit has marked, as far as the budget goes.

use super::reconcile;
use crate::Result;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::Budget;
use crate::store::rules::runs::recheck;
use crate::store::rules::txn::Txn;

/// Reconciles marked triggers, and looks again at marked pending runs. True if there may be more.
pub(crate) fn catch_up(txn: &mut Txn<'_>) -> Result<bool> {
    loop {
        let Some(limit) = txn.budget.next_step() else { return Ok(true) };
        let mut rows = txn.tx.triggers(PickTriggers::Edited { limit })?;
        txn.budget.spend(rows.iter().map(TriggerRow::bytes));
        reconcile::and_save(txn, &mut rows)?;
        let more_runs = recheck::step(txn, limit)?;
        if rows.len() < limit && !more_runs {
            return Ok(false);
        }
    }
}

/// What a call does after it has marked rows. A scheduler does whatever is left.
pub(crate) fn catch_up_now(txn: &mut Txn<'_>) -> Result<()> {
    txn.wake_now();
    txn.budget = Budget::new();
    catch_up(txn).map(drop)
}
