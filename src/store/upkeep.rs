//! Background duties: recovering from dead instances, healing stuck states and pruning.

use super::JobStore;
use super::db::{Access, PickRunning, PickTriggers};
use super::finish::{Ended, final_outcome};
use super::instance::Instance;
use super::rows::{End, RunningRow};
use super::turn::Caller;
use super::work::Work;
use crate::Result;
use crate::model::{Event, Outcome, Retry, TriggerState};

/// The states that something else must end.
const STALLED: [TriggerState; 3] =
    [TriggerState::Acquired, TriggerState::Blocked, TriggerState::PausedBlocked];
const HEAL_AT_ONCE: usize = 256;
/// A live instance that has not fired what it acquired by this long after its time is frozen.
const ACQUISITION_LAPSES_MS: i64 = 1000;

/// A step of pruning is due after this many runs, and looks at twice as many, so that it keeps up.
const RUNS_PER_STEP: usize = 1024;
/// How often pruning starts over when runs are being added, and when none are.
const BUSY_PRUNE_MS: i64 = 1000;
const IDLE_PRUNE_MS: i64 = 600_000;

/// Where each duty has got to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upkeep {
    healed_to: [i64; 3],
    /// The places after which the passes over runs and triggers go on, while they last.
    runs_to: Option<i64>,
    triggers_to: Option<i64>,
    pass_began: Option<i64>,
    /// Runs that have ended since the last step of pruning.
    new_runs: usize,
    untidy: bool,
}

impl Upkeep {
    pub(crate) fn add_runs(&mut self, count: usize) {
        self.new_runs += count;
    }

    /// Whether so many runs have ended that pruning cannot wait for the next sweep.
    pub(crate) fn is_behind(&self) -> bool {
        self.new_runs >= RUNS_PER_STEP
    }
}

impl JobStore {
    /// Recovers the runs of dead instances and heals stuck rows. True if it changed anything.
    pub(crate) fn sweep(
        &self,
        caller: Caller<'_>,
        upkeep: &mut Upkeep,
    ) -> Result<(bool, Vec<Event>)> {
        let ((healed_to, changed), events) =
            self.as_scheduler(caller, Access::WriteIfNeeded, |work| {
                let alive = work.recover(caller.instance)?;
                Ok((work.heal(upkeep.healed_to, &alive)?, work.tx.has_written()))
            })?;
        upkeep.healed_to = healed_to;
        Ok((changed, events))
    }

    /// Takes one small step of pruning, if one is due.
    pub(crate) fn prune_step(&self, caller: Caller<'_>, upkeep: &mut Upkeep) -> Result<()> {
        let ticks = self.time().ticks();
        let pause = if upkeep.new_runs > 0 { BUSY_PRUNE_MS } else { IDLE_PRUNE_MS };
        let mut next = *upkeep;
        if next.is_behind() || next.pass_began.is_none_or(|began| (ticks - began).abs() >= pause) {
            next.runs_to.get_or_insert(0);
            next.pass_began = Some(ticks);
            next.untidy = true;
        }
        if next.runs_to.or(next.triggers_to).is_some() || next.untidy {
            let limit = 2 * next.new_runs.max(RUNS_PER_STEP / 2);
            *upkeep = self
                .as_scheduler(caller, Access::WriteIfNeeded, |work| Ok(work.prune(next, limit)?.0))?
                .0;
        }
        Ok(())
    }

    /// Prunes all that has expired, in small transactions, and returns how many runs and triggers
    /// it deleted. A running scheduler does this by itself; see
    /// [`StoreOptions::keep_history`](crate::StoreOptions::keep_history).
    pub fn prune(&self) -> Result<usize> {
        self.write(|work| work.store_retention())?;
        let mut total = 0;
        for mut upkeep in [
            Upkeep { runs_to: Some(0), ..Upkeep::default() },
            Upkeep { triggers_to: Some(i64::MIN), ..Upkeep::default() },
        ] {
            while upkeep.runs_to.or(upkeep.triggers_to).is_some() || upkeep.untidy {
                let (next, deleted) = self.write(|work| {
                    work.prune(Upkeep { untidy: true, ..upkeep }, 2 * RUNS_PER_STEP)
                })?;
                (upkeep, total) = (next, total + deleted);
            }
        }
        Ok(total)
    }
}

