//! The seam between the store's rules and a database's SQL.
//!
//! A driver has connections, transactions, statements, change notice and liveness, and no rules.
//! Methods take batches, and an empty batch does nothing, even in a read-only transaction.
//!
//! In a write transaction every row that a method returns is locked until the commit. Methods that
//! search for work may pass over rows that another transaction has locked; the others wait.

use std::collections::BTreeMap;
use std::time::Duration;

use super::cells::Cells;
use super::rows::{
    Activity, End, FiringRow, Hold, JobRow, Lane, PendingRow, Progress, RunRow, RunningRow,
    Standing, StateKey, TriggerRow,
};
use crate::model::{
    InstanceInfo, InterruptReason, Job, JobQuery, Key, Outcome, OutcomeCount, RunInfo, RunQuery,
    Scope, TriggerQuery, TriggerState,
};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Reads only, and never waits for a writer.
    Read,
    Write,
    /// Runs without the write lock, and again with it if it turns out to write. This is how an idle
    /// scheduler stays out of every other writer's way.
    WriteIfNeeded,
}

/// The body of a transaction. It may be run more than once, so it has no effect outside `Tx`.
pub(crate) type Body<'a> = &'a mut dyn FnMut(&mut dyn Tx) -> Result<()>;

pub(crate) trait Database: Send + Sync + std::any::Any {
    /// Commits if `body` succeeds and rolls back if not. Fails with `Error::Busy` after waiting
    /// `patience` for a lock.
    fn transact(&self, access: Access, patience: Duration, body: Body<'_>) -> Result<()>;

    /// The same for a scheduler, which must not queue behind callers for a connection.
    fn take_turn(&self, access: Access, patience: Duration, body: Body<'_>) -> Result<()> {
        self.transact(access, patience, body)
    }

    /// A number that changes when another connection has committed. It is cheap, and only a hint.
    fn outside_changes(&self) -> Result<u64>;

    /// Makes an instance count as alive until the result is dropped.
    fn announce(&self, instance: &str, on_lapse: OnLapse) -> Result<Box<dyn Presence>>;

    /// Whether write transactions take turns, so that callers gain by sharing one.
    fn has_one_writer(&self) -> bool {
        true
    }

    /// The path, or the URL without its password.
    fn location(&self) -> String;
}

/// The number of a stored format, which is 0 where there are no tables yet. A newer one is an error.
pub(super) fn known_format(stored: Option<String>, newest: usize) -> Result<usize> {
    let Some(text) = stored else { return Ok(0) };
    text.parse().ok().filter(|&format| format <= newest).ok_or_else(|| {
        Error::Database(format!("it has format {text}, and this version of Quartzite reads formats up to {newest}; upgrade Quartzite"))
    })
}

/// Called from another thread, over and over, for as long as an instance's presence has lapsed.
pub(crate) type OnLapse = Box<dyn Fn() + Send>;

pub(crate) trait Presence: Send + Sync {
    /// Called often: repairs whatever makes the instance look alive, if that is needed.
    fn keep_up(&self) -> Result<()>;

    /// Whether others may be about to take the instance for dead, or have done so.
    fn has_lapsed(&self) -> bool {
        false
    }

    /// False just after an outage, which may have kept the others from showing that they are alive.
    fn may_judge_others(&self) -> bool {
        true
    }
}

pub(crate) trait Tx: Catalog + Triggers + Runs + Instances + History + Bulk {
    /// The database's time in Unix microseconds, if it has a clock of its own.
    fn clock(&mut self) -> Result<Option<i64>>;
    /// Whether this transaction has written anything.
    fn has_written(&self) -> bool;
}

/// Jobs, calendars and pauses.
pub(crate) trait Catalog {
    /// Those of the jobs that exist, in any order. They are not locked.
    fn jobs(&mut self, keys: &[&Key]) -> Result<Vec<JobRow>>;
    fn list_jobs(&mut self, query: &JobQuery) -> Result<Vec<JobRow>>;
    /// Makes others who would edit or create this job wait until the commit.
    fn lock_job(&mut self, key: &Key) -> Result<()>;
    /// Makes others who would edit these jobs or calendars wait until the commit. True if one of
    /// them may have changed since this transaction began.
    fn share_locks(&mut self, _uses: &[(&Key, Option<&str>)]) -> Result<bool> {
        Ok(false)
    }
    /// Inserts or updates a job. Marks its unfinished triggers for a check, and lifts the holds of
    /// its pending runs. Returns how many rows that touched.
    fn put_job(&mut self, job: &Job, declared: Option<&str>) -> Result<usize>;
    /// Deletes a job and its saved state, and marks its pending runs as orphans.
    fn delete_job(&mut self, job: &JobRow) -> Result<()>;

