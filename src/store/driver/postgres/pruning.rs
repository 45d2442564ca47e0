//! Deletes what has expired.

use super::connection::link::Params;
use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::bulk::Bulk as _;
use crate::store::driver::pruning::{Expiry, Pruned, Pruning};
use crate::store::driver::triggers::Triggers as _;

/// A run that ended long after its neighbours must not hide them, so a few are looked at.
const EXPIRED_RUNS: &str = "
    SELECT run_id, (run_id <= $2 OR finished_time < $1) AND NOT coalesce(
               (SELECT ordinal > firings - $5 AND (trigger_state <> 'COMPLETE' OR declared IS NOT NULL)
                       AND (outcome <> 'SKIPPED' OR finished_time >= $1 OR run_id = last_run)
                FROM quartzite_triggers t WHERE t.trigger_id = r.trigger_id), false)
    FROM quartzite_finished_runs r
    WHERE run_id > $3 AND EXISTS (
        SELECT 1 FROM (SELECT run_id, finished_time FROM quartzite_finished_runs WHERE run_id > $3 ORDER BY run_id LIMIT 64) head
        WHERE run_id <= $2 OR finished_time < $1)
    ORDER BY run_id LIMIT $4";

const EXPIRED_TRIGGERS: &str = "
    SELECT trigger_id, declared IS NULL AND edit IS NULL AND CASE WHEN last_run IS NULL THEN start_time < $1
               ELSE (SELECT true FROM quartzite_finished_runs WHERE run_id = last_run) IS NULL END
    FROM quartzite_triggers
    WHERE trigger_state <> 'WAITING' AND (trigger_state, trigger_id) > ('COMPLETE', $2) AND trigger_state <= 'COMPLETE'
    ORDER BY trigger_state, trigger_id LIMIT $3";

impl Pruning for PgTx<'_> {
    fn prune_runs(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        let floor = self.highest_ids()?.run.saturating_sub(expiry.keep_runs);
        let params: Params<'_> =
            &[&expiry.before, &floor, &after, &(limit as i64), &expiry.keep_firings];
        let (ids, pruned) = Pruned::sift(
            self.rows(EXPIRED_RUNS, params, |mut cells| (cells.int(), cells.flag()))?,
            limit,
        );
        // Other instances prune too, and are not waited for.
        let sql = "DELETE FROM quartzite_finished_runs
                   WHERE ctid = ANY (ARRAY(SELECT ctid FROM quartzite_finished_runs WHERE run_id = ANY ($1) /*SKIP LOCKED*/))";
        self.send_for(&ids, sql, &[&ids])?;
        Ok(pruned)
    }

    fn prune_triggers(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        let rows = self.rows(
            EXPIRED_TRIGGERS,
            &[&expiry.before, &after, &(limit as i64)],
            |mut cells| (cells.int(), cells.flag()),
        )?;
        let (ids, pruned) = Pruned::sift(rows, limit);
        // Someone may have revived one since it was read.
        let sql =
            "SELECT trigger_id, trigger_state = 'COMPLETE' AND edit IS NULL AND declared IS NULL
                   FROM quartzite_triggers WHERE trigger_id = ANY ($1) /*SKIP LOCKED*/";
        let (ids, _) = Pruned::sift(
            self.rows_for(&ids, sql, &[&ids], |mut cells| (cells.int(), cells.flag()))?,
            limit,
        );
        self.delete_triggers(&ids)?;
        Ok(pruned)
    }

    fn tidy(&mut self) -> Result<bool> {
        Ok(false)
    }
}
