//! How much history is kept. The setting lives in the store, so that a scheduler which was given
//! none never prunes what another program wants to keep.

use crate::Result;
use crate::store::driver::pruning::Expiry;
use crate::store::rules::txn::{Retention, Txn};

const KEEP_MS: &str = "keep history_ms";

const KEEP_RUNS: &str = "keep runs";

const DEFAULT_MS: i64 = 30 * 86_400_000;

const DEFAULT_RUNS: i64 = 1_000_000;

/// The runs of this many of a trigger's latest firings stay, whatever their age.
const KEEP_FIRINGS: i64 = 5;

/// Stores the settings that this handle was given, if any.
pub(crate) fn store(txn: &mut Txn<'_>) -> Result<()> {
    let Retention { millis, runs } = txn.settings.retention;
    for (name, given) in [(KEEP_MS, millis), (KEEP_RUNS, runs)] {
        given.iter().try_for_each(|value| txn.tx.put_note(name, &value.to_string()))?;
    }
    Ok(())
}

pub(crate) fn expiry(txn: &mut Txn<'_>) -> Result<Expiry> {
    // A setting that cannot be read keeps everything.
    let mut stored = |name, default| -> Result<i64> {
        Ok(txn.tx.note(name)?.map_or(default, |text| text.parse().unwrap_or(i64::MAX)))
    };
    let (millis, keep_runs) = (stored(KEEP_MS, DEFAULT_MS)?, stored(KEEP_RUNS, DEFAULT_RUNS)?);
    Ok(Expiry { before: txn.now.saturating_sub(millis), keep_runs, keep_firings: KEEP_FIRINGS })
}
