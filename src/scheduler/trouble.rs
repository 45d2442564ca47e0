//! What the scheduler does about a database that is locked or failing: wait, warn, and try again.

use std::time::{Duration, Instant};

use crate::Error;

const FIRST_WAIT: Duration = Duration::from_millis(5);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// Other writers hold the lock for a moment all the time; that is not worth a warning.
const LOCK_TOLERANCE: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// A stretch of failures.
#[derive(Default)]
pub(super) struct Trouble {
    began: Option<Instant>,
    warned: Option<Instant>,
    wait: Duration,
    /// Nothing is tried before this time.
    pub retry_at: Option<Instant>,
}

impl Trouble {
    /// Notes a failure. True if it has been warned of, and listeners should hear of it too.
    pub(super) fn note(&mut self, error: &Error) -> bool {
        let now = Instant::now();
        let began = *self.began.get_or_insert(now);
        // A wait for the lock has had its pauses already, and must end as soon as the lock is free.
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
    pub(super) fn forgive(&mut self) {
        *self = Self { warned: self.warned, ..Self::default() };
    }

    pub(super) fn end(&mut self) {
        if std::mem::take(self).warned.is_some() {
            tracing::info!("the database is working again");
        }
    }
}
