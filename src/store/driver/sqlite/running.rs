//! Statements on running runs.

use std::sync::LazyLock;

use super::connection::tx::{SqliteTx, follows, spans};
use super::runs::{UNFINISHED_CELLS, bind_unfinished, insert_into, parts};
use crate::Result;
use crate::model::InterruptReason;
use crate::store::driver::lanes::Lane;
use crate::store::driver::running::{
    PickRunning, RunningRow, RunningRuns, running_row, select_running,
};
use crate::store::driver::runs::{End, RunRow, identity, unfinished};
use crate::store::driver::trigger_row::TriggerRef;

impl RunningRuns for SqliteTx<'_> {
    fn running(&mut self, pick: PickRunning<'_>) -> Result<Vec<RunningRow>> {
        match pick {
            PickRunning::Id(id) => {
                self.rows(select_running!("WHERE run_id = ?"), [id], running_row)
            }
            PickRunning::OnInstance(instance) => {
                self.rows(select_running!("WHERE instance = ?"), [instance], running_row)
            }
            PickRunning::In(Lane::Job(key)) => self.rows(
                select_running!("WHERE job_group = ? AND job_name = ?"),
                parts(key),
                running_row,
            ),
            PickRunning::In(Lane::Trigger(TriggerRef { id, key })) => {
                let sql = select_running!(
                    "WHERE trigger_id = ? OR (trigger_group = ? AND trigger_name = ?)"
                );
                self.rows(sql, (id, key.group(), key.name()), running_row)
            }
        }
    }

    fn owned(
        &mut self,
        instance: &str,
        ids: &[i64],
    ) -> Result<Vec<(i64, Option<InterruptReason>)>> {
        let sql = "SELECT run_id, interrupt FROM quartzite_running_runs WHERE run_id BETWEEN ? AND ? AND instance = ?";
        let each = spans(ids).map(|[first, last]| (first, last, instance));
        self.rows_of_each(sql, each, |mut cells| (cells.int(), cells.keyword()))
    }

    fn interrupts(&mut self, instance: &str) -> Result<Vec<(i64, InterruptReason)>> {
        let sql = "SELECT run_id, interrupt FROM quartzite_running_runs WHERE interrupt IS NOT NULL AND instance = ?";
        self.rows(sql, [instance], |mut cells| {
            (cells.int(), cells.keyword().unwrap_or(InterruptReason::Cancel))
        })
    }

    fn insert_running(&mut self, runs: &[&RunRow], instance: &str, started: i64) -> Result<()> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            insert_into(
                "quartzite_running_runs",
                concat!(unfinished!(), ", instance, started_time"),
            )
        });
        let sql = &*SQL;
        let mut last = None;
        self.write_each(sql, runs, |insert, &run| {
            if last.is_none() {
                insert.raw_bind_parameter(UNFINISHED_CELLS + 1, instance)?;
                insert.raw_bind_parameter(UNFINISHED_CELLS + 2, started)?;
            }
            bind_unfinished(insert, run, last.replace(run))?;
            insert.raw_execute()
        })
    }

    fn ask_interrupt(&mut self, ids: &[i64], reason: InterruptReason) -> Result<()> {
        let sql = "UPDATE quartzite_running_runs SET interrupt = ?3 WHERE run_id BETWEEN ?1 AND ?2 AND interrupt IS NULL";
        self.write_each(sql, spans(ids), |update, [first, last]| {
            update.execute((first, last, reason.as_str()))
        })
    }

    fn delete_running(&mut self, ids: &[i64]) -> Result<()> {
        self.write_spans("DELETE FROM quartzite_running_runs WHERE run_id BETWEEN ? AND ?", ids)
    }

    fn finish_running(&mut self, ends: &[(i64, End<'_>)]) -> Result<()> {
        let sql = concat!(
            "INSERT OR FAIL INTO quartzite_finished_runs (",
            identity!(),
            ", instance, started_time, finished_time, outcome, error, output, job_data) SELECT ",
            identity!(),
            ", instance, started_time, ?3, ?4, ?5, ?6, job_data FROM quartzite_running_runs WHERE run_id BETWEEN ?1 AND ?2"
        );
        self.write_each(
            sql,
            ends.chunk_by(|a, b| follows(a.0, b.0) && a.1 == b.1),
            |insert, span| {
                let (first, end) = span[0];
                insert.execute((
                    first,
                    span[span.len() - 1].0,
                    end.time,
                    end.outcome.as_str(),
                    end.error,
                    end.output,
                ))
            },
        )?;
        self.delete_running(&ends.iter().map(|&(id, _)| id).collect::<Vec<_>>())
    }
}
