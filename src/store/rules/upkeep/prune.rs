//! Paces pruning: when a step is due, and how its budget is shared among the walks.

use super::prune_runs::Share;
use super::trusted_time::{LEAP_MS, TrustedTime};
use super::walk::{Progress, Walk};
use super::{prune_runs, prune_triggers, retention, trusted_time};
use crate::Result;
use crate::store::rules::budget::{Budget, IDS_PER_STEP};
use crate::store::rules::txn::Txn;

/// How often pruning looks for work when runs are being added, and when none are.
const BUSY_PRUNE_MS: u64 = 1000;

const IDLE_PRUNE_MS: u64 = 600_000;

#[derive(Clone, Copy)]
enum Chore {
    ExpiredRuns,
    Surplus(Share),
    ExpiredTriggers,
}

/// In this order, since each may change what the next has to do.
const CHORES: [Chore; 4] = [
    Chore::ExpiredRuns,
    Chore::Surplus(Share::Others),
    Chore::Surplus(Share::Failures),
    Chore::ExpiredTriggers,
];

/// Who is pruning.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Pruner {
    /// It doubts a clock that has leapt, and lets no chore wait for another.
    #[default]
    Scheduler,
    /// Someone who has asked for it. The clock is believed, and each chore is done once, in order.
    Caller,
}

/// Where pruning has got to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Passes {
    pruner: Pruner,
    /// One for each of `CHORES`.
    walks: [Walk; CHORES.len()],
    trusted: Option<TrustedTime>,
    /// How many runs have been added to the history.
    runs: u64,
    /// When the walks were last woken.
    woken: Option<Progress>,
    /// Whether the driver may have housekeeping to do.
    untidy: bool,
}

impl Passes {
    /// One whole pass, for a caller who has asked for it.
    pub(crate) fn complete() -> Self {
        Self { pruner: Pruner::Caller, untidy: true, ..Self::default() }
    }

    pub(crate) fn add_runs(&mut self, count: usize) {
        self.runs += count as u64;
    }

    fn new_runs(&self) -> u64 {
        self.runs - self.woken.map_or(0, |woken| woken.runs)
    }

    /// Whether there is so much to prune that it cannot wait for the next sweep.
    pub(crate) fn is_behind(&self) -> bool {
        self.new_runs() >= IDS_PER_STEP as u64 || (self.woken.is_some() && self.is_under_way())
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.untidy || self.walks.iter().any(|walk| !walk.has_caught_up)
    }

    /// Wakes the walks if that is due at this tick of the store's clock.
    pub(crate) fn begin_if_due(mut self, ticks: i64) -> Self {
        let rest = if self.new_runs() > 0 { BUSY_PRUNE_MS } else { IDLE_PRUNE_MS };
        if self.new_runs() >= IDS_PER_STEP as u64
            || self.woken.is_none_or(|woken| ticks.abs_diff(woken.ticks) >= rest)
        {
            let now = Progress { ticks, runs: self.runs };
            self.walks.iter_mut().for_each(|walk| walk.wake(now));
            (self.woken, self.untidy) = (Some(now), true);
        }
        self
    }
}

/// Prunes for one budget. Returns how many runs and triggers it deleted, too.
pub(crate) fn step(txn: &mut Txn<'_>, mut passes: Passes) -> Result<(Passes, usize)> {
    let mut budget = Budget::new();
    // The time runs from the first step.
    budget.next_step();
    let trusted = match passes.pruner {
        Pruner::Scheduler => trusted_time::advance(txn, passes.trusted)?,
        Pruner::Caller => TrustedTime::at(txn.now),
    };
    passes.trusted = Some(trusted);
    if !trusted.is_ahead_of(txn.now) {
        bring_back_future_counts(txn)?;
    }
    let limits = retention::limits(txn, trusted.surely(txn.now))?;
    let mut deleted = 0;
    let mut earlier_is_under_way = false;
    for (chore, walk) in CHORES.into_iter().zip(&mut passes.walks) {
        if earlier_is_under_way && passes.pruner == Pruner::Caller {
            break;
        }
        // Each walk gets one stretch, whatever the others have spent, so that none is starved.
        while !walk.has_caught_up {
            deleted += match chore {
                Chore::ExpiredRuns => prune_runs::expired(txn, walk, limits, &mut budget),
                Chore::Surplus(share) => prune_runs::surplus(txn, walk, share, limits, &mut budget),
                Chore::ExpiredTriggers => prune_triggers::expired(txn, walk, limits, &mut budget),
            }?;
            if budget.next_step().is_none() {
                break;
            }
        }
        earlier_is_under_way |= !walk.has_caught_up;
    }
    // Runs that are still to go may leave more triggers with none.
    let [.., triggers] = &mut passes.walks;
    triggers.has_caught_up &= !earlier_is_under_way;
    while passes.untidy {
        let changes = txn.tx.prune_changes(limits.before, limits.runs, IDS_PER_STEP)?;
        passes.untidy = txn.tx.tidy()? || changes == IDS_PER_STEP;
        if budget.next_step().is_none() {
            break;
        }
    }
    Ok((passes, deleted))
}

/// Counts runs that a wrong clock has put in a future hour as having ended now.
fn bring_back_future_counts(txn: &mut Txn<'_>) -> Result<()> {
    let future = txn.now.saturating_add(LEAP_MS);
    if !txn.tx.counts(future)?.is_empty() {
        for count in txn.tx.take_counts(future)? {
            txn.count_runs(txn.now, count.outcome, count.runs);
        }
    }
    Ok(())
}
