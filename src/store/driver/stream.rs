//! A stream: the work of one handler, queue and priority, which the indexes keep in due order.

use std::sync::Arc;

/// All that a turn chooses by, besides the due time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stream {
    pub handler: Arc<str>,
    pub queue: Arc<str>,
    pub priority: i32,
}

/// The parts of a stream, each of which is in due order by itself. Among equal times, the earlier here
/// goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// Alarms and firings by hand, which go ahead of the rest whatever the times.
    UrgentRuns,
    Runs,
    Triggers,
}

impl Part {
    pub(crate) const ALL: [Self; 3] = [Self::UrgentRuns, Self::Runs, Self::Triggers];
}

/// When the first work in one part of a stream is due.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub stream: Stream,
    pub part: Part,
    pub time: i64,
}
