//! Tells a server that is not up from one that refuses us, and waits for the first kind.

use std::error::Error as _;
use std::io;
use std::time::{Duration, Instant};

use tokio_postgres::error::SqlState;

use super::link::failure;
use crate::{Error, Result};

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// How often a wait that goes on is logged again.
const LOG_INTERVAL: Duration = Duration::from_secs(60);

/// What a server says while it is starting, stopping or full.
const NOT_NOW: [SqlState; 3] =
    [SqlState::CANNOT_CONNECT_NOW, SqlState::ADMIN_SHUTDOWN, SqlState::TOO_MANY_CONNECTIONS];

/// Why no connection was made.
pub(super) enum NotConnected {
    /// The server could not be reached or is not ready, so a later try may succeed.
    Absent(Error),
    /// The password, the certificate or another setting is wrong.
    Refused(Error),
}

impl NotConnected {
    pub(super) fn into_error(self) -> Error {
        let (Self::Absent(error) | Self::Refused(error)) = self;
        error
    }
}

impl From<tokio_postgres::Error> for NotConnected {
    fn from(error: tokio_postgres::Error) -> Self {
        let of_network = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
        let is_absent = match (error.code(), of_network.map(io::Error::kind)) {
            (Some(code), _) => NOT_NOW.contains(code),
            // TLS reports a bad certificate as invalid data.
            (None, Some(io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput)) => false,
            (None, Some(_)) => true,
            // A proxy accepts the connection and closes it, if its server is not there.
            (None, None) => error.is_closed(),
        };
        if is_absent { Self::Absent(failure(error)) } else { Self::Refused(failure(error)) }
    }
}

/// Calls `connect` until it succeeds or is refused, or `patience` has passed.
pub(super) fn wait_out<T>(
    location: &str,
    patience: Duration,
    connect: impl Fn() -> Result<T, NotConnected>,
) -> Result<T> {
    let (began, mut logged) = (Instant::now(), None::<Instant>);
    loop {
        let cause = match connect() {
            Err(NotConnected::Absent(cause)) if began.elapsed() < patience => cause,
            result => return result.map_err(NotConnected::into_error),
        };
        if logged.is_none_or(|logged| logged.elapsed() >= LOG_INTERVAL) {
            logged = Some(Instant::now());
            tracing::warn!(%cause, "waiting for {location}");
        }
        std::thread::sleep(RETRY_DELAY.min(patience.saturating_sub(began.elapsed())));
    }
}
