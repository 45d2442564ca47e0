//! A trigger's row, and how it is selected and read.

use std::sync::Arc;

use super::cells::Cells;
use super::pauses::Terms;
use super::stream::Stream;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Key, PauseInfo, Paused, Trigger, TriggerInfo, TriggerState, limits, queue_of};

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
    /// Its own queue or else its job's, and its priority, as the index of due triggers has them.
    pub queue: Arc<str>,
    pub priority: i32,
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
    pub pause: PauseCells,
    /// The version of its calendar that its next time was computed with.
    pub calendar_version: Option<i64>,
    /// Whether its start was read from the clock, and not given.
    pub start_is_default: bool,
    /// Whether its next time was set by SQL, and not computed.
    pub next_is_given: bool,
    /// Why a cell could not be read.
    pub flaw: Option<String>,
}

/// What a trigger's row says about pauses, besides its state.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PauseCells {
    /// Those of its own pause.
    pub terms: Terms,
    /// It is paused, but only by standing pauses.
    pub is_inherited: bool,
    /// A forced resume has let it through the standing pauses up to this id.
    pub let_through: i64,
    /// Its times until then came while it was paused.
    pub resumed: Option<i64>,
    /// The resume asked for those times to be dropped.
    pub skips_missed: bool,
}

impl TriggerRow {
    /// The id of a row that is not stored yet. The database gives out ids from 1.
    const NOT_STORED: i64 = 0;

    /// A row that is not stored yet.
    pub(crate) fn new(mut trigger: Trigger, now: i64) -> Self {
        let start_is_default = trigger.start_time.is_none();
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
            queue: queue_of([]),
            priority: limits::DEFAULT_PRIORITY,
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
            pause: PauseCells::default(),
            calendar_version: None,
            start_is_default,
            next_is_given: false,
            flaw: None,
        }
    }

    pub(crate) fn is_stored(&self) -> bool {
        self.id != Self::NOT_STORED
    }

    pub(crate) fn stream(&self) -> Stream {
        Stream { handler: self.handler.clone(), queue: self.queue.clone(), priority: self.priority }
    }

    /// Whether it is `WAITING`, or `ACQUIRED` by this instance.
    pub(crate) fn is_free_for(&self, instance: &str) -> bool {
        self.state == TriggerState::Waiting
            || (self.state == TriggerState::Acquired && self.owner.as_deref() == Some(instance))
    }

    pub(crate) fn own_pause(&self) -> Option<&Terms> {
        (self.state.is_paused() && !self.pause.is_inherited).then_some(&self.pause.terms)
    }

    /// Lifts its own pause if that has come to its end, and returns that time. The row then needs
    /// reconciling, as it does if it has an end with no pause.
    pub(crate) fn end_own_pause(&mut self, now: i64) -> Option<i64> {
        let until = self.own_pause()?.until.filter(|&until| until <= now)?;
        (self.pause.is_inherited, self.pause.resumed) = (true, Some(until));
        Some(until)
    }

    /// About how much memory it takes, for a chore's budget.
    pub(crate) fn bytes(&self) -> usize {
        [&self.trigger.data, &self.declared].into_iter().flatten().map(String::len).sum()
    }

    /// What reconciling can change, to tell whether it has.
    pub(crate) fn scheduler_cells(&self) -> impl PartialEq + use<> {
        let times = (
            self.trigger.start_time,
            self.next,
            self.prev,
            self.dropped,
            self.edit_time,
            self.shift,
        );
        let copies = (self.stream(), self.serial_job, self.calendar_version);
        (
            self.state,
            self.error.clone(),
            self.edit,
            self.deferred,
            self.retired,
            self.pause.clone(),
            times,
            copies,
        )
    }

    pub(crate) fn progress(&self) -> Progress {
        Progress { due: self.next.unwrap_or_default(), firings: self.firings }
    }

    pub(crate) fn reference(&self) -> TriggerRef {
        TriggerRef { id: self.id, key: self.trigger.key.clone() }
    }

    pub(crate) fn into_info(self, pauses: Vec<PauseInfo>) -> TriggerInfo {
        TriggerInfo {
            trigger: self.trigger,
            state: self.state,
            run_queue: self.queue.to_string(),
            next_fire_time: self.next.map(instant),
            prev_fire_time: self.prev.map(instant),
            error: self.error,
            pauses,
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
    pub paused: Paused,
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
                    firings, last_run, edit_time, start_is_default, run_queue,
                    coalesce(end_time, repeat_count, serial_job, dropped_time, paused_time, until_time, resumed_time, calendar_version) IS NULL
                        AND coalesce(calendar_name, error, owner, declared, edit, deferred_edit, reason, paused_by, queue) IS NULL AND run_priority = priority
                        AND shift_ms | skipping | retired | pause_is_inherited | let_through | next_is_given = 0 AS plain,
                    run_priority, end_time, repeat_count, calendar_name, queue, error, serial_job, owner, declared,
                    edit, deferred_edit, dropped_time, shift_ms, skipping, retired, calendar_version, next_is_given,
                    reason, paused_by, paused_time, until_time, pause_is_inherited, let_through, resumed_time, skips_missed
             FROM quartzite_triggers ",
            $($rest),*
        )
    };
}

