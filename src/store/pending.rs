//! Pending runs: queueing, claiming and dropping them.
//!
//! A firing by hand, a shard, a retry, a recovery and a chained job are all a pending run.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::db::{Claimant, PickPending, PickRunning, PickTriggers};
use super::finish::Ended;
use super::lanes::Vacancy;
use super::rows::{End, FiringRow, Hold, JobRow, Lane, PendingRow, RunRow, TriggerRow};
use super::start::{Pass, Started};
use super::work::{JobFault, ReadyJob, Work};
use crate::Result;
use crate::model::{Event, FiringId, InterruptReason, Origin, Outcome, Retry, WhenBusy, limits};

/// What becomes of a pending run that is due, before its lane is looked at.
enum Admission {
    Start(Arc<ReadyJob>),
    Hold(Hold),
    Cancel,
}

impl Work<'_> {
    /// Starts due pending runs for up to `workers` workers. `hold` is `Alone` for last recoveries.
    pub(super) fn claim_due(
        &mut self,
        claimant: Claimant<'_>,
        hold: Hold,
        workers: usize,
    ) -> Result<Pass> {
        Pass::fill(workers, |pass, limit| {
            let pick =
                PickPending::Due { hold, handlers: claimant.handlers, until: self.now, limit };
            let rows = self.tx.pending(pick)?;
            let seen = rows.len();
            if seen > 0 {
                self.claim_rows(rows, claimant.instance, workers, pass)?;
            }
            Ok(seen)
        })
    }

    pub(super) fn claim_rows(
        &mut self,
        rows: Vec<PendingRow>,
        instance: &str,
        workers: usize,
        pass: &mut Pass,
    ) -> Result<()> {
        self.load_jobs(rows.iter().map(|row| &row.run.job))?;
        let mut ids: Vec<i64> =
            rows.iter().filter_map(|row| Some(row.run.trigger.as_ref()?.id)).collect();
        ids.sort_unstable();
        ids.dedup();
        let triggers: HashMap<i64, TriggerRow> = self
            .tx
            .triggers(PickTriggers::Ids(&ids))?
            .into_iter()
            .map(|row| (row.id, row))
            .collect();
        let trigger_of =
            |run: &RunRow| run.trigger.as_ref().and_then(|trigger| triggers.get(&trigger.id));

        let (mut admitted, mut held, mut cancelled) = (Vec::new(), Vec::new(), Vec::new());
        for mut row in rows {
            let trigger = trigger_of(&row.run);
            match self.admit(&mut row, trigger)? {
                Admission::Start(job) => {
                    admitted.push((job.lane(row.run.trigger.as_ref()), job, row))
                }
                Admission::Hold(hold) => held.push(PendingRow { hold, ..row }),
                Admission::Cancel => cancelled.push(row.run),
            }
        }
        let paused = held.len();

        let mut traffic = self.traffic(admitted.iter().filter_map(|(lane, ..)| lane.clone()))?;
        let (mut starting, mut skipped, mut replaced) = (Vec::new(), Vec::new(), Vec::new());
        for (lane, job, row) in admitted {
            let taken = |lane: &Lane| {
                traffic.of(lane).running.is_some_and(|firing| firing != row.run.firing)
            };
            // Only a new firing skips or replaces. A retry or a later shard waits its turn.
            let is_new =
                row.run.attempt == 1 && row.run.shard == 0 && row.run.origin != Origin::Schedule;
            match lane {
                Some(lane) if taken(&lane) => match job.job.when_busy {
                    WhenBusy::Skip if is_new => skipped.push((lane, row.run)),
                    when_busy => {
                        if when_busy == WhenBusy::Replace && is_new && !replaced.contains(&lane) {
                            replaced.push(lane);
                        }
                        held.push(PendingRow { hold: Hold::Turn, ..row });
                    }
                },
                lane if starting.len() < pass.room(workers) => {
                    if let Some(lane) = lane {
                        // It may have overtaken the lane's queue, where some of its shards are.
                        if row.run.shards > 1 && traffic.of(&lane).running.is_none() {
                            self.tx.release_firing(&lane, row.run.firing)?;
                        }
                        traffic.start(lane, row.run.firing);
                    }
                    let data = trigger_of(&row.run).and_then(|row| row.trigger.data.clone());
                    starting.push(Started::new(row.run, job, data, self.now));
                }
                _ => {}
            }
        }

        self.tx.save_pending(&held)?;
        self.tx
            .delete_pending(&starting.iter().map(|started| started.run.id).collect::<Vec<_>>())?;
        self.start_runs(starting, instance, pass)?;
        self.drop_pending(cancelled, Outcome::Cancelled, "its trigger or job was removed")?;
        for (lane, first) in skipped {
            let runs =
                if first.shards > 1 { self.pending_of(&lane, &[first])? } else { vec![first] };
            self.drop_pending(runs, Outcome::Skipped, "an earlier run was still going")?;
        }
        for lane in &replaced {
            self.interrupt_lane(lane, InterruptReason::Replace)?;
        }
        // A run that a pause holds blocks nothing.
        self.settle_lanes(held[..paused].iter().map(|row| Vacancy::left_by(&row.run)))
    }

    fn admit(&mut self, row: &mut PendingRow, trigger: Option<&TriggerRow>) -> Result<Admission> {
        let run = &row.run;
        let job = match self.job(&run.job)? {
            _ if run.trigger.is_some() && trigger.is_none() => return Ok(Admission::Cancel),
            Err(JobFault::Missing) => return Ok(Admission::Cancel),
            Err(JobFault::Faulty(_)) => return Ok(Admission::Hold(Hold::Pause)),
            Ok(job) => job,
        };
        if job.handler != row.handler {
            row.handler = job.handler.clone();
            self.wake_now();
            return Ok(Admission::Hold(Hold::None));
        }
        let by_hand = run.origin == Origin::Manual && run.attempt == 1;
        let paused = match trigger {
            _ if by_hand => false,
            Some(trigger) => trigger.state.is_paused(),
            None if !self.can_read_pauses()? => return Ok(Admission::Hold(Hold::Doubt)),
            None => self.has_pause(None, run.job.group())?,
        };
        Ok(if paused {
            Admission::Hold(Hold::Pause)
        } else if run.recoveries >= limits::RECOVERIES && row.hold != Hold::Alone {
            self.wake_now();
            Admission::Hold(Hold::Alone)
        } else {
            Admission::Start(job)
        })
    }

    /// Queues a new firing of a job, due now. `describe` fills in its first run.
    pub(super) fn queue_firing(
        &mut self,
        job: &JobRow,
        origin: Origin,
        describe: impl FnOnce(&mut RunRow),
    ) -> Result<FiringId> {
        let mut run = RunRow::first(self.new_run_id()?, job.job.key.clone(), origin, self.now);
        run.shards = job.job.shards.clamp(1, limits::SHARDS);
        describe(&mut run);
        self.queue_shards(&run, &job.queued_handler(), 0)?;
        Ok(FiringId(run.firing))
    }

    pub(super) fn new_run_id(&mut self) -> Result<i64> {
        Ok(self.tx.new_run_ids(1)?.pop().unwrap_or_default())
    }

    /// Queues the shards of a firing from the shard `from` on. `first` is its shard 0.
    pub(super) fn queue_shards(
        &mut self,
        first: &RunRow,
        handler: &Arc<str>,
        from: u32,
    ) -> Result<()> {
        if from >= first.shards {
            return Ok(());
        }
        let ids = std::iter::once(first.id).chain(self.tx.new_run_ids(first.shards as usize - 1)?);
        // They join the queue at its end: a late firing's shards must not starve older retries.
        let rows = ids.zip(0..).skip(from as usize).map(|(id, shard)| PendingRow {
            run: RunRow { id, shard, due: self.now, ..first.clone() },
            handler: handler.clone(),
            hold: Hold::None,
        });
        self.tx.insert_pending(&rows.collect::<Vec<_>>())?;
        if first.shards > 1 {
            self.tx.put_firings(&[FiringRow {
                id: first.firing,
                shards_left: first.shards,
                verdict: None,
            }])?;
        }
        self.wake_by(self.now);
        Ok(())
    }

    /// Ends pending runs without starting them, and leaves a record of each.
    pub(super) fn drop_pending(
        &mut self,
        runs: Vec<RunRow>,
        outcome: Outcome,
        reason: &str,
    ) -> Result<()> {
        if runs.is_empty() {
            return Ok(());
        }
        let end = End::because(self.now, outcome, reason);
        self.tx.delete_pending(&runs.iter().map(|run| run.id).collect::<Vec<_>>())?;
        self.tx.insert_finished(&runs.iter().map(|run| (run, end)).collect::<Vec<_>>())?;
        for run in &runs {
            self.emit(|| Event::RunFinished(run.finished_info(None, &end)));
        }
        self.conclude(
            &runs.iter().map(|run| Ended { run, end, retry: Retry::Never }).collect::<Vec<_>>(),
        )
    }

    /// Asks for the runs that are going in a lane to be stopped, and returns them.
    pub(super) fn interrupt_lane(
        &mut self,
        lane: &Lane,
        reason: InterruptReason,
    ) -> Result<Vec<RunRow>> {
        let runs: Vec<RunRow> =
            self.tx.running(PickRunning::In(lane))?.into_iter().map(|row| row.run).collect();
        self.tx.ask_interrupt(&runs.iter().map(|run| run.id).collect::<Vec<_>>(), reason)?;
        self.wake_now();
        Ok(runs)
    }

    /// A lane's pending runs that belong to the same firings as these runs.
    pub(super) fn pending_of(&mut self, lane: &Lane, runs: &[RunRow]) -> Result<Vec<RunRow>> {
        let firings: HashSet<i64> = runs.iter().map(|run| run.firing).collect();
        let pending = self.tx.pending(PickPending::In(lane))?.into_iter().map(|row| row.run);
        Ok(pending.filter(|run| firings.contains(&run.firing)).collect())
    }
}
