//! Why a trigger or a run is not running.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::key::Key;
use super::pause::{PauseInfo, to_the_second};
use super::queue::Rate;
use super::run::RunId;

/// What [`JobStore::why_not_running`](crate::JobStore::why_not_running) is asked about.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Work {
    /// A trigger's next firing.
    Trigger(Key),
    /// A run.
    Run(RunId),
}

/// The first thing that keeps a trigger or a run from starting. Its `Display` is a sentence without
/// its full stop.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obstacle {
    /// The trigger has no time left, or the run has ended.
    Finished,
    /// Pauses hold it.
    Paused {
        /// All of them.
        pauses: Vec<PauseInfo>,
    },
    /// Its row, its job or its calendar is faulty.
    Faulty {
        /// What is wrong.
        error: String,
    },
    /// No scheduler that is alive has its handler and takes its queue.
    NoInstance {
        /// The handler.
        handler: String,
        /// The queue, if a scheduler does have the handler.
        queue: Option<String>,
    },
    /// Its time has not come.
    NotDue {
        /// That time.
        until: DateTime<Utc>,
    },
    /// It is a retry, and waits out its back-off.
    BackOff {
        /// When that ends.
        until: DateTime<Utc>,
    },
    /// Its handler has put it back.
    Snoozed {
        /// When it comes back.
        until: DateTime<Utc>,
        /// The handler's reason.
        reason: String,
    },
    /// It may not overlap an earlier run.
    EarlierRun {
        /// That run, unless it has yet to start itself.
        run_id: Option<RunId>,
    },
    /// Its queue has as many runs going as it may.
    QueueFull {
        /// The queue.
        queue: String,
        /// Its limit.
        max_running: u32,
    },
    /// Its queue has started as many runs as its rate allows.
    RateLimit {
        /// The queue.
        queue: String,
        /// Its limit.
        rate: Rate,
        /// When the next may start.
        until: DateTime<Utc>,
    },
    /// It has been lost so often that it is to run alone, and waits for a scheduler with nothing going.
    NoIdleInstance,
    /// Every scheduler that could run it has all its workers taken.
    NoFreeWorker,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("it has finished"),
            Self::Paused { pauses } => {
                f.write_str(&pauses.iter().map(PauseInfo::to_string).collect::<Vec<_>>().join("; "))
            }
            Self::Faulty { error } => write!(f, "it must be corrected: {error}"),
            Self::NoInstance { handler, queue: None } => {
                write!(f, "no scheduler with the handler {handler} is running")
            }
            Self::NoInstance { handler, queue: Some(queue) } => {
                write!(f, "no scheduler with the handler {handler} takes the queue {queue}")
            }
            Self::NotDue { until } => {
                write!(f, "it is not due until {} UTC", to_the_second(*until))
            }
            Self::BackOff { until } => {
                write!(f, "it is a retry, and waits until {} UTC", to_the_second(*until))
            }
            Self::Snoozed { until, reason } => write!(
                f,
                "its handler has put it back until {} UTC: {reason}",
                to_the_second(*until)
            ),
            Self::EarlierRun { run_id: Some(id) } => {
                write!(f, "it may not overlap run {id}, which is going")
            }
            Self::EarlierRun { run_id: None } => {
                f.write_str("it waits its turn behind an earlier firing")
            }
            Self::QueueFull { queue, max_running } => {
                write!(f, "the queue {queue} is at its limit of {max_running} at once")
            }
            Self::RateLimit { queue, rate, .. } => {
                write!(f, "the queue {queue} is at its rate of {rate}")
            }
            Self::NoIdleInstance => f.write_str(
                "it has been lost so often that it waits for a scheduler with nothing else going",
            ),
            Self::NoFreeWorker => f.write_str("no worker is free"),
        }
    }
}
