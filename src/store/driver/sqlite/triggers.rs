//! Statements on triggers.
//!
//! Each write raises `revision`, which tells the schema's SQL triggers that it is not an edit.

use std::sync::LazyLock;

use super::connection::failure::failure;
use super::connection::tx::{SqliteTx, bind_changed, follows, spans};
use super::indexes::finishing_order;
use super::listing::list;
use crate::model::{TriggerQuery, TriggerState};
use crate::rusqlite::{self, Statement, params};
use crate::store::driver::trigger_row::{
    Progress, TriggerRow, TriggerSummary, select_summaries, select_triggers, trigger_rows,
    trigger_summary,
};
use crate::store::driver::triggers::{PickTriggers, Triggers};
use crate::{Error, Result};

pub(super) const BY_IDS: &str = select_triggers!("WHERE trigger_id BETWEEN ? AND ?");
pub(super) const BY_KEY: &str = select_triggers!("WHERE trigger_group = ? AND trigger_name = ?");
pub(super) const EDITED: &str =
    select_triggers!("WHERE edit IS NOT NULL ORDER BY edit DESC LIMIT ?");
pub(super) const IN_STATE: &str = select_triggers!(
    "INDEXED BY quartzite_triggers_state
     WHERE trigger_state <> 'WAITING' AND trigger_state = +?1 AND",
    finishing_order!(),
    "= 0 AND trigger_id > ?2 ORDER BY trigger_id LIMIT ?3"
);
pub(super) const ACQUIRED_BY: &str = select_triggers!(
    "WHERE trigger_state <> 'WAITING' AND trigger_state = 'ACQUIRED' AND owner = ?"
);
pub(super) const SOONEST_SIBLING: &str = select_triggers!(
    "WHERE serial_job = ?1 AND trigger_state = +?2 AND next_fire_time IS NOT NULL ORDER BY next_fire_time, priority DESC LIMIT 1"
);
pub(super) const SIBLINGS: &str = "SELECT trigger_id FROM quartzite_triggers
    WHERE serial_job = ?1 AND trigger_state = +?2 AND next_fire_time IS NOT NULL ORDER BY next_fire_time, priority DESC LIMIT ?3";

/// Clearing `edit_time` makes room for what a first firing adds, so that no page has to split.
pub(super) const FIRED: &str = "UPDATE OR FAIL quartzite_triggers
    SET revision = revision + 1, owner = NULL, edit_time = NULL, trigger_state = ?3, next_fire_time = next_fire_time + ?4,
        prev_fire_time = next_fire_time + ?5, firings = firings + ?6, shift_ms = ?7, last_run = trigger_id + ?8, skipping = ?9,
        dropped_time = ?10, resumed_time = NULL, next_is_given = 0
    WHERE trigger_id BETWEEN ?1 AND ?2";

fn insert_each<'r>(
    tx: &SqliteTx<'_>,
    sql: &str,
    batches: impl Iterator<Item = &'r [TriggerRow]>,
) -> Result<()> {
    let mut batches = batches.peekable();
    let Some(mut insert) = batches.peek().map(|_| tx.prepare_write(sql)).transpose()? else {
        return Ok(());
    };
    let mut last: &[TriggerRow] = &[];
    for batch in batches {
        let bound = (batch.iter().enumerate())
            .try_for_each(|(place, row)| bind_new(&mut insert, place, row, last.get(place)));
        match bound.and_then(|()| insert.raw_execute()) {
            Ok(_) => last = batch,
            // The statement stops at the first taken key, and has counted the rows before it.
            Err(error) if error.to_string().starts_with("UNIQUE constraint failed") => {
                let taken = batch.get(tx.changes()).unwrap_or(&batch[0]);
                return Err(Error::AlreadyExists(format!("trigger {}", taken.trigger.key)));
            }
            Err(error) => return Err(failure(error)),
        }
    }
    Ok(())
}

const INSERT_AT_ONCE: usize = 25;
const INSERTED_CELLS: usize = 25;

fn insert_statement(rows: usize) -> String {
    format!(
        "INSERT OR FAIL INTO quartzite_triggers (trigger_group, trigger_name, job_group, job_name, schedule, time_zone,
             start_time, end_time, repeat_count, calendar_name, misfire_policy, priority, job_data, declared,
             trigger_state, next_fire_time, job_handler, serial_job, edit_time, start_is_default, calendar_version, pause_is_inherited,
             queue, run_queue, run_priority)
         VALUES {}",
        vec![format!("({})", ["?"; INSERTED_CELLS].join(", ")); rows].join(", ")
    )
}

