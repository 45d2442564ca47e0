//! The one error type of the public API.

use std::fmt::Display;

use crate::model::Key;
use crate::schedule::ScheduleError;

/// A `Result` whose error is Quartzite's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Unless it is [`Error::Database`], the call has changed nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A schedule, time zone or calendar could not be parsed. `?` makes it from a
    /// [`ScheduleError`]; the store reports the same faults as [`Error::Invalid`].
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    /// A value is malformed or past a limit.
    #[error("{subject}: {reason}")]
    Invalid {
        /// The thing at fault, such as `trigger billing.nightly`.
        subject: String,
        /// What is wrong with it, and what is allowed.
        reason: String,
    },
    /// The job, trigger, calendar or run that is named here is not in the store.
    #[error("{0} does not exist")]
    NotFound(String),
    /// The job or trigger that is named here is already in the store.
    #[error("{0} already exists; declare or replace it instead")]
    AlreadyExists(String),
    /// Another connection kept the database locked for longer than the busy timeout.
    #[error(
        "the database is locked by another connection; to make changes inside your own transaction, use JobStore::within"
    )]
    Busy,
    /// The store could not be opened, and was left as it was.
    #[error("cannot open {location}: {reason}")]
    #[non_exhaustive]
    Open {
        /// The path, or the URL without its password.
        location: String,
        /// Why not.
        reason: String,
    },
    /// The database failed. If it failed while committing, the change may have been stored.
    #[error("database error: {0}")]
    Database(String),
    /// Another version of Quartzite has migrated the store since it was opened. Every call on the
    /// handle fails in this way from then on, and a scheduler shuts down.
    #[error(
        "the store now has format {found}, and this version of Quartzite uses format {expected}; upgrade Quartzite and start again"
    )]
    #[non_exhaustive]
    FormatChanged {
        /// The format that the store has now.
        found: String,
        /// The format that this version reads and writes.
        expected: usize,
    },
    /// The operating system refused a thread, a lock file or a signal handler.
    #[error("{0}")]
    System(String),
    /// The scheduler has been shut down and cannot be started again.
    #[error("the scheduler has been shut down; build a new one")]
    ShutDown,
}

impl Error {
    pub(crate) fn while_opening(self, location: &str) -> Self {
        let reason = match self {
            Self::Database(reason) | Self::System(reason) => reason,
            Self::Busy => "another connection keeps it locked".into(),
            other => other.to_string(),
        };
        Self::Open { location: location.to_owned(), reason }
    }

    /// A dotted name in the default group looks just like one in a group, which may well exist.
    pub(crate) fn missing(what: &str, key: &Key) -> Self {
        Self::NotFound(match key.group() {
            Key::DEFAULT_GROUP if key.name().contains('.') => {
                format!("{what} {key} (in the group DEFAULT)")
            }
            _ => format!("{what} {key}"),
        })
    }

    pub(crate) fn invalid(subject: impl Display, reason: impl Display) -> Self {
        Self::Invalid { subject: subject.to_string(), reason: reason.to_string() }
    }
}
