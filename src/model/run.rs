//! Runs, their outcomes, and what a finished run reports.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::Key;
use super::keyword::keyword;
use super::limits::{TEXT_BYTES, tail};

macro_rules! id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(
            /// The number in the row.
            pub i64,
        );

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

id! {
    /// Identifies one attempt at one shard of a firing. It is never used twice.
    RunId
}

id! {
    /// Identifies a firing. Its shards, retries and recoveries share it, so together with the
    /// shard it is the key for making a job idempotent.
    FiringId
}

keyword! {
    /// Where a run stands, or how it ended.
    pub enum Outcome as "outcome" {
        /// It waits for its time, a worker, its turn or a resume.
        Pending = "PENDING",
        /// A worker has it.
        Running = "RUNNING",
        /// The handler returned `Ok`.
        Succeeded = "SUCCEEDED",
        /// The handler returned an error or panicked.
        Failed = "FAILED",
        /// It was interrupted at the job's timeout.
        TimedOut = "TIMED_OUT",
        /// A person stopped it, a newer firing replaced it, or its trigger was removed.
        Cancelled = "CANCELLED",
        /// A shutdown interrupted it.
        Interrupted = "INTERRUPTED",
        /// Its instance died.
        Lost = "LOST",
        /// It was vetoed, or it stands for a stretch of dropped times.
        Skipped = "SKIPPED",
    }
}

impl Outcome {
    /// Whether this is `FAILED`, `TIMED_OUT` or `LOST`: the outcomes that can raise an alarm.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::TimedOut | Self::Lost)
    }
}

keyword! {
    /// Why a run has been told to stop.
    pub enum InterruptReason as "interrupt reason" {
        /// The scheduler is shutting down, or this instance has lost its claim to the run.
        Shutdown = "shutdown",
        /// The job's timeout has passed.
        Timeout = "timeout",
        /// A person or a program asked for it.
        Cancel = "cancel",
        /// A newer firing is waiting to take its place.
        Replace = "replace",
    }
}

impl InterruptReason {
    /// The outcome of a run that ends with an error after this interrupt.
    pub(crate) fn outcome(self) -> Outcome {
        match self {
            Self::Shutdown => Outcome::Interrupted,
            Self::Timeout => Outcome::TimedOut,
            Self::Cancel | Self::Replace => Outcome::Cancelled,
        }
    }
}

/// What an interrupt has done. It prints as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stopped {
    /// How many runs were going, and have been told to stop. Any of them may yet succeed.
    pub interrupted: usize,
    /// How many runs were waiting, and will now never start.
    pub cancelled: usize,
}

impl std::fmt::Display for Stopped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let runs = |count| if count == 1 { "run" } else { "runs" };
        match (self.interrupted, self.cancelled) {
            (0, 0) => write!(f, "No firing was under way, so nothing was stopped."),
            (told, 0) => write!(f, "Told {told} {} to stop.", runs(told)),
            (0, waiting) => write!(f, "Cancelled {waiting} waiting {}.", runs(waiting)),
            (told, waiting) => write!(
                f,
                "Told {told} {} to stop, and cancelled {waiting} waiting {}.",
                runs(told),
                runs(waiting)
            ),
        }
    }
}

keyword! {
    /// What made a firing.
    pub(crate) enum Origin as "origin" {
        Schedule = "schedule",
        Manual = "manual",
        Enqueue = "enqueue",
        Chain = "chain",
        /// The scheduler's failure job, or a job that it has chained to: these raise no further alarm.
        Alarm = "alarm",
    }
}

/// A row of `quartzite_runs`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RunInfo {
    /// This run.
    pub run_id: RunId,
    /// The firing that it belongs to.
    pub firing_id: FiringId,
    /// Its job.
    pub job: Key,
    /// Its trigger; none if the job was enqueued, or fired by hand or by another job.
    pub trigger: Option<Key>,
    /// Its queue.
    pub queue: String,
    /// Its shard, from 0.
    pub shard: u32,
    /// How many shards the firing has.
    pub shards: u32,
    /// Which attempt at the shard it is, from 1.
    pub attempt: u32,
    /// The instance that started it.
    pub instance: Option<String>,
    /// The time that the firing was scheduled for.
    pub scheduled_time: DateTime<Utc>,
    /// When this attempt became, or becomes, due.
    pub due_time: DateTime<Utc>,
    /// When it started.
    pub started_time: Option<DateTime<Utc>>,
    /// When it ended.
    pub finished_time: Option<DateTime<Utc>>,
    /// Where it stands, or how it ended.
    pub outcome: Outcome,
    /// Why it did not succeed or, while it is pending, why it has snoozed.
    pub error: Option<String>,
    /// The text that the handler left.
    pub output: Option<String>,
}

/// The firing whose end fired a chained job or an alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
// Its JSON is also stored with pending runs, so a new field needs a default.
pub struct Cause {
    /// That firing.
    pub firing_id: FiringId,
    /// The run that decided its outcome: the first shard to fail for good, or else the last to end.
    pub run_id: RunId,
    /// Its job.
    pub job: Key,
    /// Its trigger, if it had one.
    pub trigger: Option<Key>,
    /// The time that it was scheduled for.
    pub scheduled_time: DateTime<Utc>,
    /// The deciding run's shard.
    pub shard: u32,
    /// The deciding run's attempt.
    pub attempt: u32,
    /// The deciding run's outcome.
    pub outcome: Outcome,
    /// The deciding run's error.
    pub error: Option<String>,
    /// The deciding run's output.
    pub output: Option<String>,
}

impl Cause {
    /// As JSON for a firing of this many shards, with less of its error and output if they are many.
    pub(crate) fn to_json(&self, shards: u32) -> Option<String> {
        let bytes = super::limits::FIRING_BYTES / 2 / shards.max(1) as usize;
        let [error, output] =
            [&self.error, &self.output].map(|text| text.as_deref().map(|text| tail(text, bytes)));
        serde_json::to_string(&Self { error, output, ..self.clone() }).ok()
    }
}

/// What a failed run says about trying again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Retry {
    #[default]
    BackOff,
    After(Duration),
    Never,
}

/// How a run ended, for [`JobStore::triggered_job_complete`](crate::JobStore::triggered_job_complete).
#[derive(Clone, Debug)]
#[must_use]
pub struct Completion {
    /// `Pending` for a run that snoozes, and then `retry` says for how long.
    pub(crate) outcome: Outcome,
    pub(crate) error: Option<String>,
    pub(crate) output: Option<String>,
    pub(crate) retry: Retry,
    /// JSON for the next run of this trigger and shard.
    pub(crate) saved_state: Option<String>,
    pub(crate) unschedule: bool,
}

impl Completion {
    /// The run succeeded.
    pub fn succeeded() -> Self {
        Self::new(Outcome::Succeeded, None)
    }

    /// The run failed, and is retried if its job has retries left.
    pub fn failed(error: impl std::fmt::Display) -> Self {
        Self::new(Outcome::Failed, Some(&error.to_string()))
    }

    /// Adds a text for the history. The last 64 KiB are kept.
    pub fn output(self, text: impl AsRef<str>) -> Self {
        Self { output: Some(tail(text.as_ref(), TEXT_BYTES)), ..self }
    }

    pub(crate) fn new(outcome: Outcome, error: Option<&str>) -> Self {
        Self {
            outcome,
            error: error.map(|error| tail(error, TEXT_BYTES)),
            output: None,
            retry: Retry::BackOff,
            saved_state: None,
            unschedule: false,
        }
    }
}
