//! Lanes: the sets of runs whose firings may have to take turns.

use super::trigger_row::TriggerRef;
use crate::Result;
use crate::model::Key;

/// All the runs of one trigger, or of one job.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Lane {
    Trigger(TriggerRef),
    Job(Key),
}

/// Whose runs are going in a lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Occupant {
    #[default]
    Nobody,
    Firing(i64),
    /// Several firings, as an edit can leave, or one that has no id yet. No pending run may join.
    Others,
}

impl Occupant {
    /// The occupant once a run of this firing is counted in.
    pub(super) fn with(self, firing: i64) -> Self {
        if self.admits(firing) { Self::Firing(firing) } else { Self::Others }
    }

    /// Whether a run of this firing would overlap no other firing.
    pub(crate) fn admits(self, firing: i64) -> bool {
        self == Self::Nobody || self == Self::Firing(firing)
    }
}

/// The unfinished runs of a lane.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub running: Occupant,
    /// Whether any run is pending, whatever it waits for.
    pub pending: bool,
    /// The earliest due time among the pending runs that no pause holds.
    pub ready_at: Option<i64>,
}

impl Usage {
    /// Whether a run is going, or is due and would start if it could.
    pub(crate) fn is_busy(&self, now: i64) -> bool {
        self.running != Occupant::Nobody || self.ready_at.is_some_and(|due| due <= now)
    }

    /// Whether any run is going or pending.
    pub(crate) fn is_live(&self) -> bool {
        self.running != Occupant::Nobody || self.pending
    }
}

/// Statements on the runs of a lane.
pub(crate) trait Lanes {
    /// One entry for each lane. A job's lane stays locked until the commit.
    fn usage(&mut self, lanes: &[Lane]) -> Result<Vec<Usage>>;

    /// Lifts `WaitReason::Pause` from the runs of these triggers, and from those chained to their firings.
    fn release_paused(&mut self, trigger_ids: &[i64]) -> Result<()>;

    /// Lifts `WaitReason::Turn` from the runs of the lane's earliest firing that has it.
    fn release_next(&mut self, lane: &Lane) -> Result<()>;

    /// Lifts `WaitReason::Turn` from the lane's runs of one firing.
    fn release_firing(&mut self, lane: &Lane, firing: i64) -> Result<()>;
}

/// Releases the firing that has waited longest for its turn in a lane. Its shards' retries
/// may be due later, so only for a sharded firing is the rest of the queue looked through.
macro_rules! release_next {
    ($lane:literal) => {
        concat!(
            "WITH head AS (SELECT firing_id, due_time, shards FROM quartzite_pending_runs WHERE ", $lane, " AND wait_reason = 'turn'
                           ORDER BY due_time, firing_id LIMIT 1)
             UPDATE quartzite_pending_runs SET wait_reason = 'none'
             WHERE ", $lane, " AND wait_reason = 'turn' AND firing_id = (SELECT firing_id FROM head)
               AND due_time <= (SELECT CASE shards WHEN 1 THEN due_time ELSE 9223372036854775807 END FROM head)"
        )
    };
}

macro_rules! release_firing {
    ($which:literal) => {
        concat!("UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE wait_reason = 'turn' AND ", $which)
    };
}

pub(super) use {release_firing, release_next};