/// Reads rows of `select_triggers!`. Neighbours mostly have the same group, job and handler, and
/// share those strings.
pub(super) fn trigger_rows() -> impl FnMut(Cells<'_>) -> TriggerRow {
    let [mut group, mut job_group, mut job_name, mut handler, mut queue] = Default::default();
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
        let (edit_time, start_is_default) = (cells.optional_int(), cells.flag());
        let queue = cells.shared(&mut queue);
        if cells.flag() {
            cells.take_rest_as_null();
        }
        let is_paused = state.is_some_and(TriggerState::is_paused);
        let priority = priority.unwrap_or(limits::DEFAULT_PRIORITY);
        TriggerRow {
            queue,
            priority: cells.optional_number().unwrap_or(priority),
            trigger: Trigger {
                end_time: cells.optional_int().map(instant),
                repeat_count: cells.optional_number(),
                calendar: cells.optional_string(),
                queue: cells.optional_string(),
                time_zone: time_zone.unwrap_or_else(|| Trigger::DEFAULT_ZONE.into()),
                start_time: start_time.map(instant),
                misfire_policy: misfire_policy.unwrap_or_default(),
                priority,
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
            deferred: Edit::from_cell(cells.optional_text().as_deref()),
            dropped: cells.optional_int(),
            shift: cells.int(),
            skipping: cells.flag(),
            retired: cells.flag(),
            calendar_version: cells.optional_int(),
            next_is_given: cells.flag(),
            pause: PauseCells {
                terms: Terms::read(&mut cells),
                is_inherited: cells.flag(),
                let_through: cells.int(),
                // What an earlier resume left in these says nothing about the present pause.
                resumed: cells.optional_int().filter(|_| !is_paused),
                skips_missed: cells.flag() && !is_paused,
            },
            edit_time,
            start_is_default,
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
            "SELECT trigger_id, trigger_state, next_fire_time IS NOT NULL, error IS NOT NULL, edit IS NOT NULL, pause_is_inherited FROM quartzite_triggers ",
            $($rest),*
        )
    };
}

pub(super) fn trigger_summary(mut cells: Cells<'_>) -> TriggerSummary {
    let (id, state) = (cells.int(), cells.keyword().unwrap_or(TriggerState::Error));
    TriggerSummary {
        id,
        state,
        has_next_time: cells.flag(),
        faulty: cells.flag(),
        edited: cells.flag(),
        paused: match state.is_paused() {
            false => Paused::No,
            true if cells.flag() => Paused::ByStanding,
            true => Paused::ByItsOwn,
        },
    }
}

pub(super) use {select_summaries, select_triggers};
