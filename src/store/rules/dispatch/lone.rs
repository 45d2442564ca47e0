//! Runs that have been lost so often that they may be what kills their process. The last recovery of
//! such a run has its instance to itself.

use super::request::{Load, Pool};
use super::{due_runs, quotas};
use crate::Result;
use crate::store::driver::pending::PickPending;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;

/// While one waits, an instance takes no work for the last part of each period, to give its other runs
/// a chance to end.
const DRAIN_PERIOD_MS: i64 = 60_000;
const DRAIN_MS: i64 = 5_000;

/// Starts one if the instance is idle. If it has, or the instance is draining, no worker is left free.
pub(super) fn start(
    txn: &mut Txn<'_>,
    instance: &str,
    pools: &mut [Pool<'_>],
    load: Load,
) -> Result<Vec<Started>> {
    let (mut started, mut closed) = (Vec::new(), false);
    for pool in pools.iter().filter(|pool| pool.free > 0) {
        let agenda = &mut *pool.agenda.borrow_mut();
        if closed || !agenda.may_have_lone_runs {
            continue;
        }
        let mut waiting = txn.tx.pending(PickPending::Lone)?;
        waiting.retain(|row| agenda.takes(&row.handler, &row.run.queue));
        let Some(due) = waiting.first().map(|row| row.run.due) else {
            agenda.may_have_lone_runs = false;
            continue;
        };
        if load == Load::Idle {
            let queues: Vec<_> = waiting.iter().map(|row| row.run.queue.clone()).collect();
            started = due_runs::claim(txn, waiting, instance, 1)?;
            closed = !started.is_empty();
            let reopening = queues.iter().filter(|queue| !closed && quotas::left(txn, queue) == 0);
            reopening
                .filter_map(|queue| quotas::reopens_at(txn, queue))
                .min()
                .into_iter()
                .for_each(|time| txn.wake_by(time));
        } else {
            let left = DRAIN_PERIOD_MS - txn.now.saturating_sub(due).rem_euclid(DRAIN_PERIOD_MS);
            closed = left <= DRAIN_MS;
            txn.wake_by(txn.now + if closed { left } else { left - DRAIN_MS });
        }
    }
    if closed {
        pools.iter_mut().for_each(|pool| pool.free = 0);
    }
    Ok(started)
}
