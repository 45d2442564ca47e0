//! Pending runs that hold a unique key.

use super::pending::PendingRow;
use super::portable::{Portable, args};
use crate::Result;
use crate::model::IfPending;

/// Statements on those runs.
pub(crate) trait UniqueKeys {
    /// Inserts an enqueued run, unless a pending run of its job has the key. Returns the firing that has
    /// the key afterwards. That run is locked until the commit, so it cannot start before it.
    fn insert_unique(
        &mut self,
        row: &PendingRow,
        key: &str,
        if_pending: IfPending,
        now: i64,
    ) -> Result<i64>;
}

impl<T: Portable> UniqueKeys for T {
    fn insert_unique(
        &mut self,
        row: &PendingRow,
        key: &str,
        if_pending: IfPending,
        now: i64,
    ) -> Result<i64> {
        let run = &row.run;
        let assignments = match if_pending {
            IfPending::Keep => "unique_key = excluded.unique_key",
            IfPending::Replace => {
                "job_data = excluded.job_data, scheduled_time = excluded.scheduled_time, due_time = excluded.due_time,
                 queue = excluded.queue, has_own_queue = excluded.has_own_queue, priority = excluded.priority,
                 has_own_priority = excluded.has_own_priority, queued_time = excluded.queued_time, wait_reason = 'none'"
            }
        };
        let sql = format!(
            "INSERT INTO quartzite_pending_runs (run_id, firing_id, job_group, job_name, unique_key, ordinal, shard, shards, attempt,
                 scheduled_time, due_time, origin, retries, recoveries, job_data, handler, wait_reason, queued_time,
                 queue, has_own_queue, priority, has_own_priority)
             VALUES ($1, $1, $2, $3, $4, 0, 0, 1, 1, $5, $5, 'enqueue', 0, 0, $6, $7, 'none', $8, $9, $10, $11, $12)
             ON CONFLICT (job_group, job_name, unique_key) WHERE unique_key IS NOT NULL DO UPDATE SET {assignments}"
        );
        let (group, name) = (run.job.group(), run.job.name());
        self.announce();
        self.submit(
            &sql,
            args![
                run.id,
                group,
                name,
                key,
                run.due,
                run.data.as_deref(),
                &*row.handler,
                now,
                &*run.queue,
                run.has_own_queue,
                i64::from(run.priority),
                run.has_own_priority
            ],
        )?;
        let sql = "SELECT firing_id FROM quartzite_pending_runs WHERE job_group = $1 AND job_name = $2 AND unique_key = $3";
        Ok(self.select_int(sql, args![group, name, key])?.unwrap_or(run.firing))
    }
}
