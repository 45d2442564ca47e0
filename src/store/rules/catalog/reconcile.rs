//! Gives a trigger's row the error, next time and state that follow from its other cells.

use super::lookup;
use crate::Result;
use crate::clock::instant;
use crate::model::plan::{Edit, Edited};
use crate::model::{Concurrency, Event, Situation, TriggerState, WhenBusy};
use crate::store::driver::lanes::Lane;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::runs::lanes;
use crate::store::rules::txn::Txn;

pub(crate) fn and_save(txn: &mut Txn<'_>, rows: &mut [TriggerRow]) -> Result<()> {
    // What marked a row may be an edit of its job that is newer than this transaction's copy.
    if rows.iter().any(|row| row.edit != Edit::None) {
        txn.forget();
    }
    in_memory(txn, rows)?;
    save(txn, &rows.iter().collect::<Vec<_>>())
}

pub(crate) fn save(txn: &mut Txn<'_>, rows: &[&TriggerRow]) -> Result<()> {
    txn.tx.save_reconciled(rows)?;
    let free = rows.iter().filter(|row| !row.state.is_paused());
    txn.tx.release_paused(&free.map(|row| row.id).collect::<Vec<_>>())
}

/// Brings rows up to date in memory: their error, next time and state. A row that was `ACQUIRED` is
/// released.
pub(crate) fn in_memory(txn: &mut Txn<'_>, rows: &mut [TriggerRow]) -> Result<()> {
    lookup::load_jobs(txn, rows.iter().map(|row| &row.trigger.job))?;
    let mut blocking_lanes = Vec::with_capacity(rows.len());
    for row in rows.iter_mut() {
        replan(txn, row)?;
        blocking_lanes.push(blocking_lane(txn, row)?);
    }
    let ended = rows.iter().filter(|row| row.next.is_none() && row.is_stored());
    let ended = ended.map(|row| Lane::Trigger(row.reference()));
    let usage = lanes::usage(txn, blocking_lanes.iter().flatten().cloned().chain(ended))?;
    for (row, blocking) in rows.iter_mut().zip(blocking_lanes) {
        let has_live_runs =
            row.next.is_none() && usage.of(&Lane::Trigger(row.reference())).is_live();
        let situation = Situation {
            paused: row.state.is_paused(),
            faulty: row.error.is_some(),
            has_next_time: row.next.is_some(),
            has_live_runs,
            must_wait: blocking.is_some_and(|lane| usage.of(&lane).is_busy(txn.now)),
        };
        give_state(txn, row, situation)?;
    }
    Ok(())
}

/// Gives a row its state. One that is new, or comes back from `COMPLETE`, is caught by a
/// standing pause.
fn give_state(txn: &mut Txn<'_>, row: &mut TriggerRow, mut situation: Situation) -> Result<()> {
    let arrives = !row.is_stored() || row.state == TriggerState::Complete;
    if arrives && !situation.paused && situation.state() != TriggerState::Complete {
        let trigger = &row.trigger;
        situation.paused = lookup::has_pause(txn, Some(trigger.key.group()), trigger.job.group())?;
    }
    row.state = situation.state();
    row.owner = None;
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
    let at = moment_of_edit(txn, row);
    let (edit, policy) = (row.edit.max(row.deferred), row.trigger.misfire_policy);
    let edited = Edited { edit, at, next: row.next, spent: row.prev.max(row.dropped), policy };
    let replans = edit >= Edit::Replan;
    let planned = lookup::inspect(txn, row)?.and_then(|(_, table)| match replans {
        true => edited.next_time(&table),
        false => Ok(row.next),
    });
    let job = lookup::job(txn, &row.trigger.job)?.ok();
    row.serial_job = job.as_ref().and_then(|job| job.serial_id());
    row.handler = job.map(|job| job.handler.clone()).unwrap_or_default();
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

fn moment_of_edit(txn: &Txn<'_>, row: &mut TriggerRow) -> i64 {
    let Some(stamp) = row.edit_time.filter(|_| row.edit >= Edit::Replan) else {
        return txn.now;
    };
    if !txn.settings.time.is_injected() {
        return stamp;
    }
    // SQL stamps a row with the real time, which means nothing to an injected clock.
    if row.edit >= Edit::Rearm && row.trigger.start_millis() == Some(stamp) {
        row.trigger.start_time = Some(instant(txn.now));
    }
    txn.now
}
