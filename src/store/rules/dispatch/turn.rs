//! A scheduler's turn: in one transaction, record what has finished and start what is due.

use super::request::{
    Acquisitions, Favoured, LastTurn, Load, Outside, Pool, Purpose, Report, Turn,
};
use super::start::StartBatch;
use super::{acquire, due_runs, due_triggers, watch};
use crate::Result;
use crate::store::driver::pending::WaitReason;
use crate::store::driver::triggers::Claimant;
use crate::store::rules::runs::finish;
use crate::store::rules::runs::finish::Finished;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::instances::Instance;
use crate::store::rules::upkeep::{chores, instances, recover};

/// While a last recovery waits, an instance takes no work for the last part of each period, to give
/// its other runs a chance to end.
const DRAIN_PERIOD_MS: i64 = 60_000;

const DRAIN_MS: i64 = 5_000;

pub(crate) fn take(txn: &mut Txn<'_>, instance: &Instance, turn: &Turn<'_>) -> Result<Report> {
    let id = instance.id();
    let mut report = Report::default();
    let in_doubt = turn.last_turn == LastTurn::InDoubt;
    let was_forgotten = instances::register(txn, instance)?;
    if was_forgotten || in_doubt {
        report.interrupts = recover::after_doubt(txn, id, (turn.known_runs)())?;
    }
    let (finished, watched) = pass_over_locked(txn, turn, &mut report)?;
    finish::results(txn, id, &finished)?;
    report.chores = turn.chores;
    let chores_are_due = turn.chores.next_time.is_some_and(|time| time <= txn.now);
    if turn.outside == Outside::Changed || chores_are_due || was_forgotten || in_doubt {
        report.chores = chores::step(txn)?;
    }
    // The search below finds whatever has become due so far, so none of it calls for another turn.
    txn.wake = report.chores.next_time;

    let mut pools = turn.pools.to_vec();
    start_alone(txn, id, &mut pools, turn.load, &mut report)?;
    for pool in pools.iter_mut().filter(|pool| pool.free > 0) {
        let claimant = Claimant { instance: id, handlers: pool.handlers };
        start_due(txn, claimant, pool, turn.favoured, &mut report.started)?;
    }
    report.saturated = pools.iter().any(|pool| pool.free == 0);
    let full_since = |pool: &Pool<'_>| (pool.free == 0).then(|| pool.full_since.unwrap_or(txn.now));
    report.full_since = pools.iter().map(full_since).collect();
    report.watch_wake = watch::busy_lanes(txn, id, &watched, turn.pools)?;
    let acquisitions = if in_doubt { Acquisitions::Possible } else { turn.acquisitions };
    acquire::ahead(txn, id, &pools, acquisitions, &mut report)?;

    if turn.outside == Outside::Changed || txn.has_interrupted {
        report.interrupts.extend(txn.tx.interrupts(id)?);
    }
    if turn.purpose == Purpose::Leave && report.deferred.is_empty() {
        txn.tx.delete_instance(id)?;
    }
    (report.wake, report.wrote) = (txn.wake, txn.tx.has_written());
    Ok(report)
}

/// The results to record and the runs to watch. Once a turn has had to wait for a lock, those
/// whose trigger someone keeps locked are left for later, so that one row holds up nothing else.
fn pass_over_locked<'t>(
    txn: &mut Txn<'_>,
    turn: &Turn<'t>,
    report: &mut Report,
) -> Result<(Vec<Finished<'t>>, Vec<&'t Started>)> {
    let (mut finished, mut watched) = (turn.finished.to_vec(), turn.watch.to_vec());
    if turn.last_turn != LastTurn::Committed {
        let trigger = |started: &Started| started.run.trigger.as_ref().map(|trigger| trigger.id);
        let runs = finished.iter().map(|result| result.started).chain(watched.iter().copied());
        let locked = txn.tx.locked_by_others(&runs.filter_map(trigger).collect::<Vec<_>>())?;
        let is_locked = |started: &Started| trigger(started).is_some_and(|id| locked.contains(&id));
        report.deferred = finished
            .extract_if(.., |result| is_locked(result.started))
            .map(|result| result.started.run.id)
            .collect();
        watched.retain(|started| !is_locked(started));
    }
    Ok((finished, watched))
}

/// A run that has been lost many times may be what kills its process, so its last recovery runs with
/// nothing beside it. This starts one if the instance is idle, and then lets nothing else start.
fn start_alone(
    txn: &mut Txn<'_>,
    instance: &str,
    pools: &mut [Pool<'_>],
    load: Load,
    report: &mut Report,
) -> Result<()> {
    let mut closed = false;
    for pool in pools.iter().filter(|pool| pool.free > 0) {
        if load == Load::Idle {
            let claimant = Claimant { instance, handlers: pool.handlers };
            report.started =
                due_runs::claim_due(txn, claimant, WaitReason::IdleInstance, 1)?.started;
            closed = !report.started.is_empty();
        } else if let Some(due) = txn.tx.next_due_time(WaitReason::IdleInstance, pool.handlers)? {
            let left = DRAIN_PERIOD_MS - txn.now.saturating_sub(due).rem_euclid(DRAIN_PERIOD_MS);
            closed = left <= DRAIN_MS;
            txn.wake_by(txn.now + if closed { left } else { left - DRAIN_MS });
        }
        if closed {
            break;
        }
    }
    if closed {
        pools.iter_mut().for_each(|pool| pool.free = 0);
    }
    Ok(())
}

/// Shares a pool's free workers between pending runs and due triggers.
fn start_due(
    txn: &mut Txn<'_>,
    claimant: Claimant<'_>,
    pool: &mut Pool<'_>,
    favoured: Favoured,
    started: &mut Vec<Started>,
) -> Result<()> {
    let share = (pool.free + usize::from(favoured == Favoured::PendingRuns)) / 2;
    let early = due_runs::claim_due(txn, claimant, WaitReason::None, share)?;
    pool.free -= early.started.len();
    txn.workers_taken_since = pool.full_since;
    let fired = due_triggers::fire_due(txn, claimant, pool.free)?;
    pool.free -= fired.started.len();
    let late = match early.more || fired.reserved > 0 {
        true => due_runs::claim_due(txn, claimant, WaitReason::None, pool.free)?,
        false => StartBatch::default(),
    };
    pool.free -= late.started.len();
    for mut batch in [early, fired, late] {
        started.append(&mut batch.started);
    }
    Ok(())
}
