//! Statements on triggers. A batch is one statement, with an array for each column.

use std::collections::HashSet;

use super::connection::tx::{PgTx, arrays};
use crate::model::plan::Edit;
use crate::model::{Key, TriggerQuery, TriggerState};
use crate::store::driver::trigger_row::{
    Progress, TriggerRow, TriggerSummary, select_summaries, select_triggers, trigger_rows,
    trigger_summary,
};
use crate::store::driver::triggers::{PickTriggers, Triggers};
use crate::{Error, Result};

const LIST: &str = select_triggers!(
    "WHERE ($1::TEXT IS NULL OR trigger_group = $1) AND ($2::TEXT IS NULL OR trigger_name = $2)
       AND ($3::TEXT IS NULL OR trigger_group || '.' || trigger_name ILIKE $3)
       AND ($4::TEXT IS NULL OR (job_group = $4 AND job_name = $5)) AND ($6::TEXT IS NULL OR job_group = $6)
       AND ($7::TEXT IS NULL OR trigger_state IN ($7, $8))
       AND ($9::BIGINT IS NULL OR (next_fire_time < $9 AND trigger_state IN ('WAITING', 'ACQUIRED')))
       AND ($10::TEXT IS NULL OR (trigger_group, trigger_name) > ($10, $11))
     ORDER BY trigger_group, trigger_name LIMIT $12"
);

