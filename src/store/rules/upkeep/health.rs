//! Judges whether the work that is due is being done.

use super::instances;
use crate::Result;
use crate::clock::instant;
use crate::model::{Health, HealthProblem, ProblemKind, TriggerState};
use crate::store::driver::health::{CensusTimes, Demand};
use crate::store::rules::catalog::pauses;
use crate::store::rules::dispatch::quotas;
use crate::store::rules::txn::Txn;

/// How often a scheduler records that it is working.
const PROGRESS_EVERY_MS: u64 = 5000;

/// One that has not done so for this long is frozen, or its turns fail.
const STALLED_AFTER_MS: u64 = 30_000;

/// A trigger that fired in the future is among those whose next time is farthest off, so only this
/// many of each stream's are read.
const FARTHEST_TRIGGERS: i64 = 2000;

/// Whether a scheduler should record its progress, if it last did so at this time.
pub(crate) fn progress_is_due(last: Option<i64>, now: i64) -> bool {
    last.is_none_or(|last| now.abs_diff(last) >= PROGRESS_EVERY_MS)
}

/// All of a snapshot but `last_error`, which the store does not hold.
pub(crate) fn snapshot(txn: &mut Txn<'_>) -> Result<Health> {
    let (now, threshold) = (txn.now, txn.settings.misfire_threshold);
    let future_after = now.saturating_add(threshold);
    // A run that ended in the future shows that the clock has been wrong, and then every trigger is read.
    let clock_was_wrong = txn.tx.last_finish_time()? > Some(future_after);
    let census = txn.tx.census(CensusTimes {
        now,
        overdue_before: now.saturating_sub(threshold),
        future_after,
        farthest: if clock_was_wrong { i64::MAX } else { FARTHEST_TRIGGERS },
    })?;
    let instances = instances::alive(txn)?;
    let mut stalled = txn.tx.progress_times()?;
    stalled.retain(|(id, time)| {
        now.abs_diff(*time) > STALLED_AFTER_MS && instances.iter().any(|one| one.id == *id)
    });
    let stalled: Vec<String> = stalled.into_iter().map(|(id, _)| id).collect();

    let able = |demand: &Demand| {
        let handler = demand.handler.clone();
        instances.iter().filter(move |one| one.has_handler(&handler))
    };
    let demands = || census.demands.iter().filter(|demand| !demand.handler.is_empty());
    let unhandled = || demands().filter(|demand| able(demand).next().is_none());
    let missing_handlers = in_order(unhandled().map(|demand| &*demand.handler));
    // With no scheduler at all every handler is missing, which would say nothing more.
    let wanted = unhandled().filter(|demand| demand.due > 0 && !instances.is_empty());
    let wanted = in_order(wanted.map(|demand| &*demand.handler));
    let unserved = demands().filter(|demand| {
        demand.due > 0
            && able(demand).next().is_some()
            && !able(demand).any(|one| one.takes_queue(&demand.queue))
    });
    let unserved = in_order(unserved.map(|demand| &*demand.queue));

    // A backlog behind a limit is what the limit is for.
    let late = census.demands.iter().filter(|one| one.overdue_triggers + one.overdue_runs > 0);
    quotas::load(txn, "", late.clone().map(|demand| &demand.queue))?;
    let late: Vec<_> =
        late.filter(|demand| !quotas::is_limited_and_moving(txn, &demand.queue)).collect();
    let overdue = late.iter().map(|demand| demand.overdue_triggers).sum();
    let overdue_runs = late.iter().map(|demand| demand.overdue_runs).sum();
    let fired_in_future = census.demands.iter().map(|demand| demand.fired_in_future).sum();
    let in_state = |state| census.triggers.get(&state).copied().unwrap_or(0);
    let problems = [
        HealthProblem::counted(ProblemKind::NoScheduler, instances.is_empty().into()),
        HealthProblem::named(ProblemKind::StalledInstances, &stalled),
        HealthProblem::named(ProblemKind::MissingHandlers, &wanted),
        HealthProblem::named(ProblemKind::UnservedQueues, &unserved),
        HealthProblem::counted(ProblemKind::TriggersInError, in_state(TriggerState::Error)),
        HealthProblem::counted(ProblemKind::OverdueTriggers, overdue),
        HealthProblem::counted(ProblemKind::OverdueRuns, overdue_runs),
        HealthProblem::counted(ProblemKind::WaitingEdits, census.waiting_edits),
        HealthProblem::counted(ProblemKind::Stuck, census.stuck),
        HealthProblem::counted(ProblemKind::FiredInFuture, fired_in_future),
        HealthProblem::counted(ProblemKind::NoRoom, census.without_room),
    ];
    Ok(Health {
        time: instant(now),
        problems: problems.into_iter().flatten().collect(),
        triggers: TriggerState::ALL.iter().map(|&state| (state, in_state(state))).collect(),
        overdue,
        pending_runs: census.pending_runs,
        running_runs: census.running_runs,
        instances,
        missing_handlers,
        pauses: pauses::standing_scopes(txn)?,
        last_error: None,
    })
}

/// Gives each name once.
fn in_order<'n>(names: impl Iterator<Item = &'n str>) -> Vec<String> {
    let mut names: Vec<String> = names.map(str::to_owned).collect();
    names.sort_unstable();
    names.dedup();
    names
}
