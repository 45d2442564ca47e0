//! Why a command did not succeed.

use std::io;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    /// One line that names the cause.
    Message(String),
    /// The command worked, and found the store in trouble.
    Unhealthy(String),
    /// The reader of standard output has closed it, as `head` does. That is not an error.
    ClosedPipe,
}

/// Returns a [`Failure::Message`].
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::failure::Failure::Message(format!($($message)*)))
    };
}
pub(crate) use refuse;

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

/// Two of the library's messages give advice to programmers, so they are reworded for the command
/// line.
impl From<quartzite::Error> for Failure {
    fn from(error: quartzite::Error) -> Self {
        Self::Message(match error {
            quartzite::Error::AlreadyExists(what) => {
                format!("{what} already exists; use `quartzite edit`, or add it with --replace")
            }
            quartzite::Error::Busy => {
                "another connection keeps the database locked; nothing was changed".into()
            }
            other => other.to_string(),
        })
    }
}

/// Only writes to standard output use `?` on an I/O error.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Message(format!("cannot write the output: {error}")),
        }
    }
}
