//! A time that a caller gives outright, or as a length from the store's present time.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::limits::{self, Checked};
use crate::clock::{instant, millis};

#[derive(Clone, Copy, Debug)]
pub(crate) enum When {
    At(DateTime<Utc>),
    After(Duration),
}

impl When {
    /// In Unix milliseconds, rounded up so that nothing happens early.
    pub(crate) fn resolve(self, what: &str, now: i64) -> Checked<i64> {
        let time = match self {
            Self::At(time) => {
                time.timestamp_millis()
                    + i64::from(!time.timestamp_subsec_nanos().is_multiple_of(1_000_000))
            }
            Self::After(length) => now.saturating_add(millis(length)),
        };
        limits::time(what, Some(instant(time))).map(|()| time)
    }
}
