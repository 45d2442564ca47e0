//! Statements on pending and running runs.

use super::tx::{SqliteTx, bind_changed, follows, spans, visit};
use crate::Result;
use crate::model::{InterruptReason, Key};
use crate::rusqlite::{self, Statement};
use crate::store::cells::Cells;
use crate::store::columns::{
    firing_row, identity, pending_row, release_firing, release_next, running_row, select_pending,
    select_running,
};
use crate::store::db::{PickPending, PickRunning, Runs};
use crate::store::rows::{
    Activity, End, FiringRow, Hold, Lane, PendingRow, RunRow, RunningRow, StateKey, TriggerRef,
};

pub(super) const PENDING_DUE: &str = select_pending!(
    "WHERE hold = ?1 AND handler = ?2 AND due_time <= ?3 ORDER BY due_time, run_id LIMIT ?4"
);
pub(super) const NEXT_DUE: &str =
    "SELECT min(due_time) FROM quartzite_pending_runs WHERE hold = ?1 AND handler = ?2";
/// The earliest due time under each hold that blocks a lane, and whether anything is pending.
pub(super) const PENDING_OF_TRIGGER: &str = "
    SELECT (SELECT min(due_time) FROM quartzite_pending_runs WHERE trigger_id = ?1 AND hold = 0),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE trigger_id = ?1 AND hold = 1),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE trigger_id = ?1 AND hold = 3)
    FROM quartzite_pending_runs WHERE trigger_id = ?1 LIMIT 1";
pub(super) const PENDING_OF_JOB: &str = "
    SELECT (SELECT min(due_time) FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 AND hold = 0),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 AND hold = 1),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 AND hold = 3)
    FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 LIMIT 1";

/// Binds the columns of `identity!`, where `last` was bound before.
fn bind_identity(
    insert: &mut Statement<'_>,
    run: &RunRow,
    last: Option<&RunRow>,
) -> rusqlite::Result<()> {
    bind_changed!(insert, 0, last, |run| [
        run.id,
        run.firing,
        run.job.group(),
        run.job.name(),
        run.trigger.as_ref().map(|trigger| trigger.id),
        run.trigger.as_ref().map(|trigger| trigger.key.group()),
        run.trigger.as_ref().map(|trigger| trigger.key.name()),
        run.ordinal,
        run.shard,
        run.shards,
        run.attempt,
        run.scheduled,
        run.due,
    ]);
    Ok(())
}

/// Binds the 18 columns that a pending and a running run have in common.
fn bind_unfinished(
    insert: &mut Statement<'_>,
    run: &RunRow,
    last: Option<&RunRow>,
) -> rusqlite::Result<()> {
    bind_changed!(insert, 13, last, |run| [
        run.origin as i64,
        run.retries,
        run.recoveries,
        &run.data,
        &run.cause
    ]);
    bind_identity(insert, run, last)
}

fn parts(key: &Key) -> [&str; 2] {
    [key.group(), key.name()]
}

impl SqliteTx<'_> {
    fn any_pending(&mut self) -> Result<bool> {
        let any = match self.any_pending {
            Some(any) => any,
            None => self.exists("SELECT 1 FROM quartzite_pending_runs", [])?,
        };
        Ok(*self.any_pending.insert(any))
    }

    /// There are no more running rows than workers, so reading them all is cheaper than an index.
    fn note_running(&self, lanes: &[Lane], activity: &mut [Activity]) -> Result<()> {
        let sorted = std::cell::LazyCell::new(|| {
            let (mut ids, mut triggers, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
            for (position, lane) in lanes.iter().enumerate() {
                match lane {
                    Lane::Job(key) => jobs.push(((key.name(), key.group()), position)),
                    Lane::Trigger(TriggerRef { id, key }) => {
                        ids.push((*id, position));
                        triggers.push(((key.name(), key.group()), position));
                    }
                }
            }
            ids.sort_unstable();
            triggers.sort_unstable();
            jobs.sort_unstable();
            (ids, triggers, jobs)
        });
        let sql = "SELECT firing_id, trigger_id, trigger_name, trigger_group, job_name, job_group FROM quartzite_running_runs";
        visit(&mut *self.prepare(sql)?, [], |mut cells| {
            let (ids, triggers, jobs) = &*sorted;
            let firing = cells.int();
            let mut note = |position: usize| {
                let running = activity[position].running.get_or_insert(firing);
                *running = if *running == firing { firing } else { 0 };
            };
            positions(ids, cells.int()).for_each(&mut note);
            positions(triggers, (&cells.text(), &cells.text())).for_each(&mut note);
            if !jobs.is_empty() {
                positions(jobs, (&cells.text(), &cells.text())).for_each(&mut note);
            }
        })
    }
}

