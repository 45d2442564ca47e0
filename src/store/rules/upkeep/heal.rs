//! Frees triggers that are `ACQUIRED`, `BLOCKED` or paused with nothing behind that state.

use crate::Result;
use crate::model::{InstanceInfo, TriggerState};
use crate::store::driver::follow_ups::{FollowUp, FollowUpKind, Reach};
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::{Budget, TIME_PER_STEP};
use crate::store::rules::catalog::{follow_ups, reconcile};
use crate::store::rules::txn::Txn;

/// The states that something else must end.
const STALLED: [TriggerState; 3] =
    [TriggerState::Acquired, TriggerState::Blocked, TriggerState::PausedBlocked];
/// The most rows of one state that a sweep looks at.
const HEAL_AT_ONCE: usize = 256;
/// A live instance that has not fired what it acquired by this long after its time is frozen.
const ACQUISITION_LAPSES_MS: i64 = 1000;

/// The id of the last row that has been looked at.
#[derive(Clone, Copy, Default)]
pub(crate) struct Healing {
    /// For each of the `STALLED` states.
    stalled: [i64; STALLED.len()],
    paused: i64,
}

/// Looks at the next few rows in each of those states.
pub(crate) fn stuck_states(
    txn: &mut Txn<'_>,
    mut healed_to: Healing,
    alive: &[InstanceInfo],
) -> Result<Healing> {
    for (state, after) in STALLED.into_iter().zip(&mut healed_to.stalled) {
        let (mut budget, mut seen) = (Budget::new(), 0);
        while let Some(limit) = budget.next_step().filter(|_| seen < HEAL_AT_ONCE) {
            let mut rows =
                txn.tx.triggers(PickTriggers::InState { state, after: *after, limit })?;
            budget.spend(rows.iter().map(TriggerRow::bytes));
            seen += rows.len();
            // Whoever moves an injected clock counts on a sweep doing the same on a slow machine.
            if txn.settings.time.is_injected() {
                budget = Budget::new();
            }
            let goes_on_after = rows.get(limit - 1).map(|row| row.id);
            rows.retain(|row| {
                let owned = alive.iter().any(|instance| row.owner.as_ref() == Some(&instance.id));
                let in_time = row.next.is_some_and(|next| next > txn.now - ACQUISITION_LAPSES_MS);
                !(state == TriggerState::Acquired && owned && in_time)
            });
            reconcile::in_memory(txn, &mut rows)?;
            reconcile::save(
                txn,
                &rows.iter().filter(|row| row.state != state).collect::<Vec<_>>(),
            )?;
            *after = goes_on_after.unwrap_or(FollowUp::START);
            if goes_on_after.is_none() {
                break;
            }
        }
    }
    // On PostgreSQL a row can inherit a pause just as another transaction lifts it.
    let walk = FollowUp {
        after: healed_to.paused,
        ..FollowUp::new(FollowUpKind::UncoveredTriggers, txn.now)
    };
    let stretch = txn.tx.walk(&walk, txn.now, Reach { rows: HEAL_AT_ONCE, time: TIME_PER_STEP })?;
    let ids = &stretch.ids[..stretch.ids.len().min(Budget::new().next_step().unwrap_or(1))];
    follow_ups::visit(txn, &walk, ids)?;
    healed_to.paused = stretch.goes_on_after.unwrap_or(FollowUp::START);
    Ok(healed_to)
}
