//! Statements on finished runs and their counts.

use super::connection::tx::{PgTx, arrays};
use super::runs::{identity_arrays, insert_runs};
use crate::Result;
use crate::model::{Key, Outcome, OutcomeCount, RunInfo, RunQuery};
use crate::store::driver::history::{History, outcome_count, run_info};
use crate::store::driver::runs::{End, RunRow, identity};

macro_rules! select_runs {
    ($columns:literal, $table:literal, $time:literal, $outcome:literal) => {
        concat!(
            "(SELECT ", identity!(), ", ", $columns, " FROM ", $table, "
              WHERE ($2::BIGINT IS NULL OR run_id < $2)
                AND ($4::TEXT IS NULL OR (job_name = $4 AND job_group = $3))
                AND ($6::TEXT IS NULL OR (trigger_name = $6 AND trigger_group = $5))
                AND ($7::BIGINT IS NULL OR (run_id = $7 AND firing_id = $7) OR (firing_id = $7 AND firing_id <> run_id))
                AND ($8::BIGINT IS NULL OR ", $time, " >= $8) AND ($9::BIGINT IS NULL OR ", $time, " < $9)
                AND ($10::TEXT IS NULL OR ", $outcome, " = $10)
              ORDER BY run_id DESC LIMIT $1)"
        )
    };
}

const LIST: &str = concat!(
    select_runs!(
        "instance, started_time, finished_time, outcome, error, output",
        "quartzite_finished_runs",
        "coalesce(started_time, due_time)",
        "outcome"
    ),
    " UNION ALL ",
    select_runs!(
        "instance, started_time, NULL, 'RUNNING', NULL, NULL",
        "quartzite_running_runs",
        "started_time",
        "'RUNNING'"
    ),
    " UNION ALL ",
    select_runs!(
        "NULL, NULL, NULL, 'PENDING', snooze_reason, NULL",
        "quartzite_pending_runs",
        "due_time",
        "'PENDING'"
    ),
    " ORDER BY run_id DESC LIMIT $1"
);

impl History for PgTx<'_> {
    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()> {
        let sql = concat!(
            "INSERT INTO quartzite_finished_runs (",
            identity!(),
            ", finished_time, outcome, error, output, job_data) SELECT * FROM unnest(",
            identity_arrays!(),
            ", $14::BIGINT[], $15::TEXT[], $16::TEXT[], $17::TEXT[], $18::TEXT[])"
        );
        let rows: Vec<_> = runs.iter().map(|&(run, _)| run).collect();
        insert_runs(
            self,
            sql,
            &rows,
            arrays!(runs, |one| [
                one.1.time,
                one.1.outcome.as_str(),
                one.1.error,
                one.1.output,
                &one.0.data
            ]),
        )
    }

    fn given_data(&mut self, id: i64) -> Result<Option<String>> {
        let sql = "SELECT job_data FROM quartzite_finished_runs WHERE run_id = $1";
        Ok(self.rows(sql, &[&id], |mut cells| cells.optional_string())?.pop().flatten())
    }

    fn list_runs(&mut self, query: &RunQuery) -> Result<Vec<RunInfo>> {
        let (job, trigger) = (query.job.as_ref(), query.trigger.as_ref());
        self.rows(
            LIST,
            &[
                &(query.limit as i64),
                &query.before.map(|id| id.0),
                &job.map(Key::group),
                &job.map(Key::name),
                &trigger.map(Key::group),
                &trigger.map(Key::name),
                &query.firing.map(|firing| firing.0),
                &query.since.map(|time| time.timestamp_millis()),
                &query.until.map(|time| time.timestamp_millis()),
                &query.outcome.map(Outcome::as_str),
            ],
            run_info,
        )
    }

    fn add_counts(&mut self, counts: &[(i64, Outcome, u64)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_run_counts AS old (hour, outcome, runs, slot)
                   SELECT *, pg_backend_pid() % 31 FROM unnest($1::BIGINT[], $2::TEXT[], $3::BIGINT[])
                   ON CONFLICT (hour, outcome, slot) DO UPDATE SET runs = old.runs + excluded.runs";
        self.send_for(
            counts,
            sql,
            arrays!(counts, |one| [one.0, one.1.as_str(), one.2.cast_signed()]),
        )
    }

    fn counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>> {
        let sql = "SELECT hour, outcome, sum(runs)::BIGINT FROM quartzite_run_counts WHERE hour >= $1 GROUP BY 1, 2 ORDER BY 1, 2";
        self.rows(sql, &[&since], outcome_count)
    }
}
