//! Marks the triggers that are about to be due as `ACQUIRED`, and finds the time of the next turn.

use super::request::{Acquisitions, Pool, Report};
use crate::Result;
use crate::clock::millis;
use crate::model::TriggerState;
use crate::model::plan::Edit;
use crate::store::driver::stream::Part;
use crate::store::driver::streams::Wanted;
use crate::store::driver::triggers::PickTriggers;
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
        rows.retain(|row| !open().any(|pool| pool.runs(row)));
        txn.tx.set_states(
            &rows.iter().map(|row| (row.id, TriggerState::Waiting)).collect::<Vec<_>>(),
            None,
        )?;
    }
    let until = txn.now + ACQUIRE_AHEAD_MS;
    for pool in open() {
        let agenda = pool.agenda.borrow();
        let next = agenda.next_time(txn.now);
        let reading = agenda.next_reading().map(|wait| txn.now + millis(wait));
        next.into_iter().chain(reading).for_each(|time| txn.wake_by(time));
        if had_acquired && (next.is_some_and(|next| next <= until) || agenda.has_parked()) {
            report.acquisitions = Acquisitions::Possible;
        }
        let limit = pool.free.min(ACQUIRE_AT_ONCE);
        let (soon, later): (Vec<_>, Vec<_>) = agenda
            .coming_triggers(limit)
            .filter(|&(time, _)| time > txn.now)
            .partition(|&(time, _)| time <= until);
        if soon.is_empty() {
            report.acquire_at = report
                .acquire_at
                .into_iter()
                .chain(later.first().map(|(time, _)| time - ACQUIRE_AHEAD_MS))
                .min();
            continue;
        }
        let limit = limit.div_ceil(soon.len());
        let wanted: Vec<_> = soon
            .iter()
            .map(|&(_, stream)| Wanted { stream, part: Part::Triggers, limit })
            .collect();
        let rows = txn.tx.due_triggers(instance, &wanted, until)?.into_iter().flatten();
        let fresh = rows.filter(|row| row.state == TriggerState::Waiting && row.edit == Edit::None);
        txn.tx.set_states(
            &fresh.map(|row| (row.id, TriggerState::Acquired)).collect::<Vec<_>>(),
            Some(instance),
        )?;
        report.acquisitions = Acquisitions::Possible;
    }
    Ok(())
}
