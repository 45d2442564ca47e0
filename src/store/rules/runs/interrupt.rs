//! Stops runs that are going, and cancels those that wait.

use std::collections::HashSet;

use super::{finish, history, lanes};
use crate::model::{ChangeAction, InterruptReason, Key, Outcome, RunId, Scope, Stopped};
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{PickPending, WaitReason};
use crate::store::driver::running::PickRunning;
use crate::store::driver::runs::RunRow;
use crate::store::rules::catalog::{lookup, record};
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn job(txn: &mut Txn<'_>, key: &Key) -> Result<Stopped> {
    lookup::existing_job(txn, key)?;
    cancel_lane(txn, &Lane::Job(key.clone()))
}

pub(crate) fn trigger(txn: &mut Txn<'_>, key: &Key) -> Result<Stopped> {
    let row = lookup::existing_trigger(txn, key)?;
    cancel_lane(txn, &Lane::Trigger(row.reference()))
}

pub(crate) fn run(txn: &mut Txn<'_>, &RunId(id): &RunId) -> Result<Stopped> {
    txn.wake_now();
    if let Some(row) = txn.tx.pending(PickPending::Id(id))?.pop() {
        record::change(txn, ChangeAction::Interrupt, &row.run.subject(), &format!("run {id}"))?;
        let reason = "it was cancelled while it waited";
        finish::pending(txn, vec![row.run], Outcome::Cancelled, reason)?;
        return Ok(Stopped { interrupted: 0, cancelled: 1 });
    }
    let Some(row) = txn.tx.running(PickRunning::Id(id))?.pop() else {
        history::existing(txn, RunId(id))?;
        return Err(Error::invalid(format_args!("run {id}"), "it is not pending or running"));
    };
    record::change(txn, ChangeAction::Interrupt, &row.run.subject(), &format!("run {id}"))?;
    txn.tx.ask_interrupt(&[id], InterruptReason::Cancel)?;
    Ok(Stopped { interrupted: 1, cancelled: 0 })
}

/// Stops every firing that has begun in a lane, whether its runs are going or waiting. One that is
/// only queued stays, as the trigger's next time does.
fn cancel_lane(txn: &mut Txn<'_>, lane: &Lane) -> Result<Stopped> {
    // The waiting runs are locked before the last look at those that are going, so that a run which
    // another instance starts meanwhile is found in one place or the other. The first look waits
    // for results that are being recorded, and so finds their retries.
    ask_to_stop(txn, lane, InterruptReason::Cancel)?;
    let waiting = txn.tx.pending(PickPending::In(lane))?;
    let going = ask_to_stop(txn, lane, InterruptReason::Cancel)?;
    let mut waiting: Vec<RunRow> = waiting.into_iter().map(|row| row.run).collect();
    let mut queued: HashSet<i64> =
        waiting.iter().filter(|run| run.begins_firing()).map(|run| run.firing).collect();
    for run in going.iter().chain(waiting.iter().filter(|run| !run.is_untried())) {
        queued.remove(&run.firing);
    }
    waiting.retain(|run| !queued.contains(&run.firing));
    let stopped = Stopped { interrupted: going.len(), cancelled: waiting.len() };
    finish::pending(txn, waiting, Outcome::Cancelled, "its firing was interrupted")?;
    if stopped.interrupted + stopped.cancelled > 0 {
        let subject = match lane {
            Lane::Trigger(trigger) => Scope::Trigger(trigger.key.clone()),
            Lane::Job(key) => Scope::Job(key.clone()),
        };
        let detail =
            format!("told to stop: {}; cancelled: {}", stopped.interrupted, stopped.cancelled);
        record::change(txn, ChangeAction::Interrupt, &subject, &detail)?;
    }
    Ok(stopped)
}

/// Clears a lane for a trigger's newer firing: stops what is going, and the firings that are about
/// to go.
pub(crate) fn replace(txn: &mut Txn<'_>, lane: &Lane) -> Result<()> {
    replace_going(txn, lane)?;
    let waiting = txn.tx.pending(PickPending::In(lane))?.into_iter();
    let in_the_way = waiting.filter(|row| row.wait != WaitReason::Pause && row.run.due <= txn.now);
    cancel_replaced(txn, lane, &in_the_way.map(|row| row.run).collect::<Vec<_>>())
}

/// Stops the firings that are going in a lane, for the sake of a newer one.
pub(crate) fn replace_going(txn: &mut Txn<'_>, lane: &Lane) -> Result<()> {
    let going = ask_to_stop(txn, lane, InterruptReason::Replace)?;
    cancel_replaced(txn, lane, &going)
}

/// Cancels every waiting run of the firings that these runs belong to.
fn cancel_replaced(txn: &mut Txn<'_>, lane: &Lane, runs: &[RunRow]) -> Result<()> {
    if runs.is_empty() {
        return Ok(());
    }
    let waiting = lanes::pending_of(txn, lane, runs)?;
    finish::pending(txn, waiting, Outcome::Cancelled, "a newer firing replaced it")
}

/// Asks for the runs that are going in a lane to be stopped, and returns them.
fn ask_to_stop(txn: &mut Txn<'_>, lane: &Lane, reason: InterruptReason) -> Result<Vec<RunRow>> {
    let runs: Vec<RunRow> =
        txn.tx.running(PickRunning::In(lane))?.into_iter().map(|row| row.run).collect();
    txn.tx.ask_interrupt(&runs.iter().map(|run| run.id).collect::<Vec<_>>(), reason)?;
    txn.has_interrupted = true;
    txn.wake_now();
    Ok(runs)
}
