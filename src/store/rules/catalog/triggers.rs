//! Stores, edits and removes triggers.

use std::collections::{BTreeSet, HashSet};

use super::{lookup, reconcile};
use crate::clock::instant;
use crate::model::plan::{Edit, changes_schedule};
use crate::model::{IfExists, Key, Scope, Trigger, TriggerState, same_text};
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::EDITS_AT_ONCE;
use crate::store::rules::runs::recheck;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

/// What an edit does when it leaves a row faulty.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IfFaulty {
    Refuse,
    /// Someone else's mistake in the row must not stop a program from starting.
    RefuseUnlessItWas,
}

pub(crate) fn store(txn: &mut Txn<'_>, trigger: &Trigger, if_exists: &IfExists) -> Result<()> {
    store_all(txn, std::slice::from_ref(trigger), if_exists)
}

pub(crate) fn store_all(
    txn: &mut Txn<'_>,
    triggers: &[Trigger],
    &if_exists: &IfExists,
) -> Result<()> {
    for batch in triggers.chunks(EDITS_AT_ONCE) {
        let mut rows: Vec<_> =
            batch.iter().map(|trigger| TriggerRow::new(trigger.clone(), txn.now)).collect();
        if if_exists == IfExists::Replace {
            let jobs: BTreeSet<&Key> = batch.iter().map(|trigger| &trigger.job).collect();
            jobs.into_iter().try_for_each(|job| lookup::lock_job(txn, job))?;
            let keys: Vec<&Key> = batch.iter().map(|trigger| &trigger.key).collect();
            let old = txn.tx.triggers(PickTriggers::Keys(&keys))?;
            let paused: HashSet<&Key> = old
                .iter()
                .filter(|row| row.state.is_paused())
                .map(|row| &row.trigger.key)
                .collect();
            for row in rows.iter_mut().filter(|row| paused.contains(&row.trigger.key)) {
                row.state = TriggerState::Paused;
            }
            delete(txn, &old)?;
        }
        insert(txn, &mut rows)?;
    }
    Ok(())
}

pub(crate) fn insert(txn: &mut Txn<'_>, rows: &mut [TriggerRow]) -> Result<()> {
    lookup::share_locks(txn, rows.iter().map(|row| &row.trigger))?;
    reconcile::in_memory(txn, rows)?;
    for row in rows.iter() {
        if let Some(error) = &row.error {
            return Err(row.trigger.invalid(error));
        }
        if let Some(next) = row.next {
            txn.wake_by(next);
        }
    }
    txn.tx.insert_triggers(rows)
}

pub(crate) fn edit(
    txn: &mut Txn<'_>,
    key: &Key,
    change: &mut dyn FnMut(&mut Trigger),
) -> Result<()> {
    let row = lookup::existing_trigger(txn, key)?;
    let mut trigger = row.trigger.clone();
    change(&mut trigger);
    if trigger.key != *key {
        return Err(row.trigger.invalid("an edit cannot change the key"));
    }
    redefine(txn, row, trigger, IfFaulty::Refuse)
}

pub(crate) fn reschedule(
    txn: &mut Txn<'_>,
    key: &Key,
    schedule: &Result<String, String>,
) -> Result<()> {
    let schedule = schedule
        .as_ref()
        .map_err(|reason| Error::invalid(format_args!("trigger {key}"), reason))?;
    edit(txn, key, &mut |trigger| trigger.schedule.clone_from(schedule))
}

/// Gives a row a new definition, with the same effects as the same edit by SQL.
pub(crate) fn redefine(
    txn: &mut Txn<'_>,
    mut row: TriggerRow,
    mut new: Trigger,
    if_faulty: IfFaulty,
) -> Result<()> {
    reconcile::replan(txn, &mut row)?;
    let tolerated = if_faulty == IfFaulty::RefuseUnlessItWas && row.error.is_some();
    let old = &row.trigger;
    new.start_time.get_or_insert(instant(txn.now));
    let cleared = row.next.take_if(|_| changes_schedule(old, &new)).is_some();
    if !same_text(&old.schedule, &new.schedule) || old.start_millis() != new.start_millis() {
        row.shift = 0;
    }
    let enters_pause = old.job.group() != new.job.group()
        && row.state != TriggerState::Complete
        && lookup::has_pause(txn, None, new.job.group())?
        && txn.tx.pauses()?.contains(&Scope::job_group(new.job.group()));
    if enters_pause {
        row.state = TriggerState::Paused;
    }
    (row.edit, row.edit_time) = (Edit::between(old, &new, cleared), Some(txn.now));
    lookup::share_locks(txn, [&new].into_iter())?;
    (row.trigger, row.flaw) = (new, None);
    reconcile::in_memory(txn, std::slice::from_mut(&mut row))?;
    if let Some(error) = row.error.as_ref().filter(|_| !tolerated) {
        return Err(row.trigger.invalid(error));
    }
    txn.wake_now();
    txn.tx.save_definition(&row)?;
    reconcile::save(txn, &[&row])
}

pub(crate) fn remove(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    let row = lookup::find_trigger(txn, key)?;
    delete(txn, row.as_slice())?;
    Ok(row.is_some())
}

pub(crate) fn delete(txn: &mut Txn<'_>, rows: &[TriggerRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    txn.tx.delete_triggers(&rows.iter().map(|row| row.id).collect::<Vec<_>>())?;
    recheck::all(txn)
}
