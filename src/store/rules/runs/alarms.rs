//! Raises the alarm: fires the job that hears of failed firings and of triggers that cannot fire.
//!
//! The job's name is kept in the store, because any process may be the one that ends a firing.

use serde::{Deserialize, Serialize};

use super::enqueue;
use crate::Result;
use crate::model::{Event, Key, Origin, Outcome, limits};
use crate::store::driver::runs::{End, RunRow};
use crate::store::driver::trigger_row::TriggerRef;
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

const JOB_NOTE: &str = "alarm job";

const LATEST_NOTE: &str = "latest trigger alarm";

/// The job that `quartzite run --on-failure` declares. It is the alarm of a store that names no other.
const DEFAULT_JOB: (&str, &str) = ("quartzite", "on-failure");

/// Alarms about triggers are at least this far apart, since one edit can break any number of them,
/// and they are then found over many transactions.
const TRIGGER_ALARM_GAP_MS: i64 = 60_000;

/// The latest alarm about triggers.
#[derive(Serialize, Deserialize)]
struct TriggerAlarm {
    due: i64,
    error: String,
}

/// Makes this job the alarm of every process that names none of its own.
pub(crate) fn keep_job(txn: &mut Txn<'_>, job: &Key) -> Result<()> {
    if kept_job(txn)?.as_ref() == Some(job) {
        return Ok(());
    }
    txn.tx.put_note(JOB_NOTE, &serde_json::json!(job).to_string())
}

fn kept_job(txn: &mut Txn<'_>) -> Result<Option<Key>> {
    Ok(txn.tx.note(JOB_NOTE)?.and_then(|json| serde_json::from_str(&json).ok()))
}

/// The job to fire: the caller's own, or else the store's for as long as that exists.
pub(crate) fn job(txn: &mut Txn<'_>) -> Result<Option<Key>> {
    if let Some(known) = txn.failure_job.clone().map(Some).or(txn.cache.alarm_job.clone()) {
        return Ok(known);
    }
    let mut found = None;
    for key in kept_job(txn)?.into_iter().chain([DEFAULT_JOB.into()]) {
        if lookup::job_row(txn, &key)?.is_some() {
            found = Some(key);
            break;
        }
    }
    Ok(txn.cache.alarm_job.insert(found).clone())
}

/// A key that fits into an index. A name that was past the limit still is, and so is nobody's.
pub(super) fn clipped(key: &Key) -> Key {
    let clip = |text: &str| text.chars().take(limits::NAME_CHARS + 1).collect::<String>();
    Key::exact(&clip(key.group()), &clip(key.name()))
}

/// Records a failed run that never started, for a fault that would otherwise leave none.
pub(super) fn record_failure(txn: &mut Txn<'_>, run: &RunRow, end: End<'_>) -> Result<()> {
    txn.count(run, &end);
    txn.emit(|| Event::RunFinished(run.finished_info(None, &end)));
    txn.tx.insert_finished(&[(run, end)])
}

/// Raises one alarm for all the triggers that this transaction has found faulty. Its cause is a
/// failed run of the first of them.
pub(crate) fn for_faulty_triggers(txn: &mut Txn<'_>) -> Result<()> {
    let faulty = txn.events.iter().filter_map(|event| match event {
        Event::TriggerError { trigger, error } => Some((trigger.clone(), error.clone())),
        _ => None,
    });
    let mut faulty: Vec<(Key, String)> = faulty.collect();
    // A transaction that only reads also finds faults, but leaves them for a scheduler to store.
    if faulty.is_empty() || !txn.tx.has_written() {
        return Ok(());
    }
    let Some(alarm) = job(txn)? else { return Ok(()) };
    let Some(alarm) = lookup::job_row(txn, &alarm)?.cloned() else { return Ok(()) };
    let latest = txn.tx.note(LATEST_NOTE)?.and_then(|json| serde_json::from_str(&json).ok());
    let is_recent =
        |latest: &TriggerAlarm| latest.due.abs_diff(txn.now) <= TRIGGER_ALARM_GAP_MS.unsigned_abs();
    let due = match latest.filter(is_recent) {
        None => txn.now,
        // That one has yet to go off, and stands for these too.
        Some(latest) if latest.due > txn.now => return Ok(()),
        Some(latest) => {
            faulty.retain(|(_, error)| *error != latest.error);
            latest.due + TRIGGER_ALARM_GAP_MS
        }
    };
    let Some((key, error)) = faulty.into_iter().next() else { return Ok(()) };
    let Some(row) = lookup::find_trigger(txn, &key)? else { return Ok(()) };

    let reason = format!(
        "trigger {key} cannot fire until it is corrected: {error}. Others may be in ERROR too."
    );
    let reason = limits::tail(&reason, limits::TEXT_BYTES);
    let end = End::because(txn.now, Outcome::Failed, &reason);
    let id = enqueue::new_run_id(txn)?;
    let first = RunRow::first(id, clipped(&row.trigger.job), Origin::Schedule, txn.now);
    let trigger = TriggerRef { id: row.id, key: clipped(&key) };
    let run = RunRow { trigger: Some(trigger), ordinal: row.firings, ..first };
    record_failure(txn, &run, end)?;
    enqueue::firing(txn, &alarm, Origin::Alarm, |alarm| {
        (alarm.due, alarm.cause) = (due, run.as_cause(&end).to_json(alarm.shards));
    })?;
    txn.tx.put_note(LATEST_NOTE, &serde_json::json!(TriggerAlarm { due, error }).to_string())
}
