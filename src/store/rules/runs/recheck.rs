//! Looks again at pending runs after an edit, and cancels those whose trigger or job is gone.

use super::{finish, lanes};
use crate::Result;
use crate::model::Outcome;
use crate::store::driver::pending::{PendingRow, PickPending, WaitReason};
use crate::store::rules::catalog::{coverage, lookup};
use crate::store::rules::txn::Txn;

/// Deals with up to `limit` of the runs that are marked for this. True if there may be more.
pub(crate) fn step(txn: &mut Txn<'_>, limit: usize) -> Result<bool> {
    let mut runs = txn.tx.pending(PickPending::ToRecheck { limit })?;
    txn.budget.spend(runs.iter().map(|row| row.run.bytes()));
    // Those with no trigger may be waiting for the standing pauses, and would only come back.
    if runs.iter().any(|row| row.run.trigger.is_none()) && !coverage::try_lock(txn)? {
        runs.retain(|row| row.run.trigger.is_some());
    }
    let has_more = runs.len() == limit;
    these(txn, runs)?;
    Ok(has_more)
}

/// The runs that stay get their job's handler and queue, and go back into the search for due runs.
pub(crate) fn these(txn: &mut Txn<'_>, runs: Vec<PendingRow>) -> Result<()> {
    let triggers = lanes::summaries(txn, runs.iter().filter_map(|row| row.run.trigger.as_ref()))?;
    lookup::load_jobs(txn, runs.iter().map(|row| &row.run.job))?;
    let (mut changed, mut gone) = (Vec::new(), Vec::new());
    for mut row in runs {
        let has_trigger = row
            .run
            .trigger
            .as_ref()
            .is_none_or(|trigger| lanes::find(&triggers, trigger.id).is_some());
        let Some(job) = lookup::job_row(txn, &row.run.job)?.filter(|_| has_trigger) else {
            gone.push(row.run);
            continue;
        };
        let handler = job.queued_handler();
        if row.run.follow(&job.job) || handler != row.handler || row.wait != WaitReason::None {
            changed.push(PendingRow { handler, wait: WaitReason::None, ..row });
        }
    }
    txn.has_freed_work |= !changed.is_empty();
    txn.tx.save_pending(&changed)?;
    finish::pending(txn, gone, Outcome::Cancelled, "its trigger or job was removed")
}
