//! A database as the store sees it: transactions, change notice and liveness.

use std::time::Duration;

use super::bulk::Bulk;
use super::calendars::Calendars;
use super::chains::Chains;
use super::change_log::ChangeLog;
use super::clock::LatestTime;
use super::firings::Firings;
use super::follow_ups::FollowUps;
use super::format::{OnMigration, OpenMode};
use super::health::Counting;
use super::history::History;
use super::instances::Instances;
use super::jobs::Jobs;
use super::lanes::Lanes;
use super::notes::Notes;
use super::pauses::{PauseLock, Pauses};
use super::pending::PendingRuns;
use super::pruning::Pruning;
use super::queues::{QueueLimits, Queues};
use super::running::RunningRuns;
use super::streams::{DueWork, Streams};
use super::triggers::Triggers;
use super::unique_keys::UniqueKeys;
use crate::Result;

/// What a commit survives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Durability {
    /// A power cut: every commit is synced to disk before it is acknowledged.
    #[default]
    Full,
    /// A crash of the program. After a power cut the store is intact, but its last commits may be
    /// undone: a pause can be lost and a firing repeated.
    Relaxed,
}

/// What a driver needs to know to open a database.
#[derive(Clone)]
pub(crate) struct OpenSettings {
    pub durability: Durability,
    pub mode: OpenMode,
    pub on_migration: Option<OnMigration>,
    pub busy_timeout: Duration,
    #[cfg(feature = "postgres")]
    pub lease: Duration,
    #[cfg(feature = "postgres")]
    pub wait_for_server: Duration,
}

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

    /// Whether opening it created its file.
    fn has_created_file(&self) -> bool {
        false
    }

    /// Gives unused space back to the file system, and returns how many bytes that was. It waits for
    /// `patience` to get its lock, and then takes as long as it needs.
    fn compact(&self, patience: Duration) -> Result<u64>;

    /// The path, or the URL without its password.
    fn location(&self) -> String;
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

/// An open transaction, with the statements on every subject.
pub(crate) trait Tx:
    Jobs
    + Triggers
    + Calendars
    + Chains
    + Pauses
    + PauseLock
    + ChangeLog
    + FollowUps
    + LatestTime
    + Notes
    + PendingRuns
    + RunningRuns
    + UniqueKeys
    + DueWork
    + Streams
    + Queues
    + QueueLimits
    + Lanes
    + Firings
    + History
    + Counting
    + Pruning
    + Instances
    + Bulk
{
    /// The database's time in Unix microseconds, if it has a clock of its own.
    fn clock(&mut self) -> Result<Option<i64>>;
    /// Whether this transaction has written anything.
    fn has_written(&self) -> bool;
}
