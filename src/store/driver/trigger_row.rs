//! A trigger's row, and how it is selected and read.

use std::sync::Arc;

use super::cells::Cells;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Key, Trigger, TriggerInfo, TriggerState};

#[derive(Clone, Debug)]
pub(crate) struct TriggerRow {
    pub id: i64,
    pub trigger: Trigger,
    pub state: TriggerState,
    pub next: Option<i64>,
    pub prev: Option<i64>,
    pub error: Option<String>,
    pub edit: Edit,
    pub edit_time: Option<i64>,
    /// What an edit asked for that could not be done while the row was faulty.
    pub deferred: Edit,
    /// A copy of the job's handler; empty if there is no such job.
    pub handler: Arc<str>,
    /// The job's id, if the job is `per_job`.
    pub serial_job: Option<i64>,
    /// The instance that acquired it. It means nothing in any other state.
    pub owner: Option<String>,
    pub shift: i64,
    pub firings: i64,
    pub last_run: Option<i64>,
    /// Its times until then were dropped, when it was last due.
    pub dropped: Option<i64>,
    /// A `SKIPPED` run already stands for the times that are being dropped.
    pub skipping: bool,
    /// Its handler has unscheduled it, so a change of calendar does not revive it.
    pub retired: bool,
    /// JSON of what `declare` was last given.
    pub declared: Option<String>,
    /// Why a cell could not be read.
    pub flaw: Option<String>,
}

impl TriggerRow {
    /// The id of a row that is not stored yet. The database gives out ids from 1.
    const NOT_STORED: i64 = 0;

    /// A row that is not stored yet.
    pub(crate) fn new(mut trigger: Trigger, now: i64) -> Self {
        trigger.start_time.get_or_insert(instant(now));
        Self {
            id: Self::NOT_STORED,
            trigger,
            state: TriggerState::Waiting,
            next: None,
            prev: None,
            error: None,
            edit: Edit::New,
            edit_time: Some(now),
            handler: Arc::default(),
            serial_job: None,
            owner: None,
            shift: 0,
            firings: 0,
            last_run: None,
            deferred: Edit::None,
            dropped: None,
            skipping: false,
            retired: false,
            declared: None,
            flaw: None,
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.id != Self::NOT_STORED
    }

    pub(crate) fn progress(&self) -> Progress {
        Progress { due: self.next.unwrap_or_default(), firings: self.firings }
    }

    pub(crate) fn reference(&self) -> TriggerRef {
        TriggerRef { id: self.id, key: self.trigger.key.clone() }
    }

    pub(crate) fn into_info(self) -> TriggerInfo {
        TriggerInfo {
            trigger: self.trigger,
            state: self.state,
            next_fire_time: self.next.map(instant),
            prev_fire_time: self.prev.map(instant),
            error: self.error,
        }
    }
}

/// How far a trigger had got when it was read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Progress {
    pub due: i64,
    pub firings: i64,
}

/// What the end of a run needs to know of its trigger.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TriggerSummary {
    pub id: i64,
    pub state: TriggerState,
    pub has_next_time: bool,
    pub faulty: bool,
    pub edited: bool,
}

/// A trigger by both id and key: a rename keeps the one, and a `REPLACE` the other.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TriggerRef {
    pub id: i64,
    pub key: Key,
}

/// The cells that most rows leave at their defaults come last, behind a flag that says whether this
/// row does. Fetching a cell costs more than the database takes to find it.
macro_rules! select_triggers {
    ($($rest:expr),*) => {
        concat!(
            "SELECT trigger_id, trigger_group, trigger_name, job_group, job_name, schedule, time_zone, start_time,
                    misfire_policy, priority, job_data, trigger_state, next_fire_time, prev_fire_time, job_handler,
                    firings, last_run,
                    coalesce(end_time, repeat_count, serial_job, dropped_time) IS NULL AND coalesce(calendar_name, error, owner, declared, edit, deferred_edit) IS NULL
                        AND shift_ms | skipping | retired = 0 AS plain,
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
            edit: Edit::from_cell(cells.optional_text().as_deref()),
            edit_time: cells.optional_int(),
            deferred: Edit::from_cell(cells.optional_text().as_deref()),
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

macro_rules! select_summaries {
    ($($rest:expr),*) => {
        concat!(
            "SELECT trigger_id, trigger_state, next_fire_time IS NOT NULL, error IS NOT NULL, edit IS NOT NULL FROM quartzite_triggers ",
            $($rest),*
        )
    };
}

pub(super) fn trigger_summary(mut cells: Cells<'_>) -> TriggerSummary {
    TriggerSummary {
        id: cells.int(),
        state: cells.keyword().unwrap_or(TriggerState::Error),
        has_next_time: cells.flag(),
        faulty: cells.flag(),
        edited: cells.flag(),
    }
}

pub(super) use {select_summaries, select_triggers};
