//! Where the store and the scheduler get the time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use chrono::{DateTime, Utc};

/// A source of the current time, to use in place of the system's.
///
/// Give one to [`StoreOptions::clock`](crate::StoreOptions::clock). It then decides what is due,
/// when a run has timed out and when [`Run::sleep`](crate::Run::sleep) ends. A scheduler re-reads
/// it every 25 ms. [`ManualClock`](crate::testing::ManualClock) is one for tests.
pub trait Clock: Send + Sync + 'static {
    /// The current time. It may jump in either direction.
    fn now(&self) -> DateTime<Utc>;
}

/// A store's view of the time: an injected clock, or else the database's.
pub(crate) struct Time {
    injected: Option<Arc<dyn Clock>>,
    /// How far the database's clock is ahead of this host's, in microseconds.
    skew: AtomicI64,
    origin: Instant,
}

impl Time {
    pub(crate) fn new(injected: Option<Arc<dyn Clock>>) -> Self {
        Self { injected, skew: AtomicI64::new(0), origin: Instant::now() }
    }

    pub(crate) fn is_injected(&self) -> bool {
        self.injected.is_some()
    }

    /// Unix milliseconds.
    pub(crate) fn now(&self) -> i64 {
        self.micros().div_euclid(1000)
    }

    /// The time for a transaction. `database` is the server's, in microseconds, if it has a clock.
    pub(crate) fn in_transaction(&self, database: Option<i64>) -> i64 {
        match database {
            Some(micros) if !self.is_injected() => {
                // The reading is already a little old, so this host never runs ahead of the server.
                self.skew.store(micros - system_micros(), Ordering::Relaxed);
                micros.div_euclid(1000)
            }
            _ => self.now(),
        }
    }

    /// How long until the given Unix millisecond; zero if it has come.
    pub(crate) fn until(&self, at: i64) -> Duration {
        let micros = at.saturating_mul(1000).saturating_sub(self.micros());
        Duration::from_micros(micros.try_into().unwrap_or(0))
    }

    /// Milliseconds for measuring timeouts, which a step of the system's clock does not disturb.
    pub(crate) fn ticks(&self) -> i64 {
        if self.is_injected() { self.now() } else { millis(self.origin.elapsed()) }
    }

    fn micros(&self) -> i64 {
        match &self.injected {
            Some(clock) => clock.now().timestamp_micros(),
            None => system_micros() + self.skew.load(Ordering::Relaxed),
        }
    }
}

fn system_micros() -> i64 {
    let since_epoch = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    since_epoch.as_micros().try_into().unwrap_or(i64::MAX)
}

/// A duration in whole milliseconds, rounded up so that nothing happens early.
pub(crate) fn millis(duration: Duration) -> i64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(i64::MAX)
}

/// The instant of a Unix millisecond, clamped to what `chrono` can hold.
pub(crate) fn instant(millis: i64) -> DateTime<Utc> {
    let limit = if millis < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
    DateTime::from_timestamp_millis(millis).unwrap_or(limit)
}
