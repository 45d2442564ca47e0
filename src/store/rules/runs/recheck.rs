//! Looks again at pending runs whose trigger or job may be gone, and cancels them if it is.

use super::finish;
use crate::Result;
use crate::model::Outcome;
use crate::store::driver::pending::{PendingRow, PickPending, WaitReason};
use crate::store::rules::budget::EDITS_AT_ONCE;
use crate::store::rules::cache::JobFault;
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

pub(crate) fn all(txn: &mut Txn<'_>) -> Result<()> {
    while batch(txn)? > 0 {
        txn.wake_now();
    }
    Ok(())
}

/// Cancels a batch of the pending runs whose trigger or job is gone. Returns how many it saw.
fn batch(txn: &mut Txn<'_>) -> Result<usize> {
    let runs = txn.tx.pending(PickPending::ToRecheck { limit: EDITS_AT_ONCE })?;
    these(txn, runs)
}

/// Returns how many runs it was given.
pub(crate) fn these(txn: &mut Txn<'_>, runs: Vec<PendingRow>) -> Result<usize> {
    let seen = runs.len();
    let ids: Vec<i64> = runs.iter().filter_map(|row| Some(row.run.trigger.as_ref()?.id)).collect();
    let alive = txn.tx.summaries(&ids)?;
    let (mut kept, mut gone) = (Vec::new(), Vec::new());
    for mut row in runs {
        let has_trigger = |id| alive.iter().any(|summary| summary.id == id);
        if row.run.trigger.as_ref().is_none_or(|trigger| has_trigger(trigger.id))
            && !matches!(lookup::job(txn, &row.run.job)?, Err(JobFault::Missing))
        {
            row.wait = WaitReason::None;
            kept.push(row);
        } else {
            gone.push(row.run);
        }
    }
    txn.tx.save_pending(&kept)?;
    finish::pending(txn, gone, Outcome::Cancelled, "its trigger or job was removed")?;
    Ok(seen)
}
