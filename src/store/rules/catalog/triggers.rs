//! Stores, edits and removes triggers.

use std::collections::{BTreeSet, HashMap};

use super::{lookup, marked, reconcile, record};
use crate::clock::instant;
use crate::model::plan::{Edit, changes_schedule};
use crate::model::{ChangeAction, Event, IfExists, Key, Scope, Trigger, same_text};
use crate::schedule::Zone;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

const STORED_AT_ONCE: usize = 1000;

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
    for batch in triggers.chunks(STORED_AT_ONCE) {
        let mut stored = HashMap::new();
        if if_exists == IfExists::Replace {
            let jobs: BTreeSet<&Key> = batch.iter().map(|trigger| &trigger.job).collect();
            jobs.into_iter().try_for_each(|job| lookup::lock_job(txn, job))?;
            let keys: Vec<&Key> = batch.iter().map(|trigger| &trigger.key).collect();
            let rows = txn.tx.triggers(PickTriggers::Keys(&keys))?;
            stored.extend(rows.into_iter().map(|row| (row.trigger.key.clone(), row)));
        }
        let (mut new, mut replaced) = (Vec::new(), Vec::new());
        for trigger in batch {
            match stored.remove(&trigger.key) {
                Some(row) => replaced.extend(replacement(txn, row, trigger.clone())?),
                None => new.push(TriggerRow::new(trigger.clone(), txn.now)),
            }
        }
        save_redefined(txn, &mut replaced, IfFaulty::Refuse)?;
        insert(txn, &mut new)?;
    }
    Ok(())
}

/// A row as `IfExists::Replace` leaves it, or none if that changes nothing. The row keeps its id, by
/// which its runs find it for their retries.
fn replacement(
    txn: &mut Txn<'_>,
    mut row: TriggerRow,
    mut new: Trigger,
) -> Result<Option<TriggerRow>> {
    reconcile::replan(txn, &mut row)?;
    let old = &row.trigger;
    let same_schedule = same_text(&old.schedule, &new.schedule);
    // A start that is left out means "as soon as it is stored", and that has happened.
    let takes_old_start =
        new.start_time.is_none() && same_schedule && old.start_millis() <= Some(txn.now);
    if takes_old_start {
        new.start_time = old.start_time;
    }
    if old.is_same_as(&new) && row.error.is_none() {
        return Ok(None);
    }
    if takes_old_start && (new.is_once() || row.next.is_none()) {
        new.start_time = None;
    }
    let goes_on = same_schedule && old.start_millis() == new.start_millis();
    let mut row = redefined(txn, row, new)?;
    if !goes_on {
        (row.edit, row.next, row.prev, row.dropped) = (Edit::New, None, None, None);
        (row.shift, row.skipping) = (0, false);
    }
    Ok(Some(row))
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
    // A row may keep a zone such as `EST`, but may not be given one.
    if !same_text(&trigger.time_zone, &row.trigger.time_zone) {
        trigger.time_zone.parse::<Zone>().map_err(|error| trigger.invalid(error))?;
    }
    // The column is made to show the zone that a new schedule names.
    if trigger.schedule != row.trigger.schedule && trigger.schedule_with_zone().is_some() {
        trigger.time_zone = trigger.zone()?.to_string();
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
    new: Trigger,
    if_faulty: IfFaulty,
) -> Result<()> {
    reconcile::replan(txn, &mut row)?;
    let if_faulty = if row.error.is_some() { if_faulty } else { IfFaulty::Refuse };
    let row = redefined(txn, row, new)?;
    save_redefined(txn, &mut [row], if_faulty)
}

/// A row that is up to date, with a new definition and marked with the kind of edit that is.
fn redefined(txn: &mut Txn<'_>, mut row: TriggerRow, mut new: Trigger) -> Result<TriggerRow> {
    let old = &row.trigger;
    let starts_now = new.start_time.is_none();
    new.start_time.get_or_insert(instant(txn.now));
    let cleared = row.next.take_if(|_| changes_schedule(old, &new)).is_some();
    if !same_text(&old.schedule, &new.schedule) || old.start_millis() != new.start_millis() {
        row.shift = 0;
    }
    if old.job != new.job {
        row.pause.let_through = 0;
    }
    row.start_is_default =
        starts_now || (row.start_is_default && old.start_millis() == new.start_millis());
    record::trigger_edit(txn, old, &new)?;
    (row.edit, row.edit_time) = (Edit::between(old, &new, cleared), Some(txn.now));
    (row.trigger, row.flaw) = (new, None);
    Ok(row)
}

fn save_redefined(txn: &mut Txn<'_>, rows: &mut [TriggerRow], if_faulty: IfFaulty) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    lookup::share_locks(txn, rows.iter().map(|row| &row.trigger))?;
    reconcile::in_memory(txn, rows)?;
    for row in rows.iter() {
        match &row.error {
            Some(error) if if_faulty == IfFaulty::Refuse => return Err(row.trigger.invalid(error)),
            Some(_) => {}
            // A fault that this transaction has both found and mended is no news.
            None => txn.events.retain(|event| {
                !matches!(event, Event::TriggerError { trigger, .. } if *trigger == row.trigger.key)
            }),
        }
        txn.tx.save_definition(row)?;
    }
    txn.wake_now();
    reconcile::save(txn, &rows.iter().collect::<Vec<_>>())
}

pub(crate) fn remove(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    let row = lookup::find_trigger(txn, key)?;
    delete(txn, row.as_slice())?;
    Ok(row.is_some())
}

/// Removes triggers and cancels their pending runs.
pub(crate) fn delete(txn: &mut Txn<'_>, rows: &[TriggerRow]) -> Result<()> {
    delete_rows(txn, rows)?;
    if rows.is_empty() { Ok(()) } else { marked::catch_up_now(txn) }
}

/// Removes triggers, and only marks their pending runs.
pub(super) fn delete_rows(txn: &mut Txn<'_>, rows: &[TriggerRow]) -> Result<()> {
    for row in rows {
        record::change(txn, ChangeAction::Remove, &Scope::Trigger(row.trigger.key.clone()), "")?;
    }
    txn.tx.delete_triggers(&rows.iter().map(|row| row.id).collect::<Vec<_>>())
}
