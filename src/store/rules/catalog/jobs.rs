//! Stores, edits and removes jobs.

use super::{follow_ups, lookup, marked, record, triggers};
use crate::model::{ChangeAction, IfExists, Job, Key, Outcome, Scope};
use crate::store::driver::pending::PickPending;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::Budget;
use crate::store::rules::runs::finish;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn check(txn: &mut Txn<'_>, job: &Job) -> Result<()> {
    let problem = match job.check() {
        Ok(()) => lookup::find_cycle(txn, job)?,
        Err(reason) => Some(reason),
    };
    problem.map_or(Ok(()), |reason| Err(Error::invalid(format_args!("job {}", job.key), reason)))
}

/// Writes a job and lets its triggers and runs follow.
pub(crate) fn put(txn: &mut Txn<'_>, job: &Job, declared: Option<&str>) -> Result<()> {
    let old = lookup::job_row(txn, &job.key)?.map(|row| row.job.clone());
    old.iter().try_for_each(|old| record::job_edit(txn, old, job))?;
    txn.tx.put_job(job, declared)?;
    follow_ups::after_job_edit(txn, &job.key, old.as_ref(), Some(job))
}

pub(crate) fn store(txn: &mut Txn<'_>, job: &Job, &if_exists: &IfExists) -> Result<()> {
    check(txn, job)?;
    lookup::lock_job(txn, &job.key)?;
    match lookup::job_row(txn, &job.key)? {
        Some(_) if if_exists == IfExists::Fail => {
            Err(Error::AlreadyExists(format!("job {}", job.key)))
        }
        Some(row) if row.job.is_same_as(job) && row.flaw.is_none() => Ok(()),
        row => {
            let declared = row.and_then(|row| row.declared.clone());
            put(txn, job, declared.as_deref())
        }
    }
}

pub(crate) fn edit(txn: &mut Txn<'_>, key: &Key, change: &mut dyn FnMut(&mut Job)) -> Result<()> {
    lookup::lock_job(txn, key)?;
    let mut job = lookup::existing_job(txn, key)?.job;
    change(&mut job);
    if job.key != *key {
        return Err(Error::invalid(format_args!("job {key}"), "an edit cannot change the key"));
    }
    store(txn, &job, &IfExists::Replace)
}

/// How far the removal of a job has got.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Removal {
    NoSuchJob,
    UnderWay,
    Done,
}

/// Removes as many of a job's triggers and pending runs as one budget allows, and after the last of
/// them the job.
pub(crate) fn remove_some(txn: &mut Txn<'_>, key: &Key) -> Result<Removal> {
    lookup::lock_job(txn, key)?;
    let Some(row) = lookup::job_row(txn, key)?.cloned() else { return Ok(Removal::NoSuchJob) };
    // The parent's next end would leave a failed run.
    if let Some(parent) = lookup::parents(txn, key)?.first() {
        let reason = format!(
            "job {parent} chains to it; take it out of that job's on_success or on_failure first"
        );
        return Err(Error::invalid(format_args!("job {key}"), reason));
    }
    txn.wake_now();
    let mut budget = Budget::new();
    while let Some(limit) = budget.next_step() {
        let rows = txn.tx.triggers(PickTriggers::OfJob { job: key, limit })?;
        triggers::delete_rows(txn, &rows)?;
        let runs = txn.tx.pending(PickPending::OfJob { job: key, limit })?;
        budget.spend(
            rows.iter().map(TriggerRow::bytes).chain(runs.iter().map(|row| row.run.bytes())),
        );
        let is_last = rows.len() < limit && runs.len() < limit;
        let runs = runs.into_iter().map(|row| row.run).collect();
        finish::pending(txn, runs, Outcome::Cancelled, "its trigger or job was removed")?;
        if is_last {
            txn.tx.delete_job(row.id)?;
            record::change(txn, ChangeAction::Remove, &Scope::Job(key.clone()), "")?;
            follow_ups::after_job_edit(txn, key, Some(&row.job), None)?;
            marked::catch_up_now(txn)?;
            return Ok(Removal::Done);
        }
    }
    Ok(Removal::UnderWay)
}
