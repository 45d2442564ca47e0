//! Commits runs as started.

use super::quotas;
use crate::Result;
use crate::model::{Event, TriggerState, WhenBusy};
use crate::store::rules::runs::release::SIBLINGS;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;

/// Writes runs as running. Each has been counted in its queue's quota.
pub(crate) fn runs(txn: &mut Txn<'_>, runs: &mut [Started], instance: &str) -> Result<()> {
    txn.tx.insert_running(
        &runs.iter().map(|started| &started.run).collect::<Vec<_>>(),
        instance,
        txn.now,
    )?;
    let states = txn.tx.saved_states(&runs.iter().map(Started::state_key).collect::<Vec<_>>())?;
    let mut serial_jobs = Vec::new();
    for (started, state) in runs.iter_mut().zip(states) {
        started.saved_state = state;
        txn.emit(|| Event::RunStarted(started.run.info(Some((instance, started.time)))));
        let blocks = started.job.job.when_busy == WhenBusy::Wait;
        serial_jobs.extend(started.job.serial_id().filter(|_| blocks));
    }
    serial_jobs.dedup();
    let moves = [
        (TriggerState::Waiting, TriggerState::Blocked),
        (TriggerState::Acquired, TriggerState::Blocked),
        (TriggerState::Paused, TriggerState::PausedBlocked),
    ];
    for job in serial_jobs {
        txn.tx.move_siblings(job, &moves, SIBLINGS)?;
    }
    quotas::save(txn, runs.iter().map(|started| &*started.run.queue))
}
