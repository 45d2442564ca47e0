//! Reads the history of runs, counts, and prunes.

use super::tx::{PgTx, arrays};
use crate::Result;
use crate::model::{Key, Outcome, OutcomeCount, RunInfo, RunQuery, TriggerState};
use crate::store::columns::{identity, outcome_count, run_info};
use crate::store::db::{Bulk, Census, Expiry, History, Pruned, Triggers};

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
        "NULL, NULL, NULL, 'PENDING', NULL, NULL",
        "quartzite_pending_runs",
        "due_time",
        "'PENDING'"
    ),
    " ORDER BY run_id DESC LIMIT $1"
);

/// A run that ended long after its neighbours must not hide them, so a few are looked at.
const EXPIRED_RUNS: &str = "
    SELECT run_id, (run_id <= $2 OR finished_time < $1) AND NOT coalesce(
               (SELECT ordinal > firings - $5 AND (trigger_state <> 'COMPLETE' OR declared IS NOT NULL)
                       AND (outcome <> 'SKIPPED' OR finished_time >= $1 OR run_id = last_run)
                FROM quartzite_triggers t WHERE t.trigger_id = r.trigger_id), false)
    FROM quartzite_finished_runs r
    WHERE run_id > $3 AND EXISTS (
        SELECT 1 FROM (SELECT run_id, finished_time FROM quartzite_finished_runs WHERE run_id > $3 ORDER BY run_id LIMIT 64) head
        WHERE run_id <= $2 OR finished_time < $1)
    ORDER BY run_id LIMIT $4";

const EXPIRED_TRIGGERS: &str = "
    SELECT trigger_id, declared IS NULL AND edit = 0 AND CASE WHEN last_run IS NULL THEN start_time < $1
               ELSE (SELECT true FROM quartzite_finished_runs WHERE run_id = last_run) IS NULL END
    FROM quartzite_triggers
    WHERE trigger_state <> 'WAITING' AND (trigger_state, trigger_id) > ('COMPLETE', $2) AND trigger_state <= 'COMPLETE'
    ORDER BY trigger_state, trigger_id LIMIT $3";

impl History for PgTx<'_> {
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

    fn census(&mut self, overdue_before: i64) -> Result<Census> {
        let mut census = Census::default();
        let sql = "SELECT trigger_state, count(*), job_handler, count(*) FILTER (WHERE next_fire_time < $1), count(next_fire_time)
                   FROM quartzite_triggers GROUP BY trigger_state, job_handler";
        self.rows(sql, &[&overdue_before], |mut cells| {
            let state = cells.keyword().unwrap_or(TriggerState::Error);
            *census.triggers.entry(state).or_default() += cells.number::<u64>();
            if matches!(state, TriggerState::Waiting | TriggerState::Acquired) {
                let handler = cells.string();
                census.overdue += cells.number::<u64>();
                census.handlers.extend(cells.flag().then_some(handler));
            }
        })?;
        let sql = "SELECT count(*), handler, bool_or(hold IN (0, 3)) FROM quartzite_pending_runs GROUP BY handler";
        self.rows(sql, &[], |mut cells| {
            census.pending_runs += cells.number::<u64>();
            let handler = cells.string();
            census.handlers.extend(cells.flag().then_some(handler));
        })?;
        census.running_runs = self
            .int("SELECT count(*) FROM quartzite_running_runs", &[])?
            .unwrap_or(0)
            .cast_unsigned();
        Ok(census)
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

    fn prune_runs(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        let floor = self.highest_ids()?.run.saturating_sub(expiry.keep_runs);
        let params: super::link::Params<'_> =
            &[&expiry.before, &floor, &after, &(limit as i64), &expiry.keep_firings];
        let (ids, pruned) = Pruned::sift(
            self.rows(EXPIRED_RUNS, params, |mut cells| (cells.int(), cells.flag()))?,
            limit,
        );
        // Other instances prune too, and are not waited for.
        let sql = "DELETE FROM quartzite_finished_runs
                   WHERE ctid = ANY (ARRAY(SELECT ctid FROM quartzite_finished_runs WHERE run_id = ANY ($1) /*SKIP LOCKED*/))";
        self.send_for(&ids, sql, &[&ids])?;
        Ok(pruned)
    }

    fn prune_triggers(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        let rows = self.rows(
            EXPIRED_TRIGGERS,
            &[&expiry.before, &after, &(limit as i64)],
            |mut cells| (cells.int(), cells.flag()),
        )?;
        let (ids, pruned) = Pruned::sift(rows, limit);
        // Someone may have revived one since it was read.
        let sql = "SELECT trigger_id, trigger_state = 'COMPLETE' AND edit = 0 AND declared IS NULL
                   FROM quartzite_triggers WHERE trigger_id = ANY ($1) /*SKIP LOCKED*/";
        let (ids, _) = Pruned::sift(
            self.rows_for(&ids, sql, &[&ids], |mut cells| (cells.int(), cells.flag()))?,
            limit,
        );
        self.delete_triggers(&ids)?;
        Ok(pruned)
    }

    fn tidy(&mut self) -> Result<bool> {
        Ok(false)
    }
}
