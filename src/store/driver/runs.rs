//! What pending, running and finished runs have in common.

use std::sync::Arc;

use super::cells::Cells;
use super::stream::{Part, Stream};
use super::trigger_row::{TriggerRef, TriggerRow};
use crate::clock::instant;
use crate::model::{
    Cause, FiringId, Job, Key, Origin, Outcome, Queue, RunId, RunInfo, Scope, limits, queue_of,
};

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
    pub queue: Arc<str>,
    pub priority: i32,
    /// Whether its trigger or its enqueue gave these, so that they do not follow its job's.
    pub has_own_queue: bool,
    pub has_own_priority: bool,
    pub origin: Origin,
    pub retries: u32,
    /// How many times in a row its process has died under it.
    pub recoveries: u32,
    /// JSON that was given when it was enqueued or fired by hand.
    pub data: Option<String>,
    /// JSON of a [`Cause`].
    pub cause: Option<String>,
    /// The trigger whose pause holds the runs that are chained to this one, and this one if it is
    /// chained itself. A firing by hand of a paused trigger has none, so that its chain gets through too.
    pub root_trigger: Option<i64>,
    /// Why its handler put it back, if it has snoozed. It is stored only while the run is pending.
    pub snooze_reason: Option<String>,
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
            queue: queue_of([]),
            priority: limits::DEFAULT_PRIORITY,
            has_own_queue: false,
            has_own_priority: false,
            origin,
            retries: 0,
            recoveries: 0,
            data: None,
            cause: None,
            root_trigger: None,
            snooze_reason: None,
        }
    }

    /// Gives it a queue or a priority of its own, where there is one.
    pub(crate) fn give(&mut self, queue: Option<Arc<str>>, priority: Option<i32>) {
        if let Some(queue) = queue {
            (self.queue, self.has_own_queue) = (queue, true);
        }
        if let Some(priority) = priority {
            (self.priority, self.has_own_priority) = (priority, true);
        }
    }

    /// Makes it a run of this trigger's latest firing.
    pub(crate) fn join(&mut self, row: &TriggerRow) {
        (self.trigger, self.ordinal, self.queue) =
            (Some(row.reference()), row.firings, row.queue.clone());
        self.has_own_queue = row.trigger.queue.is_some();
        self.give(None, Some(row.trigger.priority));
    }

    /// Takes its job's queue and priority, where it has none of its own. True if that changes them.
    pub(crate) fn follow(&mut self, job: &Job) -> bool {
        let moves =
            !self.has_own_queue && *self.queue != *job.queue.as_deref().unwrap_or(Queue::DEFAULT);
        let priority = if self.has_own_priority { self.priority } else { job.priority };
        if moves {
            self.queue = queue_of([&job.queue]);
        }
        std::mem::replace(&mut self.priority, priority) != priority || moves
    }

    pub(crate) fn stream(&self, handler: Arc<str>) -> Stream {
        Stream { handler, queue: self.queue.clone(), priority: self.priority }
    }

    /// An alarm, or the first attempt at a firing by hand. No pause holds it, and it goes ahead of its
    /// stream's backlog.
    pub(crate) fn is_urgent(&self) -> bool {
        self.origin == Origin::Alarm || (self.origin == Origin::Manual && self.is_untried())
    }

    pub(crate) fn part(&self) -> Part {
        if self.is_urgent() { Part::UrgentRuns } else { Part::Runs }
    }

    /// The trigger whose pause would hold it.
    pub(crate) fn pausing_trigger(&self) -> Option<i64> {
        self.trigger.as_ref().map(|trigger| trigger.id).or(self.root_trigger)
    }

    /// Whether no handler has had this shard of the firing yet.
    pub(crate) fn is_untried(&self) -> bool {
        self.attempt == 1 && self.snooze_reason.is_none()
    }

    /// Whether this pending run is the start of a firing that no schedule has made.
    pub(crate) fn begins_firing(&self) -> bool {
        self.is_untried() && self.shard == 0 && self.origin != Origin::Schedule
    }

    /// About how much memory it takes, for a chore's budget.
    pub(crate) fn bytes(&self) -> usize {
        [&self.data, &self.cause].into_iter().flatten().map(String::len).sum()
    }

    /// Its trigger or, if it has none, its job.
    pub(crate) fn subject(&self) -> Scope {
        self.trigger.as_ref().map_or_else(
            || Scope::Job(self.job.clone()),
            |trigger| Scope::Trigger(trigger.key.clone()),
        )
    }

    /// This run as pending or, given its instance and start, as running.
    pub(crate) fn info(&self, started: Option<(&str, i64)>) -> RunInfo {
        RunInfo {
            run_id: RunId(self.id),
            firing_id: FiringId(self.firing),
            job: self.job.clone(),
            trigger: self.trigger.as_ref().map(|trigger| trigger.key.clone()),
            queue: self.queue.to_string(),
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

/// The columns that all three tables of runs begin with.
macro_rules! identity {
    () => {
        "run_id, firing_id, job_group, job_name, trigger_id, trigger_group, trigger_name, ordinal, shard, shards,
         attempt, scheduled_time, due_time, queue"
    };
}

/// The columns that a pending and a running run have in common.
macro_rules! unfinished {
    () => {
        concat!(
            $crate::store::driver::runs::identity!(),
            ", origin, retries, recoveries, job_data, cause, root_trigger, priority, has_own_queue, has_own_priority"
        )
    };
}

pub(super) use {identity, unfinished};

pub(super) fn identity_of(cells: &mut Cells<'_>) -> RunRow {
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
        queue: cells.shared(&mut queue_of([])),
        ..RunRow::first(id, job, Origin::Schedule, 0)
    }
}

pub(super) fn run_row(cells: &mut Cells<'_>) -> RunRow {
    let run = identity_of(cells);
    RunRow {
        origin: cells.keyword().unwrap_or(Origin::Schedule),
        retries: cells.number(),
        recoveries: cells.number(),
        data: cells.optional_string(),
        cause: cells.optional_string(),
        root_trigger: cells.optional_int(),
        priority: cells.number(),
        has_own_queue: cells.flag(),
        has_own_priority: cells.flag(),
        ..run
    }
}
