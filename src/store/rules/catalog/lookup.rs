//! Reads jobs, triggers and calendars, and checks them. A transaction reads each
//! job and calendar once.

use std::collections::HashSet;
use std::sync::Arc;

use crate::model::limits::Checked;
use crate::model::plan::Edit;
use crate::model::{Job, Key, Trigger, TriggerState};
use crate::schedule::{Calendar, Timetable, Zone};
use crate::store::driver::jobs::JobRow;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::cache;
use crate::store::rules::cache::{FoundJob, JobFault, ReadyJob, StoredCalendar};
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

/// What a trigger needs to fire.
pub(crate) type Sound = (Arc<ReadyJob>, Timetable);

/// Reads in one batch the jobs that are about to be asked for.
pub(crate) fn load_jobs<'k>(txn: &mut Txn<'_>, keys: impl Iterator<Item = &'k Key>) -> Result<()> {
    let mut wanted: Vec<&Key> = keys.collect();
    wanted.dedup();
    wanted.retain(|&key| {
        !txn.cache.job_rows.contains_key(key)
            && txn.cache.job_rows.insert(key.clone(), None).is_none()
    });
    for row in txn.tx.jobs(&wanted)? {
        txn.cache.job_rows.insert(row.job.key.clone(), Some(row));
    }
    Ok(())
}

pub(crate) fn job_row<'t>(txn: &'t mut Txn<'_>, key: &Key) -> Result<Option<&'t JobRow>> {
    load_jobs(txn, std::iter::once(key))?;
    Ok(txn.cache.job_rows.get(key).and_then(Option::as_ref))
}

/// A job that can run, or what is wrong with it.
pub(crate) fn job(txn: &mut Txn<'_>, key: &Key) -> Result<FoundJob> {
    if let Some(last) = txn.cache.last_job.as_ref().filter(|last| last.job.key == *key) {
        return Ok(Ok(last.clone()));
    }
    let found = match txn.cache.jobs.get(key) {
        Some(found) => found.clone(),
        None => {
            let found = match job_row(txn, key)?.cloned() {
                Some(row) => check_job(txn, row)?.map_err(JobFault::Faulty),
                None => Err(JobFault::Missing),
            };
            txn.cache.jobs.insert(key.clone(), found.clone());
            found
        }
    };
    txn.cache.last_job = found.clone().ok();
    Ok(found)
}

fn check_job(txn: &mut Txn<'_>, row: JobRow) -> Result<Checked<Arc<ReadyJob>>> {
    let JobRow { id, job, flaw, is_acyclic, .. } = row;
    let cycle = if is_acyclic { None } else { find_cycle(txn, &job)? };
    if let Some(fault) = flaw.or(cycle) {
        return Ok(Err(fault));
    }
    let known = &mut txn.parsed.sharded_jobs;
    if let Some(ready) = known.get(&job.key).filter(|ready| ready.id == id && ready.job == job) {
        return Ok(Ok(ready.clone()));
    }
    Ok(job.check().and_then(|()| {
        let (handler, parameters) = (job.handler.as_str().into(), job.parameters()?);
        let ready = Arc::new(ReadyJob { id, job, handler, parameters });
        if !ready.parameters.is_empty() {
            cache::remember(known, ready.job.key.clone(), ready.clone());
        }
        Ok(ready)
    }))
}

/// The job that a name in the chain of `parent` means. Code and cells read a dot in different ways,
/// so a name that is no job's is read the other way. `parent` need not be stored yet.
pub(crate) fn chained_job(txn: &mut Txn<'_>, named: &Key, parent: &Key) -> Result<Key> {
    let mut exists = |key: &Key| Ok::<_, Error>(key == parent || job_row(txn, key)?.is_some());
    Ok(match Job::other_reading(named) {
        Some(other) if !exists(named)? && exists(&other)? => other,
        _ => named.clone(),
    })
}

/// The other jobs that chain straight to this one, which need not be stored yet.
pub(crate) fn parents(txn: &mut Txn<'_>, key: &Key) -> Result<Vec<Key>> {
    let mut parents = Vec::new();
    for chain in txn.tx.chains(Some(key))?.into_iter().filter(|chain| chain.job != *key) {
        for named in &chain.targets {
            let may_be_it = named == key || Job::other_reading(named).as_ref() == Some(key);
            if may_be_it && chained_job(txn, named, key)? == *key {
                parents.push(chain.job.clone());
            }
        }
    }
    Ok(parents)
}

/// Says how the job's chain leads back to it, if it does.
pub(crate) fn find_cycle(txn: &mut Txn<'_>, job: &Job) -> Result<Option<String>> {
    /// Past this many jobs, one statement for all the chains costs less than one for each job.
    const SHORT_CHAIN: usize = 16;
    let (mut seen, mut has_read_all) = (HashSet::new(), false);
    let mut open: Vec<(Key, Key)> = job.chained().map(|to| (to.clone(), to.clone())).collect();
    while let Some((key, via)) = open.pop() {
        let key = chained_job(txn, &key, &job.key)?;
        if key == job.key {
            return Ok(Some(format!("its chain to {via} leads back to it, in a cycle")));
        }
        if seen.len() == SHORT_CHAIN && !has_read_all {
            if parents(txn, &job.key)?.is_empty() && !job.chained().any(|to| *to == job.key) {
                return Ok(None);
            }
            let chains = txn.tx.chains(None)?;
            load_jobs(txn, chains.iter().map(|chain| &chain.job))?;
            has_read_all = true;
        }
        if seen.insert(key.clone())
            && let Some(row) = job_row(txn, &key)?
        {
            open.extend(row.job.chained().map(|to| (to.clone(), via.clone())));
        }
    }
    Ok(None)
}