/// An application's transaction does not lock the standing pauses, so a scheduler checks its rows again.
fn mark_to_leave(tx: &PgTx<'_>) -> Option<&'static str> {
    if tx.is_lent { Edit::Check.cell() } else { None }
}

impl Triggers for PgTx<'_> {
    fn triggers(&mut self, pick: PickTriggers<'_>) -> Result<Vec<TriggerRow>> {
        let read = trigger_rows();
        match pick {
            PickTriggers::Ids(ids) => self.rows_for(
                ids,
                select_triggers!("WHERE trigger_id = ANY ($1) ORDER BY trigger_id /*LOCK*/"),
                &[&ids],
                read,
            ),
            PickTriggers::Unlocked(ids) => self.rows_for(
                ids,
                select_triggers!("WHERE trigger_id = ANY ($1) ORDER BY trigger_id /*SKIP LOCKED*/"),
                &[&ids],
                read,
            ),
            PickTriggers::PausedUntil { time, limit } => self.rows(
                select_triggers!(
                    "WHERE until_time <= $1 ORDER BY until_time LIMIT $2 /*SKIP LOCKED*/"
                ),
                &[&time, &(limit as i64)],
                read,
            ),
            PickTriggers::Keys(keys) => {
                let sql = concat!(
                    "SELECT found.* FROM unnest($1::TEXT[], $2::TEXT[]) AS wanted (g, n), LATERAL (",
                    select_triggers!(
                        "WHERE trigger_group = g AND trigger_name = n OFFSET 0 /*LOCK*/) found"
                    )
                );
                self.rows_for(keys, sql, arrays!(keys, |key| [key.group(), key.name()]), read)
            }
            PickTriggers::SoonestOf { serial_job } => {
                let sql = concat!(
                    "SELECT found.* FROM (VALUES ('WAITING'), ('ACQUIRED')) AS states (name), LATERAL (",
                    select_triggers!(
                        "WHERE serial_job = $1 AND trigger_state = name AND next_fire_time IS NOT NULL
                         ORDER BY next_fire_time, priority DESC, trigger_id LIMIT 1 /*SKIP LOCKED*/) found
                         ORDER BY next_fire_time LIMIT 1"
                    )
                );
                self.rows(sql, &[&serial_job], read)
            }
            PickTriggers::Edited { limit } => self.rows(
                select_triggers!(
                    "WHERE edit IS NOT NULL ORDER BY edit DESC LIMIT $1 /*SKIP LOCKED*/"
                ),
                &[&(limit as i64)],
                read,
            ),
            PickTriggers::InState { state, after, limit } => {
                // An order that the primary key cannot give, or it would be read from end to end.
                let sql = select_triggers!(
                    "WHERE trigger_state <> 'WAITING' AND (trigger_state, trigger_id) > ($1, $2) AND trigger_state <= $1
                     ORDER BY trigger_state, trigger_id LIMIT $3 /*SKIP LOCKED*/"
                );
                self.rows(sql, &[&state.as_str(), &after, &(limit as i64)], read)
            }
            PickTriggers::AcquiredBy(instance) => self.rows(
                select_triggers!("WHERE trigger_state = 'ACQUIRED' AND owner = $1 /*SKIP LOCKED*/"),
                &[&instance],
                read,
            ),
            PickTriggers::OfJob { job, limit } => {
                let sql =
                    select_triggers!("WHERE job_group = $1 AND job_name = $2 LIMIT $3 /*LOCK*/");
                self.rows(sql, &[&job.group(), &job.name(), &(limit as i64)], read)
            }
            PickTriggers::UsingCalendar { name, limit } => self.rows(
                select_triggers!("WHERE calendar_name = $1 LIMIT $2"),
                &[&name, &(limit as i64)],
                read,
            ),
            PickTriggers::DeclaredIn { group } => self.rows(
                select_triggers!("WHERE trigger_group = $1 AND declared IS NOT NULL /*LOCK*/"),
                &[&group],
                read,
            ),
        }
    }

    fn list_triggers(&mut self, query: &TriggerQuery) -> Result<Vec<TriggerRow>> {
        let (job, after, states) = (query.job.as_ref(), query.after.as_ref(), query.states());
        self.rows(
            LIST,
            &[
                &query.group,
                &query.name,
                &query.pattern(),
                &job.map(Key::group),
                &job.map(Key::name),
                &query.job_group,
                &states.map(|states| states[0].as_str()),
                &states.map(|states| states[1].as_str()),
                &query.due_before.map(|time| time.timestamp_millis()),
                &after.map(Key::group),
                &after.map(Key::name),
                &(query.limit as i64),
            ],
            trigger_rows(),
        )
    }

    fn summaries(&mut self, ids: &[i64]) -> Result<Vec<TriggerSummary>> {
        self.rows_for(
            ids,
            select_summaries!("WHERE trigger_id = ANY ($1) ORDER BY trigger_id /*LOCK*/"),
            &[&ids],
            trigger_summary,
        )
    }

    fn locked_by_others(&mut self, ids: &[i64]) -> Result<Vec<i64>> {
        let sql = "SELECT trigger_id FROM quartzite_triggers t WHERE trigger_id = ANY ($1)
                   AND (SELECT true FROM quartzite_triggers WHERE trigger_id = t.trigger_id /*SKIP LOCKED*/) IS NULL";
        self.rows_for(ids, sql, &[&ids], |mut cells| cells.int())
    }

    fn insert_triggers(&mut self, rows: &[TriggerRow]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.begin_write()?;
        self.notify_if_soon(rows.iter().filter_map(|row| row.next));
        let sql = "INSERT INTO quartzite_triggers (trigger_group, trigger_name, job_group, job_name, schedule, time_zone, start_time,
                       end_time, repeat_count, calendar_name, misfire_policy, priority, job_data, declared, trigger_state,
                       next_fire_time, job_handler, serial_job, edit_time, start_is_default, calendar_version, pause_is_inherited,
                       queue, run_queue, run_priority, edit)
                   SELECT *, $26::TEXT FROM unnest($1::TEXT[], $2::TEXT[], $3::TEXT[], $4::TEXT[], $5::TEXT[], $6::TEXT[], $7::BIGINT[],
                       $8::BIGINT[], $9::BIGINT[], $10::TEXT[], $11::TEXT[], $12::BIGINT[], $13::TEXT[], $14::TEXT[], $15::TEXT[],
                       $16::BIGINT[], $17::TEXT[], $18::BIGINT[], $19::BIGINT[], $20::BIGINT[], $21::BIGINT[], $22::BIGINT[],
                       $23::TEXT[], $24::TEXT[], $25::BIGINT[])
                   ON CONFLICT (trigger_group, trigger_name) DO NOTHING
                   RETURNING trigger_group, trigger_name";
        let mark = mark_to_leave(self);
        let inserted = self.rows(
            sql,
            arrays!(
                rows,
                |row| [
                    row.trigger.key.group(),
                    row.trigger.key.name(),
                    row.trigger.job.group(),
                    row.trigger.job.name(),
                    &row.trigger.schedule,
                    &row.trigger.time_zone,
                    row.trigger.start_millis(),
                    row.trigger.end_millis(),
                    row.trigger.repeat_count.map(i64::from),
                    &row.trigger.calendar,
                    row.trigger.misfire_policy.as_str(),
                    i64::from(row.trigger.priority),
                    &row.trigger.data,
                    &row.declared,
                    row.state.as_str(),
                    row.next,
                    &*row.handler,
                    row.serial_job,
                    row.edit_time,
                    i64::from(row.start_is_default),
                    row.calendar_version,
                    i64::from(row.pause.is_inherited),
                    &row.trigger.queue,
                    &*row.queue,
                    i64::from(row.priority),
                ],
                mark
            ),
            |mut cells| cells.key(),
        )?;
        let mut inserted: HashSet<Key> = inserted.into_iter().collect();
        let taken = rows.iter().find(|row| !inserted.remove(&row.trigger.key));
        taken
            .map_or(Ok(()), |row| Err(Error::AlreadyExists(format!("trigger {}", row.trigger.key))))
    }

    fn save_definition(&mut self, row: &TriggerRow) -> Result<()> {
        let trigger = &row.trigger;
        let sql = "UPDATE quartzite_triggers
                   SET revision = revision + 1, job_group = $1, job_name = $2, schedule = $3, time_zone = $4, end_time = $5, repeat_count = $6,
                       calendar_name = $7, misfire_policy = $8, priority = $9, job_data = $10, declared = $11, queue = $12
                   WHERE trigger_id = $13";
        self.write(
            sql,
            &[
                &trigger.job.group(),
                &trigger.job.name(),
                &trigger.schedule,
                &trigger.time_zone,
                &trigger.end_millis(),
                &trigger.repeat_count.map(i64::from),
                &trigger.calendar,
                &trigger.misfire_policy.as_str(),
                &i64::from(trigger.priority),
                &trigger.data,
                &row.declared,
                &trigger.queue,
                &row.id,
            ],
        )
        .map(drop)
    }

    fn save_reconciled(&mut self, rows: &[&TriggerRow]) -> Result<()> {
        self.notify_if_soon(
            rows.iter().filter(|row| row.state == TriggerState::Waiting).filter_map(|row| row.next),
        );
        let sql = "UPDATE quartzite_triggers
                   SET revision = revision + 1, edit = $30, owner = NULL,
                       start_time = new.start_time, trigger_state = new.trigger_state, next_fire_time = new.next_fire_time,
                       prev_fire_time = new.prev_fire_time, error = new.error, job_handler = new.job_handler,
                       serial_job = new.serial_job, shift_ms = new.shift_ms, firings = new.firings, last_run = new.last_run,
                       retired = new.retired, deferred_edit = new.deferred_edit, edit_time = new.edit_time,
                       dropped_time = new.dropped_time, skipping = new.skipping, calendar_version = new.calendar_version,
                       start_is_default = new.start_is_default, next_is_given = new.next_is_given, reason = new.reason,
                       paused_by = new.paused_by, paused_time = new.paused_time, until_time = new.until_time,
                       pause_is_inherited = new.pause_is_inherited, let_through = new.let_through, resumed_time = new.resumed_time,
                       skips_missed = new.skips_missed,
                       run_queue = new.run_queue, run_priority = new.run_priority
                   FROM unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[], $4::BIGINT[], $5::BIGINT[], $6::TEXT[], $7::TEXT[],
                               $8::BIGINT[], $9::BIGINT[], $10::BIGINT[], $11::BIGINT[], $12::BIGINT[], $13::TEXT[], $14::BIGINT[],
                               $15::BIGINT[], $16::BIGINT[], $17::BIGINT[], $18::BIGINT[], $19::BIGINT[], $20::TEXT[], $21::TEXT[],
                               $22::BIGINT[], $23::BIGINT[], $24::BIGINT[], $25::BIGINT[], $26::BIGINT[], $27::BIGINT[], $28::TEXT[], $29::BIGINT[])
                        AS new (id, start_time, trigger_state, next_fire_time, prev_fire_time, error, job_handler, serial_job, shift_ms,
                                firings, last_run, retired, deferred_edit, edit_time, dropped_time, skipping, calendar_version,
                                start_is_default, next_is_given, reason, paused_by, paused_time, until_time, pause_is_inherited,
                                let_through, resumed_time, skips_missed, run_queue, run_priority)
                   WHERE trigger_id = new.id";
        let mark = mark_to_leave(self);
        self.send_for(
            rows,
            sql,
            arrays!(
                rows,
                |row| [
                    row.id,
                    row.trigger.start_millis(),
                    row.state.as_str(),
                    row.next,
                    row.prev,
                    &row.error,
                    &*row.handler,
                    row.serial_job,
                    row.shift,
                    row.firings,
                    row.last_run,
                    i64::from(row.retired),
                    row.deferred.cell(),
                    row.edit_time,
                    row.dropped,
                    i64::from(row.skipping),
                    row.calendar_version,
                    i64::from(row.start_is_default),
                    i64::from(row.next_is_given),
                    &row.pause.terms.reason,
                    &row.pause.terms.by,
                    row.pause.terms.since,
                    row.pause.terms.until,
                    i64::from(row.pause.is_inherited),
                    row.pause.let_through,
                    row.pause.resumed,
                    i64::from(row.pause.skips_missed),
                    &*row.queue,
                    i64::from(row.priority)
                ],
                mark
            ),
        )
    }

    fn save_fired(&mut self, rows: &[(&TriggerRow, Progress)]) -> Result<()> {
        let sql = "UPDATE quartzite_triggers
                   SET revision = revision + 1, owner = NULL, trigger_state = new.state, next_fire_time = new.next, prev_fire_time = new.prev,
                       shift_ms = new.shift, firings = new.firings, last_run = new.last_run, skipping = new.skipping,
                       dropped_time = new.dropped, edit_time = NULL, resumed_time = NULL, next_is_given = 0
                   FROM unnest($1::BIGINT[], $2::TEXT[], $3::BIGINT[], $4::BIGINT[], $5::BIGINT[], $6::BIGINT[], $7::BIGINT[], $8::BIGINT[],
                               $9::BIGINT[])
                        AS new (id, state, next, prev, shift, firings, last_run, skipping, dropped)
                   WHERE trigger_id = new.id";
        self.send_for(
            rows,
            sql,
            arrays!(rows, |(row, _)| [
                row.id,
                row.state.as_str(),
                row.next,
                row.prev,
                row.shift,
                row.firings,
                row.last_run,
                i64::from(row.skipping),
                row.dropped
            ]),
        )
    }

    fn set_states(&mut self, states: &[(i64, TriggerState)], owner: Option<&str>) -> Result<()> {
        let sql = "UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = new.state, owner = $3
                   FROM unnest($1::BIGINT[], $2::TEXT[]) AS new (id, state) WHERE trigger_id = new.id";
        self.send_for(states, sql, arrays!(states, |one| [one.0, one.1.as_str()], owner))
    }

    /// A sibling that is passed over because it is locked is put right by the next sweep.
    fn move_siblings(
        &mut self,
        serial_job: i64,
        moves: &[(TriggerState, TriggerState)],
        limit: usize,
    ) -> Result<()> {
        let sql = "UPDATE quartzite_triggers SET revision = revision + 1, trigger_state = moved.target, owner = NULL
                   FROM (SELECT id, target FROM unnest($1::TEXT[], $2::TEXT[]) AS moves (source, target),
                         LATERAL (SELECT trigger_id AS id FROM quartzite_triggers
                                  WHERE serial_job = $3 AND trigger_state = source AND next_fire_time IS NOT NULL
                                  ORDER BY next_fire_time, priority DESC, trigger_id LIMIT $4 /*SKIP LOCKED*/) soonest) moved
                   WHERE trigger_id = moved.id";
        self.send_for(
            moves,
            sql,
            arrays!(moves, |one| [one.0.as_str(), one.1.as_str()], serial_job, limit as i64),
        )
    }

    fn delete_triggers(&mut self, ids: &[i64]) -> Result<()> {
        self.any_pending |= !ids.is_empty();
        let sql = "UPDATE quartzite_pending_runs SET trigger_id = t.trigger_id, trigger_group = t.trigger_group, trigger_name = t.trigger_name
                   FROM quartzite_triggers t
                   WHERE root_trigger = ANY ($1) AND wait_reason = 'pause' AND t.trigger_id = root_trigger AND t.trigger_state LIKE 'PAUSED%'";
        self.send_for(ids, sql, &[&ids])?;
        let sql = "WITH triggers AS (DELETE FROM quartzite_triggers WHERE trigger_id = ANY ($1)),
                        states AS (DELETE FROM quartzite_saved_states WHERE owner_id = ANY ($1))
                   UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE trigger_id = ANY ($1)";
        self.send_for(ids, sql, &[&ids])
    }
}
