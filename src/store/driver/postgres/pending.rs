//! Statements on pending runs.

use super::connection::tx::{PgTx, arrays};
use super::runs::{identity_arrays, insert_unfinished};
use crate::Result;
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{
    PendingRow, PendingRuns, PickPending, WaitReason, pending_row, select_pending,
};
use crate::store::driver::runs::unfinished;

/// Claiming a run also takes its trigger's row, so that a racing pause wins or waits. A run whose
/// trigger another instance has is passed over, since waiting for it could deadlock.
const PENDING_DUE: &str = concat!(
    "SELECT due.* FROM unnest($1::TEXT[]) AS handlers (name), LATERAL (",
    select_pending!(
        "run WHERE wait_reason = $2 AND handler = name AND due_time <= $3
           AND ((SELECT true FROM quartzite_triggers t WHERE t.trigger_id = coalesce(run.trigger_id, run.root_trigger) /*SKIP LOCKED*/)
                OR (SELECT true FROM quartzite_triggers t WHERE t.trigger_id = coalesce(run.trigger_id, run.root_trigger)) IS NULL)
         ORDER BY due_time, run_id LIMIT $4 /*SKIP LOCKED*/) due
         ORDER BY due_time, run_id LIMIT $4"
    )
);

impl PendingRuns for PgTx<'_> {
    fn new_run_ids(&mut self, count: usize) -> Result<Vec<i64>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        self.begin_write()?;
        self.rows(
            "SELECT nextval('quartzite_run_ids') FROM generate_series(1, $1::BIGINT)",
            &[&(count as i64)],
            |mut cells| cells.int(),
        )
    }

    fn pending(&mut self, pick: PickPending<'_>) -> Result<Vec<PendingRow>> {
        match pick {
            PickPending::Due { .. } | PickPending::ToRecheck { .. } if !self.any_pending => {
                Ok(Vec::new())
            }
            PickPending::Due { wait, handlers, until, limit } => self.rows(
                PENDING_DUE,
                &[&handlers, &wait.as_str(), &until, &(limit as i64)],
                pending_row,
            ),
            PickPending::ToRecheck { limit } => self.rows(
                select_pending!(
                    "WHERE wait_reason = 'recheck' ORDER BY handler LIMIT $1 /*SKIP LOCKED*/"
                ),
                &[&(limit as i64)],
                pending_row,
            ),
            PickPending::Unlocked(ids) => self.rows_for(
                ids,
                select_pending!("WHERE run_id = ANY ($1) /*SKIP LOCKED*/"),
                &[&ids],
                pending_row,
            ),
            PickPending::OfJob { job, limit } => self.rows(
                select_pending!("WHERE job_group = $1 AND job_name = $2 LIMIT $3 /*LOCK*/"),
                &[&job.group(), &job.name(), &(limit as i64)],
                pending_row,
            ),
            PickPending::Id(id) => {
                self.rows(select_pending!("WHERE run_id = $1 /*LOCK*/"), &[&id], pending_row)
            }
            PickPending::NewIn(Lane::Trigger(trigger)) => {
                let sql = select_pending!(
                    "WHERE trigger_id = $1 AND wait_reason = 'none' AND shard = 0 AND attempt = 1 AND snooze_reason IS NULL /*SKIP LOCKED*/"
                );
                self.rows(sql, &[&trigger.id], pending_row)
            }
            PickPending::NewIn(Lane::Job(key)) => {
                let sql = select_pending!(
                    "WHERE job_group = $1 AND job_name = $2 AND wait_reason = 'none' AND shard = 0 AND attempt = 1 AND snooze_reason IS NULL /*SKIP LOCKED*/"
                );
                self.rows(sql, &[&key.group(), &key.name()], pending_row)
            }
            PickPending::In(Lane::Trigger(trigger)) => self.rows(
                select_pending!("WHERE trigger_id = $1 /*LOCK*/"),
                &[&trigger.id],
                pending_row,
            ),
            PickPending::In(Lane::Job(key)) => self.rows(
                select_pending!("WHERE job_group = $1 AND job_name = $2 /*LOCK*/"),
                &[&key.group(), &key.name()],
                pending_row,
            ),
        }
    }

    fn next_due_time(&mut self, wait: WaitReason, handlers: &[String]) -> Result<Option<i64>> {
        let sql = "SELECT min((SELECT due_time FROM quartzite_pending_runs WHERE wait_reason = $1 AND handler = name ORDER BY due_time LIMIT 1))
                   FROM unnest($2::TEXT[]) AS handlers (name)";
        if self.any_pending { self.int(sql, &[&wait.as_str(), &handlers]) } else { Ok(None) }
    }

    fn insert_pending(&mut self, rows: &[PendingRow], now: i64) -> Result<()> {
        self.any_pending |= !rows.is_empty();
        self.notify_if_soon(rows.iter().map(|row| row.run.due));
        let sql = concat!(
            "INSERT INTO quartzite_pending_runs (",
            unfinished!(),
            ", handler, wait_reason, snooze_reason, queued_time) SELECT *, $23::BIGINT FROM unnest(",
            identity_arrays!(),
            ", $14::TEXT[], $15::BIGINT[], $16::BIGINT[], $17::TEXT[], $18::TEXT[], $19::BIGINT[], $20::TEXT[], $21::TEXT[], $22::TEXT[])"
        );
        let runs: Vec<_> = rows.iter().map(|row| &row.run).collect();
        insert_unfinished(
            self,
            sql,
            &runs,
            arrays!(rows, |row| [&*row.handler, row.wait.as_str(), &row.run.snooze_reason], now),
        )
    }

    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        self.notify_if_soon(
            rows.iter().filter(|row| row.wait == WaitReason::None).map(|row| row.run.due),
        );
        let sql = "UPDATE quartzite_pending_runs SET wait_reason = new.wait_reason, handler = new.handler
                   FROM unnest($1::BIGINT[], $2::TEXT[], $3::TEXT[]) AS new (id, wait_reason, handler) WHERE run_id = new.id";
        self.send_for(
            rows,
            sql,
            arrays!(rows, |row| [row.run.id, row.wait.as_str(), &*row.handler]),
        )
    }

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()> {
        self.send_for(ids, "DELETE FROM quartzite_pending_runs WHERE run_id = ANY ($1)", &[&ids])
    }
}
