//! Runs that an instance has started.

use super::cells::Cells;
use super::lanes::Lane;
use super::runs::{End, RunRow, run_row};
use crate::Result;
use crate::model::InterruptReason;

#[derive(Clone, Debug)]
pub(crate) struct RunningRow {
    pub run: RunRow,
    pub instance: String,
    pub started: i64,
    pub interrupt: Option<InterruptReason>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickRunning<'a> {
    Id(i64),
    In(&'a Lane),
    OnInstance(&'a str),
}

/// Statements on running runs.
pub(crate) trait RunningRuns {
    fn running(&mut self, pick: PickRunning<'_>) -> Result<Vec<RunningRow>>;

    /// Those of the runs that this instance still has, each with the interrupt asked of it.
    fn owned(&mut self, instance: &str, ids: &[i64])
    -> Result<Vec<(i64, Option<InterruptReason>)>>;

    /// The interrupts that have been asked of an instance. Locks nothing.
    fn interrupts(&mut self, instance: &str) -> Result<Vec<(i64, InterruptReason)>>;

    fn insert_running(&mut self, runs: &[&RunRow], instance: &str, started: i64) -> Result<()>;

    /// Asks the instances that have these runs to stop them, unless they have been asked already.
    fn ask_interrupt(&mut self, ids: &[i64], reason: InterruptReason) -> Result<()>;

    fn delete_running(&mut self, ids: &[i64]) -> Result<()>;

    /// Moves running runs, in the order of their ids, to the history.
    fn finish_running(&mut self, ends: &[(i64, End<'_>)]) -> Result<()>;
}

macro_rules! select_running {
    ($($rest:expr),*) => {
        concat!(
            "SELECT ",
            $crate::store::driver::runs::unfinished!(),
            ", instance, started_time, interrupt FROM quartzite_running_runs ",
            $($rest),*
        )
    };
}

pub(super) use select_running;

pub(super) fn running_row(mut cells: Cells<'_>) -> RunningRow {
    RunningRow {
        run: run_row(&mut cells),
        instance: cells.string(),
        started: cells.int(),
        interrupt: cells.keyword(),
    }
}
