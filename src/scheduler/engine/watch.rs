//! When to check the triggers of the runs that are going.
//!
//! A turn reads due triggers only for free workers. While none is free, a run's own trigger may
//! come due again, and its `when_busy` must still be applied. So the engine has such triggers
//! checked separately, which is called watching them.

use std::time::{Duration, Instant};

use crate::clock::Time;

/// A check costs a few microseconds for each run. These pauses keep that to a few per cent.
const PAUSE_PER_RUN: Duration = Duration::from_micros(50);
const SHORTEST_PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy)]
enum NextCheck {
    /// No watched trigger has a time to come.
    Never,
    /// Runs have started whose triggers have not been checked yet.
    AtOnce,
    /// At this time by the store's clock.
    At(i64),
}

pub(super) struct Watch {
    next: NextCheck,
    /// The end of the pause that follows a check.
    not_before: Instant,
}

impl Watch {
    pub(super) fn new() -> Self {
        Self { next: NextCheck::Never, not_before: Instant::now() }
    }

    pub(super) fn check_at_once(&mut self) {
        self.next = NextCheck::AtOnce;
    }

    pub(super) fn check_at(&mut self, time: i64) {
        self.next = NextCheck::At(time);
    }

    /// Notes that the triggers of this many runs were checked, and when the first is next due.
    pub(super) fn note_check(&mut self, runs: usize, next_due: Option<i64>, time: &Time) {
        let pause = SHORTEST_PAUSE.max(PAUSE_PER_RUN * runs as u32);
        self.not_before = Instant::now() + if time.is_injected() { Duration::ZERO } else { pause };
        self.next = next_due.map_or(NextCheck::Never, NextCheck::At);
    }

    /// When the next check is wanted by the store's clock, which shows `now`.
    pub(super) fn wanted_at(&self, now: i64) -> Option<i64> {
        match self.next {
            NextCheck::Never => None,
            NextCheck::AtOnce => Some(now),
            NextCheck::At(time) => Some(time),
        }
    }

    pub(super) fn is_allowed_at(&self, instant: Instant) -> bool {
        self.not_before <= instant
    }

    /// How long until a check is both wanted and allowed.
    pub(super) fn wait(&self, time: &Time) -> Option<Duration> {
        let wanted_in = match self.next {
            NextCheck::Never => return None,
            NextCheck::AtOnce => Duration::ZERO,
            NextCheck::At(at) => time.until(at),
        };
        Some(wanted_in.max(self.not_before.saturating_duration_since(Instant::now())))
    }
}
