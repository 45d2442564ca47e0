//! What outlives one run: the count of a sharded firing, and saved state.

use super::cells::Cells;
use crate::Result;

/// A firing with several shards, until the last has ended.
#[derive(Clone, Debug)]
pub(crate) struct FiringRow {
    pub id: i64,
    pub shards_left: u32,
    /// JSON of the [`Cause`] of the shard that has gone worst so far.
    pub verdict: Option<String>,
}

/// Whom a saved state belongs to, by id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StateOwner {
    Trigger(i64),
    /// For runs that have no trigger.
    Job(i64),
}

impl StateOwner {
    /// The `owner_id` cell, in which jobs have the negative numbers.
    pub(super) fn cell(self) -> i64 {
        match self {
            Self::Trigger(id) => id,
            Self::Job(id) => -id,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct StateKey {
    pub owner: StateOwner,
    pub shard: u32,
}

/// Statements on sharded firings and saved states.
pub(crate) trait Firings {
    fn firings(&mut self, ids: &[i64]) -> Result<Vec<FiringRow>>;

    /// Inserts or updates firings, and deletes those with no shard left.
    fn put_firings(&mut self, rows: &[FiringRow]) -> Result<()>;

    /// One entry for each key.
    fn saved_states(&mut self, keys: &[StateKey]) -> Result<Vec<Option<String>>>;

    fn put_saved_states(&mut self, states: &[(StateKey, &str)]) -> Result<()>;
}

/// Reads an id, the shards left and the verdict.
pub(super) fn firing_row(mut cells: Cells<'_>) -> FiringRow {
    FiringRow { id: cells.int(), shards_left: cells.number(), verdict: cells.optional_string() }
}
