//! Records how runs ended, and does all that follows from it.

use std::collections::BTreeMap;

use super::release::FreedSlot;
use super::retries::Ended;
use super::started::Started;
use super::{chains, enqueue, lanes, release, retries, snooze};
use crate::Result;
use crate::model::plan::Edit;
use crate::model::{Completion, Event, InterruptReason, Outcome, Retry};
use crate::store::driver::runs::{End, RunRow};
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::catalog::{lookup, reconcile};
use crate::store::rules::txn::Txn;

/// A handler's report on a run.
#[derive(Clone, Copy)]
pub(crate) struct Finished<'a> {
    pub started: &'a Started,
    pub completion: &'a Completion,
    pub time: i64,
}

/// The outcome to store. A request to stop outranks anything but success, even if it came too late
/// for the handler to see: the run must not be retried or recovered.
pub(crate) fn final_outcome(outcome: Outcome, asked: Option<InterruptReason>) -> Outcome {
    match (outcome, asked) {
        (Outcome::Succeeded | Outcome::Skipped, _) | (_, None) => outcome,
        (_, Some(reason)) => reason.outcome(),
    }
}

/// Records results. Those of runs that the instance no longer has are refused; returns how many
/// were taken.
pub(crate) fn results(
    txn: &mut Txn<'_>,
    instance: &str,
    results: &[Finished<'_>],
) -> Result<usize> {
    if results.is_empty() {
        return Ok(0);
    }
    let mut results: Vec<&Finished<'_>> = results.iter().collect();
    results.sort_unstable_by_key(|result| result.started.run.id);
    let ids: Vec<i64> = results.iter().map(|result| result.started.run.id).collect();
    let mut owned = txn.tx.owned(instance, &ids)?;
    owned.sort_unstable();

    let (mut ended, mut states, mut retired) =
        (Vec::with_capacity(owned.len()), Vec::new(), Vec::new());
    let mut snoozed = Vec::new();
    for &Finished { started, completion, time } in results {
        let run = &started.run;
        let Ok(found) = owned.binary_search_by_key(&run.id, |&(id, _)| id) else { continue };
        let mut end = End {
            time: time.max(started.time),
            outcome: final_outcome(completion.outcome, owned[found].1),
            error: completion.error.as_deref(),
            output: completion.output.as_deref(),
        };
        states.extend(completion.saved_state.as_deref().map(|state| (started, state)));
        retired.extend(
            run.trigger.as_ref().filter(|_| completion.unschedule).map(|trigger| trigger.id),
        );
        if end.outcome == Outcome::Pending {
            if let Some(row) = snooze::pending_row(txn, started, completion, end.time)? {
                snoozed.push(row);
                continue;
            }
            end.outcome = Outcome::Cancelled;
        }
        let retry = if completion.unschedule { Retry::Never } else { completion.retry };
        txn.emit(|| Event::RunFinished(run.finished_info(Some((instance, started.time)), &end)));
        ended.push(Ended { run, end, retry });
    }
    save_states(txn, states)?;
    retire(txn, retired)?;
    snooze::put_back(txn, &snoozed)?;
    running(txn, &ended)?;
    Ok(ended.len() + snoozed.len())
}

/// Saves what runs have left, unless the trigger or job that would own it has been removed.
fn save_states(txn: &mut Txn<'_>, states: Vec<(&Started, &str)>) -> Result<()> {
    let triggers = lanes::summaries(
        txn,
        states.iter().filter_map(|(started, _)| started.run.trigger.as_ref()),
    )?;
    let mut owned = Vec::new();
    for (started, state) in states {
        let has_owner = match &started.run.trigger {
            Some(trigger) => lanes::find(&triggers, trigger.id).is_some(),
            None => {
                lookup::job_row(txn, &started.run.job)?.is_some_and(|job| job.id == started.job.id)
            }
        };
        owned.extend(has_owner.then_some((started.state_key(), state)));
    }
    txn.tx.put_saved_states(&owned)
}

/// Moves running runs, in the order of their ids, to the history.
pub(crate) fn running(txn: &mut Txn<'_>, ended: &[Ended<'_>]) -> Result<()> {
    txn.tx
        .finish_running(&ended.iter().map(|ended| (ended.run.id, ended.end)).collect::<Vec<_>>())?;
    conclude(txn, ended)
}

/// Takes the remaining times from triggers whose handler has unscheduled them.
fn retire(txn: &mut Txn<'_>, mut ids: Vec<i64>) -> Result<()> {
    ids.sort_unstable();
    ids.dedup();
    let mut rows = txn.tx.triggers(PickTriggers::Ids(&ids))?;
    reconcile::in_memory(txn, &mut rows)?;
    for row in &mut rows {
        (row.next, row.retired, row.deferred) = (None, true, Edit::None);
    }
    reconcile::and_save(txn, &mut rows)
}

/// Does all that follows from the end of some runs.
pub(crate) fn conclude(txn: &mut Txn<'_>, ended: &[Ended<'_>]) -> Result<()> {
    lookup::load_jobs(txn, ended.iter().map(|ended| &ended.run.job))?;
    let mut successors = retries::successors(txn, ended)?;
    let mut sharded: BTreeMap<i64, Vec<&Ended<'_>>> = BTreeMap::new();
    for one in ended {
        txn.count(one.run, &one.end);
        if successors.contains_key(&one.run.id) {
            continue;
        }
        match one.run.shards {
            1 => chains::end_firing(txn, one.run, one.end.outcome, || one.run.as_cause(&one.end))?,
            _ => sharded.entry(one.run.firing).or_default().push(one),
        }
    }
    chains::end_shards(txn, sharded)?;
    let ids = txn.tx.new_run_ids(successors.len())?;
    for (row, id) in successors.values_mut().zip(ids) {
        row.run.id = id;
    }
    enqueue::insert(txn, successors.into_values().collect())?;
    release::freed(txn, ended.iter().map(|ended| FreedSlot::left_by(ended.run)))
}

/// Ends pending runs without starting them, and leaves a record of each.
pub(crate) fn pending(
    txn: &mut Txn<'_>,
    runs: Vec<RunRow>,
    outcome: Outcome,
    reason: &str,
) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let end = End::because(txn.now, outcome, reason);
    txn.tx.delete_pending(&runs.iter().map(|run| run.id).collect::<Vec<_>>())?;
    txn.tx.insert_finished(&runs.iter().map(|run| (run, end)).collect::<Vec<_>>())?;
    for run in &runs {
        txn.emit(|| Event::RunFinished(run.finished_info(None, &end)));
    }
    conclude(
        txn,
        &runs.iter().map(|run| Ended { run, end, retry: Retry::Never }).collect::<Vec<_>>(),
    )
}
