//! Fires the triggers that are due.

use std::sync::Arc;

use super::db::{Claimant, PickPending, PickTriggers};
use super::lanes::Vacancy;
use super::rows::{End, Hold, Lane, Progress, RunRow, TriggerRow};
use super::start::{Pass, Started};
use super::work::{ReadyJob, Sound, Traffic, Work};
use crate::Result;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Event, FiringId, InterruptReason, Origin, Outcome, TriggerState, WhenBusy};
use crate::schedule::Timetable;

/// The writes that a batch of due rows leads to.
#[derive(Default)]
struct Decisions {
    advanced: Vec<(usize, Progress)>,
    /// Rows that have dropped their last times, and so may be complete.
    ended: Vec<usize>,
    blocked: Vec<(i64, TriggerState)>,
    firings: Vec<(usize, Arc<ReadyJob>, i64)>,
    skipped: Vec<(usize, i64, String)>,
    replaced: Vec<Lane>,
}

impl Work<'_> {
    /// Fires due triggers for up to `workers` workers.
    pub(super) fn fire_due(&mut self, claimant: Claimant<'_>, workers: usize) -> Result<Pass> {
        Pass::fill(workers, |pass, limit| {
            let rows = self.tx.triggers(PickTriggers::Due { claimant, until: self.now, limit })?;
            let seen = rows.len();
            self.fire_rows(rows, claimant, workers, pass)?;
            Ok(seen)
        })
    }

    /// Decides the fate of rows that have just been read in this transaction, and writes it. Every
    /// firing of a trigger goes through here.
    pub(super) fn fire_rows(
        &mut self,
        rows: Vec<TriggerRow>,
        claimant: Claimant<'_>,
        workers: usize,
        pass: &mut Pass,
    ) -> Result<()> {
        let (mut rows, checked) = self.sort_out(rows, claimant)?;
        let lanes: Vec<Option<Lane>> = rows
            .iter()
            .zip(&checked)
            .map(|(row, (job, _))| job.lane(Some(&row.reference())))
            .collect();
        let mut traffic = self.traffic(lanes.iter().flatten().cloned())?;
        let mut decisions = Decisions::default();
        let mut room = pass.room(workers);
        for (index, ((job, table), lane)) in checked.into_iter().zip(lanes).enumerate() {
            let row = &mut rows[index];
            match lane {
                Some(lane) if traffic.of(&lane).is_busy(self.now) => {
                    self.decide_busy(index, row, &job, &table, lane, &mut decisions);
                }
                lane if room > 0 => {
                    if let Some(scheduled) = self.decide_free(index, row, &table, &mut decisions) {
                        room = room.saturating_sub(job.job.shards as usize);
                        Self::occupy(row, &job, lane, &mut traffic);
                        decisions.firings.push((index, job, scheduled));
                    }
                }
                _ => {}
            }
        }
        self.apply(&mut rows, decisions, claimant.instance, pass)
    }

    /// Keeps the rows that are sound, due and the claimant's to fire, and reviews the others.
    fn sort_out(
        &mut self,
        rows: Vec<TriggerRow>,
        claimant: Claimant<'_>,
    ) -> Result<(Vec<TriggerRow>, Vec<Sound>)> {
        self.load_jobs(rows.iter().map(|row| &row.trigger.job))?;
        let (mut sound, mut checked) =
            (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        let mut stale = Vec::new();
        for row in rows {
            let current =
                |job: &ReadyJob| job.handler == row.handler && job.serial_id() == row.serial_job;
            match self.inspect(&row)? {
                Ok((job, table))
                    if row.edit == Edit::None && row.error.is_none() && current(&job) =>
                {
                    if claimant.may_fire(&row) && row.next.is_some_and(|next| next <= self.now) {
                        sound.push(row);
                        checked.push((job, table));
                    }
                }
                _ => stale.push(row),
            }
        }
        if !stale.is_empty() {
            // Whatever is still due after its review is met again by the next search.
            self.review_and_save(&mut stale)?;
            self.wake_now();
        }
        Ok((sound, checked))
    }

    /// Applies the misfire policy. Returns the scheduled time of the firing, if there is one.
    fn decide_free(
        &self,
        index: usize,
        row: &mut TriggerRow,
        table: &Timetable,
        decisions: &mut Decisions,
    ) -> Option<i64> {
        let policy = row.trigger.misfire_policy;
        let found = table.resolve(policy, row.next?, self.now, self.settings.misfire_threshold);
        if let Some(dropped) = found.dropped {
            let (first, until) = (instant(dropped.first), instant(dropped.until));
            let reason =
                format!("misfire policy {policy} dropped the times from {first} until {until}");
            decisions.skipped.push((index, dropped.first, reason));
        }
        decisions.advanced.push((index, row.progress()));
        // A `once` that someone has brought forward does not fire again at its start time.
        row.next = found.next.filter(|_| !table.schedule.is_once());
        (row.shift, row.state, row.skipping) = (found.shift, TriggerState::Waiting, false);
        row.prev = found.fire.or(row.prev);
        row.dropped = found.dropped.map(|_| self.now);
        if found.fire.is_none() && row.next.is_none() {
            decisions.ended.push(index);
        }
        found.fire
    }

    fn decide_busy(
        &self,
        index: usize,
        row: &mut TriggerRow,
        job: &ReadyJob,
        table: &Timetable,
        lane: Lane,
        decisions: &mut Decisions,
    ) {
        if job.job.when_busy != WhenBusy::Skip {
            decisions.blocked.push((row.id, TriggerState::Blocked));
            if job.job.when_busy == WhenBusy::Replace && !decisions.replaced.contains(&lane) {
                decisions.replaced.push(lane);
            }
            return;
        }
        if let Some(due) = row.next.filter(|_| !row.skipping) {
            let reason = "an earlier run was still going; times were dropped until the next run";
            decisions.skipped.push((index, due, reason.to_owned()));
        }
        decisions.advanced.push((index, row.progress()));
        row.next = table.next_after(self.now).filter(|_| !table.schedule.is_once());
        (row.state, row.skipping, row.dropped) = (TriggerState::Waiting, true, Some(self.now));
        if row.next.is_none() {
            decisions.ended.push(index);
        }
    }

    /// Makes a `per_job` job busy for the rest of the batch. A trigger is in a batch only once.
    fn occupy(row: &mut TriggerRow, job: &ReadyJob, lane: Option<Lane>, traffic: &mut Traffic) {
        if let Some(lane @ Lane::Job(_)) = lane {
            traffic.start(lane, 0);
            if job.job.when_busy == WhenBusy::Wait && row.next.is_some() {
                row.state = TriggerState::Blocked;
            }
        }
    }

    fn apply(
        &mut self,
        rows: &mut [TriggerRow],
        decisions: Decisions,
        instance: &str,
        pass: &mut Pass,
    ) -> Result<()> {
        let Decisions { advanced, ended, blocked, firings, skipped, replaced } = decisions;
        let mut ids = self.tx.new_run_ids(skipped.len() + firings.len())?.into_iter();
        let mut begin = |row: &mut TriggerRow, scheduled| {
            let id = ids.next().unwrap_or_default();
            row.last_run = Some(id);
            let first = RunRow::first(id, row.trigger.job.clone(), Origin::Schedule, scheduled);
            RunRow { trigger: Some(row.reference()), ordinal: row.firings, ..first }
        };
        let dropped: Vec<RunRow> =
            skipped.iter().map(|&(index, first, _)| begin(&mut rows[index], first)).collect();
        let mut starting = Vec::with_capacity(firings.len());
        for (index, job, scheduled) in firings {
            let row = &mut rows[index];
            row.firings += 1;
            let run = RunRow { shards: job.job.shards, ..begin(row, scheduled) };
            self.emit(|| Event::TriggerFired {
                trigger: row.trigger.key.clone(),
                scheduled_time: instant(scheduled),
                firing_id: FiringId(run.firing),
            });
            self.queue_shards(&run, &job.handler, 1)?;
            pass.reserved += run.shards as usize - 1;
            starting.push(Started::new(run, job, row.trigger.data.take(), self.now));
        }
        self.tx.save_fired(
            &advanced.iter().map(|&(index, before)| (&rows[index], before)).collect::<Vec<_>>(),
        )?;
        self.tx.set_states(&blocked, None)?;
        self.record_skipped(&dropped, skipped.iter().map(|(_, _, reason)| reason.as_str()))?;
        self.start_runs(starting, instance, pass)?;
        let ended: Vec<_> = ended
            .iter()
            .map(|&index| (&rows[index].trigger.job, rows[index].reference()))
            .collect();
        self.settle_lanes(ended.iter().map(|(job, trigger)| Vacancy {
            job,
            trigger: Some(trigger),
            firing: None,
        }))?;
        replaced.iter().try_for_each(|lane| self.replace_runs(lane))
    }

    fn record_skipped<'r>(
        &mut self,
        runs: &[RunRow],
        reasons: impl Iterator<Item = &'r str>,
    ) -> Result<()> {
        let now = self.now;
        let ends = reasons.map(|reason| End::because(now, Outcome::Skipped, reason));
        let rows: Vec<_> = runs.iter().zip(ends).collect();
        for run in runs {
            self.count(now, Outcome::Skipped);
            if let Some(trigger) = &run.trigger {
                let first_time = instant(run.scheduled);
                self.emit(|| Event::TriggerSkipped { trigger: trigger.key.clone(), first_time });
            }
        }
        self.tx.insert_finished(&rows)
    }

    /// Clears a lane for a newer firing: interrupts what is going and cancels what is about to.
    fn replace_runs(&mut self, lane: &Lane) -> Result<()> {
        self.interrupt_lane(lane, InterruptReason::Replace)?;
        let waiting = self.tx.pending(PickPending::In(lane))?.into_iter();
        let in_the_way = waiting.filter(|row| row.hold != Hold::Pause && row.run.due <= self.now);
        let runs = in_the_way.map(|row| row.run).collect();
        self.drop_pending(runs, Outcome::Cancelled, "a newer firing replaced it")
    }
}

impl Claimant<'_> {
    pub(super) fn may_fire(&self, row: &TriggerRow) -> bool {
        let free = match row.state {
            TriggerState::Waiting => true,
            TriggerState::Acquired => row.owner.as_deref() == Some(self.instance),
            _ => false,
        };
        free && self.handlers.iter().any(|handler| **handler == *row.handler)
    }
}
