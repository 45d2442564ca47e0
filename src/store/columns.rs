//! The columns that every driver selects, each list beside the function that reads it, and the
//! statements that are the same on every database.

use std::time::Duration;

use super::cells::Cells;
use super::rows::{
    FiringRow, Hold, JobRow, PendingRow, RunRow, RunningRow, Standing, TriggerRef, TriggerRow,
};
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Job, Key, Origin, Outcome, OutcomeCount, RunInfo, Trigger, TriggerState};

macro_rules! select_jobs {
    ($($rest:expr),*) => {
        concat!(
            "SELECT job_id, job_group, job_name, handler, job_data, description, concurrency, when_busy, recover,
                    max_retries, retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, declared
             FROM quartzite_jobs ",
            $($rest),*
        )
    };
}

pub(super) fn job_row(mut cells: Cells<'_>) -> JobRow {
    let id = cells.int();
    let default = Job::new(cells.key());
    let job = Job {
        handler: cells.optional_string().unwrap_or(default.handler),
        data: cells.optional_string(),
        description: cells.optional_string(),
        concurrency: cells.keyword().unwrap_or(default.concurrency),
        when_busy: cells.keyword().unwrap_or(default.when_busy),
        recover: cells.optional_int().map_or(default.recover, |flag| flag != 0),
        max_retries: cells.number(),
        retry_delay: cells.optional_number().map_or(default.retry_delay, Duration::from_millis),
        timeout: cells.optional_number().map(Duration::from_millis),
        shards: cells.optional_number().unwrap_or(default.shards),
        shard_parameters: cells.optional_string(),
        on_success: cells.optional_text().as_deref().map(Job::parse_chain).unwrap_or_default(),
        on_failure: cells.optional_text().as_deref().map(Job::parse_chain).unwrap_or_default(),
        key: default.key,
    };
    JobRow { id, job, declared: cells.optional_string(), flaw: cells.flaw() }
}

/// The cells that most rows leave at their defaults come last, behind a flag that says whether this
/// row does. Fetching a cell costs more than the database takes to find it.
macro_rules! select_triggers {
    ($($rest:expr),*) => {
        concat!(
            "SELECT trigger_id, trigger_group, trigger_name, job_group, job_name, schedule, time_zone, start_time,
                    misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, job_handler,
                    firings, last_run,
                    coalesce(end_time, repeat_count, serial_job, dropped_time) IS NULL AND coalesce(calendar_name, error, owner, declared) IS NULL
                        AND edit | deferred_edit | shift_ms | skipping | retired = 0 AS plain,
                    end_time, repeat_count, calendar_name, error, serial_job, owner, declared,
                    edit, edit_time, deferred_edit, dropped_time, shift_ms, skipping, retired
             FROM quartzite_triggers ",
            $($rest),*
        )
    };
}

/// Reads rows of `select_triggers!`. Neighbours mostly have the same group, job and handler, and
/// share those strings.
pub(super) fn trigger_rows() -> impl FnMut(Cells<'_>) -> TriggerRow {
    let [mut group, mut job_group, mut job_name, mut handler] = Default::default();
    move |mut cells| {
        let id = cells.int();
        let key = Key::from_parts(cells.shared(&mut group), cells.text().into());
        let job = Key::from_parts(cells.shared(&mut job_group), cells.shared(&mut job_name));
        let (schedule, time_zone, start_time) =
            (cells.string(), cells.optional_string(), cells.optional_int());
        let (misfire_policy, priority, data) =
            (cells.keyword(), cells.optional_number(), cells.optional_string());
        let (state, next, prev) = (cells.keyword(), cells.optional_int(), cells.optional_int());
        let (handler, firings, last_run) =
            (cells.shared(&mut handler), cells.int(), cells.optional_int());
        if cells.flag() {
            cells.take_rest_as_null();
        }
        TriggerRow {
            trigger: Trigger {
                end_time: cells.optional_int().map(instant),
                repeat_count: cells.optional_number(),
                calendar: cells.optional_string(),
                time_zone: time_zone.unwrap_or_else(|| Trigger::DEFAULT_ZONE.into()),
                start_time: start_time.map(instant),
                misfire_policy: misfire_policy.unwrap_or_default(),
                priority: priority.unwrap_or(Trigger::DEFAULT_PRIORITY),
                key,
                job,
                schedule,
                data,
            },
            error: cells.optional_string(),
            serial_job: cells.optional_int(),
            owner: cells.optional_string(),
            declared: cells.optional_string(),
            edit: Edit::from_number(cells.int()),
            edit_time: cells.optional_int(),
            deferred: Edit::from_number(cells.int()),
            dropped: cells.optional_int(),
            shift: cells.int(),
            skipping: cells.flag(),
            retired: cells.flag(),
            flaw: cells.flaw(),
            state: state.unwrap_or(TriggerState::Error),
            id,
            next,
            prev,
            handler,
            firings,
            last_run,
        }
    }
}

