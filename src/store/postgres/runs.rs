//! Statements on pending and running runs.

use super::link::Params;
use super::tx::{PgTx, arrays};
use crate::Result;
use crate::model::InterruptReason;
use crate::store::columns::{
    firing_row, identity, pending_row, release_firing, release_next, running_row, select_pending,
    select_running,
};
use crate::store::db::{PickPending, PickRunning, Runs};
use crate::store::rows::{
    Activity, End, FiringRow, Hold, Lane, PendingRow, RunRow, RunningRow, StateKey, TriggerRef,
};

/// The arrays that `PgTx::insert_runs` gives as the first parameters: `identity!`'s columns.
macro_rules! identity_arrays {
    () => {
        "$1::BIGINT[], $2::BIGINT[], $3::TEXT[], $4::TEXT[], $5::BIGINT[], $6::TEXT[], $7::TEXT[], $8::BIGINT[],
         $9::BIGINT[], $10::BIGINT[], $11::BIGINT[], $12::BIGINT[], $13::BIGINT[]"
    };
}

/// Claiming a run also takes its trigger's row, so that a racing pause wins or waits. A run whose
/// trigger another instance has is passed over, since waiting for it could deadlock.
const PENDING_DUE: &str = concat!(
    "SELECT due.* FROM unnest($1::TEXT[]) AS handlers (name), LATERAL (",
    select_pending!(
        "run WHERE hold = $2 AND handler = name AND due_time <= $3
           AND ((SELECT true FROM quartzite_triggers t WHERE t.trigger_id = run.trigger_id /*SKIP LOCKED*/)
                OR (SELECT true FROM quartzite_triggers t WHERE t.trigger_id = run.trigger_id) IS NULL)
         ORDER BY due_time, run_id LIMIT $4 /*SKIP LOCKED*/) due
         ORDER BY due_time, run_id LIMIT $4"
    )
);

/// For each lane: the running firing, whether anything is pending, and the earliest that blocks.
macro_rules! select_activity {
    ($running:literal, $pending:literal, $lanes:literal) => {
        concat!(
            "SELECT (SELECT CASE WHEN min(firing_id) <> max(firing_id) THEN 0 ELSE min(firing_id) END FROM (",
            $running,
            ") going), waiting, CASE WHEN waiting IS NOT NULL THEN
                    (SELECT min((SELECT due_time FROM quartzite_pending_runs WHERE ",
            $pending,
            " AND hold = kind ORDER BY due_time LIMIT 1))
                     FROM (VALUES (0), (1), (3)) AS holds (kind)) END
             FROM ",
            $lanes,
            "
             LEFT JOIN LATERAL (SELECT hold AS waiting FROM quartzite_pending_runs WHERE ",
            $pending,
            " ORDER BY hold LIMIT 1) any_run ON true"
        )
    };
}

const TRIGGER_ACTIVITY: &str = select_activity!(
    "SELECT firing_id FROM quartzite_running_runs WHERE trigger_id = id
     UNION ALL SELECT firing_id FROM quartzite_running_runs WHERE trigger_name = n AND trigger_group = g",
    "trigger_id = id",
    "unnest($1::BIGINT[], $2::TEXT[], $3::TEXT[]) AS lanes (id, g, n)"
);
const JOB_ACTIVITY: &str = select_activity!(
    "SELECT firing_id FROM quartzite_running_runs WHERE job_name = n AND job_group = g",
    "job_group = g AND job_name = n",
    "unnest($1::TEXT[], $2::TEXT[]) AS lanes (g, n)"
);

/// Jobs share 1,024 locks, since the server has room for only a few thousand.
const LOCK_JOB_LANES: &str = "
    SELECT count(pg_advisory_xact_lock('quartzite_jobs'::regclass::oid::INTEGER, slot))
    FROM (SELECT DISTINCT hashtext(g || '.' || n) & 1023 AS slot FROM unnest($1::TEXT[], $2::TEXT[]) AS lanes (g, n) ORDER BY 1) slots";

impl PgTx<'_> {
    /// Runs a statement whose parameters are `identity_arrays!` and then `rest`.
    fn insert_runs(&mut self, sql: &str, runs: &[&RunRow], rest: Params<'_>) -> Result<()> {
        let identity: Params<'_> = arrays!(runs, |run| [
            run.id,
            run.firing,
            run.job.group(),
            run.job.name(),
            run.trigger.as_ref().map(|trigger| trigger.id),
            run.trigger.as_ref().map(|trigger| trigger.key.group()),
            run.trigger.as_ref().map(|trigger| trigger.key.name()),
            run.ordinal,
            i64::from(run.shard),
            i64::from(run.shards),
            i64::from(run.attempt),
            run.scheduled,
            run.due,
        ]);
        self.send_for(runs, sql, &[identity, rest].concat())
    }

    /// Likewise, with the five further columns of an unfinished run before `rest`.
    fn insert_unfinished(&mut self, sql: &str, runs: &[&RunRow], rest: Params<'_>) -> Result<()> {
        let further: Params<'_> = arrays!(runs, |run| [
            run.origin as i64,
            i64::from(run.retries),
            i64::from(run.recoveries),
            &run.data,
            &run.cause
        ]);
        self.insert_runs(sql, runs, &[further, rest].concat())
    }
}

