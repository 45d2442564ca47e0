//! Notices that next times were computed with a wrong clock, or with other rules for the zones.

use crate::Result;
use crate::clock::instant;
use crate::model::plan;
use crate::schedule::Zone;
use crate::store::driver::follow_ups::{FollowUp, FollowUpKind};
use crate::store::rules::txn::Txn;

const ZONE_RULES: &str = "zone rules";

/// Raises the store's latest time in a transaction that writes anyway, about once a minute. `last` is
/// when the handle last did so. Returns the time if it has.
pub(crate) fn note_write(txn: &mut Txn<'_>, last: Option<i64>) -> Result<Option<i64>> {
    const EVERY_MS: u64 = 60_000;
    if !txn.tx.has_written() || last.is_some_and(|last| last.abs_diff(txn.now) < EVERY_MS) {
        return Ok(None);
    }
    txn.tx.raise_latest_time(txn.now).map(|()| Some(txn.now))
}

/// As in Vixie cron, a clock that has gone back by more than three hours has been corrected, and
/// nothing waits for it to catch up.
pub(crate) fn notice_correction(txn: &mut Txn<'_>) -> Result<()> {
    let latest = txn.tx.latest_time()?;
    if latest.saturating_sub(txn.now) > plan::CORRECTION_MS {
        txn.tx.reset_latest_time(txn.now)?;
        for kind in [FollowUpKind::ClockTriggers, FollowUpKind::ClockRuns] {
            txn.tx.insert_follow_up(&FollowUp::new(kind, txn.now))?;
        }
        tracing::warn!(from = %instant(latest), to = %instant(txn.now), "the clock has been set back; planning triggers again from now");
    }
    Ok(())
}

/// Only the oldest instance calls this. In a rolling deploy the triggers are thus planned again once,
/// when the last instance with the old rules has gone.
pub(crate) fn notice_zone_rules(txn: &mut Txn<'_>) -> Result<()> {
    let (stored, own) = (txn.tx.note(ZONE_RULES)?, Zone::rules_version());
    if stored.as_deref() != Some(own) {
        txn.tx.put_note(ZONE_RULES, own)?;
        txn.tx.insert_follow_up(&FollowUp::new(FollowUpKind::Zones, txn.now))?;
        if let Some(stored) = stored {
            tracing::info!(
                from = stored,
                to = own,
                "the time zone rules have changed; checking every next time"
            );
        }
    }
    Ok(())
}
