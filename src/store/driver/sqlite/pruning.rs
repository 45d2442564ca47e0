//! Deletes what has expired.

use super::connection::tx::SqliteTx;
use super::indexes::finishing_order;
use super::notes::counter;
use super::runs::highest_run_id;
use super::segments::{SEGMENT, bounds, index_next_segment, index_segment};
use crate::Result;
use crate::store::driver::notes::Notes as _;
use crate::store::driver::pruning::{Expiry, Pruned, Pruning};
use crate::store::driver::triggers::Triggers as _;

/// A segment that pruning has thinned to fewer runs than this is indexed afresh.
const SPARSE: i64 = SEGMENT / 8;

/// Whether the run `r` has expired, by age `?1` or by id `?2`.
macro_rules! expired {
    () => {
        "(r.run_id <= ?2 OR r.finished_time < ?1)"
    };
}

impl Pruning for SqliteTx<'_> {
    fn prune_runs(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        let floor = highest_run_id(self)?.saturating_sub(expiry.keep_runs);
        // A run that ended long after its neighbours must not hide them, so a few are looked at.
        let sql = concat!(
            "SELECT 1 FROM (SELECT run_id, finished_time FROM quartzite_finished_runs WHERE run_id > ?3 LIMIT 64) r WHERE ",
            expired!()
        );
        if !self.exists(sql, [expiry.before, floor, after])? {
            return Ok(Pruned::default());
        }
        let sql = concat!(
            "SELECT r.run_id, ",
            expired!(),
            " AND NOT EXISTS (SELECT 1 FROM quartzite_triggers t
                              WHERE t.trigger_id = r.trigger_id AND r.ordinal > t.firings - ?5
                                AND (t.trigger_state <> 'COMPLETE' OR t.declared IS NOT NULL)
                                AND (r.outcome <> 'SKIPPED' OR r.finished_time >= ?1 OR r.run_id = t.last_run))
             FROM quartzite_finished_runs r WHERE r.run_id > ?3 ORDER BY r.run_id LIMIT ?4"
        );
        let params = [expiry.before, floor, after, limit as i64, expiry.keep_firings];
        let (ids, pruned) =
            Pruned::sift(self.rows(sql, params, |mut cells| (cells.int(), cells.flag()))?, limit);
        if let Some(&highest) = ids.last() {
            self.write_spans(
                "DELETE FROM quartzite_finished_runs WHERE run_id BETWEEN ? AND ?",
                &ids,
            )?;
            let highest = highest.max(counter(self, "highest_pruned_run")?);
            self.put_note("highest_pruned_run", &highest.to_string())?;
            let indexed = counter(self, "indexed_segments")?;
            for segment in
                ids.chunk_by(|a, b| a / SEGMENT == b / SEGMENT).map(|ids| ids[0] / SEGMENT)
            {
                let sql = "SELECT count(*) FROM (SELECT 1 FROM quartzite_finished_runs WHERE run_id BETWEEN ? AND ? LIMIT ?)";
                let [first, last] = bounds(segment);
                if segment < indexed && self.int(sql, [first, last, SPARSE])? < Some(SPARSE) {
                    index_segment(self, segment)?;
                }
            }
        }
        Ok(pruned)
    }

    fn prune_triggers(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        let sql = concat!(
            "SELECT",
            finishing_order!(),
            ", declared IS NULL AND edit IS NULL AND CASE WHEN last_run IS NULL THEN start_time < ?1
                   ELSE NOT EXISTS (SELECT 1 FROM quartzite_finished_runs WHERE run_id = last_run) END, trigger_id
             FROM quartzite_triggers INDEXED BY quartzite_triggers_state
             WHERE trigger_state <> 'WAITING' AND trigger_state = 'COMPLETE' AND",
            finishing_order!(),
            "BETWEEN ?3 + 1 AND ?2 ORDER BY 1 LIMIT ?4"
        );
        let params = [expiry.before, counter(self, "highest_pruned_run")?, after, limit as i64];
        let mut ids = Vec::new();
        let rows = self.rows(sql, params, |mut cells| {
            let (place, expired) = (cells.int(), cells.flag());
            ids.extend(expired.then(|| cells.int()));
            (place, expired)
        })?;
        let (_, pruned) = Pruned::sift(rows, limit);
        self.delete_triggers(&ids)?;
        Ok(pruned)
    }

    fn tidy(&mut self) -> Result<bool> {
        delete_stray_states(self)?;
        index_next_segment(self)
    }
}

/// `REPLACE` fires no delete trigger, so it leaves a trigger's saved state behind. Each call
/// looks at a few states, from a random place.
fn delete_stray_states(tx: &mut SqliteTx<'_>) -> Result<()> {
    let Some(highest) =
        tx.int("SELECT max(owner_id) FROM quartzite_saved_states", [])?.filter(|&id| id > 0)
    else {
        return Ok(());
    };
    let sql = "SELECT DISTINCT owner_id FROM (SELECT owner_id FROM quartzite_saved_states WHERE owner_id >= ? ORDER BY 1 LIMIT 64)
               WHERE NOT EXISTS (SELECT 1 FROM quartzite_triggers WHERE trigger_id = owner_id)";
    let strays = tx.rows(sql, [fastrand::i64(1..=highest)], |mut cells| cells.int())?;
    tx.write_spans("DELETE FROM quartzite_saved_states WHERE owner_id BETWEEN ? AND ?", &strays)
}
