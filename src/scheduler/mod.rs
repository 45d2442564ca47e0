//! The scheduler: its public handle, its thread, its workers and its listeners. It has no SQL.
//!
//! A file imports only from the layers below its own:
//!
//! 1. `builder`, and under it `handle`, are what an application calls.
//! 2. `lifecycle` starts and stops the scheduler's thread.
//! 3. `engine` is that thread, and `shutdown` and `signals` are the waits that end it.
//! 4. `workers` and `tasks` call blocking and async handlers, and mark the `current` run.
//! 5. `shared` is the state through which all those threads talk.
//! 6. `handler`, and under it `run`, are an application's code and what that code is given.
//! 7. `control`, `listeners`, `kind` and `job_error` know nothing of the layers above.

mod builder;
mod control;
mod current;
mod engine;
pub(crate) mod handle;
mod handler;
mod job_error;
mod kind;
mod lifecycle;
mod listeners;
mod run;
pub(crate) mod shared;
mod shutdown;
mod signals;
#[cfg(feature = "tokio")]
pub(crate) mod tasks;
mod workers;

pub use builder::SchedulerBuilder;
pub use control::Interrupted;
pub use handle::Scheduler;
pub use handler::Handler;
pub use job_error::{JobError, JobResult};
pub use run::Run;
pub use shutdown::Shutdown;
