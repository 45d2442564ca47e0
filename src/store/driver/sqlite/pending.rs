//! Statements on pending runs.

use std::sync::LazyLock;

use super::connection::tx::{SqliteTx, spans};
use super::runs::{
    UNFINISHED_CELLS, any_pending, bind_unfinished, highest_run_id, insert_into, parts,
};
use crate::Result;
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{
    PendingRow, PendingRuns, PickPending, of_firing, pending_row, select_pending,
};
use crate::store::driver::runs::unfinished;

impl PendingRuns for SqliteTx<'_> {
    /// Every run stays in one of the tables until pruning, which notes the highest id it deletes.
    fn new_run_ids(&mut self, count: usize) -> Result<Vec<i64>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let last = highest_run_id(self)?;
        self.last_run_id = Some(last + count as i64);
        Ok((last + 1..).take(count).collect())
    }

    fn pending(&mut self, pick: PickPending<'_>) -> Result<Vec<PendingRow>> {
        if !any_pending(self)? {
            return Ok(Vec::new());
        }
        match pick {
            PickPending::Id(id) => {
                self.rows(select_pending!("WHERE run_id = ?"), [id], pending_row)
            }
            PickPending::Unlocked(ids) => self.rows_of_each(
                select_pending!("WHERE run_id BETWEEN ? AND ?"),
                spans(ids),
                pending_row,
            ),
            PickPending::OfJob { job, limit } => self.rows(
                select_pending!("WHERE job_group = ? AND job_name = ? LIMIT ?"),
                (job.group(), job.name(), limit as i64),
                pending_row,
            ),
            PickPending::OfFiring(id) => {
                self.rows(select_pending!("WHERE ", of_firing!("?1")), [id], pending_row)
            }
            PickPending::Lone => self.rows(
                select_pending!(
                    "WHERE wait_reason = 'idle_instance' ORDER BY due_time, run_id LIMIT 16"
                ),
                [],
                pending_row,
            ),
            PickPending::ToRecheck { limit } => self.rows(
                select_pending!("WHERE wait_reason = 'recheck' LIMIT ?"),
                [limit as i64],
                pending_row,
            ),
            PickPending::NewIn(Lane::Trigger(trigger)) => {
                let sql = select_pending!(
                    "WHERE trigger_id = ? AND wait_reason = 'none' AND shard = 0 AND attempt = 1 AND snooze_reason IS NULL"
                );
                self.rows(sql, [trigger.id], pending_row)
            }
            PickPending::NewIn(Lane::Job(key)) => {
                let sql = select_pending!(
                    "WHERE job_group = ? AND job_name = ? AND wait_reason = 'none' AND shard = 0 AND attempt = 1 AND snooze_reason IS NULL"
                );
                self.rows(sql, parts(key), pending_row)
            }
            PickPending::In(Lane::Trigger(trigger)) => {
                self.rows(select_pending!("WHERE trigger_id = ?"), [trigger.id], pending_row)
            }
            PickPending::In(Lane::Job(key)) => self.rows(
                select_pending!("WHERE job_group = ? AND job_name = ?"),
                parts(key),
                pending_row,
            ),
        }
    }

    fn insert_pending(&mut self, rows: &[PendingRow], now: i64) -> Result<()> {
        if !rows.is_empty() {
            self.any_pending = Some(true);
        }
        static SQL: LazyLock<String> = LazyLock::new(|| {
            insert_into(
                "quartzite_pending_runs",
                concat!(
                    unfinished!(),
                    ", handler, wait_reason, snooze_reason, queued_time, is_urgent"
                ),
            )
        });
        let sql = &*SQL;
        let mut last = None;
        self.write_each(sql, rows, |insert, row| {
            bind_unfinished(insert, &row.run, last.replace(&row.run))?;
            insert.raw_bind_parameter(UNFINISHED_CELLS + 1, &*row.handler)?;
            insert.raw_bind_parameter(UNFINISHED_CELLS + 2, row.wait.as_str())?;
            insert.raw_bind_parameter(UNFINISHED_CELLS + 3, &row.run.snooze_reason)?;
            insert.raw_bind_parameter(UNFINISHED_CELLS + 4, now)?;
            insert.raw_bind_parameter(UNFINISHED_CELLS + 5, row.run.is_urgent())?;
            insert.raw_execute()
        })
    }

    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        let sql = "UPDATE quartzite_pending_runs SET wait_reason = ?, handler = ?, queue = ?, priority = ? WHERE run_id = ?";
        self.write_each(sql, rows, |update, row| {
            update.execute((
                row.wait.as_str(),
                &*row.handler,
                &*row.run.queue,
                row.run.priority,
                row.run.id,
            ))
        })
    }

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()> {
        self.write_spans("DELETE FROM quartzite_pending_runs WHERE run_id BETWEEN ? AND ?", ids)
    }
}
