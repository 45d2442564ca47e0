//! A scheduler's turn: in one transaction, record what has finished and start what is due.

use std::time::Duration;

use super::request::{Acquisitions, LastTurn, Outside, Pool, Purpose, Report, Turn};
use super::{acquire, lone, search, watch};
use crate::Result;
use crate::store::driver::stream::{Head, Part};
use crate::store::rules::runs::finish;
use crate::store::rules::runs::finish::Finished;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::instances::Instance;
use crate::store::rules::upkeep::{chores, instances, recover};

pub(crate) fn take(txn: &mut Txn<'_>, instance: &Instance, turn: &Turn<'_>) -> Result<Report> {
    let id = instance.id();
    let mut report = Report::default();
    let in_doubt = turn.last_turn == LastTurn::InDoubt;
    turn.pools.iter().for_each(|pool| pool.agenda.borrow_mut().begin());
    let was_forgotten = instances::register(txn, instance)?;
    if was_forgotten || in_doubt {
        report.interrupts = recover::after_doubt(txn, id, (turn.known_runs)())?;
    }
    let (finished, watched) = pass_over_locked(txn, turn, &mut report)?;
    finish::results(txn, id, &finished)?;
    note_ends(txn, turn.pools, &finished);
    report.chores = turn.chores;
    let chores_are_due = turn.chores.next_time.is_some_and(|time| time <= txn.now);
    if turn.outside == Outside::Changed || chores_are_due || was_forgotten || in_doubt {
        report.chores = chores::step(txn)?;
    }
    txn.has_freed_work |=
        turn.outside == Outside::Changed || turn.last_turn != LastTurn::Committed || was_forgotten;
    // The search below finds whatever has become due so far, so none of it calls for another turn.
    txn.wake = report.chores.next_time;

    let mut pools = turn.pools.to_vec();
    update_agendas(txn, &pools)?;
    report.started = lone::start(txn, id, &mut pools, turn.load)?;
    search::start_due(txn, id, &mut pools, &mut report.started)?;
    report.saturated = pools.iter().any(|pool| pool.free == 0 || pool.agenda.borrow().has_parked());
    let full_since = |pool: &Pool<'_>| (pool.free == 0).then(|| pool.full_since.unwrap_or(txn.now));
    report.full_since = pools.iter().map(full_since).collect();
    report.watch_wake = watch::busy_lanes(txn, id, &watched, turn.pools)?;
    update_agendas(txn, &pools)?;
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

/// The end of a run frees a slot in its queue, and what waited for it is mostly in its own stream.
fn note_ends(txn: &Txn<'_>, pools: &[Pool<'_>], finished: &[Finished<'_>]) {
    for pool in pools {
        let agenda = &mut *pool.agenda.borrow_mut();
        let must_guess = txn.has_freed_work && !agenda.rest().is_zero();
        for Started { run, job, .. } in finished.iter().map(|result| result.started) {
            agenda.unpark(&run.queue);
            for part in Part::ALL.into_iter().filter(|_| must_guess) {
                agenda.bring_forward(&Head {
                    stream: run.stream(job.handler.clone()),
                    part,
                    time: txn.now,
                });
            }
        }
    }
}

/// Tells the agendas what the transaction has done so far, and reads the streams' heads for those that
/// need them and have a worker to use them for.
fn update_agendas(txn: &mut Txn<'_>, pools: &[Pool<'_>]) -> Result<()> {
    let (queued, has_freed_work) =
        (std::mem::take(&mut txn.queued), std::mem::take(&mut txn.has_freed_work));
    let mut heads = None;
    for pool in pools {
        let agenda = &mut *pool.agenda.borrow_mut();
        queued.iter().for_each(|head| agenda.bring_forward(head));
        if has_freed_work {
            agenda.doubt();
        }
        // An injected clock stands still during a rest, so it would never end.
        let is_time = |wait: Duration| wait.is_zero() || txn.settings.time.is_injected();
        if pool.free > 0 && agenda.next_reading().is_some_and(is_time) {
            let found = heads.take().map_or_else(|| txn.tx.heads(), Ok)?;
            match txn.settings.time.is_injected() {
                true => agenda.replace(heads.insert(found)),
                false => agenda.replace_sparing_parked(heads.insert(found), txn.now),
            }
        }
    }
    Ok(())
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
