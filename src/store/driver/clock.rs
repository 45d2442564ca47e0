//! The latest time at which the store was written, by which a clock that has been set back is noticed.

use super::portable::{Portable, args};
use crate::Result;

/// Statements on that time.
pub(crate) trait LatestTime {
    fn latest_time(&mut self) -> Result<i64>;

    /// Moves it forward. If another transaction is doing so, that is good enough.
    fn raise_latest_time(&mut self, now: i64) -> Result<()>;

    /// Moves it back.
    fn reset_latest_time(&mut self, now: i64) -> Result<()>;

    /// Makes a pending run wait as long from `now` as it was to wait from when it was queued.
    fn requeue_from(&mut self, run: i64, now: i64) -> Result<()>;
}

impl<T: Portable> LatestTime for T {
    fn latest_time(&mut self) -> Result<i64> {
        Ok(self.select_int("SELECT latest_time FROM quartzite_clock", &[])?.unwrap_or_default())
    }

    fn raise_latest_time(&mut self, now: i64) -> Result<()> {
        let sql = "UPDATE quartzite_clock SET latest_time = $1
                   WHERE latest_time < $1 AND EXISTS (SELECT 1 FROM quartzite_clock /*SKIP LOCKED*/)";
        self.submit(sql, args![now])
    }

    fn reset_latest_time(&mut self, now: i64) -> Result<()> {
        self.announce();
        self.submit("UPDATE quartzite_clock SET latest_time = $1", args![now])
    }

    fn requeue_from(&mut self, run: i64, now: i64) -> Result<()> {
        let sql = "UPDATE quartzite_pending_runs
                   SET due_time = CASE WHEN due_time > queued_time THEN due_time - queued_time + $2
                                       WHEN due_time > $2 THEN $2 ELSE due_time END, queued_time = $2
                   WHERE run_id = $1";
        self.submit(sql, args![run, now])
    }
}
