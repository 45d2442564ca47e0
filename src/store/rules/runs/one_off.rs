//! Enqueued firings: storing them, finding what has become of one, and cancelling it.

use std::sync::Arc;

use super::{finish, history};
use crate::model::{
    Cancellation, ChangeAction, Enqueue, FiringId, FiringInfo, Origin, Outcome, RunId, RunInfo,
    RunQuery, limits,
};
use crate::store::driver::pending::{PendingRow, PickPending, WaitReason};
use crate::store::driver::runs::RunRow;
use crate::store::rules::catalog::{lookup, record};
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn enqueue(txn: &mut Txn<'_>, request: &Enqueue) -> Result<FiringId> {
    Ok(enqueue_all(txn, std::slice::from_ref(request))?[0])
}

/// Each is one pending run. A sharded job's other shards are added when that starts.
pub(crate) fn enqueue_all(txn: &mut Txn<'_>, requests: &[Enqueue]) -> Result<Vec<FiringId>> {
    const AT_ONCE: usize = 1000;
    let mut firings = Vec::with_capacity(requests.len());
    for requests in requests.chunks(AT_ONCE) {
        lookup::share_locks_of(txn, requests.iter().map(|request| (&request.job, None)))?;
        lookup::load_jobs(txn, requests.iter().map(|request| &request.job))?;
        let mut plain = Vec::new();
        for (request, id) in requests.iter().zip(txn.tx.new_run_ids(requests.len())?) {
            let row = pending_row(txn, request, id)?;
            txn.wake_by(row.run.due);
            firings.push(FiringId(match &request.unique_key {
                Some(key) => txn.tx.insert_unique(&row, key, request.if_pending, txn.now)?,
                None => {
                    plain.push(row);
                    id
                }
            }));
        }
        txn.tx.insert_pending(&plain, txn.now)?;
    }
    Ok(firings)
}

/// A job with a faulty cell takes work all the same, which waits for the repair.
fn pending_row(txn: &mut Txn<'_>, request: &Enqueue, id: i64) -> Result<PendingRow> {
    let refuse = |reason| Error::invalid(format_args!("job {}", request.job), reason);
    let due = request.due.resolve("due time", txn.now).map_err(refuse)?;
    let job =
        lookup::job_row(txn, &request.job)?.ok_or_else(|| Error::missing("job", &request.job))?;
    request
        .check()
        .and_then(|()| limits::firing_data(request.data.as_deref(), job.job.shards))
        .map_err(refuse)?;
    let mut run = RunRow {
        data: request.data.clone(),
        ..RunRow::first(id, job.job.key.clone(), Origin::Enqueue, due)
    };
    run.give(request.queue.as_deref().map(Arc::from), request.priority);
    run.follow(&job.job);
    Ok(PendingRow { run, handler: job.queued_handler(), wait: WaitReason::None })
}

pub(crate) fn firing(txn: &mut Txn<'_>, id: FiringId) -> Result<Option<FiringInfo>> {
    // Most firings are their first run alone, which is quick to find.
    let is_whole = |run: &RunInfo| {
        let has_no_successor =
            matches!(run.outcome, Outcome::Pending | Outcome::Running | Outcome::Succeeded);
        run.firing_id == id && run.shards == 1 && has_no_successor
    };
    let runs = match history::find(txn, RunId(id.0))?.filter(is_whole) {
        Some(run) => vec![run],
        None => txn.tx.list_runs(&RunQuery::new().firing(id).limit(usize::MAX))?,
    };
    Ok(FiringInfo::of(runs))
}

pub(crate) fn cancel(txn: &mut Txn<'_>, &id: &FiringId) -> Result<Cancellation> {
    // Once these are locked, none of them can start.
    let waiting: Vec<RunRow> =
        txn.tx.pending(PickPending::OfFiring(id.0))?.into_iter().map(|row| row.run).collect();
    let found = firing(txn, id)?.ok_or_else(|| Error::NotFound(format!("firing {id}")))?;
    let is_locked = |run: &RunInfo| {
        run.outcome != Outcome::Pending || waiting.iter().any(|one| one.id == run.run_id.0)
    };
    match (found.outcome, waiting.first()) {
        (Outcome::Cancelled, _) if found.runs.iter().all(|run| run.started_time.is_none()) => {
            Ok(Cancellation::Cancelled)
        }
        (Outcome::Pending, Some(first)) if found.runs.iter().all(is_locked) => {
            record::change(
                txn,
                ChangeAction::Interrupt,
                &first.subject(),
                &format!("firing {id}"),
            )?;
            txn.wake_now();
            finish::pending(txn, waiting, Outcome::Cancelled, "it was cancelled while it waited")?;
            Ok(Cancellation::Cancelled)
        }
        _ => Ok(Cancellation::TooLate),
    }
}
