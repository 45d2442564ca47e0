//! What a scheduler tells its listeners.

use chrono::{DateTime, Utc};

use super::{Cause, FiringId, Key, RunInfo};

/// Something that this scheduler has done or found, or that a call on its store has done.
///
/// Events about triggers and runs are sent after they have been committed. They are a convenience
/// and can be lost in a crash; for something that must happen, chain a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// It has begun to fire triggers.
    Started,
    /// It has stopped firing triggers for now.
    Standby,
    /// A shutdown has begun.
    ShuttingDown,
    /// Its last run has ended and been stored. This is the last event.
    Stopped,
    /// It could not use the database, and will try again.
    StoreError(crate::Error),
    /// A trigger has fired.
    #[non_exhaustive]
    TriggerFired {
        /// The trigger.
        trigger: Key,
        /// The time that was due.
        scheduled_time: DateTime<Utc>,
        /// The firing, as its runs and [`Event::FiringFinished`] name it.
        firing_id: FiringId,
    },
    /// A trigger has dropped some of its times, by its misfire policy or because it was busy.
    #[non_exhaustive]
    TriggerSkipped {
        /// The trigger.
        trigger: Key,
        /// The first time that was dropped.
        first_time: DateTime<Utc>,
    },
    /// A trigger's row, job or calendar has been found faulty.
    #[non_exhaustive]
    TriggerError {
        /// The trigger.
        trigger: Key,
        /// What is wrong.
        error: String,
    },
    /// A trigger's last run has ended.
    #[non_exhaustive]
    TriggerCompleted {
        /// The trigger.
        trigger: Key,
    },
    /// A run has started.
    RunStarted(RunInfo),
    /// A run is still going five seconds after it was told to stop.
    InterruptIgnored(RunInfo),
    /// A run has snoozed and is pending again. Its `error` says why, and its `due_time` until when.
    RunSnoozed(RunInfo),
    /// A run has ended or has been found lost, or a `SKIPPED` run has been recorded.
    RunFinished(RunInfo),
    /// Every shard of a firing has ended, with no retry to come.
    FiringFinished(Cause),
    /// This listener fell behind, and this many events were dropped.
    Dropped(u64),
}
