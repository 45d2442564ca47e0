//! Where one of pruning's walks through a table has got to.
//!
//! A walk stays where it has caught up, and goes on from there. Rows that it left behind may expire
//! later, so it starts over now and then: the more that it left, the more rarely.

use crate::store::driver::pruning::Stretch;
use crate::store::rules::budget::{BYTES_PER_STEP, IDS_PER_STEP};

/// Looking at a row takes a few microseconds, so this rest keeps that under a thousandth of the time.
const REST_MS_PER_ROW: u64 = 10;

/// Reading this much text costs about as much as looking at a row.
const BYTES_PER_ROW: usize = 4096;

/// How far a scheduler has come, by both of the measures that earn a walk a new start.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// Of the store's clock.
    pub ticks: i64,
    /// How many runs it has added to the history.
    pub runs: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Walk {
    /// The place of the last row that it has looked at.
    pub after: Option<i64>,
    pub has_caught_up: bool,
    /// What it would cost, in rows, to come this far again.
    left_behind: u64,
    began: Progress,
}

impl Walk {
    /// Makes it look for more to do, from the beginning if that has been earned.
    pub(super) fn wake(&mut self, now: Progress) {
        let has_earned = now.runs - self.began.runs >= self.left_behind
            || now.ticks.abs_diff(self.began.ticks) >= self.left_behind * REST_MS_PER_ROW;
        if self.after.is_none() || (self.has_caught_up && has_earned) {
            *self = Self { began: now, ..Self::default() };
        }
        self.has_caught_up = false;
    }

    pub(super) fn next_stretch(&self) -> Stretch {
        Stretch { after: self.after, rows: IDS_PER_STEP, bytes: BYTES_PER_STEP }
    }

    /// Notes a row that stays, with this much text.
    pub(super) fn leave(&mut self, bytes: usize) {
        self.left_behind += 1 + (bytes / BYTES_PER_ROW) as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_were_left_are_seen_again_only_after_as_many_new_runs_or_a_long_rest() {
        let mut walk = Walk { after: Some(500_000), has_caught_up: true, ..Walk::default() };
        (0..500_000).for_each(|_| walk.leave(0));
        let place_at = |ticks, runs| {
            let mut walk = walk;
            walk.wake(Progress { ticks, runs });
            walk.after
        };
        assert_eq!(place_at(3_600_000, 499_999), Some(500_000));
        assert_eq!(place_at(0, 500_000), None);
        assert_eq!(place_at(7_200_000, 0), None);
    }
}