/// Binds a row at this place among the statement's rows, where `last` was bound before.
fn bind_new(
    insert: &mut Statement<'_>,
    place: usize,
    row: &TriggerRow,
    last: Option<&TriggerRow>,
) -> rusqlite::Result<()> {
    bind_changed!(insert, place * INSERTED_CELLS, last, |row| [
        row.trigger.key.group(),
        row.trigger.key.name(),
        row.trigger.job.group(),
        row.trigger.job.name(),
        &row.trigger.schedule,
        &row.trigger.time_zone,
        row.trigger.start_millis(),
        row.trigger.end_millis(),
        row.trigger.repeat_count,
        &row.trigger.calendar,
        row.trigger.misfire_policy.as_str(),
        row.trigger.priority,
        &row.trigger.data,
        &row.declared,
        row.state.as_str(),
        row.next,
        &*row.handler,
        row.serial_job,
        row.edit_time,
        row.start_is_default,
        row.calendar_version,
        row.pause.is_inherited,
        &row.trigger.queue,
        &*row.queue,
        row.priority,
    ]);
    Ok(())
}

impl Triggers for SqliteTx<'_> {
    fn triggers(&mut self, pick: PickTriggers<'_>) -> Result<Vec<TriggerRow>> {
        match pick {
            PickTriggers::PausedUntil { time, limit } => self.rows(
                select_triggers!("WHERE until_time <= ? ORDER BY until_time LIMIT ?"),
                [time, limit as i64],
                trigger_rows(),
            ),
            PickTriggers::Ids(ids) | PickTriggers::Unlocked(ids) => {
                self.rows_of_each(BY_IDS, spans(ids), trigger_rows())
            }
            PickTriggers::Keys(keys) => self.rows_of_each(
                BY_KEY,
                keys.iter().map(|key| [key.group(), key.name()]),
                trigger_rows(),
            ),
            PickTriggers::SoonestOf { serial_job } => {
                let each = ["WAITING", "ACQUIRED"].map(|state| (serial_job, state));
                let rows = self.rows_of_each(SOONEST_SIBLING, each, trigger_rows())?;
                Ok(rows.into_iter().min_by_key(|row| row.next).into_iter().collect())
            }
            PickTriggers::Edited { limit } => self.rows(EDITED, [limit as i64], trigger_rows()),
            PickTriggers::InState { state, after, limit } => {
                self.rows(IN_STATE, (state.as_str(), after, limit as i64), trigger_rows())
            }
            PickTriggers::AcquiredBy(instance) => {
                self.rows(ACQUIRED_BY, [instance], trigger_rows())
            }
            PickTriggers::OfJob { job, limit } => {
                let sql = select_triggers!("WHERE job_group = ? AND job_name = ? LIMIT ?");
                self.rows(sql, (job.group(), job.name(), limit as i64), trigger_rows())
            }
            PickTriggers::UsingCalendar { name, limit } => self.rows(
                select_triggers!("WHERE calendar_name = ? LIMIT ?"),
                (name, limit as i64),
                trigger_rows(),
            ),
            PickTriggers::DeclaredIn { group } => self.rows(
                select_triggers!("WHERE trigger_group = ? AND declared IS NOT NULL"),
                [group],
                trigger_rows(),
            ),
        }
    }

    fn list_triggers(&mut self, query: &TriggerQuery) -> Result<Vec<TriggerRow>> {
        list(self, query)
    }

    fn summaries(&mut self, ids: &[i64]) -> Result<Vec<TriggerSummary>> {
        self.rows_of_each(
            select_summaries!("WHERE trigger_id BETWEEN ? AND ?"),
            spans(ids),
            trigger_summary,
        )
    }

    fn insert_triggers(&mut self, rows: &[TriggerRow]) -> Result<()> {
        // Each statement reads and writes the table's sequence, so many rows share one.
        static MANY: LazyLock<String> = LazyLock::new(|| insert_statement(INSERT_AT_ONCE));
        static ONE: LazyLock<String> = LazyLock::new(|| insert_statement(1));
        let (batches, rest) = rows.as_chunks::<INSERT_AT_ONCE>();
        insert_each(self, &MANY, batches.iter().map(|batch| batch.as_slice()))?;
        insert_each(self, &ONE, rest.chunks(1))
    }

    fn save_definition(&mut self, row: &TriggerRow) -> Result<()> {
        let trigger = &row.trigger;
        let sql = "UPDATE quartzite_triggers
                   SET revision = revision + 1, job_group = ?, job_name = ?, schedule = ?, time_zone = ?, end_time = ?,
                       repeat_count = ?, calendar_name = ?, misfire_policy = ?, priority = ?, job_data = ?, declared = ?, queue = ?
                   WHERE trigger_id = ?";
        let params = params![
            trigger.job.group(),
            trigger.job.name(),
            trigger.schedule,
            trigger.time_zone,
            trigger.end_millis(),
            trigger.repeat_count,
            trigger.calendar,
            trigger.misfire_policy.as_str(),
            trigger.priority,
            trigger.data,
            row.declared,
            trigger.queue,
            row.id
        ];
        self.write(sql, params).map(drop)
    }

    fn save_reconciled(&mut self, rows: &[&TriggerRow]) -> Result<()> {
        let sql = "UPDATE quartzite_triggers
                   SET revision = revision + 1, edit = NULL, owner = NULL,
                       start_time = ?, trigger_state = ?, next_fire_time = ?, prev_fire_time = ?, error = ?, job_handler = ?,
                       serial_job = ?, shift_ms = ?, firings = ?, last_run = ?, retired = ?, deferred_edit = ?, edit_time = ?,
                       dropped_time = ?, skipping = ?, calendar_version = ?, start_is_default = ?, next_is_given = ?, reason = ?,
                       paused_by = ?, paused_time = ?, until_time = ?, pause_is_inherited = ?, let_through = ?, resumed_time = ?,
                       skips_missed = ?, run_queue = ?, run_priority = ?
                   WHERE trigger_id = ?";
        self.write_each(sql, rows, |update, row| {
            update.execute(params![
                row.trigger.start_millis(),
                row.state.as_str(),
                row.next,
                row.prev,
                row.error,
                &*row.handler,
                row.serial_job,
                row.shift,
                row.firings,
                row.last_run,
                row.retired,
                row.deferred.cell(),
                row.edit_time,
                row.dropped,
                row.skipping,
                row.calendar_version,
                row.start_is_default,
                row.next_is_given,
                row.pause.terms.reason,
                row.pause.terms.by,
                row.pause.terms.since,
                row.pause.terms.until,
                row.pause.is_inherited,
                row.pause.let_through,
                row.pause.resumed,
                row.pause.skips_missed,
                &*row.queue,
                row.priority,
                row.id
            ])
        })
    }

    /// The changes are written relative to each row, so that neighbours which have moved on in the
    /// same way, as triggers that were stored together do, share one statement.
    fn save_fired(&mut self, rows: &[(&TriggerRow, Progress)]) -> Result<()> {
        let steps: Vec<_> = (rows.iter())
            .map(|&(row, before)| {
                let since_due = |time: i64| time.checked_sub(before.due);
                let step = (
                    row.next.and_then(since_due),
                    row.prev.and_then(since_due),
                    row.firings - before.firings,
                );
                (
                    row.id,
                    (
                        row.state,
                        step,
                        row.shift,
                        row.last_run.map(|run| run - row.id),
                        row.skipping,
                        row.dropped,
                    ),
                )
            })
            .collect();
        self.write_each(
            FIRED,
            steps.chunk_by(|a, b| follows(a.0, b.0) && a.1 == b.1),
            |update, span| {
                let (first, (state, (next, prev, firings), shift, last_run, skipping, dropped)) =
                    span[0];
                update.execute((
                    first,
                    span[span.len() - 1].0,
                    state.as_str(),
                    next,
                    prev,
                    firings,
                    shift,
                    last_run,
                    skipping,
                    dropped,
                ))
            },
        )
    }

    fn set_states(&mut self, states: &[(i64, TriggerState)], owner: Option<&str>) -> Result<()> {
        let sql = "UPDATE OR FAIL quartzite_triggers SET revision = revision + 1, trigger_state = ?3, owner = ?4
                   WHERE trigger_id BETWEEN ?1 AND ?2";
        let alike = states.chunk_by(|a, b| follows(a.0, b.0) && a.1 == b.1);
        self.write_each(sql, alike, |update, span| {
            update.execute((span[0].0, span[span.len() - 1].0, span[0].1.as_str(), owner))
        })
    }

    fn move_siblings(
        &mut self,
        serial_job: i64,
        moves: &[(TriggerState, TriggerState)],
        limit: usize,
    ) -> Result<()> {
        let mut states = Vec::new();
        for &(from, to) in moves {
            states.extend(self.rows(
                SIBLINGS,
                (serial_job, from.as_str(), limit as i64),
                |mut cells| (cells.int(), to),
            )?);
        }
        self.set_states(&states, None)
    }

    fn delete_triggers(&mut self, ids: &[i64]) -> Result<()> {
        self.write_spans(
            "UPDATE quartzite_pending_runs
             SET (trigger_id, trigger_group, trigger_name) = (SELECT trigger_id, trigger_group, trigger_name FROM quartzite_triggers t
                                                              WHERE t.trigger_id = root_trigger)
             WHERE root_trigger BETWEEN ? AND ? AND wait_reason = 'pause'
               AND (SELECT trigger_state LIKE 'PAUSED%' FROM quartzite_triggers t WHERE t.trigger_id = root_trigger)",
            ids,
        )?;
        self.write_spans("DELETE FROM quartzite_triggers WHERE trigger_id BETWEEN ? AND ?", ids)?;
        self.write_spans("DELETE FROM quartzite_saved_states WHERE owner_id BETWEEN ? AND ?", ids)?;
        self.write_spans(
            "UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE trigger_id BETWEEN ? AND ?",
            ids,
        )
    }
}
