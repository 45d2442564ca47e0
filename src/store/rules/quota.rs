//! A queue's limits, and what a transaction has found to be used of them.

use crate::model::Queue;
use crate::store::driver::queues::RecentStarts;

#[derive(Clone, Debug)]
pub(crate) struct Quota {
    pub queue: Queue,
    /// Another transaction has its row, so nothing more is known.
    pub is_locked: bool,
    /// How many of its runs are going.
    pub going: usize,
    /// Whether another instance has some of those.
    pub is_held_elsewhere: bool,
    pub recent: RecentStarts,
    /// Starts that are not in `recent` yet.
    pub unsaved: usize,
}

impl Quota {
    pub(crate) fn free_slots(&self) -> usize {
        self.queue.max_running.map_or(usize::MAX, |most| (most as usize).saturating_sub(self.going))
    }

    pub(crate) fn free_starts(&self) -> usize {
        let in_window = self.recent.first.map_or(0, |(first, _)| self.recent.next_number - first);
        let used = usize::try_from(in_window).unwrap_or(0) + self.unsaved;
        self.queue.rate.map_or(usize::MAX, |rate| (rate.starts as usize).saturating_sub(used))
    }
}
