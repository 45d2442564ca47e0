//! How much history is kept. The setting lives in the store, so that a scheduler which was given
//! none never prunes what another program wants to keep.

use super::trusted_time;
use crate::Result;
use crate::model::Outcome;
use crate::store::driver::pruning::{FinishedRun, HistorySize};
use crate::store::rules::txn::{Retention, Txn};

const KEEP_MS: &str = "keep history_ms";

const KEEP_RUNS: &str = "keep runs";

const KEEP_BYTES: &str = "keep bytes";

const DEFAULT_MS: i64 = 30 * 86_400_000;

const DEFAULT_RUNS: i64 = 1_000_000;

const DEFAULT_BYTES: i64 = 1_000_000_000;

/// The runs of this many of a trigger's latest firings stay, whatever their age.
const KEEP_FIRINGS: i64 = 5;

/// The settings that are in force, at one moment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// Runs that ended before this time are old.
    pub before: i64,
    pub runs: i64,
    bytes: i64,
}

impl Limits {
    /// Whether a run stays because it is among its trigger's latest. A stretch of skipped times
    /// counts only while it is young, or is the very latest.
    pub(super) fn protects(&self, run: &FinishedRun) -> bool {
        run.later_firings.is_some_and(|later| later < KEEP_FIRINGS)
            && (run.outcome != Outcome::Skipped || run.finished >= self.before || run.is_last_run)
    }

    /// How much must go from a history of this size. Failures push other runs out, but leave them a
    /// quarter of the bytes, or one job that keeps failing would erase every success as it ends.
    pub(super) fn surplus(&self, size: HistorySize) -> HistorySize {
        let for_others = self.bytes.saturating_sub(size.failure_bytes).max(self.bytes / 4);
        let for_failures = self.bytes.saturating_sub(size.other_bytes.min(for_others));
        HistorySize {
            failures: size.failures.saturating_sub(self.runs).max(0),
            failure_bytes: size.failure_bytes.saturating_sub(for_failures).max(0),
            other_bytes: size.other_bytes.saturating_sub(for_others).max(0),
        }
    }
}

/// Stores the settings that this handle was given, if any.
pub(crate) fn store(txn: &mut Txn<'_>) -> Result<()> {
    let Retention { millis, runs, bytes } = txn.settings.retention;
    for (name, given) in [(KEEP_MS, millis), (KEEP_RUNS, runs), (KEEP_BYTES, bytes)] {
        given.iter().try_for_each(|value| txn.tx.put_note(name, &value.to_string()))?;
    }
    trusted_time::begin(txn)
}

/// The limits, with ages counted back from `now`.
pub(super) fn limits(txn: &mut Txn<'_>, now: i64) -> Result<Limits> {
    // A setting that cannot be read keeps everything.
    let mut stored = |name, default| -> Result<i64> {
        Ok(txn.tx.note(name)?.map_or(default, |text| text.parse().unwrap_or(i64::MAX)))
    };
    Ok(Limits {
        before: now.saturating_sub(stored(KEEP_MS, DEFAULT_MS)?),
        runs: stored(KEEP_RUNS, DEFAULT_RUNS)?,
        bytes: stored(KEEP_BYTES, DEFAULT_BYTES)?,
    })
}
