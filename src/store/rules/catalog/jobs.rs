//! Stores, edits and removes jobs.

use super::{lookup, marked};
use crate::model::{IfExists, Job, Key};
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::EDITS_AT_ONCE;
use crate::store::rules::runs::recheck;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn check(txn: &mut Txn<'_>, job: &Job) -> Result<()> {
    let problem = match job.check() {
        Ok(()) => lookup::find_cycle(txn, job)?,
        Err(reason) => Some(reason),
    };
    problem.map_or(Ok(()), |reason| Err(Error::invalid(format_args!("job {}", job.key), reason)))
}

/// Writes a job and lets its triggers follow.
pub(crate) fn put(txn: &mut Txn<'_>, job: &Job, declared: Option<&str>) -> Result<()> {
    let marked = txn.tx.put_job(job, declared)?;
    marked::follow_up(txn, marked)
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

pub(crate) fn remove(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    lookup::lock_job(txn, key)?;
    let Some(job) = lookup::job_row(txn, key)?.cloned() else { return Ok(false) };
    refuse_if_chained_to(txn, key)?;
    loop {
        let rows = txn.tx.triggers(PickTriggers::OfJob { job: key, limit: EDITS_AT_ONCE })?;
        txn.tx.delete_triggers(&rows.iter().map(|row| row.id).collect::<Vec<_>>())?;
        if rows.len() < EDITS_AT_ONCE {
            break;
        }
    }
    txn.tx.delete_job(&job)?;
    marked::follow_up(txn, job.job.chained().count())?;
    recheck::all(txn)?;
    Ok(true)
}

/// Removing a job that another chains to would turn that one's next end into a failed run.
fn refuse_if_chained_to(txn: &mut Txn<'_>, key: &Key) -> Result<()> {
    for (parent, targets) in txn.tx.chains()? {
        for target in &targets {
            let may_be_it = target == key || Job::other_reading(target).as_ref() == Some(key);
            if may_be_it && parent != *key && lookup::chained_job(txn, target, &parent)? == *key {
                let reason = format!(
                    "job {parent} chains to it; take it out of that job's on_success or on_failure first"
                );
                return Err(Error::invalid(format_args!("job {key}"), reason));
            }
        }
    }
    Ok(())
}
