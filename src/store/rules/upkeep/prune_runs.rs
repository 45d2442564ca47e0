//! Decides which finished runs go. Each function takes one stretch of its walk.

use super::retention::Limits;
use super::trusted_time::LEAP_MS;
use super::walk::Walk;
use crate::Result;
use crate::store::driver::pruning::{FinishedRun, Stretch};
use crate::store::rules::budget::Budget;
use crate::store::rules::txn::Txn;

/// A protected run with no more text than this is not worth shortening.
const SHORT_BYTES: usize = 2048;

/// The two shares of the history's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    Failures,
    Others,
}

/// The highest id that is not among the newest runs.
fn last_crowded_out(txn: &mut Txn<'_>, limits: Limits) -> Result<i64> {
    Ok(txn.tx.highest_ids()?.run.saturating_sub(limits.runs))
}

/// When the first of the newest runs ended, if any has. A run gets its id when it is queued, so one
/// that has waited long has a low id and is still new.
fn first_end_of_newest(txn: &mut Txn<'_>, crowded_out: i64) -> Result<Option<i64>> {
    let first = Stretch { after: Some(crowded_out), rows: 1, bytes: SHORT_BYTES };
    Ok(txn.tx.finished_runs(first, i64::MAX)?.first().map(|run| run.finished))
}

/// Deletes runs that are old, and those, other than failures, that are not among the newest.
pub(super) fn expired(
    txn: &mut Txn<'_>,
    walk: &mut Walk,
    limits: Limits,
    budget: &mut Budget,
) -> Result<usize> {
    let crowded_out = last_crowded_out(txn, limits)?;
    let last_old = txn.tx.sample_old_runs(walk.after, limits.before)?;
    let through = last_old.map_or(crowded_out, |id| id.max(crowded_out));
    let mut runs = txn.tx.finished_runs(walk.next_stretch(), through)?;
    budget.spend(runs.iter().map(|run| run.bytes));
    walk.has_caught_up = runs.is_empty();
    walk.after = runs.last().map(|run| run.id).or(walk.after);
    let future = txn.now.saturating_add(LEAP_MS);
    let first_end = if runs.is_empty() { None } else { first_end_of_newest(txn, crowded_out)? };
    runs.retain(|run| {
        // One that a wrong clock stamped in the future is as old as the runs that came after it.
        let is_old = run.finished < limits.before
            || (run.finished > future && last_old.is_some_and(|id| run.id < id));
        let ended_late = run.finished <= future
            && first_end.map_or(limits.runs > 0, |first_end| run.finished > first_end);
        let is_crowded_out = run.id <= crowded_out && !ended_late && !run.outcome.is_failure();
        let goes = (is_old || is_crowded_out) && !limits.protects(run);
        if !goes {
            walk.leave(run.bytes);
        }
        goes
    });
    txn.tx.delete_finished(&runs)?;
    Ok(runs.len())
}

/// Deletes the oldest runs of a share that is over its limits. A protected run is shortened instead.
pub(super) fn surplus(
    txn: &mut Txn<'_>,
    walk: &mut Walk,
    share: Share,
    limits: Limits,
    budget: &mut Budget,
) -> Result<usize> {
    let surplus = limits.surplus(txn.tx.history_size()?);
    let (mut count, mut bytes) = match share {
        Share::Failures => (surplus.failures, surplus.failure_bytes),
        Share::Others => (0, surplus.other_bytes),
    };
    if count == 0 && bytes == 0 {
        walk.has_caught_up = true;
        return Ok(0);
    }
    let crowded_out = last_crowded_out(txn, limits)?;
    let through = if bytes > 0 { i64::MAX } else { crowded_out };
    let runs = txn.tx.finished_runs(walk.next_stretch(), through)?;
    budget.spend(runs.iter().map(|run| run.bytes));
    walk.has_caught_up = runs.is_empty();
    let mut doomed: Vec<FinishedRun> = Vec::new();
    for run in runs {
        let is_too_many = count > 0 && run.id <= crowded_out;
        if !is_too_many && bytes <= 0 {
            break;
        }
        walk.after = Some(run.id);
        let is_in_share = run.outcome.is_failure() == (share == Share::Failures);
        if is_in_share && (is_too_many || run.bytes > 0) && !limits.protects(&run) {
            (count, bytes) = (count - 1, bytes - run.bytes as i64);
            doomed.push(run);
            continue;
        }
        walk.leave(run.bytes);
        if is_in_share && bytes > 0 && run.bytes > SHORT_BYTES {
            bytes -= txn.tx.shorten_finished(run.id)?;
            if budget.next_step().is_none() {
                break;
            }
        }
    }
    txn.tx.delete_finished(&doomed)?;
    Ok(doomed.len())
}
