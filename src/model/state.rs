//! A trigger's states and the rule that chooses between them.

use super::keyword::keyword;

keyword! {
    /// A trigger's `trigger_state` cell.
    pub enum TriggerState as "trigger state" {
        /// It fires at its next time. With no next time, its last firing has not ended yet.
        Waiting = "WAITING",
        /// An instance is about to fire it.
        Acquired = "ACQUIRED",
        /// It does not fire until it is resumed.
        Paused = "PAUSED",
        /// It waits for a run that it must not overlap.
        Blocked = "BLOCKED",
        /// Paused, and would be blocked if it were resumed.
        PausedBlocked = "PAUSED_BLOCKED",
        /// The row, its job or its calendar is faulty; the `error` cell says how.
        Error = "ERROR",
        /// It has no time left, and no run pending or going.
        Complete = "COMPLETE",
    }
}

keyword! {
    /// Quartz's summary of a trigger's state.
    pub enum TriggerStatus as "trigger status" {
        /// There is no such trigger.
        None = "none",
        /// `WAITING` or `ACQUIRED`.
        Normal = "normal",
        /// `PAUSED` or `PAUSED_BLOCKED`.
        Paused = "paused",
        /// `BLOCKED`.
        Blocked = "blocked",
        /// `COMPLETE`.
        Complete = "complete",
        /// `ERROR`.
        Error = "error",
    }
}

/// Which kind of pause a trigger is under.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Paused {
    #[default]
    No,
    ByItsOwn,
    /// Only by standing pauses, which leave a finished trigger `COMPLETE`.
    ByStanding,
}

/// The facts that decide a trigger's state.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Situation {
    pub paused: Paused,
    pub faulty: bool,
    pub has_next_time: bool,
    /// One of its runs is pending or going.
    pub has_live_runs: bool,
    /// Its concurrency rule forbids a firing now.
    pub must_wait: bool,
}

impl Situation {
    pub(crate) fn state(self) -> TriggerState {
        let blocked = self.must_wait && self.has_next_time && !self.faulty;
        let finished = !self.has_next_time && !self.has_live_runs && !self.faulty;
        match self.paused {
            Paused::No | Paused::ByStanding if finished => TriggerState::Complete,
            Paused::No if self.faulty => TriggerState::Error,
            Paused::No if blocked => TriggerState::Blocked,
            Paused::No => TriggerState::Waiting,
            _ if blocked => TriggerState::PausedBlocked,
            _ => TriggerState::Paused,
        }
    }
}

impl TriggerState {
    /// Whether this is `PAUSED` or `PAUSED_BLOCKED`.
    pub fn is_paused(self) -> bool {
        matches!(self, Self::Paused | Self::PausedBlocked)
    }

    /// Whether this is `BLOCKED` or `PAUSED_BLOCKED`.
    pub fn is_blocked(self) -> bool {
        matches!(self, Self::Blocked | Self::PausedBlocked)
    }

    /// Quartz's summary of this state.
    pub fn status(self) -> TriggerStatus {
        match self {
            Self::Waiting | Self::Acquired => TriggerStatus::Normal,
            Self::Paused | Self::PausedBlocked => TriggerStatus::Paused,
            Self::Blocked => TriggerStatus::Blocked,
            Self::Error => TriggerStatus::Error,
            Self::Complete => TriggerStatus::Complete,
        }
    }
}
