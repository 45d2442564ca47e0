//! Stops runs that are going, and cancels those that wait.

use super::{finish, history, lanes};
use crate::model::{InterruptReason, Key, Outcome, RunId};
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{PickPending, WaitReason};
use crate::store::driver::running::PickRunning;
use crate::store::driver::runs::RunRow;
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn job(txn: &mut Txn<'_>, key: &Key) -> Result<usize> {
    lookup::existing_job(txn, key)?;
    cancel_lane(txn, &Lane::Job(key.clone()))
}

pub(crate) fn trigger(txn: &mut Txn<'_>, key: &Key) -> Result<usize> {
    let row = lookup::existing_trigger(txn, key)?;
    cancel_lane(txn, &Lane::Trigger(row.reference()))
}

pub(crate) fn run(txn: &mut Txn<'_>, &RunId(id): &RunId) -> Result<()> {
    txn.wake_now();
    if let Some(row) = txn.tx.pending(PickPending::Id(id))?.pop() {
        return finish::pending(
            txn,
            vec![row.run],
            Outcome::Cancelled,
            "it was cancelled before it started",
        );
    }
    if txn.tx.running(PickRunning::Id(id))?.is_empty() {
        history::existing(txn, RunId(id))?;
        return Err(Error::invalid(format_args!("run {id}"), "it is not pending or running"));
    }
    txn.tx.ask_interrupt(&[id], InterruptReason::Cancel)
}

/// Stops the firings that are going in a lane, waiting shards and retries included.
fn cancel_lane(txn: &mut Txn<'_>, lane: &Lane) -> Result<usize> {
    let going = self::lane(txn, lane, InterruptReason::Cancel)?;
    let waiting = lanes::pending_of(txn, lane, &going)?;
    finish::pending(txn, waiting, Outcome::Cancelled, "its firing was interrupted")?;
    Ok(going.len())
}

/// Clears a lane for a newer firing: interrupts what is going and cancels what is about to.
pub(crate) fn replace(txn: &mut Txn<'_>, lane: &Lane) -> Result<()> {
    self::lane(txn, lane, InterruptReason::Replace)?;
    let waiting = txn.tx.pending(PickPending::In(lane))?.into_iter();
    let in_the_way = waiting.filter(|row| row.wait != WaitReason::Pause && row.run.due <= txn.now);
    let runs = in_the_way.map(|row| row.run).collect();
    finish::pending(txn, runs, Outcome::Cancelled, "a newer firing replaced it")
}

/// Asks for the runs that are going in a lane to be stopped, and returns them.
pub(crate) fn lane(txn: &mut Txn<'_>, lane: &Lane, reason: InterruptReason) -> Result<Vec<RunRow>> {
    let runs: Vec<RunRow> =
        txn.tx.running(PickRunning::In(lane))?.into_iter().map(|row| row.run).collect();
    txn.tx.ask_interrupt(&runs.iter().map(|run| run.id).collect::<Vec<_>>(), reason)?;
    txn.has_interrupted = true;
    txn.wake_now();
    Ok(runs)
}
