//! One-off work, and what becomes of a firing.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::key::Key;
use super::keyword::keyword;
use super::limits::{self, Checked};
use super::queue::queue_name;
use super::run::{FiringId, Outcome, RunInfo};
use super::when::When;
use crate::Result;

keyword! {
    /// What happens when a run of the same job with the same key has not started yet.
    #[derive(Default)]
    pub enum IfPending as "if_pending" {
        /// That run stays as it is, and no other is added.
        #[default]
        Keep = "keep",
        /// That run takes the new data, due time, queue and priority. With a delay, this debounces.
        Replace = "replace",
    }
}

/// One firing of a stored job, for [`JobStore::enqueue`](crate::JobStore::enqueue). It needs no trigger.
///
/// ```
/// use std::time::Duration;
/// use quartzite::{Enqueue, IfPending, Job, JobStore};
///
/// let store = JobStore::in_memory()?;
/// store.declare_job(Job::new("reindex"))?;
/// let reindex = Enqueue::new("reindex").data(&7)?.delay(Duration::from_secs(5)).unique("doc-7");
/// let first = store.enqueue(reindex.clone())?;
/// assert_eq!(store.enqueue(reindex.if_pending(IfPending::Replace))?, first);
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Enqueue {
    pub(crate) job: Key,
    pub(crate) data: Option<String>,
    pub(crate) due: When,
    pub(crate) queue: Option<String>,
    pub(crate) priority: Option<i32>,
    pub(crate) unique_key: Option<String>,
    pub(crate) if_pending: IfPending,
}

impl Enqueue {
    /// A firing that is due at once, in its job's queue and with its job's priority.
    pub fn new(job: impl Into<Key>) -> Self {
        Self {
            job: job.into(),
            data: None,
            due: When::After(Duration::ZERO),
            queue: None,
            priority: None,
            unique_key: None,
            if_pending: IfPending::Keep,
        }
    }

    /// Sets data whose keys override those of the job's.
    ///
    /// # Errors
    /// If `data` cannot be written as JSON.
    pub fn data(self, data: &impl Serialize) -> Result<Self> {
        Ok(Self { data: Some(super::to_json(format_args!("job {}", self.job), data)?), ..self })
    }

    /// Makes it due at this time.
    pub fn at(self, time: DateTime<Utc>) -> Self {
        Self { due: When::At(time), ..self }
    }

    /// Makes it due this long after it is stored.
    pub fn delay(self, delay: Duration) -> Self {
        Self { due: When::After(delay), ..self }
    }

    /// Puts it into this queue.
    pub fn queue(self, name: impl AsRef<str>) -> Self {
        Self { queue: queue_name(name.as_ref()), ..self }
    }

    /// Sets its priority. Among work that is due, the higher starts first.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Gives it a key of up to 200 characters, which no other run of the job can have until this one starts.
    pub fn unique(self, key: impl ToString) -> Self {
        Self { unique_key: Some(key.to_string().trim_matches(' ').to_owned()), ..self }
    }

    /// Sets what happens if its key is taken. Default: [`IfPending::Keep`].
    pub fn if_pending(self, if_pending: IfPending) -> Self {
        Self { if_pending, ..self }
    }

    pub(crate) fn check(&self) -> Checked {
        self.queue.iter().try_for_each(|queue| limits::name("queue", queue))?;
        match &self.unique_key {
            Some(key) => limits::name("unique key", key),
            None if self.if_pending == IfPending::Replace => {
                Err("if_pending is replace, and that needs a unique key".into())
            }
            None => Ok(()),
        }
    }
}

/// A firing: all its shards and their attempts, taken together.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FiringInfo {
    /// Which firing it is.
    pub firing_id: FiringId,
    /// `RUNNING` while a run of it is going, and otherwise `PENDING` while one waits, as a retry does.
    /// After that it is the outcome of the shard that went worst.
    pub outcome: Outcome,
    /// That shard's error.
    pub error: Option<String>,
    /// That shard's output, or the first shard's if all succeeded.
    pub output: Option<String>,
    /// The latest attempt at each shard.
    pub runs: Vec<RunInfo>,
}

impl FiringInfo {
    /// From a firing's runs, in any order. None if there are none.
    pub(crate) fn of(mut runs: Vec<RunInfo>) -> Option<Self> {
        runs.sort_by_key(|run| (run.shard, std::cmp::Reverse(run.attempt)));
        runs.dedup_by_key(|run| run.shard);
        let weight = |outcome: Outcome| {
            (
                outcome == Outcome::Running,
                outcome == Outcome::Pending,
                outcome.is_failure(),
                outcome != Outcome::Succeeded,
            )
        };
        let RunInfo { firing_id, outcome, error, output, .. } =
            runs.iter().rev().max_by_key(|run| weight(run.outcome))?.clone();
        Some(Self { firing_id, outcome, error, output, runs })
    }

    /// Whether nothing of it is going or waiting.
    pub fn has_ended(&self) -> bool {
        !matches!(self.outcome, Outcome::Pending | Outcome::Running)
    }
}

keyword! {
    /// What [`JobStore::cancel`](crate::JobStore::cancel) found.
    pub enum Cancellation as "cancellation" {
        /// The firing was waiting, or had been cancelled already. It will not run.
        Cancelled = "cancelled",
        /// It is going or has ended, and has been left as it is.
        TooLate = "too_late",
    }
}
