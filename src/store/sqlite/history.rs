//! Reads the history of runs, and counts.
//!
//! An ordinary index on the history would more than halve the firing rate. Instead each old segment
//! of run ids lists the jobs and triggers in it, so a search reads only the segments that matter.

use super::failure;
use super::triggers::may_come_due;
use super::tx::SqliteTx;
use crate::Result;
use crate::model::{Key, Outcome, OutcomeCount, RunInfo, RunQuery, TriggerState};
use crate::rusqlite::params;
use crate::store::cells::Cells;
use crate::store::columns::{identity, outcome_count, run_info};
use crate::store::db::{Census, Expiry, History, Pruned};

pub(super) const SEGMENT: i64 = 4096;

/// Up to `?3` runs with ids from `?1` to `?2` that pass a query's filters, newest first.
macro_rules! select_runs {
    ($columns:literal, $source:literal, $time:literal, $filter:literal) => {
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
    "NULL, NULL, NULL, 'PENDING', NULL, NULL",
    "quartzite_pending_runs",
    "due_time",
    "coalesce(?11, 'PENDING') = 'PENDING'"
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

/// Hops through an index from one handler to the next.
const HANDLERS: &str = concat!(
    "WITH RECURSIVE handlers(name) AS (
         SELECT ''
         UNION ALL SELECT (SELECT job_handler FROM quartzite_triggers WHERE job_handler > name AND",
    may_come_due!(),
    "ORDER BY job_handler LIMIT 1) FROM handlers WHERE name IS NOT NULL)
     SELECT name, (SELECT count(*) FROM quartzite_triggers WHERE job_handler = name AND next_fire_time < ?1 AND",
    may_come_due!(),
    ") FROM handlers WHERE name IS NOT NULL
     UNION ALL SELECT DISTINCT handler, 0 FROM quartzite_pending_runs WHERE hold IN (0, 3)"
);

impl SqliteTx<'_> {
    fn runs_between(
        &self,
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
            query.outcome.map(Outcome::as_str)
        ];
        self.rows(sql, params, run_info)
    }

    fn finished_runs(&self, [first, last]: [i64; 2], query: &RunQuery) -> Result<Vec<RunInfo>> {
        let sql = if query.outcome.is_none_or(|outcome| outcome == Outcome::Succeeded) {
            FINISHED
        } else {
            UNSUCCESSFUL
        };
        let indexed_below = self.counter("indexed_segments")? * SEGMENT;
        let mut runs =
            self.runs_between(sql, [first.max(indexed_below), last], query.limit, query)?;
        let term = |key: &Key| format!("{}.{}", key.group(), key.name());
        let mut statement = self.prepare(SEGMENTS)?;
        let mut segments = statement
            .query(params![
                last / SEGMENT,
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
            runs.extend(self.runs_between(
                sql,
                [start, last.min(start + SEGMENT - 1)],
                query.limit - runs.len(),
                query,
            )?);
        }
        Ok(runs)
    }

    fn count(&self, sql: &str) -> Result<u64> {
        Ok(self.int(sql, [])?.unwrap_or(0).cast_unsigned())
    }
}

impl History for SqliteTx<'_> {
    fn list_runs(&mut self, query: &RunQuery) -> Result<Vec<RunInfo>> {
        let ids = [
            query.firing.map_or(0, |firing| firing.0),
            query.before.map_or(i64::MAX, |id| id.0.saturating_sub(1)),
        ];
        let mut runs = self.runs_between(PENDING, ids, query.limit, query)?;
        runs.extend(self.runs_between(RUNNING, ids, query.limit, query)?);
        if !matches!(query.outcome, Some(Outcome::Pending | Outcome::Running)) {
            runs.extend(self.finished_runs(ids, query)?);
        }
        runs.sort_unstable_by_key(|run| std::cmp::Reverse(run.run_id));
        runs.truncate(query.limit);
        Ok(runs)
    }

    fn census(&mut self, overdue_before: i64) -> Result<Census> {
        let sql = "SELECT trigger_state, count(*) FROM quartzite_triggers WHERE trigger_state <> 'WAITING' GROUP BY 1";
        let counts = self.rows(sql, [], |mut cells| {
            (cells.keyword().unwrap_or(TriggerState::Error), cells.number::<u64>())
        })?;
        let waiting = self.count("SELECT count(*) FROM quartzite_triggers")?
            - counts.iter().map(|(_, count)| count).sum::<u64>();
        let handlers = self.rows(HANDLERS, [overdue_before], |mut cells| {
            (cells.string(), cells.number::<u64>())
        })?;
        Ok(Census {
            triggers: counts.into_iter().chain([(TriggerState::Waiting, waiting)]).collect(),
            overdue: handlers.iter().map(|(_, overdue)| overdue).sum(),
            pending_runs: self.count("SELECT count(*) FROM quartzite_pending_runs")?,
            running_runs: self.count("SELECT count(*) FROM quartzite_running_runs")?,
            handlers: handlers.into_iter().map(|(name, _)| name).collect(),
        })
    }

    fn add_counts(&mut self, counts: &[(i64, Outcome, u64)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_run_counts VALUES (?1, ?2, ?3) ON CONFLICT (hour, outcome) DO UPDATE SET runs = runs + ?3";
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

    fn prune_runs(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        self.delete_expired_runs(expiry, after, limit)
    }

    fn prune_triggers(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned> {
        self.delete_expired_triggers(expiry, after, limit)
    }

    fn tidy(&mut self) -> Result<bool> {
        self.delete_stray_states()?;
        self.index_next_segment()
    }
}
