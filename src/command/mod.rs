//! A handler that runs a program. It needs the feature `command`, and a Unix with `/bin/sh`.
//!
//! No scheduler has this handler unless it is registered, because **whoever can write the store's
//! rows can then run any program** as the scheduler's user.
//!
//! ```
//! use quartzite::command::{CommandHandler, Program};
//! use quartzite::{Job, JobStore, Scheduler, Trigger};
//!
//! let scheduler = Scheduler::builder(JobStore::in_memory()?)
//!     .register(CommandHandler::NAME, CommandHandler::new())
//!     .build()?;
//! let program = Program::new(["tar", "czf", "site.tgz", "site"]).cwd("/srv");
//! let job = Job::new("backup").handler(CommandHandler::NAME).data(&program)?;
//! scheduler.declare(job, Trigger::new("backup", "30 2 * * *")?)?;
//! # quartzite::Result::<()>::Ok(())
//! ```
//!
//! # What the program gets
//!
//! Its arguments are passed as they are, with no shell. It inherits the scheduler's folder and
//! environment, less every variable that starts with `QUARTZITE_ADMIN_`, and less `QUARTZITE_DB` if
//! that could hold a password. `PGPASSWORD` is left out too if it is a store's password.
//! These are added:
//!
//! | Variable | Value |
//! |---|---|
//! | `QUARTZITE_DATA` | The run's data as a JSON object, less `argv`, `cwd` and `env`; at most 120 KiB |
//! | `QUARTZITE_FIRING_ID` | The same for every shard, retry and recovery of a firing |
//! | `QUARTZITE_TRIGGER` | `name` or `group.name`; empty if the run has no trigger |
//! | `QUARTZITE_SCHEDULED_TIME` | Unix milliseconds |
//! | `QUARTZITE_ATTEMPT` | From 1 |
//! | `QUARTZITE_SHARD`, `QUARTZITE_SHARDS` | The shard, from 0, and how many there are |
//! | `QUARTZITE_SHARD_PARAMETER` | Empty if the shard has none |
//!
//! The `env` of a trigger's or a firing's data adds to the job's variables.
//!
//! A chained job or an alarm reads its [`Cause`](crate::Cause) from standard input, as one line of
//! JSON. For any other run, standard input is empty.
//!
//! # How it ends
//!
//! Exit status 0 is success, and any other end is the run's error. A program that has been
//! signalled to stop gets the interrupt's outcome, whatever its status. The last 64 KiB of standard
//! output and standard error, together, are the run's output. A program that cannot be started for
//! want of descriptors, memory or processes [waits](JobError::snooze), and uses no retry.
//!
//! Each run has a process group of its own. An interrupt sends the group SIGTERM, and SIGKILL after
//! [a while](CommandHandler::kill_after). If the scheduler's process dies, the group is killed,
//! and the recovered run does not start before that. A program that exits by itself may leave
//! processes in the background, as under cron; they are no longer part of the run, and what they
//! print is discarded. The application must not ignore SIGCHLD, or no exit status can be read.

#[cfg(not(unix))]
compile_error!("the features `command` and `cli` need Unix process groups");

mod claim;
mod environment;
mod group;
#[doc(hidden)]
pub mod launcher;
mod process;
mod start_error;
mod streams;
mod tail;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::environment::Environment;
use self::process::Invocation;
use self::start_error::start_error;
use crate::{Handler, JobError, JobResult, Run};

/// The data of a job that [`CommandHandler`] runs.
///
/// ```
/// let program = quartzite::command::Program::new(["make", "report"]).env("LANG", "C");
/// let json = r#"{"argv":["make","report"],"env":{"LANG":"C"}}"#;
/// assert_eq!(serde_json::to_string(&program)?, json);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Program {
    /// The program and its arguments. A name with no `/` is looked up in `PATH`. An executable
    /// file with no `#!` line is run by `/bin/sh`.
    pub argv: Vec<String>,
    /// The folder to run it in. Default: the scheduler's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// Variables to add to its environment.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

impl Program {
    /// A program and its arguments.
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), cwd: None, env: BTreeMap::new() }
    }

    /// Sets the folder to run it in.
    pub fn cwd(self, folder: impl Into<PathBuf>) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    /// Adds a variable to its environment.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }
}

/// Runs the [`Program`] in a job's data; see the [module](self).
#[derive(Clone, Debug)]
pub struct CommandHandler {
    kill_after: Duration,
}

impl Default for CommandHandler {
    fn default() -> Self {
        Self { kill_after: Duration::from_secs(5) }
    }
}

impl CommandHandler {
    /// The name to register it under, so that it runs the jobs that `quartzite add` makes.
    pub const NAME: &str = "command";

    /// A handler with the default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How long an interrupted program has between SIGTERM and SIGKILL. Too short, and it cannot
    /// clean up; past the [shutdown's deadline](crate::Shutdown::deadline), and its run is recovered
    /// as after a crash. Default: 5 seconds.
    pub fn kill_after(self, kill_after: Duration) -> Self {
        Self { kill_after }
    }
}

impl Handler for CommandHandler {
    fn run(&self, run: &Run) -> JobResult {
        let Program { argv, cwd, env } =
            run.data().map_err(|error| JobError::no_retry(without_value(&error.to_string())))?;
        let mut argv = argv.into_iter();
        let Some(program) = argv.next() else {
            return Err(JobError::no_retry("job data: argv is empty; it must name a program"));
        };
        let invocation = Invocation {
            program,
            arguments: argv.collect(),
            environment: Environment::of(run, cwd, env)?,
            input: run.cause().map(|cause| serde_json::to_string(&cause)).transpose()?,
        };
        let claim = claim::Claim::take(run)?;
        run.check_interrupt()?;
        let group = group::Group::new(claim.as_ref())
            .map_err(|error| start_error("cannot start the watchdog, /bin/sh", &error))?;
        process::supervise(run, &invocation, group, self.kill_after)
    }
}

/// Takes the value out of `env: invalid type: string "...", expected a map`. It may be a secret, and
/// a run's error is shown to people who are not shown its data.
fn without_value(message: &str) -> String {
    match message.split_once(": invalid ").zip(message.rsplit_once(", expected ")) {
        Some(((field, _), (_, expected))) => format!("{field}: expected {expected}"),
        None => message.into(),
    }
}
