//! Takes back the runs that no live instance has.

use std::collections::HashSet;

use super::instances::Instance;
use crate::Result;
use crate::model::{Event, InstanceInfo, InterruptReason, Outcome, Retry};
use crate::store::driver::jobs::JobRow;
use crate::store::driver::pending::{PendingRow, WaitReason};
use crate::store::driver::running::{PickRunning, RunningRow};
use crate::store::driver::runs::End;
use crate::store::rules::catalog::lookup;
use crate::store::rules::runs::retries::Ended;
use crate::store::rules::runs::{enqueue, finish};
use crate::store::rules::txn::Txn;

/// Ends the runs of dead instances as lost. Returns the instances that are alive.
pub(crate) fn from_dead_instances(
    txn: &mut Txn<'_>,
    caller: &Instance,
) -> Result<Vec<InstanceInfo>> {
    let mut alive = Vec::new();
    for (instance, is_alive) in txn.tx.instances()? {
        let is_spared = instance.id == caller.id() || !caller.may_judge_others();
        if is_alive || is_spared || !txn.tx.delete_dead_instance(&instance.id)? {
            alive.push(instance);
            continue;
        }
        let mut rows = txn.tx.running(PickRunning::OnInstance(&instance.id))?;
        // The next sweep comes back for the runs of a trigger that someone keeps locked.
        let trigger = |row: &RunningRow| row.run.trigger.as_ref().map(|trigger| trigger.id);
        let locked =
            txn.tx.locked_by_others(&rows.iter().filter_map(trigger).collect::<Vec<_>>())?;
        rows.retain(|row| trigger(row).is_none_or(|id| !locked.contains(&id)));
        rows.sort_unstable_by_key(|row| row.run.id);
        let reason = format!("instance {} died", instance.id);
        let mut ended = Vec::new();
        for row in &rows {
            let end = End::because(
                txn.now.max(row.started),
                finish::final_outcome(Outcome::Lost, row.interrupt),
                &reason,
            );
            txn.emit(|| {
                Event::RunFinished(row.run.finished_info(Some((&row.instance, row.started)), &end))
            });
            ended.push(Ended { run: &row.run, end, retry: Retry::BackOff });
        }
        if !rows.is_empty() {
            tracing::warn!(
                instance = instance.id,
                runs = rows.len(),
                "an instance died with runs going"
            );
        }
        finish::running(txn, &ended)?;
    }
    Ok(alive)
}

/// Squares the instance's running rows with the runs that it has. Rows from a commit that was
/// reported as failed go back to pending; returns interrupts for runs that have been taken away.
pub(crate) fn after_doubt(
    txn: &mut Txn<'_>,
    instance: &str,
    mut known: HashSet<i64>,
) -> Result<Vec<(i64, InterruptReason)>> {
    let (mut unknown, mut stopped) = (Vec::new(), Vec::new());
    for row in txn.tx.running(PickRunning::OnInstance(instance))? {
        if !known.remove(&row.run.id) {
            let job = lookup::job_row(txn, &row.run.job)?;
            let handler = job.map(JobRow::queued_handler).unwrap_or_default();
            stopped.extend(row.interrupt.map(|_| row.run.clone()));
            // Its trigger or job may have been removed meanwhile.
            unknown.push(PendingRow { run: row.run, handler, wait: WaitReason::Recheck });
        }
    }
    txn.tx.delete_running(&unknown.iter().map(|row| row.run.id).collect::<Vec<_>>())?;
    enqueue::insert(txn, unknown)?;
    finish::pending(txn, stopped, Outcome::Cancelled, "it was interrupted before it started")?;
    Ok(known.into_iter().map(|id| (id, InterruptReason::Shutdown)).collect())
}
