//! Deletes what has expired, and keeps the history's segments indexed.

use super::history::SEGMENT;
use super::triggers::finishing_order;
use super::tx::SqliteTx;
use crate::Result;
use crate::store::db::{Catalog, Expiry, Pruned, Triggers};

/// The newest segments are left unindexed: reading them takes a search a few milliseconds.
const UNINDEXED_SEGMENTS: i64 = 16;
/// A segment that pruning has thinned to fewer runs than this is indexed afresh.
const SPARSE: i64 = SEGMENT / 8;

/// Whether the run `r` has expired, by age `?1` or by id `?2`.
macro_rules! expired {
    () => {
        "(r.run_id <= ?2 OR r.finished_time < ?1)"
    };
}

impl SqliteTx<'_> {
    /// A number that is kept in `quartzite_meta`; 0 until it is set.
    pub(super) fn counter(&self, name: &str) -> Result<i64> {
        Ok(self
            .int("SELECT CAST(value AS INTEGER) FROM quartzite_meta WHERE name = ?", [name])?
            .unwrap_or(0))
    }

    pub(super) fn highest_run_id(&self) -> Result<i64> {
        let sql = "SELECT max(coalesce((SELECT max(run_id) FROM quartzite_finished_runs), 0),
                              coalesce((SELECT max(run_id) FROM quartzite_running_runs), 0),
                              coalesce((SELECT max(run_id) FROM quartzite_pending_runs), 0),
                              coalesce((SELECT CAST(value AS INTEGER) FROM quartzite_meta WHERE name = 'highest_pruned_run'), 0))";
        self.last_run_id.map_or_else(|| Ok(self.int(sql, [])?.unwrap_or(0)), Ok)
    }

    pub(super) fn delete_expired_runs(
        &mut self,
        expiry: Expiry,
        after: i64,
        limit: usize,
    ) -> Result<Pruned> {
        let floor = self.highest_run_id()?.saturating_sub(expiry.keep_runs);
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
            let highest = highest.max(self.counter("highest_pruned_run")?);
            self.put_note("highest_pruned_run", &highest.to_string())?;
            let indexed = self.counter("indexed_segments")?;
            for segment in
                ids.chunk_by(|a, b| a / SEGMENT == b / SEGMENT).map(|ids| ids[0] / SEGMENT)
            {
                let sql = "SELECT count(*) FROM (SELECT 1 FROM quartzite_finished_runs WHERE run_id BETWEEN ? AND ? LIMIT ?)";
                let [first, last] = bounds(segment);
                if segment < indexed && self.int(sql, [first, last, SPARSE])? < Some(SPARSE) {
                    self.index_segment(segment)?;
                }
            }
        }
        Ok(pruned)
    }

    pub(super) fn delete_expired_triggers(
        &mut self,
        expiry: Expiry,
        after: i64,
        limit: usize,
    ) -> Result<Pruned> {
        let sql = concat!(
            "SELECT",
            finishing_order!(),
            ", declared IS NULL AND edit = 0 AND CASE WHEN last_run IS NULL THEN start_time < ?1
                   ELSE NOT EXISTS (SELECT 1 FROM quartzite_finished_runs WHERE run_id = last_run) END, trigger_id
             FROM quartzite_triggers INDEXED BY quartzite_triggers_state
             WHERE trigger_state <> 'WAITING' AND trigger_state = 'COMPLETE' AND",
            finishing_order!(),
            "BETWEEN ?3 + 1 AND ?2 ORDER BY 1 LIMIT ?4"
        );
        let params = [expiry.before, self.counter("highest_pruned_run")?, after, limit as i64];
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

    /// `REPLACE` fires no delete trigger, so it leaves a trigger's saved state behind. Each call
    /// looks at a few states, from a random place.
    pub(super) fn delete_stray_states(&mut self) -> Result<()> {
        let Some(highest) =
            self.int("SELECT max(owner_id) FROM quartzite_saved_states", [])?.filter(|&id| id > 0)
        else {
            return Ok(());
        };
        let sql = "SELECT DISTINCT owner_id FROM (SELECT owner_id FROM quartzite_saved_states WHERE owner_id >= ? ORDER BY 1 LIMIT 64)
                   WHERE NOT EXISTS (SELECT 1 FROM quartzite_triggers WHERE trigger_id = owner_id)";
        let strays = self.rows(sql, [fastrand::i64(1..=highest)], |mut cells| cells.int())?;
        self.write_spans(
            "DELETE FROM quartzite_saved_states WHERE owner_id BETWEEN ? AND ?",
            &strays,
        )
    }

    /// Indexes the oldest segment that is due for it. True if another is due.
    pub(super) fn index_next_segment(&mut self) -> Result<bool> {
        let segment = self.counter("indexed_segments")?;
        let due_below = self.highest_run_id()? / SEGMENT - UNINDEXED_SEGMENTS;
        if segment < due_below {
            self.index_segment(segment)?;
            self.put_note("indexed_segments", &(segment + 1).to_string())?;
        }
        Ok(segment + 1 < due_below)
    }

    /// Pending and running runs are indexed too, so nothing needs doing when they finish.
    fn index_segment(&mut self, segment: i64) -> Result<()> {
        let sql =
            "SELECT job_group || '.' || job_name, trigger_group || '.' || trigger_name, firing_id,
                          coalesce(started_time, due_time), finished_time IS NULL
                   FROM quartzite_runs WHERE run_id BETWEEN ? AND ?";
        let (mut names, mut firings, mut times) = (Vec::new(), Vec::new(), None);
        let mut last_job = String::new();
        self.rows(sql, bounds(segment), |mut cells| {
            let job = cells.text();
            if job != last_job {
                last_job = job.into_owned();
                names.push(last_job.clone());
            }
            names.extend(cells.optional_string());
            firings.extend(Some(cells.int()).filter(|firing| firing / SEGMENT != segment));
            let (time, unfinished) = (cells.int(), cells.flag());
            let (first, last) = times.unwrap_or((time, time));
            times = Some((first.min(time), if unfinished { i64::MAX } else { last.max(time) }));
        })?;
        names.sort_unstable();
        names.dedup();
        self.write("DELETE FROM quartzite_run_segments WHERE segment = ?", [segment])?;
        self.write("DELETE FROM quartzite_run_terms WHERE segment = ?", [segment])?;
        let sql = "INSERT INTO quartzite_run_segments VALUES (?, ?, ?)";
        self.write_each(sql, times, |insert, (first, last)| {
            insert.execute([segment, first, last])
        })?;
        let sql = "INSERT OR IGNORE INTO quartzite_run_terms VALUES (?, ?)";
        self.write_each(sql, firings, |insert, firing| insert.execute([segment, firing]))?;
        self.write_each(sql, names, |insert, name| insert.execute((segment, name)))
    }
}

fn bounds(segment: i64) -> [i64; 2] {
    [segment * SEGMENT, (segment + 1) * SEGMENT - 1]
}
