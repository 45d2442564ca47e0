//! Rows as they cross the database seam.

use std::sync::Arc;

use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{
    Cause, FiringId, InterruptReason, Job, Key, Origin, Outcome, RunId, RunInfo, Trigger,
    TriggerInfo, TriggerState, limits,
};

#[derive(Clone, Debug)]
pub(crate) struct JobRow {
    pub id: i64,
    pub job: Job,
    /// JSON of what the program last gave for this job.
    pub declared: Option<String>,
    /// Why a cell could not be read.
    pub flaw: Option<String>,
}

impl JobRow {
    /// The handler to queue its runs for. One that is past the limit might not fit into an index,
    /// so those runs have none until the job is corrected.
    pub(super) fn queued_handler(&self) -> Arc<str> {
        let handler = self.job.handler.as_str();
        if limits::name("handler", handler).is_ok() { handler.into() } else { Arc::default() }
    }
}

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
    /// A row that is not stored yet.
    pub(crate) fn new(mut trigger: Trigger, now: i64) -> Self {
        trigger.start_time.get_or_insert(instant(now));
        Self {
            id: 0,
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
pub(crate) struct Standing {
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

/// A set of runs whose firings may have to take turns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Trigger(TriggerRef),
    Job(Key),
}

/// The unfinished runs of a lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Activity {
    /// The firing whose runs are going. It is 0, which is none's id, if an edit has left several.
    pub running: Option<i64>,
    /// Whether a run is pending, held or not.
    pub pending: bool,
    /// The earliest due time among the pending runs that no pause holds.
    pub ready_at: Option<i64>,
}

impl Activity {
    /// Whether a new firing must wait.
    pub(crate) fn is_busy(&self, now: i64) -> bool {
        self.running.is_some() || self.ready_at.is_some_and(|due| due <= now)
    }

    pub(crate) fn is_live(&self) -> bool {
        self.running.is_some() || self.pending
    }
}

/// Why a pending run is passed over. Holding it keeps it out of every later search for due runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    None = 0,
    /// Another firing has its lane.
    Turn = 1,
    /// Its trigger is paused or faulty, or a standing pause covers its job.
    Pause = 2,
    /// It is a last recovery, and waits for an instance with nothing else running.
    Alone = 3,
    /// Its trigger or job may have been deleted, or a standing pause was being entered. It is looked
    /// at again with the next edits.
    Doubt = 4,
}

impl Hold {
    pub(crate) fn from_number(number: i64) -> Self {
        match number {
            0 => Self::None,
            1 => Self::Turn,
            2 => Self::Pause,
            3 => Self::Alone,
            _ => Self::Doubt,
        }
    }
}

/// What a run carries through all three of its stages.
#[derive(Clone, Debug)]
pub(crate) struct RunRow {
    pub id: i64,
    /// The id of the firing's first run.
    pub firing: i64,
    pub job: Key,
    pub trigger: Option<TriggerRef>,
    /// Which of its trigger's firings it belongs to.
    pub ordinal: i64,
    pub shard: u32,
    pub shards: u32,
    pub attempt: u32,
    pub scheduled: i64,
    pub due: i64,
    pub origin: Origin,
    pub retries: u32,
    /// How many times in a row its process has died under it.
    pub recoveries: u32,
    /// JSON that was given when it was fired by hand.
    pub data: Option<String>,
    /// JSON of a [`Cause`].
    pub cause: Option<String>,
}

impl RunRow {
    /// The first run of a firing.
    pub(crate) fn first(id: i64, job: Key, origin: Origin, scheduled: i64) -> Self {
        Self {
            id,
            firing: id,
            job,
            trigger: None,
            ordinal: 0,
            shard: 0,
            shards: 1,
            attempt: 1,
            scheduled,
            due: scheduled,
            origin,
            retries: 0,
            recoveries: 0,
            data: None,
            cause: None,
        }
    }

    /// This run as pending or, given its instance and start, as running.
    pub(crate) fn info(&self, started: Option<(&str, i64)>) -> RunInfo {
        RunInfo {
            run_id: RunId(self.id),
            firing_id: FiringId(self.firing),
            job: self.job.clone(),
            trigger: self.trigger.as_ref().map(|trigger| trigger.key.clone()),
            shard: self.shard,
            shards: self.shards,
            attempt: self.attempt,
            instance: started.map(|(instance, _)| instance.to_owned()),
            scheduled_time: instant(self.scheduled),
            due_time: instant(self.due),
            started_time: started.map(|(_, time)| instant(time)),
            finished_time: None,
            outcome: if started.is_some() { Outcome::Running } else { Outcome::Pending },
            error: None,
            output: None,
        }
    }

    pub(crate) fn finished_info(&self, started: Option<(&str, i64)>, end: &End<'_>) -> RunInfo {
        RunInfo {
            finished_time: Some(instant(end.time)),
            outcome: end.outcome,
            error: end.error.map(str::to_owned),
            output: end.output.map(str::to_owned),
            ..self.info(started)
        }
    }

    pub(crate) fn as_cause(&self, end: &End<'_>) -> Cause {
        let RunInfo { firing_id, run_id, job, trigger, scheduled_time, error, output, .. } =
            self.finished_info(None, end);
        let (shard, attempt, outcome) = (self.shard, self.attempt, end.outcome);
        Cause {
            firing_id,
            run_id,
            job,
            trigger,
            scheduled_time,
            shard,
            attempt,
            outcome,
            error,
            output,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PendingRow {
    pub run: RunRow,
    /// A copy of the job's handler.
    pub handler: Arc<str>,
    pub hold: Hold,
}

#[derive(Clone, Debug)]
pub(crate) struct RunningRow {
    pub run: RunRow,
    pub instance: String,
    pub started: i64,
    pub interrupt: Option<InterruptReason>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct End<'a> {
    pub time: i64,
    pub outcome: Outcome,
    pub error: Option<&'a str>,
    pub output: Option<&'a str>,
}

impl<'a> End<'a> {
    /// The end of a run that no handler reported on.
    pub(crate) fn because(time: i64, outcome: Outcome, reason: &'a str) -> Self {
        Self { time, outcome, error: Some(reason), output: None }
    }
}

/// A firing with several shards, until the last has ended.
#[derive(Clone, Debug)]
pub(crate) struct FiringRow {
    pub id: i64,
    pub shards_left: u32,
    /// JSON of the [`Cause`] of the shard that has gone worst so far.
    pub verdict: Option<String>,
}

/// Whose saved state it is: a trigger's id, or minus a job's; and the shard.
pub(crate) type StateKey = (i64, u32);
