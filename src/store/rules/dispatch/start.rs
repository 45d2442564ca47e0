//! Commits runs as started, for as many workers as are free.

use crate::Result;
use crate::model::{Event, TriggerState, WhenBusy};
use crate::store::rules::budget::Budget;
use crate::store::rules::runs::release::SIBLINGS;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;

/// Rows that are due but take no worker, such as blocked or faulty ones, are dealt with within a
/// budget. While runs are waiting for the commit, it is at most this many.
const SET_ASIDE_WHILE_FIRING: usize = 16;

/// What one pass over due rows did.
#[derive(Default)]
pub(crate) struct StartBatch {
    pub started: Vec<Started>,
    /// Workers to leave for the other shards of what has started.
    pub reserved: usize,
    /// Whether due rows may remain.
    pub more: bool,
}

impl StartBatch {
    pub(crate) fn room(&self, workers: usize) -> usize {
        workers.saturating_sub(self.started.len() + self.reserved)
    }

    /// Reads batches of due rows with `next` until the workers are taken or no row is left. `next` is
    /// given a limit, and returns the size of each row that it saw.
    pub(crate) fn fill(
        workers: usize,
        mut next: impl FnMut(&mut Self, usize) -> Result<Vec<usize>>,
    ) -> Result<Self> {
        let mut batch = Self { more: true, ..Self::default() };
        let (mut budget, mut seen) = (Budget::new(), 0);
        while batch.room(workers) > 0 {
            let set_aside = seen - batch.started.len();
            let has_enough = !batch.started.is_empty() && set_aside >= SET_ASIDE_WHILE_FIRING;
            let Some(step) = budget.next_step().filter(|_| !has_enough) else { break };
            let limit = batch.room(workers) + set_aside.min(step);
            let sizes = next(&mut batch, limit)?;
            seen += sizes.len();
            if sizes.len() < limit {
                batch.more = batch.room(workers) == 0;
                break;
            }
            budget.spend(sizes);
        }
        Ok(batch)
    }
}

/// Writes runs as running, and adds them to the batch.
pub(crate) fn runs(
    txn: &mut Txn<'_>,
    mut runs: Vec<Started>,
    instance: &str,
    batch: &mut StartBatch,
) -> Result<()> {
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
    batch.started.append(&mut runs);
    Ok(())
}
