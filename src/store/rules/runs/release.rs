//! Frees what was waiting for runs that have ended, and completes finished triggers.

use std::collections::{BTreeMap, HashMap};

use super::lanes;
use crate::Result;
use crate::model::{Event, Key, Situation, TriggerState};
use crate::store::driver::lanes::{Lane, Occupant, Usage};
use crate::store::driver::runs::RunRow;
use crate::store::driver::trigger_row::{TriggerRef, TriggerSummary};
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

/// How many of a `per_job` job's triggers a firing marks, and a completion unblocks.
pub(crate) const SIBLINGS: usize = 16;

/// A job and trigger that may have made room for something else.
#[derive(Clone, Copy)]
pub(crate) struct FreedSlot<'a> {
    pub job: &'a Key,
    pub trigger: Option<&'a TriggerRef>,
    /// The firing whose run has ended or been held by a pause.
    pub firing: Option<i64>,
}

impl<'a> FreedSlot<'a> {
    pub(crate) fn left_by(run: &'a RunRow) -> Self {
        Self { job: &run.job, trigger: run.trigger.as_ref(), firing: Some(run.firing) }
    }

    fn is_in(&self, lane: &Lane) -> bool {
        match lane {
            Lane::Job(key) => key == self.job,
            Lane::Trigger(one) => self.trigger.is_some_and(|own| own.key == one.key),
        }
    }
}

/// Lets go what was waiting for runs of these jobs and triggers, and completes the triggers
/// that have nothing left.
pub(crate) fn freed<'r>(
    txn: &mut Txn<'_>,
    slots: impl Iterator<Item = FreedSlot<'r>> + Clone,
) -> Result<()> {
    let mut serial_jobs = BTreeMap::new();
    let mut triggers: Vec<(TriggerRef, Option<&Key>)> = Vec::new();
    for FreedSlot { job: key, trigger, .. } in slots.clone() {
        let serial_id = lookup::job(txn, key)?.ok().and_then(|job| job.serial_id());
        serial_jobs.extend(serial_id.map(|id| (id, key)));
        triggers.extend(trigger.map(|trigger| (trigger.clone(), serial_id.map(|_| key))));
    }
    triggers.sort_unstable_by_key(|(trigger, _)| trigger.id);
    triggers.dedup_by_key(|(trigger, _)| trigger.id);
    let mut summaries = lanes::summaries(txn, triggers.iter().map(|(trigger, _)| trigger))?;
    if summaries.len() < triggers.len() {
        follow_replacements(txn, &mut triggers, &summaries)?;
        summaries = lanes::summaries(txn, triggers.iter().map(|(trigger, _)| trigger))?;
    }

    let job_lanes = serial_jobs.values().map(|&key| Lane::Job(key.clone()));
    let trigger_lanes = triggers.iter().map(|(trigger, _)| Lane::Trigger(trigger.clone()));
    let usage = lanes::usage(txn, job_lanes.chain(trigger_lanes))?;
    let mut changes = Vec::new();
    for (trigger, serial_job) in triggers {
        let Some(summary) = lanes::find(&summaries, trigger.id) else { continue };
        let lane = Lane::Trigger(trigger);
        let own = usage.of(&lane);
        release_waiting(txn, &lane, own, slots.clone())?;
        let blocking = serial_job.map_or(own, |key| usage.of(&Lane::Job(key.clone())));
        let state = Situation {
            paused: summary.paused,
            faulty: summary.faulty,
            has_next_time: summary.has_next_time,
            has_live_runs: own.is_live(),
            must_wait: summary.state.is_blocked() && blocking.is_busy(txn.now),
        }
        .state();
        let untouchable = matches!(summary.state, TriggerState::Acquired | TriggerState::Complete);
        if state != summary.state && !untouchable && !summary.edited {
            changes.push((summary.id, state));
            if let (TriggerState::Complete, Lane::Trigger(trigger)) = (state, lane) {
                txn.emit(|| Event::TriggerCompleted { trigger: trigger.key });
            }
        }
    }
    txn.has_freed_work |= changes.iter().any(|&(_, state)| state == TriggerState::Waiting);
    txn.tx.set_states(&changes, None)?;

    for (id, key) in serial_jobs {
        let lane = Lane::Job(key.clone());
        let of_job = usage.of(&lane);
        release_waiting(txn, &lane, of_job, slots.clone())?;
        if !of_job.is_busy(txn.now) {
            let moves = [
                (TriggerState::Blocked, TriggerState::Waiting),
                (TriggerState::PausedBlocked, TriggerState::Paused),
            ];
            txn.has_freed_work = true;
            txn.tx.move_siblings(id, &moves, SIBLINGS)?;
        }
    }
    Ok(())
}

/// Lets the runs whose turn has come be claimed.
fn release_waiting<'r>(
    txn: &mut Txn<'_>,
    lane: &Lane,
    usage: Usage,
    mut slots: impl Iterator<Item = FreedSlot<'r>>,
) -> Result<()> {
    txn.has_freed_work |= usage.pending;
    match usage.running {
        _ if !usage.pending => Ok(()),
        Occupant::Nobody => txn.tx.release_next(lane),
        // An edit of a job or trigger can leave two firings going in one lane. The shards of one
        // may then have been waiting for the other.
        Occupant::Firing(firing)
            if slots.any(|one| one.firing != Some(firing) && one.is_in(lane)) =>
        {
            txn.tx.release_firing(lane, firing)
        }
        Occupant::Firing(_) | Occupant::Others => Ok(()),
    }
}

/// Swaps each trigger that is gone for the one that now has its key, which may be waiting.
fn follow_replacements(
    txn: &mut Txn<'_>,
    triggers: &mut [(TriggerRef, Option<&Key>)],
    alive: &[TriggerSummary],
) -> Result<()> {
    let gone = triggers.iter().filter(|(trigger, _)| lanes::find(alive, trigger.id).is_none());
    let keys: Vec<&Key> = gone.map(|(trigger, _)| &trigger.key).collect();
    let heirs: HashMap<Key, i64> = txn
        .tx
        .triggers(PickTriggers::Keys(&keys))?
        .into_iter()
        .map(|row| (row.trigger.key, row.id))
        .collect();
    for (trigger, _) in
        triggers.iter_mut().filter(|(trigger, _)| lanes::find(alive, trigger.id).is_none())
    {
        trigger.id = heirs.get(&trigger.key).copied().unwrap_or(trigger.id);
    }
    Ok(())
}
