//! A persistent job scheduler in the style of Quartz, on one SQLite file or a PostgreSQL cluster.
//!
//! ```no_run
//! use quartzite::{Job, JobStore, Scheduler, Trigger};
//!
//! fn main() -> quartzite::Result<()> {
//!     let scheduler = Scheduler::builder(JobStore::open("jobs.db")?)
//!         .handler("report", |run| {
//!             println!("report for {}", run.scheduled_time());
//!             Ok(())
//!         })
//!         .build()?;
//!     scheduler.declare(Job::new("report"), Trigger::new("nightly", "30 2 * * MON-FRI")?)?;
//!     scheduler.run_until_signal()
//! }
//! ```
//!
//! A *handler* is code, registered by name with a [`SchedulerBuilder`]. A [`Job`] is a row that
//! names a handler and holds data and options. A [`Trigger`] is a row that says, with a
//! [`Schedule`], when a job fires. A *firing* is one due time of a trigger, and a [`Run`] is one
//! attempt at one shard of a firing. The rows live in a [`JobStore`], and each running
//! [`Scheduler`] on it is an *instance*.
//!
//! The rows are the truth. A change through this API and the same change by a plain SQL `UPDATE`
//! have the same effect, and a paused row never fires.
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `bundled` (default) | SQLite, compiled in. Without it the system's library is linked. |
//! | `tokio` | Async handlers and an async shutdown. |
//! | `postgres` | `postgres://` URLs, for a cluster. |
//! | `admin` | The operations page and HTTP API, as an `axum` router. |
//! | `command` | A handler that runs a program. Unix only. |
//! | `cli` | The `quartzite` command, with the three above. Unix only. |
//!
//! # In an async program
//!
//! Every call is safe inside a runtime. Those that reach the database, which are the methods of
//! [`JobStore`], block for as long as a commit takes, or for up to the busy timeout while another
//! connection holds the write lock. [`Scheduler::shutdown`], [`Scheduler::run_until_signal`],
//! [`Run::sleep`] and [`testing::ManualClock::run_for`] block for longer, and each has an `_async`
//! form.

// On docs.rs, each item then says which feature it needs.
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "admin")]
pub mod admin;
mod clock;
#[cfg(feature = "command")]
pub mod command;
mod error;
#[cfg(feature = "admin")]
#[doc(hidden)]
pub mod human;
mod model;
mod schedule;
mod scheduler;
mod store;
pub mod testing;

/// The version of `chrono` whose times this API uses.
pub use chrono;
pub use clock::Clock;
pub use error::{Error, Result};
pub use model::{
    Cancellation, Cause, ChangeAction, ChangeInfo, ChangeQuery, ChangeSource, Completion,
    Concurrency, Enqueue, Event, FiringId, FiringInfo, Health, HealthProblem, IfExists, IfPending,
    InstanceInfo, InterruptReason, Job, JobQuery, Key, Obstacle, Outcome, OutcomeCount,
    OutcomeFilter, Pause, PauseInfo, ProblemKind, Queue, QueueInfo, Rate, Resume, Resumed, RunId,
    RunInfo, RunQuery, Scope, Stopped, StoreFailure, Trigger, TriggerInfo, TriggerQuery,
    TriggerState, TriggerStatus, WhenBusy, Work,
};
/// The version of `postgres` whose transactions [`JobStore::within_postgres`] takes.
#[cfg(feature = "postgres")]
pub use postgres;
/// The version of `rusqlite` whose connections [`JobStore::within`] takes.
pub use r2d2_sqlite::rusqlite;
pub use schedule::{Calendar, MisfirePolicy, Schedule, ScheduleError, Zone};
pub use scheduler::{
    Handler, Interrupted, JobError, JobResult, Run, Scheduler, SchedulerBuilder, Shutdown,
};
pub use store::{
    Acquired, Changes, Declined, Durability, Fired, Firing, Instance, JobStore, StoreOptions,
};

/// Compiles the README's programs.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct Embedding;

#[cfg(doctest)]
#[doc = include_str!("../docs/pauses.md")]
struct Pauses;

#[cfg(doctest)]
#[doc = include_str!("../docs/queues.md")]
struct Queues;
