//! Runs that have not started.

use std::sync::Arc;

use super::cells::Cells;
use super::lanes::Lane;
use super::runs::{RunRow, run_row};
use crate::Result;

#[derive(Clone, Debug)]
pub(crate) struct PendingRow {
    pub run: RunRow,
    /// A copy of the job's handler.
    pub handler: Arc<str>,
    pub wait: WaitReason,
}

/// Why a pending run is passed over. Holding it keeps it out of every later search for due runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitReason {
    None = 0,
    /// Another firing has its lane.
    Turn = 1,
    /// Its trigger is paused or faulty, or a standing pause covers its job.
    Pause = 2,
    /// It is a last recovery, and waits for an instance with nothing else running.
    IdleInstance = 3,
    /// Its trigger or job may have been deleted, or a standing pause was being entered. It is looked
    /// at again with the next edits.
    Recheck = 4,
}

impl WaitReason {
    pub(crate) fn from_number(number: i64) -> Self {
        match number {
            0 => Self::None,
            1 => Self::Turn,
            2 => Self::Pause,
            3 => Self::IdleInstance,
            _ => Self::Recheck,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickPending<'a> {
    Id(i64),
    /// Soonest first.
    Due {
        wait: WaitReason,
        handlers: &'a [String],
        until: i64,
        limit: usize,
    },
    /// The first runs of a lane's firings by hand or by a chain, unless they are on hold.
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

    /// The earliest due time among the runs with this hold that these handlers can take. Locks nothing.
    fn next_due_time(&mut self, wait: WaitReason, handlers: &[String]) -> Result<Option<i64>>;

    fn insert_pending(&mut self, rows: &[PendingRow]) -> Result<()>;

    /// Writes the hold and the handler.
    fn save_pending(&mut self, rows: &[PendingRow]) -> Result<()>;

    fn delete_pending(&mut self, ids: &[i64]) -> Result<()>;
}

macro_rules! select_pending {
    ($($rest:expr),*) => {
        concat!("SELECT ", $crate::store::driver::runs::identity!(), ", origin, retries, recoveries, job_data, cause, handler, hold FROM quartzite_pending_runs ", $($rest),*)
    };
}

pub(super) use select_pending;

pub(super) fn pending_row(mut cells: Cells<'_>) -> PendingRow {
    PendingRow {
        run: run_row(&mut cells),
        handler: cells.text().into(),
        wait: WaitReason::from_number(cells.int()),
    }
}
