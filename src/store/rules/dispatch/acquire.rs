//! Marks the triggers that are about to be due as `ACQUIRED`, and finds the time of the next turn.

use super::request::{Acquisitions, Pool, Report};
use crate::Result;
use crate::model::TriggerState;
use crate::model::plan::Edit;
use crate::store::driver::pending::WaitReason;
use crate::store::driver::triggers::{Claimant, PickTriggers};
use crate::store::rules::txn::Txn;

/// A trigger is acquired at most this long before it is due.
const ACQUIRE_AHEAD_MS: i64 = 50;

/// Acquiring changes no fire time, so a turn spends little on it.
const ACQUIRE_AT_ONCE: usize = 16;

/// Acquires what is about to be due for the workers that are still free, releases what no
/// worker is left for, and sets the time of the next turn.
pub(crate) fn ahead(
    txn: &mut Txn<'_>,
    instance: &str,
    pools: &[Pool<'_>],
    before: Acquisitions,
    report: &mut Report,
) -> Result<()> {
    let open = || pools.iter().filter(|pool| pool.free > 0);
    let had_acquired = before == Acquisitions::Possible;
    if had_acquired && (pools.is_empty() || open().count() < pools.len()) {
        let mut rows = txn.tx.triggers(PickTriggers::AcquiredBy(instance))?;
        rows.retain(|row| {
            !open().any(|pool| Claimant { instance, handlers: pool.handlers }.may_fire(row))
        });
        txn.tx.set_states(
            &rows.iter().map(|row| (row.id, TriggerState::Waiting)).collect::<Vec<_>>(),
            None,
        )?;
    }
    for pool in open() {
        let claimant = Claimant { instance, handlers: pool.handlers };
        if let Some(due) = txn.tx.next_due_time(WaitReason::None, pool.handlers)? {
            txn.wake_by(due);
        }
        let Some(next) = txn.tx.next_fire_time(claimant, txn.now)? else { continue };
        let until = txn.now + ACQUIRE_AHEAD_MS;
        txn.wake_by(next);
        if next > until {
            report.acquire_at =
                report.acquire_at.into_iter().chain([next - ACQUIRE_AHEAD_MS]).min();
        }
        if had_acquired && next <= until {
            report.acquisitions = Acquisitions::Possible;
        }
        if (txn.now + 1..=until).contains(&next) {
            let limit = pool.free.min(ACQUIRE_AT_ONCE);
            let rows = txn.tx.triggers(PickTriggers::Due { claimant, until, limit })?;
            let fresh = rows
                .iter()
                .filter(|row| row.state == TriggerState::Waiting && row.edit == Edit::None);
            let states: Vec<_> = fresh.map(|row| (row.id, TriggerState::Acquired)).collect();
            txn.tx.set_states(&states, Some(instance))?;
            report.acquisitions = Acquisitions::Possible;
        }
    }
    Ok(())
}
