//! Statements on running runs.

use super::connection::tx::{PgTx, arrays};
use super::runs::{insert_unfinished, unfinished_arrays};
use crate::Result;
use crate::model::InterruptReason;
use crate::store::driver::lanes::Lane;
use crate::store::driver::running::{
    PickRunning, RunningRow, RunningRuns, running_row, select_running,
};
use crate::store::driver::runs::{End, RunRow, identity, unfinished};
use crate::store::driver::trigger_row::TriggerRef;

impl RunningRuns for PgTx<'_> {
    fn running(&mut self, pick: PickRunning<'_>) -> Result<Vec<RunningRow>> {
        match pick {
            PickRunning::Id(id) => {
                self.rows(select_running!("WHERE run_id = $1 /*LOCK*/"), &[&id], running_row)
            }
            PickRunning::OnInstance(instance) => self.rows(
                select_running!("WHERE instance = $1 ORDER BY run_id /*LOCK*/"),
                &[&instance],
                running_row,
            ),
            PickRunning::In(Lane::Job(key)) => self.rows(
                select_running!("WHERE job_group = $1 AND job_name = $2 /*LOCK*/"),
                &[&key.group(), &key.name()],
                running_row,
            ),
            PickRunning::In(Lane::Trigger(TriggerRef { id, key })) => {
                let sql = select_running!(
                    "WHERE run_id IN (SELECT run_id FROM quartzite_running_runs WHERE trigger_id = $1
                                      UNION SELECT run_id FROM quartzite_running_runs WHERE trigger_group = $2 AND trigger_name = $3) /*LOCK*/"
                );
                self.rows(sql, &[id, &key.group(), &key.name()], running_row)
            }
        }
    }

    fn owned(
        &mut self,
        instance: &str,
        ids: &[i64],
    ) -> Result<Vec<(i64, Option<InterruptReason>)>> {
        let sql = "SELECT run_id, interrupt FROM quartzite_running_runs WHERE run_id = ANY ($1) AND instance = $2 /*LOCK*/";
        self.rows_for(ids, sql, &[&ids, &instance], |mut cells| (cells.int(), cells.keyword()))
    }

    fn interrupts(&mut self, instance: &str) -> Result<Vec<(i64, InterruptReason)>> {
        let sql = "SELECT run_id, interrupt FROM quartzite_running_runs WHERE interrupt IS NOT NULL AND instance = $1";
        self.rows(sql, &[&instance], |mut cells| {
            (cells.int(), cells.keyword().unwrap_or(InterruptReason::Cancel))
        })
    }

    fn insert_running(&mut self, runs: &[&RunRow], instance: &str, started: i64) -> Result<()> {
        let sql = concat!(
            "INSERT INTO quartzite_running_runs (",
            unfinished!(),
            ", instance, started_time) SELECT *, $24::TEXT, $25::BIGINT FROM unnest(",
            unfinished_arrays!(),
            ")"
        );
        insert_unfinished(self, sql, runs, &[&instance, &started])
    }

    fn ask_interrupt(&mut self, ids: &[i64], reason: InterruptReason) -> Result<()> {
        self.notifies |= !ids.is_empty();
        let sql = "UPDATE quartzite_running_runs SET interrupt = $2 WHERE run_id = ANY ($1) AND interrupt IS NULL";
        self.send_for(ids, sql, &[&ids, &reason.as_str()])
    }

    fn delete_running(&mut self, ids: &[i64]) -> Result<()> {
        self.send_for(ids, "DELETE FROM quartzite_running_runs WHERE run_id = ANY ($1)", &[&ids])
    }

    fn finish_running(&mut self, ends: &[(i64, End<'_>)]) -> Result<()> {
        let sql = concat!(
            "WITH ended AS (
                 DELETE FROM quartzite_running_runs
                 USING unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[], $4::TEXT[], $5::TEXT[]) AS ends (id, time, outcome, error, output)
                 WHERE run_id = id RETURNING ",
            identity!(),
            ", instance, started_time, time, outcome, error, output, job_data)
             INSERT INTO quartzite_finished_runs (", identity!(), ", instance, started_time, finished_time, outcome, error, output, job_data) SELECT * FROM ended"
        );
        self.send_for(
            ends,
            sql,
            arrays!(ends, |one| [
                one.0,
                one.1.time,
                one.1.outcome.as_str(),
                one.1.error,
                one.1.output
            ]),
        )
    }
}
