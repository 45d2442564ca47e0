//! Deleting what has expired.

use crate::Result;

/// What is old enough to prune.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expiry {
    /// Runs that ended before this time.
    pub before: i64,
    /// Runs that are not among this many newest.
    pub keep_runs: i64,
    /// But not the runs of this many latest firings of a trigger, unless it is `COMPLETE` and was
    /// not declared.
    pub keep_firings: i64,
}

/// What one step of pruning did.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pruned {
    pub deleted: usize,
    /// The place to go on from; none at the end, or where the rows are too young.
    pub resume_after: Option<i64>,
}

impl Pruned {
    /// The place after which a pass begins.
    pub(crate) const START: i64 = i64::MIN;

    /// From up to `limit` ids, each with whether it has expired: those to delete, and the result.
    pub(super) fn sift(rows: Vec<(i64, bool)>, limit: usize) -> (Vec<i64>, Self) {
        let resume_after = rows.last().filter(|_| rows.len() == limit).map(|&(id, _)| id);
        let ids: Vec<i64> =
            rows.into_iter().filter_map(|(id, expired)| expired.then_some(id)).collect();
        let deleted = ids.len();
        (ids, Self { deleted, resume_after })
    }
}

/// Statements that prune.
pub(crate) trait Pruning {
    /// Looks at `limit` finished runs after the id `after` and deletes the expired ones.
    fn prune_runs(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned>;

    /// Likewise for `COMPLETE` triggers that were not declared: those whose last run has been
    /// pruned, and those that never fired and started before the expiry time. The order is the
    /// driver's.
    fn prune_triggers(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned>;

    /// One small step of whatever housekeeping the driver needs. True if there is more to do.
    fn tidy(&mut self) -> Result<bool>;
}
