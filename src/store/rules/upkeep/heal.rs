//! Frees triggers that are `ACQUIRED` or `BLOCKED` with nothing behind that state.

use crate::Result;
use crate::model::TriggerState;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::catalog::reconcile;
use crate::store::rules::txn::Txn;

/// The states that something else must end.
const STALLED: [TriggerState; 3] =
    [TriggerState::Acquired, TriggerState::Blocked, TriggerState::PausedBlocked];

const HEAL_AT_ONCE: usize = 256;

/// A live instance that has not fired what it acquired by this long after its time is frozen.
const ACQUISITION_LAPSES_MS: i64 = 1000;

/// For each of the `STALLED` states, the id of the last row that has been looked at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Healing([i64; STALLED.len()]);

/// Looks at the next few acquired and blocked rows, and frees those with nothing behind them.
pub(crate) fn stuck_states(
    txn: &mut Txn<'_>,
    mut healed_to: Healing,
    alive: &[String],
) -> Result<Healing> {
    for (state, after) in STALLED.into_iter().zip(&mut healed_to.0) {
        let mut rows =
            txn.tx.triggers(PickTriggers::InState { state, after: *after, limit: HEAL_AT_ONCE })?;
        *after = rows.get(HEAL_AT_ONCE - 1).map_or(0, |row| row.id);
        rows.retain(|row| {
            let owned = row.owner.as_ref().is_some_and(|owner| alive.contains(owner));
            let in_time = row.next.is_some_and(|next| next > txn.now - ACQUISITION_LAPSES_MS);
            !(state == TriggerState::Acquired && owned && in_time)
        });
        reconcile::in_memory(txn, &mut rows)?;
        reconcile::save(txn, &rows.iter().filter(|row| row.state != state).collect::<Vec<_>>())?;
    }
    Ok(healed_to)
}