/// The positions that a sorted list has for a key.
fn positions<K: Ord>(sorted: &[(K, usize)], key: K) -> impl Iterator<Item = usize> {
    let first = sorted.partition_point(|(other, _)| *other < key);
    sorted[first..]
        .iter()
        .take_while(move |(other, _)| *other == key)
        .map(|&(_, position)| position)
}

impl Runs for SqliteTx<'_> {
    /// Every run stays in one of the tables until pruning, which notes the highest id it deletes.
    fn new_run_ids(&mut self, count: usize) -> Result<Vec<i64>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let last = self.highest_run_id()?;
        self.last_run_id = Some(last + count as i64);
        Ok((last + 1..).take(count).collect())
    }

    fn activity(&mut self, lanes: &[Lane]) -> Result<Vec<Activity>> {
        let mut activity = vec![Activity::default(); lanes.len()];
        if lanes.is_empty() {
            return Ok(activity);
        }
        self.note_running(lanes, &mut activity)?;
        if self.any_pending()? {
            let (mut of_trigger, mut of_job) =
                (self.prepare(PENDING_OF_TRIGGER)?, self.prepare(PENDING_OF_JOB)?);
            for (lane, activity) in lanes.iter().zip(&mut activity) {
                let note = |mut cells: Cells<'_>| {
                    activity.pending = true;
                    activity.ready_at = (0..3).filter_map(|_| cells.optional_int()).min();
                };
                match lane {
                    Lane::Trigger(trigger) => visit(&mut of_trigger, [trigger.id], note)?,
                    Lane::Job(key) => visit(&mut of_job, parts(key), note)?,
                }
            }
        }
        Ok(activity)
    }

    fn pending(&mut self, pick: PickPending<'_>) -> Result<Vec<PendingRow>> {
        if !self.any_pending()? {
            return Ok(Vec::new());
        }
        match pick {
            PickPending::Id(id) => {
                self.rows(select_pending!("WHERE run_id = ?"), [id], pending_row)
            }
            PickPending::Due { hold, handlers, until, limit } => {
                let each =
                    handlers.iter().map(|handler| (hold as i64, handler, until, limit as i64));
                let mut rows = self.rows_of_each(PENDING_DUE, each, pending_row)?;
                rows.sort_by_key(|row| (row.run.due, row.run.id));
                rows.truncate(limit);
                Ok(rows)
            }
            PickPending::Orphans { limit } => {
                self.rows(select_pending!("WHERE hold = 4 LIMIT ?"), [limit as i64], pending_row)
            }
            PickPending::NewIn(Lane::Trigger(trigger)) => {
                let sql = select_pending!(
                    "WHERE trigger_id = ? AND hold = 0 AND shard = 0 AND attempt = 1"
                );
                self.rows(sql, [trigger.id], pending_row)
            }
            PickPending::NewIn(Lane::Job(key)) => {
                let sql = select_pending!(
                    "WHERE job_group = ? AND job_name = ? AND hold = 0 AND shard = 0 AND attempt = 1"
                );
                self.rows(sql, parts(key), pending_row)
            }
            PickPending::In(Lane::Trigger(trigger)) => {
                self.rows(select_pending!("WHERE trigger_id = ?"), [trigger.id], pending_row)
            }
            PickPending::In(Lane::Job(key)) => self.rows(
                select_pending!("WHERE job_group = ? AND job_name = ?"),
                parts(key),
                pending_row,
            ),
        }
    }

    fn next_due_time(&mut self, hold: Hold, handlers: &[String]) -> Result<Option<i64>> {
        if !self.any_pending()? {
            return Ok(None);
        }
        let each = handlers.iter().map(|handler| (hold as i64, handler));
        Ok(self
            .rows_of_each(NEXT_DUE, each, |mut cells| cells.optional_int())?
            .into_iter()
            .flatten()
            .min())
    }

    fn insert_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        if !rows.is_empty() {
            self.any_pending = Some(true);
        }
        let sql = "INSERT INTO quartzite_pending_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        let mut last = None;
        self.write_each(sql, rows, |insert, row| {
            bind_unfinished(insert, &row.run, last.replace(&row.run))?;
            insert.raw_bind_parameter(19, &*row.handler)?;
            insert.raw_bind_parameter(20, row.hold as i64)?;
            insert.raw_execute()
        })
    }

    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        let sql = "UPDATE quartzite_pending_runs SET hold = ?, handler = ? WHERE run_id = ?";
        self.write_each(sql, rows, |update, row| {
            update.execute((row.hold as i64, &*row.handler, row.run.id))
        })
    }

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()> {
        self.write_spans("DELETE FROM quartzite_pending_runs WHERE run_id BETWEEN ? AND ?", ids)
    }

    fn release_paused(&mut self, trigger_ids: &[i64]) -> Result<()> {
        if trigger_ids.is_empty() || !self.any_pending()? {
            return Ok(());
        }
        let sql = "UPDATE quartzite_pending_runs SET hold = 0 WHERE trigger_id = ? AND hold = 2";
        self.write_each(sql, trigger_ids, |update, id| update.execute([id]))
    }

    fn release_next(&mut self, lane: &Lane) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self.write(release_next!("trigger_id = ?1"), [trigger.id]),
            Lane::Job(key) => {
                self.write(release_next!("job_group = ?1 AND job_name = ?2"), parts(key))
            }
        }
        .map(drop)
    }

    fn release_firing(&mut self, lane: &Lane, firing: i64) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self
                .write(release_firing!("firing_id = ? AND trigger_id = ?"), [firing, trigger.id]),
            Lane::Job(key) => self.write(
                release_firing!("firing_id = ? AND job_group = ? AND job_name = ?"),
                (firing, key.group(), key.name()),
            ),
        }
        .map(drop)
    }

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
        let sql = "INSERT INTO quartzite_running_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)";
        let mut last = None;
        self.write_each(sql, runs, |insert, &run| {
            if last.is_none() {
                insert.raw_bind_parameter(19, instance)?;
                insert.raw_bind_parameter(20, started)?;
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
            "INSERT OR FAIL INTO quartzite_finished_runs SELECT ",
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

    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_finished_runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?, ?, ?, ?)";
        self.write_each(sql, runs, |insert, (run, end)| {
            bind_identity(insert, run, None)?;
            insert.raw_bind_parameter(14, end.time)?;
            insert.raw_bind_parameter(15, end.outcome.as_str())?;
            insert.raw_bind_parameter(16, end.error)?;
            insert.raw_bind_parameter(17, end.output)?;
            insert.raw_bind_parameter(18, &run.data)?;
            insert.raw_execute()
        })
    }

    fn given_data(&mut self, id: i64) -> Result<Option<String>> {
        let sql = "SELECT job_data FROM quartzite_finished_runs WHERE run_id = ?";
        Ok(self.rows(sql, [id], |mut cells| cells.optional_string())?.pop().flatten())
    }

    fn firings(&mut self, ids: &[i64]) -> Result<Vec<FiringRow>> {
        let sql =
            "SELECT firing_id, shards_left, verdict FROM quartzite_firings WHERE firing_id = ?";
        self.rows_of_each(sql, ids.iter().map(|id| [id]), firing_row)
    }

    fn put_firings(&mut self, rows: &[FiringRow]) -> Result<()> {
        let (over, going): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.shards_left == 0);
        self.write_each(
            "DELETE FROM quartzite_firings WHERE firing_id = ?",
            over,
            |delete, row| delete.execute([row.id]),
        )?;
        let sql = "INSERT OR REPLACE INTO quartzite_firings VALUES (?, ?, ?)";
        self.write_each(sql, going, |put, row| put.execute((row.id, row.shards_left, &row.verdict)))
    }

    fn saved_states(&mut self, keys: &[StateKey]) -> Result<Vec<Option<String>>> {
        if keys.is_empty() || !self.exists("SELECT 1 FROM quartzite_saved_states", [])? {
            return Ok(vec![None; keys.len()]);
        }
        let sql =
            "SELECT (SELECT state FROM quartzite_saved_states WHERE owner_id = ? AND shard = ?)";
        self.rows_of_each(sql, keys.iter().copied(), |mut cells| cells.optional_string())
    }

    fn put_saved_states(&mut self, states: &[(StateKey, &str)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_saved_states VALUES (?1, ?2, ?3) ON CONFLICT (owner_id, shard) DO UPDATE SET state = ?3";
        self.write_each(sql, states, |put, &((owner, shard), state)| {
            put.execute((owner, shard, state))
        })
    }
}
