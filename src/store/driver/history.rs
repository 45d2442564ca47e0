//! Finished runs, and the hourly counts of their outcomes.

use super::cells::Cells;
use super::runs::{End, RunRow, identity_of};
use crate::Result;
use crate::clock::instant;
use crate::model::{Outcome, OutcomeCount, RunInfo, RunQuery};

/// Statements on the history.
pub(crate) trait History {
    /// Adds runs that never started to the history.
    fn insert_finished(&mut self, runs: &[(&RunRow, End<'_>)]) -> Result<()>;

    /// The data that a finished run was given when it was fired by hand.
    fn given_data(&mut self, id: i64) -> Result<Option<String>>;

    /// The query asks for one outcome at most; see `RunQuery::for_each_outcome`.
    fn list_runs(&mut self, query: &RunQuery) -> Result<Vec<RunInfo>>;

    /// Adds to the number of runs that ended in this way in the hour that starts at this time.
    fn add_counts(&mut self, counts: &[(i64, Outcome, u64)]) -> Result<()>;

    fn counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>>;

    /// Deletes the counts of the hours from this time on, and returns them.
    fn take_counts(&mut self, since: i64) -> Result<Vec<OutcomeCount>>;
}

/// Reads `identity!`, and then instance, start, finish, outcome, error and output.
pub(super) fn run_info(mut cells: Cells<'_>) -> RunInfo {
    let run = identity_of(&mut cells);
    RunInfo {
        instance: cells.optional_string(),
        started_time: cells.optional_int().map(instant),
        finished_time: cells.optional_int().map(instant),
        outcome: cells.keyword().unwrap_or(Outcome::Lost),
        error: cells.optional_string(),
        output: cells.optional_string(),
        ..run.info(None)
    }
}

/// Reads an hour, an outcome and a count.
pub(super) fn outcome_count(mut cells: Cells<'_>) -> OutcomeCount {
    OutcomeCount {
        hour: instant(cells.int()),
        outcome: cells.keyword().unwrap_or(Outcome::Lost),
        runs: cells.number(),
    }
}
