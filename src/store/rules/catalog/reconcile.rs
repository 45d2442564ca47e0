//! Gives a trigger's row the error, next time and state that follow from its other cells.

use std::collections::hash_map::Entry;

use super::coverage::Place;
use super::{coverage, lookup, replanning};
use crate::Result;
use crate::clock::instant;
use crate::model::plan::{Edit, Edited};
use crate::model::{Concurrency, Event, Paused, Situation, WhenBusy, plan, queue_of};
use crate::store::driver::lanes::Lane;
use crate::store::driver::pauses::Terms;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::cache::KnownPauses;
use crate::store::rules::runs::lanes;
use crate::store::rules::txn::Txn;

pub(crate) fn and_save(txn: &mut Txn<'_>, rows: &mut [TriggerRow]) -> Result<()> {
    // A row may have been written after this transaction read its job or its calendar.
    if !rows.is_empty() {
        txn.forget();
    }
    in_memory(txn, rows)?;
    save(txn, &rows.iter().collect::<Vec<_>>())
}

pub(crate) fn save(txn: &mut Txn<'_>, rows: &[&TriggerRow]) -> Result<()> {
    txn.has_freed_work |= !rows.is_empty();
    txn.tx.save_reconciled(rows)?;
    let free = rows.iter().filter(|row| !row.state.is_paused());
    txn.tx.release_paused(&free.map(|row| row.id).collect::<Vec<_>>())
}

/// Brings rows up to date in memory: their error, next time and state. A row that was `ACQUIRED` is
/// released.
pub(crate) fn in_memory(txn: &mut Txn<'_>, rows: &mut [TriggerRow]) -> Result<()> {
    lookup::load_jobs(txn, rows.iter().map(|row| &row.trigger.job))?;
    // The pause that a row has inherited may be newer than those that have been read.
    if rows.iter().any(|row| row.pause.is_inherited) {
        txn.cache.pauses = KnownPauses::Unread;
    }
    let mut blocking_lanes = Vec::with_capacity(rows.len());
    for row in rows.iter_mut() {
        replan(txn, row)?;
        blocking_lanes.push(blocking_lane(txn, row)?);
    }
    coverage::load(txn, rows.iter().map(Place::of_trigger))?;
    let ended = rows.iter().filter(|row| row.next.is_none() && row.is_stored());
    let ended = ended.map(|row| Lane::Trigger(row.reference()));
    let usage = lanes::usage(txn, blocking_lanes.iter().flatten().cloned().chain(ended))?;
    for (row, blocking) in rows.iter_mut().zip(blocking_lanes) {
        let has_live_runs =
            row.next.is_none() && usage.of(&Lane::Trigger(row.reference())).is_live();
        let situation = Situation {
            paused: match row.own_pause() {
                Some(_) => Paused::ByItsOwn,
                None if coverage::is_covered(txn, Place::of_trigger(row))? => Paused::ByStanding,
                None => Paused::No,
            },
            faulty: row.error.is_some(),
            has_next_time: row.next.is_some(),
            has_live_runs,
            must_wait: blocking.is_some_and(|lane| usage.of(&lane).is_busy(txn.now)),
        };
        give_state(row, situation, txn.now);
    }
    Ok(())
}

/// Gives a row its state, and leaves in its cells about pauses only what still means something.
fn give_state(row: &mut TriggerRow, situation: Situation, now: i64) {
    let was_paused = row.state.is_paused();
    (row.state, row.owner) = (situation.state(), None);
    let pause = &mut row.pause;
    pause.is_inherited = row.state.is_paused() && situation.paused == Paused::ByStanding;
    if situation.paused != Paused::ByItsOwn {
        pause.terms = Terms::default();
    }
    let resumed = pause.resumed.or(was_paused.then_some(now)).filter(|_| !row.state.is_paused());
    pause.resumed = resumed.filter(|&time| row.next.is_some_and(|next| next <= time));
    pause.skips_missed &= pause.resumed.is_some();
}

