//! Puts back the runs whose handler has asked to come back later.
//!
//! A run that snoozes has not ended. It keeps its id and its attempt and becomes pending again, so
//! it leaves one row in the history however often it snoozes.

use super::release::FreedSlot;
use super::started::Started;
use super::{enqueue, lanes, release};
use crate::Result;
use crate::clock::millis;
use crate::model::{Completion, Event, Retry, RunInfo, limits};
use crate::store::driver::pending::{PendingRow, WaitReason};
use crate::store::driver::runs::RunRow;
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

/// The row in which a run that snoozed at `time` is to wait. There is none if it has nothing to
/// come back to, because its trigger or job has been removed or it has unscheduled itself.
pub(super) fn pending_row(
    txn: &mut Txn<'_>,
    Started { run, .. }: &Started,
    completion: &Completion,
    time: i64,
) -> Result<Option<PendingRow>> {
    let Retry::After(delay) = completion.retry else { return Ok(None) };
    let lost_trigger =
        run.trigger.is_some() && lanes::summaries(txn, run.trigger.iter())?.is_empty();
    if lost_trigger || completion.unschedule {
        return Ok(None);
    }
    // A scheduler knows its runs by id, so it must not start this one in the turn that puts it back.
    let due = time.saturating_add(millis(delay)).max(txn.now + 1).min(limits::LAST_TIME);
    let snooze_reason = Some(completion.error.clone().unwrap_or_default());
    Ok(lookup::job_row(txn, &run.job)?.map(|job| PendingRow {
        run: RunRow { due, recoveries: 0, snooze_reason, ..run.clone() },
        handler: job.queued_handler(),
        wait: WaitReason::None,
    }))
}

/// Moves running runs, in the order of their ids, back to pending.
pub(super) fn put_back(txn: &mut Txn<'_>, rows: &[PendingRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    txn.tx.delete_running(&rows.iter().map(|row| row.run.id).collect::<Vec<_>>())?;
    enqueue::insert(txn, rows.to_vec())?;
    for PendingRow { run, .. } in rows {
        txn.emit(|| {
            Event::RunSnoozed(RunInfo { error: run.snooze_reason.clone(), ..run.info(None) })
        });
    }
    release::freed(txn, rows.iter().map(|row| FreedSlot::left_by(&row.run)))
}
