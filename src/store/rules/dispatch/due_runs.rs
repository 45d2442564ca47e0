//! Starts the pending runs that are due.

use std::collections::HashMap;
use std::sync::Arc;

use super::admission::{Admission, Candidate, Kind};
use super::{admission, quotas, start};
use crate::Result;
use crate::model::{Origin, Outcome, limits};
use crate::store::driver::lanes::Occupant;
use crate::store::driver::pending::{PendingRow, WaitReason};
use crate::store::driver::runs::RunRow;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::cache::{JobFault, ReadyJob};
use crate::store::rules::catalog::coverage::Place;
use crate::store::rules::catalog::{coverage, lookup};
use crate::store::rules::runs::release::FreedSlot;
use crate::store::rules::runs::started::Started;
use crate::store::rules::runs::{enqueue, finish, interrupt, lanes, release};
use crate::store::rules::txn::Txn;

/// What becomes of a pending run that is due, before its lane is looked at.
enum Screening {
    Ready(Arc<ReadyJob>),
    Wait(WaitReason),
    Cancel,
    Fail(String),
}

/// Decides the fate of due rows that have just been read in this transaction, and writes it. Up to
/// `workers` of them start.
pub(crate) fn claim(
    txn: &mut Txn<'_>,
    rows: Vec<PendingRow>,
    instance: &str,
    workers: usize,
) -> Result<Vec<Started>> {
    lookup::load_jobs(txn, rows.iter().map(|row| &row.run.job))?;
    let mut ids: Vec<i64> = rows.iter().filter_map(|row| row.run.pausing_trigger()).collect();
    ids.sort_unstable();
    ids.dedup();
    let triggers: HashMap<i64, TriggerRow> =
        txn.tx.triggers(PickTriggers::Ids(&ids))?.into_iter().map(|row| (row.id, row)).collect();
    let trigger_of =
        |run: &RunRow| run.trigger.as_ref().and_then(|trigger| triggers.get(&trigger.id));

    let places = rows.iter().map(|row| Place::of_run(&row.run, trigger_of(&row.run)));
    if rows.iter().all(|row| row.run.trigger.is_some()) || coverage::try_lock(txn)? {
        coverage::load(txn, places)?;
    }
    let (mut admitted, mut held, mut cancelled) = (Vec::new(), Vec::new(), Vec::new());
    let mut failed = Vec::new();
    for mut row in rows {
        let trigger = row.run.pausing_trigger().and_then(|id| triggers.get(&id));
        match screen(txn, &mut row, trigger)? {
            Screening::Ready(job) => admitted.push((job.lane(row.run.trigger.as_ref()), job, row)),
            Screening::Wait(wait) => held.push(PendingRow { wait, ..row }),
            Screening::Cancel => cancelled.push(row.run),
            Screening::Fail(reason) => failed.push((row.run, reason)),
        }
    }
    let paused = held.len();

    let mut usage = lanes::usage(txn, admitted.iter().filter_map(|(lane, ..)| lane.clone()))?;
    let (mut starting, mut skipped, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
    quotas::load(txn, instance, admitted.iter().map(|(.., row)| &row.run.queue))?;
    for (lane, job, mut row) in admitted {
        let run = &mut row.run;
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
            Admission::Start if starting.len() < workers && quotas::left(txn, &run.queue) > 0 => {
                quotas::take(txn, &run.queue);
                // An enqueued firing is one run until it starts.
                if run.origin == Origin::Enqueue && is_new && run.shards == 1 {
                    run.shards = job.job.shards;
                    enqueue::shards(txn, run, &job.handler, 1)?;
                }
                if let Some(lane) = lane {
                    // Other shards of this firing may be waiting for the turn that it now has.
                    if run.shards > 1 && usage.of(&lane).running == Occupant::Nobody {
                        txn.has_freed_work = true;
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
    start::runs(txn, &mut starting, instance)?;
    finish::pending(txn, cancelled, Outcome::Cancelled, "its trigger or job was removed")?;
    for (run, reason) in failed {
        finish::pending(txn, vec![run], Outcome::Failed, &reason)?;
    }
    for (lane, first) in skipped {
        let runs =
            if first.shards > 1 { lanes::pending_of(txn, &lane, &[first])? } else { vec![first] };
        finish::pending(txn, runs, Outcome::Skipped, "an earlier run was still going")?;
    }
    for lane in &replaced {
        interrupt::replace_going(txn, lane)?;
    }
    // A run that a pause holds blocks nothing.
    release::freed(txn, held[..paused].iter().map(|row| FreedSlot::left_by(&row.run)))?;
    Ok(starting)
}

fn screen(
    txn: &mut Txn<'_>,
    row: &mut PendingRow,
    trigger: Option<&TriggerRow>,
) -> Result<Screening> {
    let run = &row.run;
    let job = match lookup::job(txn, &run.job)? {
        _ if run.trigger.is_some() && trigger.is_none() => return Ok(Screening::Cancel),
        Err(JobFault::Missing) => return Ok(Screening::Cancel),
        Err(JobFault::Faulty(_)) => return Ok(Screening::Wait(WaitReason::Pause)),
        Ok(job) => job,
    };
    if row.run.follow(&job.job) || job.handler != row.handler {
        row.handler = job.handler.clone();
        txn.has_freed_work = true;
        return Ok(Screening::Wait(WaitReason::None));
    }
    let run = &row.run;
    if run.trigger.is_none() && !run.is_urgent() && !txn.shares_pauses {
        return Ok(Screening::Wait(WaitReason::Recheck));
    }
    // A trigger's row may have inherited a pause that is newer than those which have been read.
    let paused = (!run.is_urgent() && trigger.is_some_and(|row| row.state.is_paused()))
        || !coverage::of_run(txn, run, trigger)?.is_empty();
    Ok(if paused {
        Screening::Wait(WaitReason::Pause)
    } else if let Some(reason) = fault_in_data(run) {
        Screening::Fail(reason)
    } else if run.recoveries >= limits::RECOVERIES && row.wait != WaitReason::IdleInstance {
        txn.has_freed_work = true;
        Screening::Wait(WaitReason::IdleInstance)
    } else {
        Screening::Ready(job)
    })
}

/// SQLite cannot check the JSON of an enqueue by SQL. The history does not show a run's data, so the
/// reason quotes it.
fn fault_in_data(run: &RunRow) -> Option<String> {
    let is_unchecked = run.origin == Origin::Enqueue && run.begins_firing() && run.shards == 1;
    let data = run.data.as_deref().filter(|_| is_unchecked)?;
    let fault = limits::json("job_data", Some(data)).err()?;
    Some(format!("{fault}. It was enqueued as: {data:.10000}"))
}
