//! Runs that have not started.

use std::sync::Arc;

use super::cells::Cells;
use super::lanes::Lane;
use super::runs::{RunRow, run_row};
use crate::Result;
use crate::model::Key;
use crate::model::keyword::keyword;

#[derive(Clone, Debug)]
pub(crate) struct PendingRow {
    pub run: RunRow,
    /// A copy of the job's handler.
    pub handler: Arc<str>,
    pub wait: WaitReason,
}

keyword! {
    /// What a pending run waits for, besides its time and a worker. A run with any reason but `None`
    /// is out of the search for due runs until something clears the reason.
    pub(crate) enum WaitReason as "wait reason" {
        None = "none",
        /// Another firing has its lane.
        Turn = "turn",
        /// A pause holds it, or its job is faulty.
        Pause = "pause",
        /// It is a last recovery, and needs an instance with nothing else running.
        IdleInstance = "idle_instance",
        /// Its trigger or job may have been deleted, or a standing pause was being entered. It is
        /// looked at again with the next edits.
        Recheck = "recheck",
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickPending<'a> {
    Id(i64),
    /// Those of these that no other transaction has locked.
    Unlocked(&'a [i64]),
    OfJob {
        job: &'a Key,
        limit: usize,
    },
    OfFiring(i64),
    /// The first few that wait for an idle instance, soonest first.
    Lone,
    /// The first runs of a lane's firings that no schedule has made, unless they have a wait reason.
    NewIn(&'a Lane),
    ToRecheck {
        limit: usize,
    },
    In(&'a Lane),
}

/// Statements on pending runs.
pub(crate) trait PendingRuns {
    /// Rising ids that have never been used.
    fn new_run_ids(&mut self, count: usize) -> Result<Vec<i64>>;

    fn pending(&mut self, pick: PickPending<'_>) -> Result<Vec<PendingRow>>;

    fn insert_pending(&mut self, rows: &[PendingRow], now: i64) -> Result<()>;

    /// Writes the wait reason, the handler, the queue and the priority.
    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()>;

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()>;
}

macro_rules! select_pending {
    ($($rest:expr),*) => {
        concat!("SELECT ", $crate::store::driver::runs::unfinished!(), ", snooze_reason, handler, wait_reason FROM quartzite_pending_runs ", $($rest),*)
    };
}

/// The condition that finds a firing's pending runs through the indexes: its first run, and the others.
macro_rules! of_firing {
    ($firing:literal) => {
        concat!(
            "firing_id = ",
            $firing,
            " AND run_id IN (SELECT CAST(",
            $firing,
            " AS BIGINT)
             UNION ALL SELECT run_id FROM quartzite_pending_runs WHERE firing_id = ",
            $firing,
            " AND firing_id <> run_id)"
        )
    };
}

pub(super) use {of_firing, select_pending};

pub(super) fn pending_row(mut cells: Cells<'_>) -> PendingRow {
    let run = run_row(&mut cells);
    PendingRow {
        run: RunRow { snooze_reason: cells.optional_string(), ..run },
        handler: cells.text().into(),
        wait: cells.keyword().unwrap_or(WaitReason::Recheck),
    }
}
