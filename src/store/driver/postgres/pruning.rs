//! Statements that prune.

use super::connection::link::Params;
use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::pruning::{
    FinishedRun, HistorySize, JobLife, Pruning, SHORTENED_CHARACTERS, SpentTrigger, Stretch,
    finished_run, history_size, temporary_job,
};

/// The bytes of the error, output and data of the run `r`. The texts themselves are not read.
macro_rules! text_bytes {
    () => {
        "coalesce(octet_length(r.error), 0) + coalesce(octet_length(r.output), 0) + coalesce(octet_length(r.job_data), 0)"
    };
}

/// Each connection adds to a row of its own, so that commits do not queue behind one another.
macro_rules! add_to_size {
    ($($change:expr),+) => {
        concat!(
            "INSERT INTO quartzite_history_size AS old (slot, failures, failure_bytes, other_bytes) SELECT pg_backend_pid() % 31, ",
            $($change,)+
            " ON CONFLICT (slot) DO UPDATE SET failures = old.failures + excluded.failures,
                  failure_bytes = old.failure_bytes + excluded.failure_bytes, other_bytes = old.other_bytes + excluded.other_bytes"
        )
    };
}

const SAMPLE_OLD_RUNS: &str = "
    WITH RECURSIVE samples(place, ended, gap) AS (
        (SELECT run_id, finished_time, 1::BIGINT FROM quartzite_finished_runs WHERE run_id >= $1 ORDER BY run_id LIMIT 1)
        UNION ALL SELECT run_id, finished_time, gap * 2 FROM samples, LATERAL (
            SELECT run_id, finished_time FROM quartzite_finished_runs WHERE run_id >= place + gap ORDER BY run_id LIMIT 1) next)
    SELECT max(place) FROM samples WHERE ended < $2";

const FINISHED_RUNS: &str = concat!(
    "SELECT ",
    finished_run!(text_bytes!()),
    " FROM quartzite_finished_runs r
      LEFT JOIN LATERAL (SELECT * FROM quartzite_triggers WHERE trigger_id = r.trigger_id LIMIT 1) t ON true
      WHERE r.run_id BETWEEN $1 AND $2 ORDER BY r.run_id LIMIT $3"
);

/// Other instances prune too, and are not waited for.
const DELETE_FINISHED: &str = concat!(
    "WITH gone AS (
         DELETE FROM quartzite_finished_runs r
         WHERE ctid = ANY (ARRAY(SELECT ctid FROM quartzite_finished_runs WHERE run_id = ANY ($1) /*SKIP LOCKED*/))
         RETURNING outcome, ",
    text_bytes!(),
    " AS bytes), freed (runs, of_failures, of_others) AS (SELECT ",
    history_size!(),
    " FROM gone) ",
    add_to_size!("-runs, -of_failures, -of_others FROM freed WHERE runs + of_others > 0")
);

