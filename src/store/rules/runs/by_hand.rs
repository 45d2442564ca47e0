//! Fires jobs and triggers by hand.

use super::{enqueue, history};
use crate::model::{ChangeAction, FiringId, Key, Origin, RunId, Scope, limits, queue_of};
use crate::store::driver::runs::RunRow;
use crate::store::rules::cache::JobFault;
use crate::store::rules::catalog::{coverage, lookup, reconcile, record};
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn fire_job(txn: &mut Txn<'_>, key: &Key) -> Result<FiringId> {
    fire_by_hand(txn, key, |_| {})
}

pub(crate) fn fire_job_with(
    txn: &mut Txn<'_>,
    key: &Key,
    data: &Result<String>,
) -> Result<FiringId> {
    let data = data.clone()?;
    let shards = lookup::existing_job(txn, key)?.job.shards;
    limits::firing_data(Some(&data), shards)
        .map_err(|reason| Error::invalid(format_args!("job {key}"), reason))?;
    fire_by_hand(txn, key, |run| run.data = Some(data))
}

pub(crate) fn fire_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<FiringId> {
    let mut row = lookup::existing_trigger(txn, key)?;
    let is_paused = !coverage::of_trigger(txn, &row)?.is_empty();
    reconcile::replan(txn, &mut row)?;
    row.firings += 1;
    let firing = fire_by_hand(txn, &row.trigger.job, |run| {
        run.join(&row);
        run.root_trigger = (!is_paused).then_some(row.id);
    })?;
    row.last_run = Some(firing.0);
    reconcile::and_save(txn, &mut [row])?;
    Ok(firing)
}

pub(crate) fn fire_again(txn: &mut Txn<'_>, &id: &RunId) -> Result<FiringId> {
    let run = history::existing(txn, id)?;
    let refuse = |reason: String| Err(Error::invalid(format_args!("run {id}"), reason));
    match &run.trigger {
        _ if run.finished_time.is_none() => refuse("it has not ended".into()),
        // Firing the job alone would quietly drop the trigger's data.
        Some(key)
            if lookup::find_trigger(txn, key)?.is_none_or(|row| row.trigger.job != run.job) =>
        {
            refuse(format!("its trigger {key} has been removed, or fires another job"))
        }
        Some(key) => fire_trigger(txn, key),
        None => {
            let (data, job) = (txn.tx.given_data(id.0)?, lookup::existing_job(txn, &run.job)?.job);
            limits::firing_data(data.as_deref(), job.shards)
                .map_err(|reason| Error::invalid(format_args!("job {}", job.key), reason))?;
            // It stays under the limits of the queue that it was enqueued in.
            let queue = (*run.queue != *queue_of([&job.queue])).then(|| run.queue.as_str().into());
            fire_by_hand(txn, &run.job, |run| {
                run.data = data;
                run.give(queue, None);
            })
        }
    }
}

fn fire_by_hand(
    txn: &mut Txn<'_>,
    key: &Key,
    describe: impl FnOnce(&mut RunRow),
) -> Result<FiringId> {
    let row = lookup::existing_job(txn, key)?;
    if let Err(JobFault::Faulty(reason)) = lookup::job(txn, key)? {
        return Err(Error::invalid(format_args!("job {key}"), reason));
    }
    let mut subject = Scope::Job(key.clone());
    let firing = enqueue::firing(txn, &row, Origin::Manual, |run| {
        describe(run);
        subject = run.subject();
    })?;
    record::change(txn, ChangeAction::Fire, &subject, &format!("firing {firing}"))?;
    Ok(firing)
}
