//! Frees what was waiting for runs that have ended, and completes finished triggers.

use std::collections::{BTreeMap, HashMap};

use super::db::PickTriggers;
use super::rows::{Activity, Lane, RunRow, Standing, TriggerRef};
use super::start::SIBLINGS;
use super::work::Work;
use crate::Result;
use crate::model::{Event, Key, Situation, TriggerState};

/// A job and trigger that may have made room for something else.
#[derive(Clone, Copy)]
pub(super) struct Vacancy<'a> {
    pub job: &'a Key,
    pub trigger: Option<&'a TriggerRef>,
    /// The firing whose run has ended or been put on hold.
    pub firing: Option<i64>,
}

impl<'a> Vacancy<'a> {
    pub(super) fn left_by(run: &'a RunRow) -> Self {
        Self { job: &run.job, trigger: run.trigger.as_ref(), firing: Some(run.firing) }
    }

    fn is_in(&self, lane: &Lane) -> bool {
        match lane {
            Lane::Job(key) => key == self.job,
            Lane::Trigger(one) => self.trigger.is_some_and(|own| own.key == one.key),
        }
    }
}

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
        vacancies: impl Iterator<Item = Vacancy<'r>> + Clone,
    ) -> Result<()> {
        let mut serial_jobs = BTreeMap::new();
        let mut triggers: Vec<(TriggerRef, Option<&Key>)> = Vec::new();
        for Vacancy { job: key, trigger, .. } in vacancies.clone() {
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
            self.release_waiting(&lane, own, vacancies.clone())?;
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
                    self.emit(|| Event::TriggerCompleted { trigger: trigger.key });
                }
            }
        }
        self.tx.set_states(&changes, None)?;

        for (id, key) in serial_jobs {
            let lane = Lane::Job(key.clone());
            let activity = traffic.of(&lane);
            self.release_waiting(&lane, activity, vacancies.clone())?;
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

    /// Lets the runs whose turn has come be claimed.
    fn release_waiting<'r>(
        &mut self,
        lane: &Lane,
        activity: Activity,
        mut vacancies: impl Iterator<Item = Vacancy<'r>>,
    ) -> Result<()> {
        match activity.running {
            _ if !activity.pending => Ok(()),
            None => self.tx.release_next(lane),
            // An edit of a job or trigger can leave two firings going in one lane. The shards of
            // one may then have been waiting for the other.
            Some(firing) if vacancies.any(|one| one.firing != Some(firing) && one.is_in(lane)) => {
                self.tx.release_firing(lane, firing)
            }
            Some(_) => Ok(()),
        }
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