const SHORTEN_FINISHED: &str = concat!(
    "WITH old AS (SELECT run_id, ",
    text_bytes!(),
    " AS bytes FROM quartzite_finished_runs r WHERE run_id = $1 /*SKIP LOCKED*/),
     shortened AS (
         UPDATE quartzite_finished_runs r
         SET error = CASE WHEN length(error) > $2 + 1 THEN '…' || right(error, $2) ELSE error END,
             output = CASE WHEN length(output) > $2 + 1 THEN '…' || right(output, $2) ELSE output END
         FROM old WHERE r.run_id = old.run_id AND (length(error) > $2 + 1 OR length(output) > $2 + 1)
         RETURNING outcome, ",
    text_bytes!(),
    " - old.bytes AS bytes) SELECT ",
    history_size!(),
    " FROM shortened"
);

const SPENT_TRIGGERS: &str = concat!(
    "SELECT trigger_id, trigger_id, declared IS NULL AND edit IS NULL AND CASE WHEN last_run IS NULL THEN start_time < $1
                ELSE (SELECT true FROM quartzite_finished_runs WHERE run_id = last_run) IS NULL END,
            coalesce(octet_length(job_data), 0), ",
    temporary_job!(),
    " FROM quartzite_triggers t
      WHERE trigger_state <> 'WAITING' AND (trigger_state, trigger_id) >= ('COMPLETE', $2) AND trigger_state <= 'COMPLETE'
      ORDER BY t.trigger_state, t.trigger_id LIMIT $3"
);

impl Pruning for PgTx<'_> {
    fn history_size(&mut self) -> Result<HistorySize> {
        let sql = "SELECT coalesce(sum(failures), 0)::BIGINT, coalesce(sum(failure_bytes), 0)::BIGINT, coalesce(sum(other_bytes), 0)::BIGINT
                   FROM quartzite_history_size";
        Ok(self.rows(sql, &[], HistorySize::read)?.pop().unwrap_or_default())
    }

    fn measure_history(&mut self) -> Result<HistorySize> {
        let sql = concat!(
            "SELECT ",
            history_size!(),
            " FROM (SELECT outcome, ",
            text_bytes!(),
            " AS bytes FROM quartzite_finished_runs r) runs"
        );
        Ok(self.rows(sql, &[], HistorySize::read)?.pop().unwrap_or_default())
    }

    fn add_to_history_size(&mut self, change: HistorySize) -> Result<()> {
        if change.is_zero() {
            return Ok(());
        }
        let sql = add_to_size!("$1::BIGINT, $2::BIGINT, $3::BIGINT");
        self.send(sql, &[&change.failures, &change.failure_bytes, &change.other_bytes])
    }

    fn last_finish_time(&mut self) -> Result<Option<i64>> {
        self.int(
            "SELECT finished_time FROM quartzite_finished_runs ORDER BY run_id DESC LIMIT 1",
            &[],
        )
    }

    fn sample_old_runs(&mut self, after: Option<i64>, before: i64) -> Result<Option<i64>> {
        self.int(SAMPLE_OLD_RUNS, &[&after.map_or(i64::MIN, |id| id.saturating_add(1)), &before])
    }

    fn finished_runs(&mut self, stretch: Stretch, through: i64) -> Result<Vec<FinishedRun>> {
        let params: Params<'_> = &[&stretch.first(), &through, &(stretch.rows as i64)];
        let mut rows = self.rows(FINISHED_RUNS, params, FinishedRun::read)?.into_iter();
        stretch.take(|| Ok(rows.next()), |run| run.bytes)
    }

    fn delete_finished(&mut self, runs: &[FinishedRun]) -> Result<()> {
        let ids: Vec<i64> = runs.iter().map(|run| run.id).collect();
        self.send_for(&ids, DELETE_FINISHED, &[&ids])
    }

    fn shorten_finished(&mut self, id: i64) -> Result<i64> {
        self.begin_write()?;
        let params: Params<'_> = &[&id, &(SHORTENED_CHARACTERS as i32)];
        let change = self.rows(SHORTEN_FINISHED, params, HistorySize::read)?.pop();
        let change = HistorySize { failures: 0, ..change.unwrap_or_default() };
        self.add_to_history_size(change)?;
        Ok(-change.failure_bytes - change.other_bytes)
    }

    fn spent_triggers(&mut self, stretch: Stretch, before: i64) -> Result<Vec<SpentTrigger>> {
        let params: Params<'_> = &[&before, &stretch.first(), &(stretch.rows as i64)];
        let mut rows = self.rows(SPENT_TRIGGERS, params, SpentTrigger::read)?.into_iter();
        stretch.take(|| Ok(rows.next()), |trigger| trigger.bytes)
    }

    fn lock_spent_triggers(&mut self, ids: Vec<i64>) -> Result<Vec<i64>> {
        let sql =
            "SELECT trigger_id, trigger_state = 'COMPLETE' AND edit IS NULL AND declared IS NULL
                   FROM quartzite_triggers WHERE trigger_id = ANY ($1) /*SKIP LOCKED*/";
        let rows = self.rows_for(&ids, sql, &[&ids], |mut cells| (cells.int(), cells.flag()))?;
        Ok(rows.into_iter().filter_map(|(id, is_spent)| is_spent.then_some(id)).collect())
    }

    fn set_job_life(&mut self, job_id: i64, life: JobLife) -> Result<()> {
        let sql =
            "UPDATE quartzite_jobs SET is_temporary = $2 WHERE job_id = $1 AND is_temporary <> $2";
        self.send(sql, &[&job_id, &i64::from(life == JobLife::Temporary)])
    }

    fn tidy(&mut self) -> Result<bool> {
        Ok(false)
    }
}