/// A calendar's rows are read and parsed only when its version has changed.
pub(crate) fn calendar(txn: &mut Txn<'_>, name: &str) -> Result<StoredCalendar> {
    if let Some(stored) = txn.cache.calendars.get(name) {
        return Ok(stored.clone());
    }
    let version = txn.tx.calendar_version(name)?;
    let stored = match txn.parsed.calendars.get(name) {
        Some(stored) if stored.version == version && stored.calendar.is_ok() => stored.clone(),
        _ => {
            let rules = txn.tx.calendar_rules(Some(name))?;
            let calendar = match rules.is_empty() {
                true => Err(format!("calendar {name} does not exist")),
                false => Calendar::from_rules(rules.iter().map(|(_, rule)| rule))
                    .map_err(|error| format!("calendar {name}: {error}")),
            };
            let stored = StoredCalendar { version, calendar };
            cache::remember(&mut txn.parsed.calendars, name.to_owned(), stored.clone());
            stored
        }
    };
    txn.cache.calendars.insert(name.to_owned(), stored.clone());
    Ok(stored)
}

/// The present version of a trigger's calendar, if it has one.
pub(crate) fn calendar_version(txn: &mut Txn<'_>, trigger: &Trigger) -> Result<Option<i64>> {
    trigger.calendar.as_deref().map_or(Ok(None), |name| Ok(calendar(txn, name)?.version))
}

/// Whether a row is `COMPLETE` and no edit has been made that could revive it. Such a row is left alone,
/// whatever becomes of its job or of the standing pauses.
pub(crate) fn stays_complete(txn: &mut Txn<'_>, row: &TriggerRow) -> Result<bool> {
    Ok(row.state == TriggerState::Complete
        && row.edit == Edit::None
        && (row.retired || row.calendar_version == calendar_version(txn, &row.trigger)?))
}

/// A row's job and times, or what is wrong with it.
pub(crate) fn inspect(txn: &mut Txn<'_>, row: &TriggerRow) -> Result<Checked<Sound>> {
    let trigger = &row.trigger;
    let job = job(txn, &trigger.job)?;
    let calendar = trigger.calendar.as_deref().map(|name| calendar(txn, name)).transpose()?;
    let calendar = calendar.map(|stored| stored.calendar);
    let Txn { parsed, now, .. } = txn;
    let check = || {
        row.flaw.clone().map_or_else(|| trigger.check(), Err)?;
        let schedule = cache::parse_cached(&mut parsed.schedules, &trigger.schedule, str::parse)?;
        let zone = cache::parse_cached(&mut parsed.zones, &trigger.time_zone, Zone::from_stored)?;
        let table = trigger.timetable(schedule, zone, calendar.transpose()?, *now)?;
        let job = job.map_err(|fault| fault.describe(&trigger.job))?;
        Ok((job, Timetable { shift: row.shift, ..table }))
    };
    Ok(check())
}

pub(crate) fn existing_job(txn: &mut Txn<'_>, key: &Key) -> Result<JobRow> {
    job_row(txn, key)?.cloned().ok_or_else(|| Error::missing("job", key))
}

pub(crate) fn find_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<Option<TriggerRow>> {
    // A read that has waited for the row to be replaced sees neither the old one nor the new.
    match txn.tx.triggers(PickTriggers::Keys(&[key]))?.pop() {
        None => Ok(txn.tx.triggers(PickTriggers::Keys(&[key]))?.pop()),
        found => Ok(found),
    }
}

pub(crate) fn existing_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<TriggerRow> {
    find_trigger(txn, key)?.ok_or_else(|| Error::missing("trigger", key))
}

/// Waits for others who are changing the job, and drops what was read of it before.
pub(crate) fn lock_job(txn: &mut Txn<'_>, key: &Key) -> Result<()> {
    txn.forget();
    txn.tx.lock_job(key)
}

/// Keeps the jobs and calendars of triggers that are being written as they are until the commit.
/// An edit of one marks only the triggers that it can see.
pub(crate) fn share_locks<'t>(
    txn: &mut Txn<'_>,
    triggers: impl Iterator<Item = &'t Trigger>,
) -> Result<()> {
    share_locks_of(txn, triggers.map(|trigger| (&trigger.job, trigger.calendar.as_deref())))
}

/// Likewise, for jobs each with a calendar or none.
pub(crate) fn share_locks_of<'u>(
    txn: &mut Txn<'_>,
    uses: impl Iterator<Item = (&'u Key, Option<&'u str>)>,
) -> Result<()> {
    let mut uses: Vec<_> = uses.collect();
    uses.dedup();
    if txn.tx.share_locks(&uses)? {
        txn.forget();
    }
    Ok(())
}
