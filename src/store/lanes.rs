//! Frees what was waiting for runs that have ended, and completes finished triggers.

use std::collections::{BTreeMap, HashMap};

use super::db::PickTriggers;
use super::rows::{Lane, Standing, TriggerRef};
use super::start::SIBLINGS;
use super::work::Work;
use crate::Result;
use crate::model::{Event, Key, Situation, TriggerState};

impl Work<'_> {
    /// The standings of those of the triggers that exist, by id.
    pub(super) fn standings<'t>(
        &mut self,
        triggers: impl Iterator<Item = &'t TriggerRef>,
    ) -> Result<Vec<Standing>> {
        let mut ids: Vec<i64> = triggers.map(|trigger| trigger.id).collect();
        ids.sort_unstable();
        ids.dedup();
        let mut standings = self.tx.standings(&ids)?;
        standings.sort_unstable_by_key(|standing| standing.id);
        Ok(standings)
    }

    /// Lets go what was waiting for runs of these jobs and triggers, and completes the triggers
    /// that have nothing left.
    pub(super) fn settle_lanes<'r>(
        &mut self,
        runs: impl Iterator<Item = (&'r Key, Option<&'r TriggerRef>)>,
    ) -> Result<()> {
        let mut serial_jobs = BTreeMap::new();
        let mut triggers: Vec<(TriggerRef, Option<&Key>)> = Vec::new();
        for (key, trigger) in runs {
            let serial_id = self.job(key)?.ok().and_then(|job| job.serial_id());
            serial_jobs.extend(serial_id.map(|id| (id, key)));
            triggers.extend(trigger.map(|trigger| (trigger.clone(), serial_id.map(|_| key))));
        }
        triggers.sort_unstable_by_key(|(trigger, _)| trigger.id);
        triggers.dedup_by_key(|(trigger, _)| trigger.id);
        let mut standings = self.standings(triggers.iter().map(|(trigger, _)| trigger))?;
        if standings.len() < triggers.len() {
            self.follow_replacements(&mut triggers, &standings)?;
            standings = self.standings(triggers.iter().map(|(trigger, _)| trigger))?;
        }

        let job_lanes = serial_jobs.values().map(|&key| Lane::Job(key.clone()));
        let trigger_lanes = triggers.iter().map(|(trigger, _)| Lane::Trigger(trigger.clone()));
        let traffic = self.traffic(job_lanes.chain(trigger_lanes))?;
        let mut changes = Vec::new();
        for (trigger, serial_job) in triggers {
            let Some(standing) = find(&standings, trigger.id) else { continue };
            let lane = Lane::Trigger(trigger);
            let own = traffic.of(&lane);
            if own.pending && own.running.is_none() {
                self.tx.release_next(&lane)?;
            }
            let gate = serial_job.map_or(own, |key| traffic.of(&Lane::Job(key.clone())));
            let state = Situation {
                paused: standing.state.is_paused(),
                faulty: standing.faulty,
                has_next_time: standing.has_next_time,
                has_live_runs: own.is_live(),
                must_wait: standing.state.is_blocked() && gate.is_busy(self.now),
            }
            .state();
            let untouchable =
                matches!(standing.state, TriggerState::Acquired | TriggerState::Complete);
            if state != standing.state && !untouchable && !standing.edited {
                changes.push((standing.id, state));
                if let (TriggerState::Complete, Lane::Trigger(trigger)) = (state, lane) {
                    self.emit(|| Event::TriggerCompleted(trigger.key));
                }
            }
        }
        self.tx.set_states(&changes, None)?;

        for (id, key) in serial_jobs {
            let lane = Lane::Job(key.clone());
            let activity = traffic.of(&lane);
            if activity.pending && activity.running.is_none() {
                self.tx.release_next(&lane)?;
            }
            if !activity.is_busy(self.now) {
                let moves = [
                    (TriggerState::Blocked, TriggerState::Waiting),
                    (TriggerState::PausedBlocked, TriggerState::Paused),
                ];
                self.tx.move_siblings(id, &moves, SIBLINGS)?;
            }
        }
        Ok(())
    }

    /// Swaps each trigger that is gone for the one that now has its key, which may be waiting.
    fn follow_replacements(
        &mut self,
        triggers: &mut [(TriggerRef, Option<&Key>)],
        alive: &[Standing],
    ) -> Result<()> {
        let gone = triggers.iter().filter(|(trigger, _)| find(alive, trigger.id).is_none());
        let keys: Vec<&Key> = gone.map(|(trigger, _)| &trigger.key).collect();
        let heirs: HashMap<Key, i64> = self
            .tx
            .triggers(PickTriggers::Keys(&keys))?
            .into_iter()
            .map(|row| (row.trigger.key, row.id))
            .collect();
        for (trigger, _) in
            triggers.iter_mut().filter(|(trigger, _)| find(alive, trigger.id).is_none())
        {
            trigger.id = heirs.get(&trigger.key).copied().unwrap_or(trigger.id);
        }
        Ok(())
    }
}

pub(super) fn find(standings: &[Standing], id: i64) -> Option<Standing> {
    standings.binary_search_by_key(&id, |standing| standing.id).ok().map(|index| standings[index])
}
