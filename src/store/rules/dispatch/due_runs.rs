//! Starts the pending runs that are due.

use std::collections::HashMap;
use std::sync::Arc;

use super::admission::{Admission, Candidate, Kind};
use super::start::StartBatch;
use super::{admission, start};
use crate::Result;
use crate::model::{Origin, Outcome, limits};
use crate::store::driver::lanes::Occupant;
use crate::store::driver::pending::{PendingRow, PickPending, WaitReason};
use crate::store::driver::runs::RunRow;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::{Claimant, PickTriggers};
use crate::store::rules::cache::{JobFault, ReadyJob};
use crate::store::rules::catalog::coverage::Place;
use crate::store::rules::catalog::{coverage, lookup};
use crate::store::rules::runs::release::FreedSlot;
use crate::store::rules::runs::started::Started;
use crate::store::rules::runs::{finish, interrupt, lanes, release};
use crate::store::rules::txn::Txn;

/// What becomes of a pending run that is due, before its lane is looked at.
enum Screening {
    Ready(Arc<ReadyJob>),
    Wait(WaitReason),
    Cancel,
}

/// Starts due pending runs for up to `workers` workers. `wait` is `IdleInstance` for last recoveries.
pub(crate) fn claim_due(
    txn: &mut Txn<'_>,
    claimant: Claimant<'_>,
    wait: WaitReason,
    workers: usize,
) -> Result<StartBatch> {
    StartBatch::fill(workers, |batch, limit| {
        let pick = PickPending::Due { wait, handlers: claimant.handlers, until: txn.now, limit };
        let rows = txn.tx.pending(pick)?;
        let seen = rows.iter().map(|row| row.run.bytes()).collect();
        if !rows.is_empty() {
            claim_rows(txn, rows, claimant.instance, workers, batch)?;
        }
        Ok(seen)
    })
}

pub(crate) fn claim_rows(
    txn: &mut Txn<'_>,
    rows: Vec<PendingRow>,
    instance: &str,
    workers: usize,
    batch: &mut StartBatch,
) -> Result<()> {
    lookup::load_jobs(txn, rows.iter().map(|row| &row.run.job))?;
    let mut ids: Vec<i64> = rows.iter().filter_map(|row| pausing_trigger(&row.run)).collect();
    ids.sort_unstable();
    ids.dedup();
    let triggers: HashMap<i64, TriggerRow> =
        txn.tx.triggers(PickTriggers::Ids(&ids))?.into_iter().map(|row| (row.id, row)).collect();
    let trigger_of =
        |run: &RunRow| run.trigger.as_ref().and_then(|trigger| triggers.get(&trigger.id));

    let (mut admitted, mut held, mut cancelled) = (Vec::new(), Vec::new(), Vec::new());
    for mut row in rows {
        let trigger = trigger_of(&row.run);
        let root = row.run.root_trigger.and_then(|id| triggers.get(&id));
        match screen(txn, &mut row, trigger, root)? {
            Screening::Ready(job) => admitted.push((job.lane(row.run.trigger.as_ref()), job, row)),
            Screening::Wait(wait) => held.push(PendingRow { wait, ..row }),
            Screening::Cancel => cancelled.push(row.run),
        }
    }
    let paused = held.len();

    let mut usage = lanes::usage(txn, admitted.iter().filter_map(|(lane, ..)| lane.clone()))?;
    let (mut starting, mut skipped, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
    for (lane, job, row) in admitted {
        let run = &row.run;
        let is_new = run.begins_firing();
        let kind = if is_new { Kind::NewFiring(run.firing) } else { Kind::LaterRun(run.firing) };
        let candidate = Candidate { kind, when_busy: job.job.when_busy, now: txn.now };
        match admission::admit(candidate, usage.of_any(lane.as_ref())) {
            Admission::Skip => skipped.extend(lane.map(|lane| (lane, row.run))),
            Admission::Wait => held.push(PendingRow { wait: WaitReason::Turn, ..row }),
            Admission::Replace => {
                let lane = lane.filter(|lane| !replaced.contains(lane));
                replaced.extend(lane);
                held.push(PendingRow { wait: WaitReason::Turn, ..row });
            }
            Admission::Start if starting.len() < batch.room(workers) => {
                if let Some(lane) = lane {
                    // Other shards of this firing may be waiting for the turn that it now has.
                    if run.shards > 1 && usage.of(&lane).running == Occupant::Nobody {
                        txn.tx.release_firing(&lane, run.firing)?;
                    }
                    usage.occupy(lane, Occupant::Firing(run.firing));
                }
                let data = trigger_of(run).and_then(|row| row.trigger.data.clone());
                starting.push(Started::new(row.run, job, data, txn.now));
            }
            Admission::Start => {}
        }
    }

    txn.tx.save_pending(&held)?;
    txn.tx.delete_pending(&starting.iter().map(|started| started.run.id).collect::<Vec<_>>())?;
    start::runs(txn, starting, instance, batch)?;
    finish::pending(txn, cancelled, Outcome::Cancelled, "its trigger or job was removed")?;
    for (lane, first) in skipped {
        let runs =
            if first.shards > 1 { lanes::pending_of(txn, &lane, &[first])? } else { vec![first] };
        finish::pending(txn, runs, Outcome::Skipped, "an earlier run was still going")?;
    }
    for lane in &replaced {
        interrupt::replace_going(txn, lane)?;
    }
    // A run that a pause holds blocks nothing.
    release::freed(txn, held[..paused].iter().map(|row| FreedSlot::left_by(&row.run)))
}

fn screen(
    txn: &mut Txn<'_>,
    row: &mut PendingRow,
    trigger: Option<&TriggerRow>,
    root: Option<&TriggerRow>,
) -> Result<Screening> {
    let run = &row.run;
    let job = match lookup::job(txn, &run.job)? {
        _ if run.trigger.is_some() && trigger.is_none() => return Ok(Screening::Cancel),
        Err(JobFault::Missing) => return Ok(Screening::Cancel),
        Err(JobFault::Faulty(_)) => return Ok(Screening::Wait(WaitReason::Pause)),
        Ok(job) => job,
    };
    if job.handler != row.handler {
        row.handler = job.handler.clone();
        txn.wake_now();
        return Ok(Screening::Wait(WaitReason::None));
    }
    let gets_through =
        run.origin == Origin::Alarm || (run.origin == Origin::Manual && run.is_untried());
    let paused = match trigger {
        _ if gets_through => false,
        Some(trigger) => is_paused(txn, trigger)?,
        None if !coverage::try_lock(txn)? => return Ok(Screening::Wait(WaitReason::Recheck)),
        None => {
            coverage::is_covered(txn, Place::of_run(run))?
                || root.map_or(Ok(false), |root| is_paused(txn, root))?
        }
    };
    Ok(if paused {
        Screening::Wait(WaitReason::Pause)
    } else if run.recoveries >= limits::RECOVERIES && row.wait != WaitReason::IdleInstance {
        txn.wake_now();
        Screening::Wait(WaitReason::IdleInstance)
    } else {
        Screening::Ready(job)
    })
}

/// The trigger whose pause would hold a run.
fn pausing_trigger(run: &RunRow) -> Option<i64> {
    run.trigger.as_ref().map(|trigger| trigger.id).or(run.root_trigger)
}

fn is_paused(txn: &mut Txn<'_>, trigger: &TriggerRow) -> Result<bool> {
    Ok(trigger.state.is_paused() || coverage::is_covered(txn, Place::of_trigger(trigger))?)
}
