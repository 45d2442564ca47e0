//! What the scheduler does about a database that is locked or failing: wait, warn, and try again.

use std::time::{Duration, Instant};

use crate::error::Error;

const FIRST_WAIT: Duration = Duration::from_millis(5);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Other writers take the lock for a moment all the time; that is not worth a warning.
const LOCK_TOLERANCE: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A series of failures with no success in between.
#[derive(Default)]
pub(super) struct Trouble {
    began: Option<Instant>,
    warned: Option<Instant>,
    wait: Duration,
    /// Nothing is tried before this time.
    pub retry_at: Option<Instant>,
}

impl Trouble {
    /// Notes a failure. Returns true if it logged a warning, which listeners should get too.
    pub(super) fn note(&mut self, error: &Error) -> bool {
        let now = Instant::now();
        let began = *self.began.get_or_insert(now);
        // The store has already waited for the lock, and a further pause would only delay firing.
        let locked = matches!(error, Error::Busy);
        self.wait =
            if locked { Duration::ZERO } else { (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT) };
        self.retry_at = Some(now + self.wait);
        let warns = (!locked || now - began >= LOCK_TOLERANCE)
            && self.warned.is_none_or(|last| now - last >= WARNING_INTERVAL);
        if warns {
            self.warned = Some(now);
            match error {
                Error::Busy => tracing::warn!(
                    "another connection has held the database's write lock for {:.0?}; waiting",
                    now - began
                ),
                _ => tracing::warn!(%error, "the scheduler cannot use the database; trying again"),
            }
        }
        warns
    }

    /// Lets the next attempt come at once, but keeps warnings as rare as they were.
    pub(super) fn reset_wait(&mut self) {
        *self = Self { warned: self.warned, ..Self::default() };
    }

    /// Ends the series, and logs the recovery if a failure was logged.
    pub(super) fn end(&mut self) {
        if std::mem::take(self).warned.is_some() {
            tracing::info!("the database is working again");
        }
    }
}
