//! Reads the unfinished runs of lanes, and the triggers that they belong to.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::store::driver::lanes::{Lane, Occupant, Usage};
use crate::store::driver::pending::PickPending;
use crate::store::driver::runs::RunRow;
use crate::store::driver::trigger_row::{TriggerRef, TriggerSummary};
use crate::store::rules::txn::Txn;

/// The lanes, among those asked about, that have unfinished runs.
#[derive(Default)]
pub(crate) struct LaneUsage(HashMap<Lane, Usage>);

impl LaneUsage {
    pub(crate) fn of(&self, lane: &Lane) -> Usage {
        self.0.get(lane).copied().unwrap_or_default()
    }

    /// Something that has no lane overlaps nothing.
    pub(crate) fn of_any(&self, lane: Option<&Lane>) -> Usage {
        lane.map(|lane| self.of(lane)).unwrap_or_default()
    }

    /// Notes that a firing has just started in the lane.
    pub(crate) fn occupy(&mut self, lane: Lane, occupant: Occupant) {
        self.0.entry(lane).or_default().running = occupant;
    }
}

pub(crate) fn find(summaries: &[TriggerSummary], id: i64) -> Option<TriggerSummary> {
    summaries.binary_search_by_key(&id, |summary| summary.id).ok().map(|index| summaries[index])
}

/// Reads the unfinished runs of some lanes. A lane may be listed twice.
pub(crate) fn usage(txn: &mut Txn<'_>, lanes: impl IntoIterator<Item = Lane>) -> Result<LaneUsage> {
    let mut lanes: Vec<Lane> = lanes.into_iter().collect();
    lanes.dedup();
    let usage = txn.tx.usage(&lanes)?;
    Ok(LaneUsage(lanes.into_iter().zip(usage).filter(|(_, found)| found.is_live()).collect()))
}

/// The summaries of those of the triggers that exist, by id.
pub(crate) fn summaries<'t>(
    txn: &mut Txn<'_>,
    triggers: impl Iterator<Item = &'t TriggerRef>,
) -> Result<Vec<TriggerSummary>> {
    let mut ids: Vec<i64> = triggers.map(|trigger| trigger.id).collect();
    ids.sort_unstable();
    ids.dedup();
    let mut summaries = txn.tx.summaries(&ids)?;
    summaries.sort_unstable_by_key(|summary| summary.id);
    Ok(summaries)
}

/// A lane's pending runs that belong to the same firings as these runs.
pub(crate) fn pending_of(txn: &mut Txn<'_>, lane: &Lane, runs: &[RunRow]) -> Result<Vec<RunRow>> {
    let firings: HashSet<i64> = runs.iter().map(|run| run.firing).collect();
    let pending = txn.tx.pending(PickPending::In(lane))?.into_iter().map(|row| row.run);
    Ok(pending.filter(|run| firings.contains(&run.firing)).collect())
}