impl Runs for PgTx<'_> {
    fn new_run_ids(&mut self, count: usize) -> Result<Vec<i64>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        self.begin_write()?;
        self.rows(
            "SELECT nextval('quartzite_run_ids') FROM generate_series(1, $1::BIGINT)",
            &[&(count as i64)],
            |mut cells| cells.int(),
        )
    }

    fn activity(&mut self, lanes: &[Lane]) -> Result<Vec<Activity>> {
        let (mut triggers, mut jobs) = (Vec::new(), Vec::new());
        for lane in lanes {
            match lane {
                Lane::Trigger(trigger) => triggers.push(trigger),
                Lane::Job(key) => jobs.push(key),
            }
        }
        let job_keys: Params<'_> = arrays!(jobs, |key| [key.group(), key.name()]);
        // In a statement of its own, so that the next one sees what the last holder committed. An
        // application's transaction starts no run, and must not keep a job's lane for long.
        if self.may_write() && !self.is_lent && !jobs.is_empty() {
            self.link.send(LOCK_JOB_LANES, job_keys)?;
        }
        let read = |mut cells: crate::store::cells::Cells<'_>| Activity {
            running: cells.optional_int(),
            pending: cells.optional_int().is_some(),
            ready_at: cells.optional_int(),
        };
        let mut of_jobs = self.rows_for(&jobs, JOB_ACTIVITY, job_keys, read)?.into_iter();
        let trigger_keys: Params<'_> =
            arrays!(triggers, |trigger| [trigger.id, trigger.key.group(), trigger.key.name()]);
        let mut of_triggers =
            self.rows_for(&triggers, TRIGGER_ACTIVITY, trigger_keys, read)?.into_iter();
        let next = |lane: &Lane| {
            if matches!(lane, Lane::Job(_)) { of_jobs.next() } else { of_triggers.next() }
        };
        Ok(lanes.iter().filter_map(next).collect())
    }

    fn pending(&mut self, pick: PickPending<'_>) -> Result<Vec<PendingRow>> {
        match pick {
            PickPending::Due { .. } | PickPending::Orphans { .. } if !self.any_pending => {
                Ok(Vec::new())
            }
            PickPending::Due { hold, handlers, until, limit } => self.rows(
                PENDING_DUE,
                &[&handlers, &(hold as i64), &until, &(limit as i64)],
                pending_row,
            ),
            PickPending::Orphans { limit } => self.rows(
                select_pending!("WHERE hold = 4 ORDER BY handler LIMIT $1 /*SKIP LOCKED*/"),
                &[&(limit as i64)],
                pending_row,
            ),
            PickPending::Id(id) => {
                self.rows(select_pending!("WHERE run_id = $1 /*LOCK*/"), &[&id], pending_row)
            }
            PickPending::NewIn(Lane::Trigger(trigger)) => {
                let sql = select_pending!(
                    "WHERE trigger_id = $1 AND hold = 0 AND shard = 0 AND attempt = 1 /*SKIP LOCKED*/"
                );
                self.rows(sql, &[&trigger.id], pending_row)
            }
            PickPending::NewIn(Lane::Job(key)) => {
                let sql = select_pending!(
                    "WHERE job_group = $1 AND job_name = $2 AND hold = 0 AND shard = 0 AND attempt = 1 /*SKIP LOCKED*/"
                );
                self.rows(sql, &[&key.group(), &key.name()], pending_row)
            }
            PickPending::In(Lane::Trigger(trigger)) => self.rows(
                select_pending!("WHERE trigger_id = $1 /*LOCK*/"),
                &[&trigger.id],
                pending_row,
            ),
            PickPending::In(Lane::Job(key)) => self.rows(
                select_pending!("WHERE job_group = $1 AND job_name = $2 /*LOCK*/"),
                &[&key.group(), &key.name()],
                pending_row,
            ),
        }
    }

    fn next_due_time(&mut self, hold: Hold, handlers: &[String]) -> Result<Option<i64>> {
        let sql = "SELECT min((SELECT due_time FROM quartzite_pending_runs WHERE hold = $1 AND handler = name ORDER BY due_time LIMIT 1))
                   FROM unnest($2::TEXT[]) AS handlers (name)";
        if self.any_pending { self.int(sql, &[&(hold as i64), &handlers]) } else { Ok(None) }
    }

    fn insert_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        self.any_pending |= !rows.is_empty();
        self.notify_if_soon(rows.iter().map(|row| row.run.due));
        let sql = concat!(
            "INSERT INTO quartzite_pending_runs SELECT * FROM unnest(",
            identity_arrays!(),
            ", $14::BIGINT[], $15::BIGINT[], $16::BIGINT[], $17::TEXT[], $18::TEXT[], $19::TEXT[], $20::BIGINT[])"
        );
        let runs: Vec<_> = rows.iter().map(|row| &row.run).collect();
        self.insert_unfinished(sql, &runs, arrays!(rows, |row| [&*row.handler, row.hold as i64]))
    }

    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()> {
        let sql = "UPDATE quartzite_pending_runs SET hold = new.hold, handler = new.handler
                   FROM unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[]) AS new (id, hold, handler) WHERE run_id = new.id";
        self.send_for(rows, sql, arrays!(rows, |row| [row.run.id, row.hold as i64, &*row.handler]))
    }

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()> {
        self.send_for(ids, "DELETE FROM quartzite_pending_runs WHERE run_id = ANY ($1)", &[&ids])
    }

    fn release_paused(&mut self, trigger_ids: &[i64]) -> Result<()> {
        if !trigger_ids.is_empty() {
            let sql = "UPDATE quartzite_pending_runs SET hold = 0 WHERE trigger_id = ANY ($1) AND hold = 2 RETURNING 1";
            self.notifies |= self.write(sql, &[&trigger_ids])? > 0;
        }
        Ok(())
    }

    fn release_next(&mut self, lane: &Lane) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self.send(release_next!("trigger_id = $1"), &[&trigger.id]),
            Lane::Job(key) => self.send(
                release_next!("job_group = $1 AND job_name = $2"),
                &[&key.group(), &key.name()],
            ),
        }
    }

    fn release_firing(&mut self, lane: &Lane, firing: i64) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self.send(
                release_firing!("firing_id = $1 AND trigger_id = $2"),
                &[&firing, &trigger.id],
            ),
            Lane::Job(key) => self.send(
                release_firing!("firing_id = $1 AND job_group = $2 AND job_name = $3"),
                &[&firing, &key.group(), &key.name()],
            ),
        }
    }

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
            "INSERT INTO quartzite_running_runs SELECT *, $19::TEXT, $20::BIGINT FROM unnest(",
            identity_arrays!(),
            ", $14::BIGINT[], $15::BIGINT[], $16::BIGINT[], $17::TEXT[], $18::TEXT[])"
        );
        self.insert_unfinished(sql, runs, &[&instance, &started])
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
             INSERT INTO quartzite_finished_runs SELECT * FROM ended"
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

    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()> {
        let sql = concat!(
            "INSERT INTO quartzite_finished_runs (",
            identity!(),
            ", finished_time, outcome, error, output, job_data) SELECT * FROM unnest(",
            identity_arrays!(),
            ", $14::BIGINT[], $15::TEXT[], $16::TEXT[], $17::TEXT[], $18::TEXT[])"
        );
        let rows: Vec<_> = runs.iter().map(|&(run, _)| run).collect();
        self.insert_runs(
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

    fn firings(&mut self, ids: &[i64]) -> Result<Vec<FiringRow>> {
        let sql = "SELECT firing_id, shards_left, verdict FROM quartzite_firings WHERE firing_id = ANY ($1) ORDER BY firing_id /*LOCK*/";
        self.rows_for(ids, sql, &[&ids], firing_row)
    }

    fn put_firings(&mut self, rows: &[FiringRow]) -> Result<()> {
        let sql = "WITH new (id, shards_left, verdict) AS (SELECT * FROM unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[])),
                        ended AS (DELETE FROM quartzite_firings USING new WHERE firing_id = id AND new.shards_left = 0)
                   INSERT INTO quartzite_firings SELECT * FROM new WHERE shards_left > 0
                   ON CONFLICT (firing_id) DO UPDATE SET shards_left = excluded.shards_left, verdict = excluded.verdict";
        self.send_for(
            rows,
            sql,
            arrays!(rows, |row| [row.id, i64::from(row.shards_left), &row.verdict]),
        )
    }

    fn saved_states(&mut self, keys: &[StateKey]) -> Result<Vec<Option<String>>> {
        let sql = "SELECT (SELECT state FROM quartzite_saved_states WHERE owner_id = id AND shard = number)
                   FROM unnest($1::BIGINT[], $2::BIGINT[]) AS wanted (id, number)";
        self.rows_for(keys, sql, arrays!(keys, |key| [key.0, i64::from(key.1)]), |mut cells| {
            cells.optional_string()
        })
    }

    /// Runs that overlap may save under one key, and the last of them wins.
    fn put_saved_states(&mut self, states: &[(StateKey, &str)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_saved_states
                   SELECT DISTINCT ON (id, shard) id, shard, state
                   FROM unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[]) WITH ORDINALITY AS new (id, shard, state, place)
                   ORDER BY id, shard, place DESC
                   ON CONFLICT (owner_id, shard) DO UPDATE SET state = excluded.state";
        self.send_for(states, sql, arrays!(states, |one| [one.0.0, i64::from(one.0.1), one.1]))
    }
}
