//! How a store is opened.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::sqlite::Sqlite;
use super::{JobStore, Settings};
use crate::Result;
use crate::clock::{Clock, Time, millis};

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

/// Settings for opening a [`JobStore`]. They belong to the handle, and are not stored.
///
/// ```
/// use std::time::Duration;
/// use quartzite::JobStore;
///
/// let store = JobStore::options().keep_history(Duration::from_secs(7 * 86_400)).in_memory()?;
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct StoreOptions {
    pub(super) durability: Durability,
    pub(super) must_exist: bool,
    pub(super) busy_timeout: Duration,
    clock: Option<Arc<dyn Clock>>,
    misfire_threshold: Duration,
    keep_history: Duration,
    keep_runs: u64,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            durability: Durability::default(),
            must_exist: false,
            busy_timeout: Duration::from_secs(10),
            clock: None,
            misfire_threshold: Duration::from_secs(60),
            keep_history: Duration::from_secs(30 * 86_400),
            keep_runs: 1_000_000,
        }
    }
}

impl StoreOptions {
    /// What a commit survives. Default: [`Durability::Full`].
    pub fn durability(self, durability: Durability) -> Self {
        Self { durability, ..self }
    }

    /// Fails, and creates nothing, if the file or Quartzite's tables are not there.
    pub fn must_exist(self) -> Self {
        Self { must_exist: true, ..self }
    }

    /// How long a call waits for another connection's lock before it fails with
    /// [`Error::Busy`](crate::Error::Busy). A scheduler waits for ever. Default: 10 seconds.
    pub fn busy_timeout(self, busy_timeout: Duration) -> Self {
        Self { busy_timeout, ..self }
    }

    /// Takes the time from this clock. Default: the system's.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// How late a firing may be before its misfire policy applies. Too low, and a short backlog
    /// makes `skip` drop firings; too high, and it runs stale ones. Default: 60 seconds.
    pub fn misfire_threshold(self, misfire_threshold: Duration) -> Self {
        Self { misfire_threshold, ..self }
    }

    /// How long finished runs are kept. A finished trigger that was not declared goes with its
    /// last run. The runs of any other trigger's last five firings always stay. Default: 30 days.
    pub fn keep_history(self, keep_history: Duration) -> Self {
        Self { keep_history, ..self }
    }

    /// How many runs are kept, however young. Each takes about 120 bytes, and its error and output.
    /// Default: 1,000,000.
    pub fn keep_runs(self, keep_runs: u64) -> Self {
        Self { keep_runs, ..self }
    }

    /// Opens a store; see [`JobStore::open`].
    pub fn open(self, location: impl AsRef<Path>) -> Result<JobStore> {
        let database = Sqlite::open(location.as_ref(), &self)?;
        Ok(JobStore::new(Box::new(database), self.settings()))
    }

    /// Opens a store that lives in memory; see [`JobStore::in_memory`].
    pub fn in_memory(self) -> Result<JobStore> {
        Ok(JobStore::new(Box::new(Sqlite::in_memory()?), self.settings()))
    }

    pub(super) fn settings(self) -> Settings {
        Settings {
            time: Time::new(self.clock),
            busy_timeout: self.busy_timeout,
            misfire_threshold: millis(self.misfire_threshold),
            keep_history: self.keep_history,
            keep_runs: self.keep_runs,
        }
    }
}
