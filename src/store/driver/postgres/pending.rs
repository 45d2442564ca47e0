//! Statements on pending runs.

use super::connection::tx::{PgTx, arrays};
use super::runs::{insert_unfinished, unfinished_arrays};
use crate::Result;
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::{
    PendingRow, PendingRuns, PickPending, WaitReason, of_firing, pending_row, select_pending,
};
use crate::store::driver::runs::unfinished;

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
            PickPending::Lone | PickPending::ToRecheck { .. } if !self.any_pending => {
                Ok(Vec::new())
            }
            PickPending::OfFiring(id) => self.rows(select_pending!("WHERE ", of_firing!("$1"), " ORDER BY run_id /*LOCK*/"), &[&id], pending_row),
PickPending::Lone => self.rows(select_pending!("WHERE wait_reason = 'idle_instance' ORDER BY due_time, run_id LIMIT 16 /*SKIP LOCKED*/"), &[], pending_row),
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

    fn insert_pending(&mut self, rows: &[PendingRow], now: i64) -> Result<()> {
        self.any_pending |= !rows.is_empty();
        self.notify_if_soon(rows.iter().map(|row| row.run.due));
        let sql = concat!(
            "INSERT INTO quartzite_pending_runs (",
            unfinished!(),
            ", handler, wait_reason, snooze_reason, is_urgent, queued_time) SELECT *, $28::BIGINT FROM unnest(",
            unfinished_arrays!(),
            ", $24::TEXT[], $25::TEXT[], $26::TEXT[], $27::BIGINT[])"
        );
        let runs: Vec<_> = rows.iter().map(|row| &row.run).collect();
        insert_unfinished(
            self,
            sql,
            &runs,
            arrays!(
                rows,
                |row| [
                    &*row.handler,
                    row.wait.as_str(),
                    &row.run.snooze_reason,
                    i64::from(row.run.is_urgent())
                ],
                now
            ),
        )
    }

    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        self.notify_if_soon(
            rows.iter().filter(|row| row.wait == WaitReason::None).map(|row| row.run.due),
        );
        let sql = "UPDATE quartzite_pending_runs SET wait_reason = new.wait_reason, handler = new.handler, queue = new.queue, priority = new.priority
                   FROM unnest($1::BIGINT[], $2::TEXT[], $3::TEXT[], $4::TEXT[], $5::BIGINT[]) AS new (id, wait_reason, handler, queue, priority)
                   WHERE run_id = new.id";
        self.send_for(
            rows,
            sql,
            arrays!(rows, |row| [
                row.run.id,
                row.wait.as_str(),
                &*row.handler,
                &*row.run.queue,
                i64::from(row.run.priority)
            ]),
        )
    }

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()> {
        self.send_for(ids, "DELETE FROM quartzite_pending_runs WHERE run_id = ANY ($1)", &[&ids])
    }
}