impl Work<'_> {
    /// Ends the runs of dead instances as lost. Returns the instances that are alive.
    fn recover(&mut self, caller: &Instance) -> Result<Vec<String>> {
        let mut alive = Vec::new();
        for (instance, is_alive) in self.tx.instances()? {
            let is_spared = instance.id == caller.id() || !caller.may_judge_others();
            if is_alive || is_spared || !self.tx.delete_dead_instance(&instance.id)? {
                alive.push(instance.id);
                continue;
            }
            let mut rows = self.tx.running(PickRunning::OnInstance(&instance.id))?;
            // The next sweep comes back for the runs of a trigger that someone keeps locked.
            let trigger = |row: &RunningRow| row.run.trigger.as_ref().map(|trigger| trigger.id);
            let locked =
                self.tx.locked_by_others(&rows.iter().filter_map(trigger).collect::<Vec<_>>())?;
            rows.retain(|row| trigger(row).is_none_or(|id| !locked.contains(&id)));
            rows.sort_unstable_by_key(|row| row.run.id);
            let reason = format!("instance {} died", instance.id);
            let mut ended = Vec::new();
            for row in &rows {
                let end = End::because(
                    self.now.max(row.started),
                    final_outcome(Outcome::Lost, row.interrupt),
                    &reason,
                );
                self.emit(|| {
                    Event::RunFinished(
                        row.run.finished_info(Some((&row.instance, row.started)), &end),
                    )
                });
                ended.push(Ended { run: &row.run, end, retry: Retry::BackOff });
            }
            if !rows.is_empty() {
                tracing::warn!(
                    instance = instance.id,
                    runs = rows.len(),
                    "an instance died with runs going"
                );
            }
            self.finish_running(&ended)?;
        }
        Ok(alive)
    }

    /// Looks at the next few acquired and blocked rows, and frees those with nothing behind them.
    fn heal(&mut self, mut healed_to: [i64; 3], alive: &[String]) -> Result<[i64; 3]> {
        for (state, after) in STALLED.into_iter().zip(&mut healed_to) {
            let mut rows = self.tx.triggers(PickTriggers::InState {
                state,
                after: *after,
                limit: HEAL_AT_ONCE,
            })?;
            *after = rows.get(HEAL_AT_ONCE - 1).map_or(0, |row| row.id);
            rows.retain(|row| {
                let owned = row.owner.as_ref().is_some_and(|owner| alive.contains(owner));
                let in_time = row.next.is_some_and(|next| next > self.now - ACQUISITION_LAPSES_MS);
                !(state == TriggerState::Acquired && owned && in_time)
            });
            self.review(&mut rows)?;
            self.save_reviewed(&rows.iter().filter(|row| row.state != state).collect::<Vec<_>>())?;
        }
        Ok(healed_to)
    }

    /// One step of each pass that is under way. Returns how many rows it deleted, too.
    fn prune(&mut self, mut upkeep: Upkeep, limit: usize) -> Result<(Upkeep, usize)> {
        let expiry = self.expiry()?;
        let was_behind = upkeep.is_behind();
        let mut deleted = 0;
        if let Some(after) = upkeep.runs_to {
            let pruned = self.tx.prune_runs(expiry, after, limit)?;
            (upkeep.runs_to, deleted) = (pruned.resume_after, pruned.deleted);
            upkeep.triggers_to.get_or_insert(i64::MIN);
        }
        // A trigger expires with its last run, so under load this pass goes at the pace of that one.
        let limit = if was_behind { 2 * deleted } else { limit };
        if let Some(after) = upkeep.triggers_to.filter(|_| limit > 0) {
            let pruned = self.tx.prune_triggers(expiry, after, limit)?;
            (upkeep.triggers_to, deleted) = (pruned.resume_after, deleted + pruned.deleted);
        }
        upkeep.untidy = upkeep.untidy && self.tx.tidy()?;
        upkeep.new_runs = 0;
        Ok((upkeep, deleted))
    }
}
