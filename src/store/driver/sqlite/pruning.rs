//! Statements that prune.

use super::connection::failure::failure;
use super::connection::tx::SqliteTx;
use super::indexes::finishing_order;
use super::notes::counter;
use super::segments::{index_next_slice, index_thinned_segments};
use crate::Result;
use crate::rusqlite::Params;
use crate::store::driver::cells::Cells;
use crate::store::driver::notes::Notes as _;
use crate::store::driver::pruning::{
    FinishedRun, HistorySize, JobLife, Pruning, SHORTENED_CHARACTERS, SpentTrigger, Stretch,
    finished_run, history_size, temporary_job,
};

/// The bytes of the error, output and data of the run `r`.
macro_rules! text_bytes {
    () => {
        "coalesce(length(CAST(r.error AS BLOB)), 0) + coalesce(length(CAST(r.output AS BLOB)), 0)
         + coalesce(length(CAST(r.job_data AS BLOB)), 0)"
    };
}

const SAMPLE_OLD_RUNS: &str = "
    WITH RECURSIVE samples(place, gap) AS (
        SELECT (SELECT min(run_id) FROM quartzite_finished_runs WHERE run_id >= ?1), 1
        UNION ALL SELECT (SELECT min(run_id) FROM quartzite_finished_runs WHERE run_id >= place + gap), gap * 2
        FROM samples WHERE place IS NOT NULL)
    SELECT max(run_id) FROM samples CROSS JOIN quartzite_finished_runs ON run_id = place WHERE finished_time < ?2";

const FINISHED_RUNS: &str = concat!(
    "SELECT ",
    finished_run!(text_bytes!()),
    " FROM quartzite_finished_runs r LEFT JOIN quartzite_triggers t ON t.trigger_id = r.trigger_id
      WHERE r.run_id BETWEEN ? AND ? ORDER BY r.run_id LIMIT ?"
);

const SPENT_TRIGGERS: &str = concat!(
    "SELECT",
    finishing_order!(),
    ", trigger_id, declared IS NULL AND edit IS NULL AND CASE WHEN last_run IS NULL THEN start_time < ?1
           ELSE NOT EXISTS (SELECT 1 FROM quartzite_finished_runs WHERE run_id = last_run) END,
       coalesce(length(CAST(job_data AS BLOB)), 0), ",
    temporary_job!(),
    " FROM quartzite_triggers t INDEXED BY quartzite_triggers_state
      WHERE trigger_state <> 'WAITING' AND trigger_state = 'COMPLETE' AND",
    finishing_order!(),
    "BETWEEN ?2 AND ?3 ORDER BY 1 LIMIT ?4"
);

