//! Ends a firing when its last shard has ended, and fires the jobs that are chained to it.

use std::collections::BTreeMap;

use super::retries::Ended;
use super::{alarms, enqueue};
use crate::Result;
use crate::model::{Cause, Event, Key, Origin, Outcome};
use crate::store::driver::runs::{End, RunRow};
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

/// How badly a shard has gone, for choosing the one that speaks for its firing.
fn severity(outcome: Outcome) -> u8 {
    u8::from(outcome != Outcome::Succeeded) + u8::from(outcome.is_failure())
}

/// Counts down firings whose shards have ended for good, and ends those that reach zero.
pub(crate) fn end_shards(txn: &mut Txn<'_>, shards: BTreeMap<i64, Vec<&Ended<'_>>>) -> Result<()> {
    let mut firings = txn.tx.firings(&shards.keys().copied().collect::<Vec<_>>())?;
    for firing in &mut firings {
        let Some(ended) = shards.get(&firing.id) else { continue };
        let Some(worst) = ended.iter().rev().max_by_key(|one| severity(one.end.outcome)) else {
            continue;
        };
        let earlier =
            firing.verdict.as_deref().and_then(|json| serde_json::from_str::<Cause>(json).ok());
        let earlier =
            earlier.filter(|cause| severity(cause.outcome) >= severity(worst.end.outcome));
        let verdict = earlier.unwrap_or_else(|| worst.run.as_cause(&worst.end));
        firing.shards_left = firing.shards_left.saturating_sub(ended.len() as u32);
        if firing.shards_left == 0 {
            end_firing(txn, worst.run, verdict.outcome, || verdict)?;
        } else if verdict.outcome != Outcome::Succeeded {
            firing.verdict = verdict.to_json(1);
        }
    }
    txn.tx.put_firings(&firings)
}

/// Queues the jobs that are chained to a firing which has ended.
pub(crate) fn end_firing(
    txn: &mut Txn<'_>,
    run: &RunRow,
    outcome: Outcome,
    cause: impl FnOnce() -> Cause,
) -> Result<()> {
    let origin = if run.origin == Origin::Alarm { Origin::Alarm } else { Origin::Chain };
    let chained: &[Key] = match lookup::job_row(txn, &run.job)? {
        Some(row) if outcome == Outcome::Succeeded => &row.job.on_success,
        Some(row) if outcome.is_failure() => &row.job.on_failure,
        _ => &[],
    };
    let mut targets = Vec::new();
    for named in Vec::from(chained) {
        targets.push((lookup::chained_job(txn, &named, &run.job)?, origin));
    }
    if outcome.is_failure()
        && let Some(alarm) = alarm_for(txn, run)?
        && targets.iter().all(|(key, _)| *key != alarm)
    {
        targets.push((alarm, Origin::Alarm));
    }
    if targets.is_empty() && !txn.has_listeners {
        return Ok(());
    }
    let cause = cause();
    for (key, origin) in targets {
        let key = alarms::clipped(&key);
        if !fire(txn, &key, origin, &cause, run.root_trigger)? {
            report_missing_job(txn, key, run)?;
        }
    }
    txn.emit(|| Event::FiringFinished(cause));
    Ok(())
}

/// The job that is to hear of a failure in this run's firing. An alarm's own failure raises none.
fn alarm_for(txn: &mut Txn<'_>, run: &RunRow) -> Result<Option<Key>> {
    Ok(alarms::job(txn)?.filter(|alarm| run.origin != Origin::Alarm && *alarm != run.job))
}

/// False if there is no such job.
fn fire(
    txn: &mut Txn<'_>,
    key: &Key,
    origin: Origin,
    cause: &Cause,
    root_trigger: Option<i64>,
) -> Result<bool> {
    let Some(job) = lookup::job_row(txn, key)?.cloned() else { return Ok(false) };
    enqueue::firing(txn, &job, origin, |run| {
        (run.cause, run.root_trigger) = (cause.to_json(run.shards), root_trigger)
    })?;
    Ok(true)
}

fn report_missing_job(txn: &mut Txn<'_>, key: Key, parent: &RunRow) -> Result<()> {
    let reason = format!("job {} chains to job {key}, which does not exist", parent.job);
    let run = RunRow::first(enqueue::new_run_id(txn)?, key, Origin::Chain, txn.now);
    let end = End::because(txn.now, Outcome::Failed, &reason);
    alarms::record_failure(txn, &run, end)?;
    if let Some(alarm) = alarm_for(txn, parent)? {
        fire(txn, &alarm, Origin::Alarm, &run.as_cause(&end), None)?;
    }
    Ok(())
}