    /// The name and rule of each row of one calendar, or of all.
    fn calendar_rules(&mut self, name: Option<&str>) -> Result<Vec<(String, String)>>;
    /// Replaces a calendar's rows, and marks its triggers for a new plan from `now`. Returns how
    /// many it marked.
    fn put_calendar(&mut self, name: &str, rules: &[String], now: i64) -> Result<usize>;

    /// Pauses the scope's triggers, and enters a standing pause. Returns how many changed.
    fn pause(&mut self, scope: &Scope) -> Result<usize>;
    /// Sets the scope's paused triggers to `WAITING`, marking for a check any that may belong in
    /// another state or have runs on hold. Removes its standing pause. Returns how many changed.
    fn resume(&mut self, scope: &Scope) -> Result<usize>;
    fn pauses(&mut self) -> Result<Vec<Scope>>;
    /// Whether a standing pause covers either group. No new one can commit before this transaction.
    fn has_pause(&mut self, trigger_group: Option<&str>, job_group: &str) -> Result<bool>;
    /// False if `has_pause` would have to wait for another transaction.
    fn can_read_pauses(&mut self) -> Result<bool> {
        Ok(true)
    }

    fn note(&mut self, name: &str) -> Result<Option<String>>;
    fn put_note(&mut self, name: &str, value: &str) -> Result<()>;
}

/// Triggers that an instance may fire: `WAITING` or `ACQUIRED` by it, with one of its handlers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Claimant<'a> {
    pub instance: &'a str,
    pub handlers: &'a [String],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickTriggers<'a> {
    Ids(&'a [i64]),
    Keys(&'a [&'a Key]),
    /// Soonest first, and the higher priority first among equal times.
    Due {
        claimant: Claimant<'a>,
        until: i64,
        limit: usize,
    },
    /// The soonest `WAITING` or `ACQUIRED` trigger of a `per_job` job that has a next time.
    SoonestOf {
        serial_job: i64,
    },
    Edited {
        limit: usize,
    },
    /// In this state, which is neither `WAITING` nor `COMPLETE`, by id.
    InState {
        state: TriggerState,
        after: i64,
        limit: usize,
    },
    AcquiredBy(&'a str),
    OfJob {
        job: &'a Key,
        limit: usize,
    },
    UsingCalendar {
        name: &'a str,
        limit: usize,
    },
    DeclaredIn {
        group: &'a str,
    },
}

pub(crate) trait Triggers {
    fn triggers(&mut self, pick: PickTriggers<'_>) -> Result<Vec<TriggerRow>>;
    fn list_triggers(&mut self, query: &TriggerQuery) -> Result<Vec<TriggerRow>>;
    /// Those of the triggers that exist.
    fn standings(&mut self, ids: &[i64]) -> Result<Vec<Standing>>;
    /// Locks those of the triggers that are free, and returns those that another transaction has.
    fn locked_by_others(&mut self, _ids: &[i64]) -> Result<Vec<i64>> {
        Ok(Vec::new())
    }
    /// The earliest next time among the claimant's triggers, or an earlier time at which to look
    /// again. That is after `now` unless one of them is due. Locks nothing.
    fn next_fire_time(&mut self, claimant: Claimant<'_>, now: i64) -> Result<Option<i64>>;

    /// Fails with `Error::AlreadyExists` if a key is taken.
    fn insert_triggers(&mut self, rows: &[TriggerRow]) -> Result<()>;
    /// Writes the columns that people own, and `declared`.
    fn save_definition(&mut self, row: &TriggerRow) -> Result<()>;
    /// Writes all the scheduler's own columns, and `start_time`.
    fn save_reviewed(&mut self, rows: &[&TriggerRow]) -> Result<()>;
    /// Writes the columns that a firing changes: state, next and previous time, shift, count of
    /// firings, last run and what it has dropped. Each row comes with its progress as it was read.
    fn save_fired(&mut self, rows: &[(&TriggerRow, Progress)]) -> Result<()>;
    /// Writes the state, and the owner that goes with `ACQUIRED`.
    fn set_states(&mut self, states: &[(i64, TriggerState)], owner: Option<&str>) -> Result<()>;
    /// For each `(from, to)`, moves the `limit` soonest triggers of a `per_job` job that are in
    /// `from` and have a next time.
    fn move_siblings(
        &mut self,
        serial_job: i64,
        moves: &[(TriggerState, TriggerState)],
        limit: usize,
    ) -> Result<()>;
    /// Deletes triggers and their saved state, and marks their pending runs as orphans.
    fn delete_triggers(&mut self, ids: &[i64]) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickPending<'a> {
    Id(i64),
    /// Soonest first.
    Due {
        hold: Hold,
        handlers: &'a [String],
        until: i64,
        limit: usize,
    },
    /// The first runs of a lane's firings by hand or by a chain, unless they are on hold.
    NewIn(&'a Lane),
    Orphans {
        limit: usize,
    },
    In(&'a Lane),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickRunning<'a> {
    Id(i64),
    In(&'a Lane),
    OnInstance(&'a str),
}

pub(crate) trait Runs {
    /// Rising ids that have never been used.
    fn new_run_ids(&mut self, count: usize) -> Result<Vec<i64>>;
    /// One entry for each lane. A job's lane stays locked until the commit.
    fn activity(&mut self, lanes: &[Lane]) -> Result<Vec<Activity>>;

    fn pending(&mut self, pick: PickPending<'_>) -> Result<Vec<PendingRow>>;
    /// The earliest due time among the runs with this hold that these handlers can take. Locks nothing.
    fn next_due_time(&mut self, hold: Hold, handlers: &[String]) -> Result<Option<i64>>;
    fn insert_pending(&mut self, rows: &[PendingRow]) -> Result<()>;
    /// Writes the hold and the handler.
    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()>;
    fn delete_pending(&mut self, ids: &[i64]) -> Result<()>;
    /// Lifts `Hold::Pause` from the runs of these triggers.
    fn release_paused(&mut self, trigger_ids: &[i64]) -> Result<()>;
    /// Lifts `Hold::Turn` from the runs of the lane's earliest firing that has it.
    fn release_next(&mut self, lane: &Lane) -> Result<()>;
    /// Lifts `Hold::Turn` from the lane's runs of one firing.
    fn release_firing(&mut self, lane: &Lane, firing: i64) -> Result<()>;

    fn running(&mut self, pick: PickRunning<'_>) -> Result<Vec<RunningRow>>;
    /// Those of the runs that this instance still has, each with the interrupt asked of it.
    fn owned(&mut self, instance: &str, ids: &[i64])
    -> Result<Vec<(i64, Option<InterruptReason>)>>;
    /// The interrupts that have been asked of an instance. Locks nothing.
    fn interrupts(&mut self, instance: &str) -> Result<Vec<(i64, InterruptReason)>>;
    fn insert_running(&mut self, runs: &[&RunRow], instance: &str, started: i64) -> Result<()>;
    /// Asks the instances that have these runs to stop them, unless they have been asked already.
    fn ask_interrupt(&mut self, ids: &[i64], reason: InterruptReason) -> Result<()>;
    fn delete_running(&mut self, ids: &[i64]) -> Result<()>;

    /// Moves running runs, in the order of their ids, to the history.
    fn finish_running(&mut self, ends: &[(i64, End<'_>)]) -> Result<()>;
    /// Adds runs that never started to the history.
    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()>;
    /// The data that a finished run was given when it was fired by hand.
    fn given_data(&mut self, id: i64) -> Result<Option<String>>;

    fn firings(&mut self, ids: &[i64]) -> Result<Vec<FiringRow>>;
    /// Inserts or updates firings, and deletes those with no shard left.
    fn put_firings(&mut self, rows: &[FiringRow]) -> Result<()>;

    /// One entry for each key.
    fn saved_states(&mut self, keys: &[StateKey]) -> Result<Vec<Option<String>>>;
    fn put_saved_states(&mut self, states: &[(StateKey, &str)]) -> Result<()>;
}

pub(crate) trait Instances {
    /// Every instance that is registered or has a run going, and whether it is alive.
    fn instances(&mut self) -> Result<Vec<(InstanceInfo, bool)>>;
    /// In a write transaction this first waits for the instance's last one to end, which may still
    /// be committing although its connection is gone.
    fn is_registered(&mut self, instance: &str) -> Result<bool>;
    fn insert_instance(&mut self, instance: &InstanceInfo) -> Result<()>;
    /// Removes an instance that is dead. False if it is alive after all.
    fn delete_dead_instance(&mut self, instance: &str) -> Result<bool>;
    fn delete_instance(&mut self, instance: &str) -> Result<()>;
}

/// What is old enough to prune.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expiry {
    /// Runs that ended before this time.
    pub before: i64,
    /// Runs that are not among this many newest.
    pub keep_runs: i64,
    /// But not the runs of this many latest firings of a trigger, unless it is `COMPLETE` and was
    /// not declared.
    pub keep_firings: i64,
}

/// What one step of pruning did.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pruned {
    pub deleted: usize,
    /// The place to go on from; none at the end, or where the rows are too young.
    pub resume_after: Option<i64>,
}

impl Pruned {
    /// From up to `limit` ids, each with whether it has expired: those to delete, and the result.
    pub(super) fn sift(rows: Vec<(i64, bool)>, limit: usize) -> (Vec<i64>, Self) {
        let resume_after = rows.last().filter(|_| rows.len() == limit).map(|&(id, _)| id);
        let ids: Vec<i64> =
            rows.into_iter().filter_map(|(id, expired)| expired.then_some(id)).collect();
        let deleted = ids.len();
        (ids, Self { deleted, resume_after })
    }
}

/// Counts for a health snapshot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Census {
    pub triggers: BTreeMap<TriggerState, u64>,
    pub overdue: u64,
    pub pending_runs: u64,
    pub running_runs: u64,
    /// The handlers that waiting triggers and pending runs need.
    pub handlers: Vec<String>,
}

pub(crate) trait History {
    fn list_runs(&mut self, query: &RunQuery) -> Result<Vec<RunInfo>>;
    fn census(&mut self, overdue_before: i64) -> Result<Census>;
    /// Adds to the number of runs that ended in this way in the hour that starts at this time.
    fn add_counts(&mut self, counts: &[(i64, Outcome, u64)]) -> Result<()>;
    fn counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>>;

    /// Looks at `limit` finished runs after the id `after` and deletes the expired ones.
    fn prune_runs(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned>;
    /// Likewise for `COMPLETE` triggers that were not declared: those whose last run has been
    /// pruned, and those that never fired and started before the expiry time. The order is the
    /// driver's, and a pass begins after `i64::MIN`.
    fn prune_triggers(&mut self, expiry: Expiry, after: i64, limit: usize) -> Result<Pruned>;
    /// One small step of whatever housekeeping the driver needs. True if there is more to do.
    fn tidy(&mut self) -> Result<bool>;
}

/// A table whose columns are the same in every database.
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: &'static str,
}

/// The highest ids that have ever been given out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct HighestIds {
    pub job: i64,
    pub trigger: i64,
    pub run: i64,
}

/// Whole tables, for copying a store. What is loaded is stored as it is, and counts as no edit.
pub(crate) trait Bulk {
    fn count_rows(&mut self, table: &Table) -> Result<u64>;
    fn dump(&mut self, table: &Table, each: &mut dyn FnMut(Cells<'_>) -> Result<()>) -> Result<()>;
    /// Each row is a list of nulls, integers and strings.
    fn load(&mut self, table: &Table, rows: &[Vec<serde_json::Value>]) -> Result<()>;
    fn highest_ids(&mut self) -> Result<HighestIds>;
    fn raise_ids(&mut self, ids: HighestIds) -> Result<()>;
}
