//! Statements on finished runs and their counts.

use super::connection::tx::{PgTx, arrays};
use super::runs::{identity_arrays, insert_runs};
use crate::Result;
use crate::model::{Key, Outcome, OutcomeCount, RunInfo, RunQuery};
use crate::store::driver::history::{History, outcome_count, run_info};
use crate::store::driver::runs::{End, RunRow, identity};

macro_rules! select_runs {
    ($columns:literal, $table:literal, $time:literal, $outcome:literal, $order:literal) => {
        concat!(
            "(SELECT ", identity!(), ", ", $columns, " FROM ", $table, "
              WHERE ($2::BIGINT IS NULL OR run_id < $2)
                AND ($4::TEXT IS NULL OR (job_name = $4 AND job_group = $3))
                AND ($6::TEXT IS NULL OR (trigger_name = $6 AND trigger_group = $5))
                AND ($7::BIGINT IS NULL OR (run_id = $7 AND firing_id = $7) OR (firing_id = $7 AND firing_id <> run_id))
                AND ($8::BIGINT IS NULL OR ", $time, " >= $8) AND ($9::BIGINT IS NULL OR ", $time, " < $9)
                AND ($10::TEXT IS NULL OR ", $outcome, " = $10)
              ORDER BY ", $order, " DESC LIMIT $1)"
        )
    };
}

macro_rules! list {
    ($finished_order:literal) => {
        concat!(
            select_runs!(
                "instance, started_time, finished_time, outcome, error, output",
                "quartzite_finished_runs",
                "coalesce(started_time, due_time)",
                "outcome",
                $finished_order
            ),
            " UNION ALL ",
            select_runs!(
                "instance, started_time, NULL, 'RUNNING', NULL, NULL",
                "quartzite_running_runs",
                "started_time",
                "'RUNNING'",
                "run_id"
            ),
            " UNION ALL ",
            select_runs!(
                "NULL, NULL, NULL, 'PENDING', snooze_reason, NULL",
                "quartzite_pending_runs",
                "due_time",
                "'PENDING'",
                "run_id"
            ),
            " ORDER BY run_id DESC LIMIT $1"
        )
    };
}

/// Reads from the newest run back, until it has enough.
const LIST: &str = list!("run_id");

/// No index has this order, so the runs are found by their time and then sorted.
const LIST_BY_TIME: &str = list!("run_id + 0");

/// How many runs that pass the filters on time and outcome are among the newest few thousand.
const RECENT_MATCHES: &str = "
    SELECT count(*) FROM (SELECT coalesce(started_time, due_time) AS time, outcome FROM quartzite_finished_runs
                          WHERE run_id < $1 ORDER BY run_id DESC LIMIT 2000 + $2::BIGINT) newest
    WHERE time >= $3 AND time < $4 AND ($5::TEXT IS NULL OR outcome = $5)";

impl History for PgTx<'_> {
    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()> {
        let sql = concat!(
            "INSERT INTO quartzite_finished_runs (",
            identity!(),
            ", finished_time, outcome, error, output, job_data) SELECT * FROM unnest(",
            identity_arrays!(),
            ", $15::BIGINT[], $16::TEXT[], $17::TEXT[], $18::TEXT[], $19::TEXT[])"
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
        let sql = plan_listing(self, query)?;
        self.rows(
            sql,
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
                &query.only_outcome().map(Outcome::as_str),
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

    fn take_counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>> {
        self.begin_write()?;
        let sql = "DELETE FROM quartzite_run_counts WHERE hour >= $1 RETURNING hour, outcome, runs";
        self.rows(sql, &[&since], outcome_count)
    }
}

/// Reading back from the newest run never ends early if few runs match, and the planner cannot know
/// that beforehand. So a search that only its time narrows looks first at how the newest runs fare.
fn plan_listing(tx: &mut PgTx<'_>, query: &RunQuery) -> Result<&'static str> {
    let has_better_index = query.job.is_some()
        || query.trigger.is_some()
        || query.firing.is_some()
        || query.only_outcome().is_some_and(|outcome| outcome != Outcome::Succeeded);
    let Some(since) = query.since.filter(|_| !has_better_index) else { return Ok(LIST) };
    let limit = query.limit as i64;
    let matches = tx.int(
        RECENT_MATCHES,
        &[
            &query.before.map_or(i64::MAX, |id| id.0),
            &limit,
            &since.timestamp_millis(),
            &query.until.map_or(i64::MAX, |time| time.timestamp_millis()),
            &query.only_outcome().map(Outcome::as_str),
        ],
    )?;
    if matches >= Some(limit) {
        return Ok(LIST);
    }
    tx.link.send("SET LOCAL enable_seqscan = off", &[])?;
    Ok(LIST_BY_TIME)
}