/// Marks a row whose calendar has been edited since its next time was computed.
fn follow_calendar(txn: &mut Txn<'_>, row: &mut TriggerRow) -> Result<()> {
    let version = lookup::calendar_version(txn, &row.trigger)?;
    let is_behind = std::mem::replace(&mut row.calendar_version, version) != version;
    if let Some(name) = row
        .trigger
        .calendar
        .as_ref()
        .filter(|_| is_behind && !row.retired && row.edit < Edit::Replan)
    {
        let time = match txn.cache.calendar_edit_times.entry(name.clone()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(txn.tx.calendar_edit_time(name)?),
        };
        (row.edit, row.edit_time) = (Edit::Replan, Some(time.unwrap_or(txn.now)));
    }
    Ok(())
}

/// The lane that makes this row `BLOCKED` while it is busy, if any.
fn blocking_lane(txn: &mut Txn<'_>, row: &TriggerRow) -> Result<Option<Lane>> {
    let Ok(ready) = lookup::job(txn, &row.trigger.job)? else { return Ok(None) };
    let marked_at_once =
        ready.job.concurrency == Concurrency::PerJob && ready.job.when_busy == WhenBusy::Wait;
    // Any other row is blocked only by the scheduler, when it comes due.
    let stays_blocked = row.state.is_blocked()
        && ready.job.when_busy != WhenBusy::Skip
        && row.next.is_some_and(|next| next <= txn.now);
    Ok(if marked_at_once || stays_blocked { ready.lane(Some(&row.reference())) } else { None })
}

/// Brings a row's error and next time up to date in memory.
pub(crate) fn replan(txn: &mut Txn<'_>, row: &mut TriggerRow) -> Result<()> {
    follow_calendar(txn, row)?;
    adopt_injected_clock(txn, row);
    replanning::after_clock_correction(row, txn.now, txn.now.saturating_add(plan::CORRECTION_MS));
    let at = row.edit_time.filter(|_| row.edit >= Edit::Replan).unwrap_or(txn.now);
    let (edit, policy) = (row.edit.max(row.deferred), row.trigger.misfire_policy);
    let edited = Edited { edit, at, next: row.next, spent: row.prev.max(row.dropped), policy };
    let replans = edit >= Edit::Replan;
    let planned = lookup::inspect(txn, row)?.and_then(|(_, table)| match replans {
        true => edited.next_time(&table),
        false => Ok(replanning::time_by_our_zone_rules(row, &table).or(row.next)),
    });
    let job = lookup::job(txn, &row.trigger.job)?.ok();
    row.serial_job = job.as_ref().and_then(|job| job.serial_id());
    row.handler = job.map(|job| job.handler.clone()).unwrap_or_default();
    let of_job = lookup::job_row(txn, &row.trigger.job)?.map(|job| &job.job.queue);
    let queue = queue_of([&row.trigger.queue].into_iter().chain(of_job));
    // A row that moves is no longer let through any standing pause.
    if std::mem::replace(&mut row.queue, queue) != row.queue {
        row.pause.let_through = 0;
    }
    row.priority = row.trigger.priority;
    row.next_is_given &= !replans;
    row.retired &= row.edit < Edit::Replan && row.next.is_none();
    (row.edit, row.deferred) =
        (Edit::None, if replans && planned.is_err() { edit } else { Edit::None });
    match planned {
        Ok(next) => (row.next, row.error) = (next, None),
        Err(error) => {
            if replans && (!row.trigger.is_once() || edit >= Edit::Rearm) {
                row.next = edited.owed();
            }
            if row.error.as_ref() != Some(&error) {
                let trigger = row.trigger.key.clone();
                txn.events.push(Event::TriggerError { trigger, error: error.clone() });
            }
            row.error = Some(error);
        }
    }
    Ok(())
}

/// SQL stamps a row with the real time, which means nothing to an injected clock.
fn adopt_injected_clock(txn: &Txn<'_>, row: &mut TriggerRow) {
    if txn.settings.time.is_injected() && row.edit != Edit::None {
        if row.edit >= Edit::Rearm
            && row.edit_time.is_some()
            && row.trigger.start_millis() == row.edit_time
        {
            row.trigger.start_time = Some(instant(txn.now));
        }
        (row.edit_time, row.pause.resumed) = (Some(txn.now), row.pause.resumed.map(|_| txn.now));
    }
}
