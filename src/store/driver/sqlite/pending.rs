//! Statements on pending runs.

use super::connection::tx::{SqliteTx, spans};
use super::runs::{any_pending, bind_unfinished, highest_run_id, parts};
use crate::Result;
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{
    PendingRow, PendingRuns, PickPending, WaitReason, pending_row, select_pending,
};
use crate::store::driver::runs::unfinished;

pub(super) const PENDING_DUE: &str = select_pending!(
    "WHERE wait_reason = ?1 AND handler = ?2 AND due_time <= ?3 ORDER BY due_time, run_id LIMIT ?4"
);

pub(super) const NEXT_DUE: &str =
    "SELECT min(due_time) FROM quartzite_pending_runs WHERE wait_reason = ?1 AND handler = ?2";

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
            PickPending::Due { wait, handlers, until, limit } => {
                let each =
                    handlers.iter().map(|handler| (wait.as_str(), handler, until, limit as i64));
                let mut rows = self.rows_of_each(PENDING_DUE, each, pending_row)?;
                rows.sort_by_key(|row| (row.run.due, row.run.id));
                rows.truncate(limit);
                Ok(rows)
            }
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

    fn next_due_time(&mut self, wait: WaitReason, handlers: &[String]) -> Result<Option<i64>> {
        if !any_pending(self)? {
            return Ok(None);
        }
        let each = handlers.iter().map(|handler| (wait.as_str(), handler));
        Ok(self
            .rows_of_each(NEXT_DUE, each, |mut cells| cells.optional_int())?
            .into_iter()
            .flatten()
            .min())
    }

    fn insert_pending(&mut self, rows: &[PendingRow], now: i64) -> Result<()> {
        if !rows.is_empty() {
            self.any_pending = Some(true);
        }
        let sql = concat!(
            "INSERT INTO quartzite_pending_runs (",
            unfinished!(),
            ", handler, wait_reason, snooze_reason, queued_time) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        );
        let mut last = None;
        self.write_each(sql, rows, |insert, row| {
            bind_unfinished(insert, &row.run, last.replace(&row.run))?;
            insert.raw_bind_parameter(20, &*row.handler)?;
            insert.raw_bind_parameter(21, row.wait.as_str())?;
            insert.raw_bind_parameter(22, &row.run.snooze_reason)?;
            insert.raw_bind_parameter(23, now)?;
            insert.raw_execute()
        })
    }

    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        let sql = "UPDATE quartzite_pending_runs SET wait_reason = ?, handler = ? WHERE run_id = ?";
        self.write_each(sql, rows, |update, row| {
            update.execute((row.wait.as_str(), &*row.handler, row.run.id))
        })
    }

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()> {
        self.write_spans("DELETE FROM quartzite_pending_runs WHERE run_id BETWEEN ? AND ?", ids)
    }
}
