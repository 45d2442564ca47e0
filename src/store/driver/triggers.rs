//! Statements on triggers.

use super::trigger_row::{Progress, TriggerRow, TriggerSummary};
use crate::Result;
use crate::model::{Key, TriggerQuery, TriggerState};

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickTriggers<'a> {
    Ids(&'a [i64]),
    /// Those of these that no other transaction has locked.
    Unlocked(&'a [i64]),
    /// Those with a pause whose end has come by this time.
    PausedUntil {
        time: i64,
        limit: usize,
    },
    Keys(&'a [&'a Key]),
    /// The soonest `WAITING` or `ACQUIRED` trigger of a `per_job` job that has a next time.
    SoonestOf {
        serial_job: i64,
    },
    /// Those that need a new time go first.
    Edited {
        limit: usize,
    },
    /// In this state, which is neither `WAITING` nor `COMPLETE`, by id.
    InState {
        state: TriggerState,
        after: i64,
        limit: usize,
    },
    AcquiredBy(&'a str),
    OfJob {
        job: &'a Key,
        limit: usize,
    },
    UsingCalendar {
        name: &'a str,
        limit: usize,
    },
    DeclaredIn {
        group: &'a str,
    },
}

pub(crate) trait Triggers {
    fn triggers(&mut self, pick: PickTriggers<'_>) -> Result<Vec<TriggerRow>>;
    fn list_triggers(&mut self, query: &TriggerQuery) -> Result<Vec<TriggerRow>>;
    /// Those of the triggers that exist.
    fn summaries(&mut self, ids: &[i64]) -> Result<Vec<TriggerSummary>>;
    /// Locks those of the triggers that are free, and returns those that another transaction has.
    fn locked_by_others(&mut self, _ids: &[i64]) -> Result<Vec<i64>> {
        Ok(Vec::new())
    }

    /// Fails with `Error::AlreadyExists` if a key is taken.
    fn insert_triggers(&mut self, rows: &[TriggerRow]) -> Result<()>;
    /// Writes the columns that people own, `declared`, and the record of the times that are spent.
    fn save_definition(&mut self, row: &TriggerRow) -> Result<()>;
    /// Writes all the scheduler's own columns, `start_time` and the terms of its pause.
    fn save_reconciled(&mut self, rows: &[&TriggerRow]) -> Result<()>;
    /// Writes the columns that a firing changes: state, next and previous time, shift, count of
    /// firings, last run and what it has dropped. Each row comes with its progress as it was read.
    fn save_fired(&mut self, rows: &[(&TriggerRow, Progress)]) -> Result<()>;
    /// Writes the state, and the owner that goes with `ACQUIRED`.
    fn set_states(&mut self, states: &[(i64, TriggerState)], owner: Option<&str>) -> Result<()>;
    /// For each `(from, to)`, moves the `limit` soonest triggers of a `per_job` job that are in
    /// `from` and have a next time.
    fn move_siblings(
        &mut self,
        serial_job: i64,
        moves: &[(TriggerState, TriggerState)],
        limit: usize,
    ) -> Result<()>;
    /// Deletes triggers and their saved state, and marks for a recheck their pending runs and the
    /// chained runs that their pauses were holding.
    fn delete_triggers(&mut self, ids: &[i64]) -> Result<()>;
}
