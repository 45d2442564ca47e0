//! Deletes expired runs and triggers, in small steps.

use super::retention;
use crate::Result;
use crate::store::driver::pruning::Pruned;
use crate::store::rules::txn::Txn;

/// A step of pruning is due after this many runs, and looks at twice as many, so that it keeps up.
const RUNS_PER_STEP: usize = 1024;

/// How often pruning starts over when runs are being added, and when none are.
const BUSY_PRUNE_MS: i64 = 1000;

const IDLE_PRUNE_MS: i64 = 600_000;

/// Where the passes over runs and triggers have got to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Passes {
    /// The places after which they go on, while they last.
    runs_after: Option<i64>,
    triggers_after: Option<i64>,
    began: Option<i64>,
    /// Runs that have ended since the last step.
    new_runs: usize,
    /// Whether the driver may have housekeeping to do.
    untidy: bool,
}

impl Passes {
    /// A whole pass over the runs, and then one over the triggers that it has left with none.
    pub(crate) fn complete() -> [Self; 2] {
        let fresh = Self { untidy: true, ..Self::default() };
        [
            Self { runs_after: Some(Pruned::START), ..fresh },
            Self { triggers_after: Some(Pruned::START), ..fresh },
        ]
    }

    pub(crate) fn add_runs(&mut self, count: usize) {
        self.new_runs += count;
    }

    /// Whether so many runs have ended that pruning cannot wait for the next sweep.
    pub(crate) fn is_behind(&self) -> bool {
        self.new_runs >= RUNS_PER_STEP
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.runs_after.or(self.triggers_after).is_some() || self.untidy
    }

    /// Begins a pass if one is due at this tick of the store's clock.
    pub(crate) fn begin_if_due(mut self, ticks: i64) -> Self {
        let rest = if self.new_runs > 0 { BUSY_PRUNE_MS } else { IDLE_PRUNE_MS };
        if self.is_behind() || self.began.is_none_or(|began| (ticks - began).abs() >= rest) {
            self.runs_after.get_or_insert(Pruned::START);
            (self.began, self.untidy) = (Some(ticks), true);
        }
        self
    }
}

/// One step of each pass that is under way. Returns how many rows it deleted, too.
pub(crate) fn step(txn: &mut Txn<'_>, mut passes: Passes) -> Result<(Passes, usize)> {
    let expiry = retention::expiry(txn)?;
    let limit = 2 * passes.new_runs.max(RUNS_PER_STEP / 2);
    let mut deleted = 0;
    if let Some(after) = passes.runs_after {
        let pruned = txn.tx.prune_runs(expiry, after, limit)?;
        (passes.runs_after, deleted) = (pruned.resume_after, pruned.deleted);
        passes.triggers_after.get_or_insert(Pruned::START);
    }
    // A trigger expires with its last run, so under load this pass goes at the pace of that one.
    let limit = if passes.is_behind() { 2 * deleted } else { limit };
    if let Some(after) = passes.triggers_after.filter(|_| limit > 0) {
        let pruned = txn.tx.prune_triggers(expiry, after, limit)?;
        (passes.triggers_after, deleted) = (pruned.resume_after, deleted + pruned.deleted);
    }
    passes.untidy = passes.untidy && txn.tx.tidy()?;
    passes.new_runs = 0;
    Ok((passes, deleted))
}
