//! Statements on finished runs and their counts.

use std::sync::LazyLock;

use super::connection::failure::failure;
use super::connection::tx::SqliteTx;
use super::notes::counter;
use super::runs::{IDENTITY_CELLS, bind_identity, insert_into};
use super::segments::SEGMENT;
use crate::Result;
use crate::model::{Key, Outcome, OutcomeCount, RunInfo, RunQuery};
use crate::rusqlite::params;
use crate::store::driver::cells::Cells;
use crate::store::driver::history::{History, outcome_count, run_info};
use crate::store::driver::pending::of_firing;
use crate::store::driver::runs::{End, RunRow, identity};

/// Up to `?3` runs with ids from `?1` to `?2` that pass a query's filters, newest first.
macro_rules! select_runs {
    ($columns:literal, $source:literal, $time:literal, $filter:expr) => {
        concat!(
            "SELECT ",
            identity!(),
            ", ",
            $columns,
            " FROM ",
            $source,
            "
             WHERE run_id BETWEEN ?1 AND ?2
               AND (?5 IS NULL OR (job_name = ?5 AND job_group = ?4))
               AND (?7 IS NULL OR (trigger_name = ?7 AND trigger_group = ?6))
               AND (?8 IS NULL OR firing_id = ?8)
               AND (?9 IS NULL OR ",
            $time,
            " >= ?9) AND (?10 IS NULL OR ",
            $time,
            " < ?10)
               AND ",
            $filter,
            " ORDER BY run_id DESC LIMIT ?3"
        )
    };
}

const PENDING: &str = select_runs!(
    "NULL, NULL, NULL, 'PENDING', snooze_reason, NULL",
    "quartzite_pending_runs",
    "due_time",
    "coalesce(?11, 'PENDING') = 'PENDING'"
);

const PENDING_OF_FIRING: &str = select_runs!(
    "NULL, NULL, NULL, 'PENDING', snooze_reason, NULL",
    "quartzite_pending_runs",
    "due_time",
    concat!("coalesce(?11, 'PENDING') = 'PENDING' AND ", of_firing!("?8"))
);

const RUNNING: &str = select_runs!(
    "instance, started_time, NULL, 'RUNNING', NULL, NULL",
    "quartzite_running_runs",
    "started_time",
    "coalesce(?11, 'RUNNING') = 'RUNNING'"
);

const FINISHED: &str = select_runs!(
    "instance, started_time, finished_time, outcome, error, output",
    "quartzite_finished_runs NOT INDEXED",
    "coalesce(started_time, due_time)",
    "(?11 IS NULL OR outcome = ?11)"
);

const UNSUCCESSFUL: &str = select_runs!(
    "instance, started_time, finished_time, outcome, error, output",
    "quartzite_finished_runs INDEXED BY quartzite_finished_runs_outcome",
    "coalesce(started_time, due_time)",
    "outcome <> 'SUCCEEDED' AND outcome = +?11"
);

const SEGMENTS: &str = "
    SELECT segment FROM quartzite_run_segments s
    WHERE segment <= ?1
      AND (?2 IS NULL OR EXISTS (SELECT 1 FROM quartzite_run_terms t WHERE t.segment = s.segment AND term = ?2))
      AND (?3 IS NULL OR EXISTS (SELECT 1 FROM quartzite_run_terms t WHERE t.segment = s.segment AND term = ?3))
      AND (?4 IS NULL OR segment = ?4 / 4096 OR EXISTS (SELECT 1 FROM quartzite_run_terms t WHERE t.segment = s.segment AND term = ?4))
      AND (?5 IS NULL OR last_time >= ?5) AND (?6 IS NULL OR first_time < ?6)
    ORDER BY segment DESC";

impl History for SqliteTx<'_> {
    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()> {
        static SQL: LazyLock<String> = LazyLock::new(|| {
            insert_into(
                "quartzite_finished_runs",
                concat!(identity!(), ", finished_time, outcome, error, output, job_data"),
            )
        });
        let sql = &*SQL;
        self.write_each(sql, runs, |insert, (run, end)| {
            bind_identity(insert, run, None)?;
            insert.raw_bind_parameter(IDENTITY_CELLS + 1, end.time)?;
            insert.raw_bind_parameter(IDENTITY_CELLS + 2, end.outcome.as_str())?;
            insert.raw_bind_parameter(IDENTITY_CELLS + 3, end.error)?;
            insert.raw_bind_parameter(IDENTITY_CELLS + 4, end.output)?;
            insert.raw_bind_parameter(IDENTITY_CELLS + 5, &run.data)?;
            insert.raw_execute()
        })
    }

    fn given_data(&mut self, id: i64) -> Result<Option<String>> {
        let sql = "SELECT job_data FROM quartzite_finished_runs WHERE run_id = ?";
        Ok(self.rows(sql, [id], |mut cells| cells.optional_string())?.pop().flatten())
    }

    fn list_runs(&mut self, query: &RunQuery) -> Result<Vec<RunInfo>> {
        let ids = [
            query.firing.map_or(0, |firing| firing.0),
            query.before.map_or(i64::MAX, |id| id.0.saturating_sub(1)),
        ];
        let pending = if query.firing.is_some() { PENDING_OF_FIRING } else { PENDING };
        let mut runs = runs_between(self, pending, ids, query.limit, query)?;
        runs.extend(runs_between(self, RUNNING, ids, query.limit, query)?);
        if !matches!(query.only_outcome(), Some(Outcome::Pending | Outcome::Running)) {
            runs.extend(finished_runs(self, ids, query)?);
        }
        runs.sort_unstable_by_key(|run| std::cmp::Reverse(run.run_id));
        runs.truncate(query.limit);
        Ok(runs)
    }

    fn add_counts(&mut self, counts: &[(i64, Outcome, u64)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_run_counts (hour, outcome, runs) VALUES (?1, ?2, ?3) ON CONFLICT (hour, outcome) DO UPDATE SET runs = runs + ?3";
        self.write_each(sql, counts, |add, &(hour, outcome, runs)| {
            add.execute((hour, outcome.as_str(), runs.cast_signed()))
        })
    }

    fn counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>> {
        self.rows(
            "SELECT hour, outcome, runs FROM quartzite_run_counts WHERE hour >= ? ORDER BY hour",
            [since],
            outcome_count,
        )
    }

    fn take_counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>> {
        let counts = self.counts(since)?;
        self.write("DELETE FROM quartzite_run_counts WHERE hour >= ?", [since])?;
        Ok(counts)
    }
}

fn runs_between(
    tx: &SqliteTx<'_>,
    sql: &str,
    [first, last]: [i64; 2],
    limit: usize,
    query: &RunQuery,
) -> Result<Vec<RunInfo>> {
    let (job, trigger) = (query.job.as_ref(), query.trigger.as_ref());
    let params = params![
        first,
        last,
        limit as i64,
        job.map(Key::group),
        job.map(Key::name),
        trigger.map(Key::group),
        trigger.map(Key::name),
        query.firing.map(|firing| firing.0),
        query.since.map(|time| time.timestamp_millis()),
        query.until.map(|time| time.timestamp_millis()),
        query.only_outcome().map(Outcome::as_str)
    ];
    tx.rows(sql, params, run_info)
}

fn finished_runs(
    tx: &SqliteTx<'_>,
    [first, last]: [i64; 2],
    query: &RunQuery,
) -> Result<Vec<RunInfo>> {
    let sql = if query.only_outcome().is_none_or(|outcome| outcome == Outcome::Succeeded) {
        FINISHED
    } else {
        UNSUCCESSFUL
    };
    let indexed_below = counter(tx, "indexed_segments")? * SEGMENT;
    let mut runs = runs_between(tx, sql, [first.max(indexed_below), last], query.limit, query)?;
    let term = |key: &Key| format!("{}.{}", key.group(), key.name());
    let mut statement = tx.prepare(SEGMENTS)?;
    let mut segments = statement
        .query(params![
            last.min(indexed_below - 1).div_euclid(SEGMENT),
            query.job.as_ref().map(term),
            query.trigger.as_ref().map(term),
            query.firing.map(|firing| firing.0),
            query.since.map(|time| time.timestamp_millis()),
            query.until.map(|time| time.timestamp_millis())
        ])
        .map_err(failure)?;
    while runs.len() < query.limit
        && let Some(row) = segments.next().map_err(failure)?
    {
        let start = Cells::new(row).int() * SEGMENT;
        runs.extend(runs_between(
            tx,
            sql,
            [start, last.min(start + SEGMENT - 1)],
            query.limit - runs.len(),
            query,
        )?);
    }
    Ok(runs)
}
