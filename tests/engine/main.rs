//! The store and the scheduler, through the public API and plain SQL.

#[macro_use]
mod support;

mod alarms;
#[cfg(feature = "tokio")]
mod async_jobs;
mod calendars;
mod chains;
mod chores;
#[cfg(feature = "postgres")]
mod cluster;
mod concurrency;
#[cfg(feature = "postgres")]
mod connecting;
mod copying;
mod corrections;
mod crashes;
mod declaring;
mod file_paths;
mod firing;
mod formats;
mod health;
mod history;
mod interrupts;
mod listeners;
mod migrating;
#[cfg(feature = "postgres")]
mod open_transactions;
mod pauses;
mod pausing;
mod quartz_traces;
mod queues;
mod replacing;
mod restoring;
mod retention;
mod retries;
mod shards;
mod shutdown;
mod sql_edits;
mod sqlite_file;
mod storing;
mod table_editors;
