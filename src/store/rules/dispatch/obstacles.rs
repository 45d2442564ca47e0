//! Answers "why is this not running?", by the same rules that a turn starts work by.

use super::admission::{Admission, Candidate, Kind};
use super::{admission, quotas};
use crate::Result;
use crate::clock::instant;
use crate::model::{InstanceInfo, Key, Obstacle, RunId, TriggerState, WhenBusy, Work};
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{PendingRow, PickPending, WaitReason};
use crate::store::driver::running::PickRunning;
use crate::store::driver::stream::Stream;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::catalog::{coverage, lookup, reconcile};
use crate::store::rules::runs::{history, lanes};
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::instances;

/// What a trigger and a pending run have in common, once nothing is wrong with them.
struct Waiting {
    stream: Stream,
    /// Its own time, if that has not come.
    not_yet: Option<Obstacle>,
    lane: Option<Lane>,
    kind: Kind,
}

/// None if it is running, or nothing keeps it from starting.
pub(crate) fn find(txn: &mut Txn<'_>, work: &Work) -> Result<Option<Obstacle>> {
    match work {
        Work::Trigger(key) => of_trigger(txn, key),
        Work::Run(id) => match txn.tx.pending(PickPending::Id(id.0))?.pop() {
            Some(row) => of_run(txn, row),
            None => Ok(history::existing(txn, *id)?.finished_time.map(|_| Obstacle::Finished)),
        },
    }
}

fn of_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<Option<Obstacle>> {
    let mut row = lookup::existing_trigger(txn, key)?;
    row.end_own_pause(txn.now);
    reconcile::in_memory(txn, std::slice::from_mut(&mut row))?;
    if row.state.is_paused() {
        return Ok(Some(Obstacle::Paused { pauses: coverage::of_trigger(txn, &row)? }));
    }
    if let Some(error) = row.error {
        return Ok(Some(Obstacle::Faulty { error }));
    }
    let Some(next) = row.next else {
        // Its last firing is what it still has to run.
        let lane = Lane::Trigger(row.reference());
        return match txn
            .tx
            .pending(PickPending::In(&lane))?
            .into_iter()
            .min_by_key(|row| row.run.due)
        {
            _ if row.state == TriggerState::Complete => Ok(Some(Obstacle::Finished)),
            Some(pending) if txn.tx.running(PickRunning::In(&lane))?.is_empty() => {
                of_run(txn, pending)
            }
            _ => Ok(None),
        };
    };
    let lane =
        lookup::job(txn, &row.trigger.job)?.ok().and_then(|job| job.lane(Some(&row.reference())));
    let not_yet = (next > txn.now).then(|| Obstacle::NotDue { until: instant(next) });
    of_waiting(txn, Waiting { stream: row.stream(), not_yet, lane, kind: Kind::Trigger })
}

fn of_run(
    txn: &mut Txn<'_>,
    PendingRow { mut run, wait, .. }: PendingRow,
) -> Result<Option<Obstacle>> {
    let job = match lookup::job(txn, &run.job)? {
        Ok(job) => job,
        Err(fault) => return Ok(Some(Obstacle::Faulty { error: fault.describe(&run.job) })),
    };
    run.follow(&job.job);
    let trigger = txn.tx.triggers(PickTriggers::Ids(run.pausing_trigger().as_slice()))?.pop();
    let pauses = coverage::of_run(txn, &run, trigger.as_ref())?;
    if !pauses.is_empty() {
        return Ok(Some(Obstacle::Paused { pauses }));
    }
    let until = instant(run.due);
    let not_yet = (run.due > txn.now).then(|| match run.snooze_reason.clone() {
        Some(reason) => Obstacle::Snoozed { until, reason },
        None if run.attempt > 1 => Obstacle::BackOff { until },
        None => Obstacle::NotDue { until },
    });
    let (stream, lane) = (run.stream(job.handler.clone()), job.lane(run.trigger.as_ref()));
    let found =
        of_waiting(txn, Waiting { stream, not_yet, lane, kind: Kind::LaterRun(run.firing) })?;
    Ok(match (found, wait) {
        (None | Some(Obstacle::NoFreeWorker), WaitReason::IdleInstance) => {
            Some(Obstacle::NoIdleInstance)
        }
        (None | Some(Obstacle::NoFreeWorker), WaitReason::Turn) => {
            Some(Obstacle::EarlierRun { run_id: None })
        }
        (found, _) => found,
    })
}

fn of_waiting(
    txn: &mut Txn<'_>,
    Waiting { stream, not_yet, lane, kind }: Waiting,
) -> Result<Option<Obstacle>> {
    let mut able = instances::alive(txn)?;
    able.retain(|instance| instance.has_handler(&stream.handler));
    let queue = (!able.is_empty()).then(|| stream.queue.to_string());
    able.retain(|instance| instance.takes_queue(&stream.queue));
    if able.is_empty() {
        return Ok(Some(Obstacle::NoInstance { handler: stream.handler.to_string(), queue }));
    }
    if not_yet.is_some() {
        return Ok(not_yet);
    }
    if let Some(lane) = lane {
        let usage = lanes::usage(txn, [lane.clone()])?.of(&lane);
        if admission::admit(Candidate { kind, when_busy: WhenBusy::Wait, now: txn.now }, usage)
            != Admission::Start
        {
            let run_id =
                txn.tx.running(PickRunning::In(&lane))?.iter().map(|row| RunId(row.run.id)).min();
            return Ok(Some(Obstacle::EarlierRun { run_id }));
        }
    }
    quotas::load(txn, "", [&stream.queue])?;
    if let Some(limit) = quotas::obstacle(txn, &stream.queue) {
        return Ok(Some(limit));
    }
    let counts = txn.tx.running_counts()?;
    let is_full = |instance: &InstanceInfo| {
        let going =
            counts.iter().filter(|count| count.instance == instance.id).map(|count| count.runs);
        instance.workers.is_some_and(|workers| going.sum::<usize>() >= workers)
    };
    Ok(able.iter().all(is_full).then_some(Obstacle::NoFreeWorker))
}