macro_rules! select_standings {
    ($($rest:expr),*) => {
        concat!(
            "SELECT trigger_id, trigger_state,
                    CASE WHEN next_fire_time IS NULL THEN 0 ELSE 1 END + CASE WHEN error IS NULL THEN 0 ELSE 2 END
                        + CASE WHEN edit = 0 THEN 0 ELSE 4 END
             FROM quartzite_triggers ",
            $($rest),*
        )
    };
}

pub(super) fn standing(mut cells: Cells<'_>) -> Standing {
    let (id, state, bits) =
        (cells.int(), cells.keyword().unwrap_or(TriggerState::Error), cells.int());
    Standing {
        id,
        state,
        has_next_time: bits & 1 != 0,
        faulty: bits & 2 != 0,
        edited: bits & 4 != 0,
    }
}

/// The columns that all three tables of runs begin with.
macro_rules! identity {
    () => {
        "run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal, shard, shards,
         attempt, scheduled_time, due_time"
    };
}

macro_rules! select_pending {
    ($($rest:expr),*) => {
        concat!("SELECT ", $crate::store::columns::identity!(), ", origin, retries, recoveries, job_data, cause, handler, hold FROM quartzite_pending_runs ", $($rest),*)
    };
}

macro_rules! select_running {
    ($($rest:expr),*) => {
        concat!(
            "SELECT ",
            $crate::store::columns::identity!(),
            ", origin, retries, recoveries, job_data, cause, instance, started_time, interrupt FROM quartzite_running_runs ",
            $($rest),*
        )
    };
}

fn identity_of(cells: &mut Cells<'_>) -> RunRow {
    let (id, firing, job) = (cells.int(), cells.int(), cells.key());
    let (trigger_id, key) = (cells.optional_int(), cells.key());
    RunRow {
        firing,
        trigger: trigger_id.map(|id| TriggerRef { id, key }),
        ordinal: cells.int(),
        shard: cells.number(),
        shards: cells.number(),
        attempt: cells.number(),
        scheduled: cells.int(),
        due: cells.int(),
        ..RunRow::first(id, job, Origin::Schedule, 0)
    }
}

fn run_row(cells: &mut Cells<'_>) -> RunRow {
    let run = identity_of(cells);
    RunRow {
        origin: Origin::from_number(cells.int()),
        retries: cells.number(),
        recoveries: cells.number(),
        data: cells.optional_string(),
        cause: cells.optional_string(),
        ..run
    }
}

pub(super) fn pending_row(mut cells: Cells<'_>) -> PendingRow {
    PendingRow {
        run: run_row(&mut cells),
        handler: cells.text().into(),
        hold: Hold::from_number(cells.int()),
    }
}

pub(super) fn running_row(mut cells: Cells<'_>) -> RunningRow {
    RunningRow {
        run: run_row(&mut cells),
        instance: cells.string(),
        started: cells.int(),
        interrupt: cells.keyword(),
    }
}

/// Reads `identity!`, and then instance, start, finish, outcome, error and output.
pub(super) fn run_info(mut cells: Cells<'_>) -> RunInfo {
    let run = identity_of(&mut cells);
    RunInfo {
        instance: cells.optional_string(),
        started_time: cells.optional_int().map(instant),
        finished_time: cells.optional_int().map(instant),
        outcome: cells.keyword().unwrap_or(Outcome::Lost),
        error: cells.optional_string(),
        output: cells.optional_string(),
        ..run.info(None)
    }
}

/// Lifts the hold from the firing that has waited longest for its turn in a lane. Its shards' retries
/// may be due later, so only for a sharded firing is the rest of the queue looked through.
macro_rules! release_next {
    ($lane:literal) => {
        concat!(
            "WITH head AS (SELECT firing_id, due_time, shards FROM quartzite_pending_runs WHERE ", $lane, " AND hold = 1
                           ORDER BY due_time, firing_id LIMIT 1)
             UPDATE quartzite_pending_runs SET hold = 0
             WHERE ", $lane, " AND hold = 1 AND firing_id = (SELECT firing_id FROM head)
               AND due_time <= (SELECT CASE shards WHEN 1 THEN due_time ELSE 9223372036854775807 END FROM head)"
        )
    };
}

macro_rules! release_firing {
    ($which:literal) => {
        concat!("UPDATE quartzite_pending_runs SET hold = 0 WHERE hold = 1 AND ", $which)
    };
}

/// Reads an id, the shards left and the verdict.
pub(super) fn firing_row(mut cells: Cells<'_>) -> FiringRow {
    FiringRow { id: cells.int(), shards_left: cells.number(), verdict: cells.optional_string() }
}

/// Reads an hour, an outcome and a count.
pub(super) fn outcome_count(mut cells: Cells<'_>) -> OutcomeCount {
    OutcomeCount {
        hour: instant(cells.int()),
        outcome: cells.keyword().unwrap_or(Outcome::Lost),
        runs: cells.number(),
    }
}

pub(super) use {
    identity, release_firing, release_next, select_jobs, select_pending, select_running,
    select_standings, select_triggers,
};
