//! Looks over triggers that have been edited, and gives them their next time and state.

use super::db::{PickPending, PickTriggers};
use super::rows::{Hold, Lane, PendingRow, TriggerRow};
use super::work::{JobFault, Work};
use crate::Result;
use crate::clock::instant;
use crate::model::plan::{Edit, Edited};
use crate::model::{Concurrency, Event, Outcome, Situation, TriggerState, WhenBusy};

/// How many edited rows one transaction looks over, so that a huge edit cannot stall firing.
pub(super) const EDITS_AT_ONCE: usize = 1000;

impl Work<'_> {
    /// Deals with a batch of what SQL statements have left to do. True if there may be more.
    pub(super) fn settle_edits(&mut self) -> Result<bool> {
        let mut rows = self.tx.triggers(PickTriggers::Edited { limit: EDITS_AT_ONCE })?;
        // Reviving a row needs the standing pauses.
        let is_complete = |row: &TriggerRow| row.state == TriggerState::Complete;
        if rows.iter().any(is_complete) && !self.can_read_pauses()? {
            rows.retain(|row| !is_complete(row));
        }
        self.review_and_save(&mut rows)?;
        let runs = self.tx.pending(PickPending::Orphans { limit: EDITS_AT_ONCE })?;
        // Those with no trigger may be waiting for the standing pauses, and would only come back.
        let must_wait =
            runs.iter().any(|row| row.run.trigger.is_none()) && !self.can_read_pauses()?;
        let orphans = if must_wait { 0 } else { self.settle_runs(runs)? };
        Ok(rows.len() == EDITS_AT_ONCE || orphans == EDITS_AT_ONCE)
    }

    /// Cancels a batch of the pending runs whose trigger or job is gone. Returns how many it saw.
    pub(super) fn settle_orphans(&mut self) -> Result<usize> {
        let runs = self.tx.pending(PickPending::Orphans { limit: EDITS_AT_ONCE })?;
        self.settle_runs(runs)
    }

    fn settle_runs(&mut self, runs: Vec<PendingRow>) -> Result<usize> {
        let seen = runs.len();
        let ids: Vec<i64> =
            runs.iter().filter_map(|row| Some(row.run.trigger.as_ref()?.id)).collect();
        let alive = self.tx.standings(&ids)?;
        let (mut kept, mut gone) = (Vec::new(), Vec::new());
        for mut row in runs {
            let has_trigger = |id| alive.iter().any(|standing| standing.id == id);
            if row.run.trigger.as_ref().is_none_or(|trigger| has_trigger(trigger.id))
                && !matches!(self.job(&row.run.job)?, Err(JobFault::Missing))
            {
                row.hold = Hold::None;
                kept.push(row);
            } else {
                gone.push(row.run);
            }
        }
        self.tx.save_pending(&kept)?;
        self.drop_pending(gone, Outcome::Cancelled, "its trigger or job was removed")?;
        Ok(seen)
    }

    pub(super) fn review_and_save(&mut self, rows: &mut [TriggerRow]) -> Result<()> {
        // What marked a row may be an edit of its job that is newer than this transaction's copy.
        if rows.iter().any(|row| row.edit != Edit::None) {
            self.forget();
        }
        self.review(rows)?;
        self.save_reviewed(&rows.iter().collect::<Vec<_>>())
    }

    pub(super) fn save_reviewed(&mut self, rows: &[&TriggerRow]) -> Result<()> {
        self.tx.save_reviewed(rows)?;
        let free = rows.iter().filter(|row| !row.state.is_paused());
        self.tx.release_paused(&free.map(|row| row.id).collect::<Vec<_>>())
    }

    /// Brings rows up to date in memory: their error, next time and state. An acquisition is void.
    pub(super) fn review(&mut self, rows: &mut [TriggerRow]) -> Result<()> {
        self.load_jobs(rows.iter().map(|row| &row.trigger.job))?;
        let mut gates = Vec::with_capacity(rows.len());
        for row in rows.iter_mut() {
            self.replan(row)?;
            gates.push(self.gate(row)?);
        }
        let ended = rows.iter().filter(|row| row.next.is_none() && row.id != 0);
        let ended = ended.map(|row| Lane::Trigger(row.reference()));
        let traffic = self.traffic(gates.iter().flatten().cloned().chain(ended))?;
        for (row, gate) in rows.iter_mut().zip(gates) {
            let has_live_runs =
                row.next.is_none() && traffic.of(&Lane::Trigger(row.reference())).is_live();
            let situation = Situation {
                paused: row.state.is_paused(),
                faulty: row.error.is_some(),
                has_next_time: row.next.is_some(),
                has_live_runs,
                must_wait: gate.is_some_and(|lane| traffic.of(&lane).is_busy(self.now)),
            };
            self.settle(row, situation)?;
        }
        Ok(())
    }

    /// Gives a row its state. One that is new, or comes back from `COMPLETE`, is caught by a
    /// standing pause.
    pub(super) fn settle(&mut self, row: &mut TriggerRow, mut situation: Situation) -> Result<()> {
        let arrives = row.id == 0 || row.state == TriggerState::Complete;
        if arrives && !situation.paused && situation.state() != TriggerState::Complete {
            let trigger = &row.trigger;
            situation.paused = self.has_pause(Some(trigger.key.group()), trigger.job.group())?;
        }
        row.state = situation.state();
        row.owner = None;
        Ok(())
    }

    /// The lane whose business shows in the row's state, if any.
    fn gate(&mut self, row: &TriggerRow) -> Result<Option<Lane>> {
        let Ok(ready) = self.job(&row.trigger.job)? else { return Ok(None) };
        let marked_at_once =
            ready.job.concurrency == Concurrency::PerJob && ready.job.when_busy == WhenBusy::Wait;
        // Any other row is blocked only by the scheduler, when it comes due.
        let stays_blocked = row.state.is_blocked()
            && ready.job.when_busy != WhenBusy::Skip
            && row.next.is_some_and(|next| next <= self.now);
        Ok(if marked_at_once || stays_blocked { ready.lane(Some(&row.reference())) } else { None })
    }

    /// Brings a row's error and next time up to date in memory.
    pub(super) fn replan(&mut self, row: &mut TriggerRow) -> Result<()> {
        let at = self.moment_of_edit(row);
        let (edit, policy) = (row.edit.max(row.deferred), row.trigger.misfire_policy);
        let edited = Edited { edit, at, next: row.next, spent: row.prev.max(row.dropped), policy };
        let replans = edit >= Edit::Replan;
        let planned = self.inspect(row)?.and_then(|(_, table)| match replans {
            true => edited.next_time(&table),
            false => Ok(row.next),
        });
        let job = self.job(&row.trigger.job)?.ok();
        row.serial_job = job.as_ref().and_then(|job| job.serial_id());
        row.handler = job.map(|job| job.handler.clone()).unwrap_or_default();
        row.retired &= row.edit < Edit::Replan && row.next.is_none();
        (row.edit, row.deferred) =
            (Edit::None, if replans && planned.is_err() { edit } else { Edit::None });
        match planned {
            Ok(next) => (row.next, row.error) = (next, None),
            Err(error) => {
                if replans && (!row.trigger.is_once() || edit >= Edit::Rearm) {
                    row.next = edited.owed();
                }
                if row.error.as_ref() != Some(&error) {
                    let trigger = row.trigger.key.clone();
                    self.events.push(Event::TriggerError { trigger, error: error.clone() });
                }
                row.error = Some(error);
            }
        }
        Ok(())
    }

    fn moment_of_edit(&self, row: &mut TriggerRow) -> i64 {
        let Some(stamp) = row.edit_time.filter(|_| row.edit >= Edit::Replan) else {
            return self.now;
        };
        if !self.settings.time.is_injected() {
            return stamp;
        }
        // SQL stamps a row with the real time, which means nothing to an injected clock.
        if row.edit >= Edit::Rearm && row.trigger.start_millis() == Some(stamp) {
            row.trigger.start_time = Some(instant(self.now));
        }
        self.now
    }
}
