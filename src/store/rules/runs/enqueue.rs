//! Makes pending runs. A firing by hand, a shard and a chained job each begin as one.

use std::sync::Arc;

use crate::Result;
use crate::model::{FiringId, Origin, limits};
use crate::store::driver::firings::FiringRow;
use crate::store::driver::jobs::JobRow;
use crate::store::driver::pending::{PendingRow, WaitReason};
use crate::store::driver::runs::RunRow;
use crate::store::driver::stream::Head;
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

/// Queues a new firing of a job, due now. `describe` fills in its first run, and may put it off.
pub(crate) fn firing(
    txn: &mut Txn<'_>,
    job: &JobRow,
    origin: Origin,
    describe: impl FnOnce(&mut RunRow),
) -> Result<FiringId> {
    let mut run = RunRow::first(new_run_id(txn)?, job.job.key.clone(), origin, txn.now);
    run.shards = job.job.shards.clamp(1, limits::SHARDS);
    describe(&mut run);
    shards(txn, &run, &job.queued_handler(), 0)?;
    Ok(FiringId(run.firing))
}

pub(crate) fn new_run_id(txn: &mut Txn<'_>) -> Result<i64> {
    Ok(txn.tx.new_run_ids(1)?.pop().unwrap_or_default())
}

/// Queues the shards of a firing from the shard `from` on. `first` is its shard 0.
pub(crate) fn shards(
    txn: &mut Txn<'_>,
    first: &RunRow,
    handler: &Arc<str>,
    from: u32,
) -> Result<()> {
    if from >= first.shards {
        return Ok(());
    }
    let ids = std::iter::once(first.id).chain(txn.tx.new_run_ids(first.shards as usize - 1)?);
    let rows = ids.zip(0..).skip(from as usize).map(|(id, shard)| PendingRow {
        run: RunRow { id, shard, ..first.clone() },
        handler: handler.clone(),
        wait: WaitReason::None,
    });
    insert(txn, rows.collect())?;
    if first.shards > 1 {
        txn.tx.put_firings(&[FiringRow {
            id: first.firing,
            shards_left: first.shards,
            verdict: None,
        }])?;
    }
    Ok(())
}

/// Stores pending runs, each in the queue and with the priority that it now has.
pub(crate) fn insert(txn: &mut Txn<'_>, mut rows: Vec<PendingRow>) -> Result<()> {
    for PendingRow { run, handler, wait } in &mut rows {
        if let Some(job) = lookup::job_row(txn, &run.job)? {
            run.follow(&job.job);
        }
        let head = Head { stream: run.stream(handler.clone()), part: run.part(), time: run.due };
        txn.wake_by(run.due);
        match wait {
            WaitReason::None if txn.queued.last() == Some(&head) => {}
            WaitReason::None => txn.queued.push(head),
            _ => txn.has_freed_work = true,
        }
    }
    txn.tx.insert_pending(&rows, txn.now)
}