impl Pruning for SqliteTx<'_> {
    fn history_size(&mut self) -> Result<HistorySize> {
        let sql = "SELECT failures, failure_bytes, other_bytes FROM quartzite_history_size";
        Ok(self.rows(sql, [], HistorySize::read)?.pop().unwrap_or_default())
    }

    fn measure_history(&mut self) -> Result<HistorySize> {
        let sql = concat!(
            "SELECT ",
            history_size!(),
            " FROM (SELECT outcome, ",
            text_bytes!(),
            " AS bytes FROM quartzite_finished_runs r)"
        );
        Ok(self.rows(sql, [], HistorySize::read)?.pop().unwrap_or_default())
    }

    fn add_to_history_size(&mut self, change: HistorySize) -> Result<()> {
        if change.is_zero() {
            return Ok(());
        }
        let sql = "UPDATE quartzite_history_size
                   SET failures = failures + ?, failure_bytes = failure_bytes + ?, other_bytes = other_bytes + ?";
        self.write(sql, [change.failures, change.failure_bytes, change.other_bytes]).map(drop)
    }

    fn last_finish_time(&mut self) -> Result<Option<i64>> {
        self.int(
            "SELECT finished_time FROM quartzite_finished_runs ORDER BY run_id DESC LIMIT 1",
            [],
        )
    }

    fn sample_old_runs(&mut self, after: Option<i64>, before: i64) -> Result<Option<i64>> {
        self.int(SAMPLE_OLD_RUNS, [after.map_or(i64::MIN, |id| id.saturating_add(1)), before])
    }

    fn finished_runs(&mut self, stretch: Stretch, through: i64) -> Result<Vec<FinishedRun>> {
        let params = [stretch.first(), through, stretch.rows as i64];
        read_stretch(self, FINISHED_RUNS, params, stretch, FinishedRun::read, |run| run.bytes)
    }

    fn delete_finished(&mut self, runs: &[FinishedRun]) -> Result<()> {
        let ids: Vec<i64> = runs.iter().map(|run| run.id).collect();
        let Some(&highest) = ids.last() else { return Ok(()) };
        self.write_spans("DELETE FROM quartzite_finished_runs WHERE run_id BETWEEN ? AND ?", &ids)?;
        let highest = highest.max(counter(self, "highest_pruned_run")?);
        self.put_note("highest_pruned_run", &highest.to_string())?;
        let mut freed = HistorySize::default();
        runs.iter().for_each(|run| freed.add_run(run.outcome, run.bytes as i64));
        self.add_to_history_size(HistorySize::default().minus(freed))?;
        index_thinned_segments(self, &ids)
    }

    fn shorten_finished(&mut self, id: i64) -> Result<i64> {
        let before = size_of_run(self, id)?;
        let sql = "UPDATE quartzite_finished_runs
                   SET error = CASE WHEN length(error) > ?2 + 1 THEN '…' || substr(error, -?2) ELSE error END,
                       output = CASE WHEN length(output) > ?2 + 1 THEN '…' || substr(output, -?2) ELSE output END
                   WHERE run_id = ?1 AND (length(error) > ?2 + 1 OR length(output) > ?2 + 1)";
        self.write(sql, [id, SHORTENED_CHARACTERS])?;
        let change = size_of_run(self, id)?.minus(before);
        self.add_to_history_size(change)?;
        Ok(-change.failure_bytes - change.other_bytes)
    }

    fn spent_triggers(&mut self, stretch: Stretch, before: i64) -> Result<Vec<SpentTrigger>> {
        // They are in the order of their last runs, and those beyond this one all still have theirs.
        let through = counter(self, "highest_pruned_run")?;
        let params = [before, stretch.first(), through, stretch.rows as i64];
        read_stretch(self, SPENT_TRIGGERS, params, stretch, SpentTrigger::read, |row| row.bytes)
    }

    fn lock_spent_triggers(&mut self, ids: Vec<i64>) -> Result<Vec<i64>> {
        Ok(ids)
    }

    fn set_job_life(&mut self, job_id: i64, life: JobLife) -> Result<()> {
        let sql = "UPDATE quartzite_jobs SET is_temporary = ?2 WHERE job_id = ?1 AND is_temporary IS NOT ?2";
        self.write(sql, (job_id, life == JobLife::Temporary)).map(drop)
    }

    fn tidy(&mut self) -> Result<bool> {
        delete_stray_states(self)?;
        index_next_slice(self)
    }
}

/// SQLite reads a text in order to measure it, so the query is left as soon as it has given enough.
fn read_stretch<T>(
    tx: &SqliteTx<'_>,
    sql: &str,
    params: impl Params,
    stretch: Stretch,
    read: impl Fn(Cells<'_>) -> T,
    bytes_of: impl Fn(&T) -> usize,
) -> Result<Vec<T>> {
    let mut statement = tx.prepare(sql)?;
    let mut rows = statement.query(params).map_err(failure)?;
    stretch.take(|| Ok(rows.next().map_err(failure)?.map(|row| read(Cells::new(row)))), bytes_of)
}

fn size_of_run(tx: &SqliteTx<'_>, id: i64) -> Result<HistorySize> {
    let mut size = HistorySize::default();
    for run in tx.rows(FINISHED_RUNS, [id, id, 1], FinishedRun::read)? {
        size.add_run(run.outcome, run.bytes as i64);
    }
    Ok(size)
}

/// `REPLACE` fires no delete trigger, so it leaves a trigger's saved state behind. Each call
/// looks at a few states, from a random place.
fn delete_stray_states(tx: &mut SqliteTx<'_>) -> Result<()> {
    let Some(highest) =
        tx.int("SELECT max(owner_id) FROM quartzite_saved_states", [])?.filter(|&id| id > 0)
    else {
        return Ok(());
    };
    let sql = "SELECT DISTINCT owner_id FROM (SELECT owner_id FROM quartzite_saved_states WHERE owner_id >= ? ORDER BY 1 LIMIT 64)
               WHERE NOT EXISTS (SELECT 1 FROM quartzite_triggers WHERE trigger_id = owner_id)";
    let strays = tx.rows(sql, [fastrand::i64(1..=highest)], |mut cells| cells.int())?;
    tx.write_spans("DELETE FROM quartzite_saved_states WHERE owner_id BETWEEN ? AND ?", &strays)
}
