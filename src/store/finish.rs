//! Records how runs ended, and what follows from it: retries, recoveries and chains.

use std::collections::BTreeMap;

use super::db::PickTriggers;
use super::lanes::{Vacancy, find};
use super::rows::{End, Hold, PendingRow, RunRow};
use super::start::Started;
use super::work::Work;
use crate::Result;
use crate::clock::millis;
use crate::model::plan::Edit;
use crate::model::{
    Cause, Completion, Event, InterruptReason, Job, Key, Origin, Outcome, Retry, limits,
};

/// A handler's report on a run.
#[derive(Clone, Copy)]
pub(crate) struct Finished<'a> {
    pub started: &'a Started,
    pub completion: &'a Completion,
    pub time: i64,
}

/// A run that has just been moved to the history.
pub(super) struct Ended<'a> {
    pub run: &'a RunRow,
    pub end: End<'a>,
    pub retry: Retry,
}

/// The outcome to store. A request to stop outranks anything but success, even if it came too late
/// for the handler to see: the run must not be retried or recovered.
pub(super) fn final_outcome(outcome: Outcome, asked: Option<InterruptReason>) -> Outcome {
    match (outcome, asked) {
        (Outcome::Succeeded | Outcome::Skipped, _) | (_, None) => outcome,
        (_, Some(reason)) => reason.outcome(),
    }
}

impl Ended<'_> {
    /// The next attempt, if there is to be one. It still needs an id.
    fn successor(&self, job: &Job, now: i64) -> Option<RunRow> {
        let Self { run, end, retry } = self;
        let next = || RunRow {
            attempt: run.attempt.saturating_add(1),
            due: now,
            recoveries: 0,
            ..(*run).clone()
        };
        match end.outcome {
            Outcome::Failed | Outcome::TimedOut if run.retries < job.max_retries => {
                let delay = match retry {
                    Retry::BackOff => job.back_off(run.retries, fastrand::f64()),
                    Retry::After(delay) => millis(*delay),
                    Retry::Never => return None,
                };
                let due = end.time.saturating_add(delay).min(limits::LAST_TIME);
                Some(RunRow { retries: run.retries + 1, due, ..next() })
            }
            Outcome::Interrupted if job.recover && *retry != Retry::Never => Some(next()),
            Outcome::Lost if job.recover && run.recoveries < limits::RECOVERIES => {
                Some(RunRow { recoveries: run.recoveries + 1, ..next() })
            }
            _ => None,
        }
    }
}

/// How badly a shard has gone, for choosing the one that speaks for its firing.
fn severity(outcome: Outcome) -> u8 {
    u8::from(outcome != Outcome::Succeeded) + u8::from(outcome.is_failure())
}

impl Work<'_> {
    /// Records results. Those of runs that the instance no longer has are refused; returns how many
    /// were taken.
    pub(super) fn finish(&mut self, instance: &str, results: &[Finished<'_>]) -> Result<usize> {
        if results.is_empty() {
            return Ok(0);
        }
        let mut results: Vec<&Finished<'_>> = results.iter().collect();
        results.sort_unstable_by_key(|result| result.started.run.id);
        let ids: Vec<i64> = results.iter().map(|result| result.started.run.id).collect();
        let mut owned = self.tx.owned(instance, &ids)?;
        owned.sort_unstable();

        let (mut ended, mut states, mut retired) =
            (Vec::with_capacity(owned.len()), Vec::new(), Vec::new());
        for &Finished { started, completion, time } in results {
            let run = &started.run;
            let Ok(found) = owned.binary_search_by_key(&run.id, |&(id, _)| id) else { continue };
            let end = End {
                time: time.max(started.time),
                outcome: final_outcome(completion.outcome, owned[found].1),
                error: completion.error.as_deref(),
                output: completion.output.as_deref(),
            };
            states.extend(completion.saved_state.as_deref().map(|state| (started, state)));
            retired.extend(
                run.trigger.as_ref().filter(|_| completion.unschedule).map(|trigger| trigger.id),
            );
            let retry = if completion.unschedule { Retry::Never } else { completion.retry };
            self.emit(|| {
                Event::RunFinished(run.finished_info(Some((instance, started.time)), &end))
            });
            ended.push(Ended { run, end, retry });
        }
        self.save_states(states)?;
        self.retire(retired)?;
        self.finish_running(&ended)?;
        Ok(ended.len())
    }

    /// Saves what runs have left, unless the trigger or job that would own it has been removed.
    fn save_states(&mut self, states: Vec<(&Started, &str)>) -> Result<()> {
        let triggers =
            self.standings(states.iter().filter_map(|(started, _)| started.run.trigger.as_ref()))?;
        let mut owned = Vec::new();
        for (started, state) in states {
            let has_owner = match &started.run.trigger {
                Some(trigger) => find(&triggers, trigger.id).is_some(),
                None => self.job_row(&started.run.job)?.is_some_and(|job| job.id == started.job.id),
            };
            owned.extend(has_owner.then_some((started.state_key(), state)));
        }
        self.tx.put_saved_states(&owned)
    }

    /// Moves running runs, in the order of their ids, to the history.
    pub(super) fn finish_running(&mut self, ended: &[Ended<'_>]) -> Result<()> {
        self.tx.finish_running(
            &ended.iter().map(|ended| (ended.run.id, ended.end)).collect::<Vec<_>>(),
        )?;
        self.conclude(ended)
    }

    /// Takes the remaining times from triggers whose handler has unscheduled them.
    fn retire(&mut self, mut ids: Vec<i64>) -> Result<()> {
        ids.sort_unstable();
        ids.dedup();
        let mut rows = self.tx.triggers(PickTriggers::Ids(&ids))?;
        self.review(&mut rows)?;
        for row in &mut rows {
            (row.next, row.retired, row.deferred) = (None, true, Edit::None);
        }
        self.review_and_save(&mut rows)
    }

    /// Does all that follows from the end of some runs.
    pub(super) fn conclude(&mut self, ended: &[Ended<'_>]) -> Result<()> {
        self.load_jobs(ended.iter().map(|ended| &ended.run.job))?;
        let mut successors = self.successors(ended)?;
        let mut sharded: BTreeMap<i64, Vec<&Ended<'_>>> = BTreeMap::new();
        for one in ended {
            self.count(one.end.time, one.end.outcome);
            if successors.contains_key(&one.run.id) {
                continue;
            }
            match one.run.shards {
                1 => self.end_firing(one.run, one.end.outcome, || one.run.as_cause(&one.end))?,
                _ => sharded.entry(one.run.firing).or_default().push(one),
            }
        }
        self.end_shards(sharded)?;
        let ids = self.tx.new_run_ids(successors.len())?;
        for (row, id) in successors.values_mut().zip(ids) {
            row.run.id = id;
            self.wake_by(row.run.due);
        }
        self.tx.insert_pending(&successors.into_values().collect::<Vec<_>>())?;
        self.settle_lanes(ended.iter().map(|ended| Vacancy::left_by(ended.run)))
    }

    /// The retries and recoveries that are called for, by the id of the run that each follows.
    fn successors(&mut self, ended: &[Ended<'_>]) -> Result<BTreeMap<i64, PendingRow>> {
        let mut found = BTreeMap::new();
        let now = self.now;
        for one in ended.iter().filter(|one| one.end.outcome != Outcome::Succeeded) {
            // A job with a faulty cell still says how to retry; the retry waits for the repair.
            let Some(row) = self.job_row(&one.run.job)? else { continue };
            if let Some(run) = one.successor(&row.job, now) {
                let hold =
                    if run.recoveries >= limits::RECOVERIES { Hold::Alone } else { Hold::None };
                found.insert(one.run.id, PendingRow { run, handler: row.queued_handler(), hold });
            }
        }
        let triggers = found.values().filter_map(|row| row.run.trigger.as_ref());
        let alive = self.standings(triggers)?;
        found.retain(|_, row| {
            row.run.trigger.as_ref().is_none_or(|trigger| find(&alive, trigger.id).is_some())
        });
        Ok(found)
    }

    /// Counts down firings whose shards have ended for good, and ends those that reach zero.
    fn end_shards(&mut self, shards: BTreeMap<i64, Vec<&Ended<'_>>>) -> Result<()> {
        let mut firings = self.tx.firings(&shards.keys().copied().collect::<Vec<_>>())?;
        for firing in &mut firings {
            let Some(ended) = shards.get(&firing.id) else { continue };
            let Some(worst) = ended.iter().rev().max_by_key(|one| severity(one.end.outcome)) else {
                continue;
            };
            let earlier =
                firing.verdict.as_deref().and_then(|json| serde_json::from_str::<Cause>(json).ok());
            let earlier =
                earlier.filter(|cause| severity(cause.outcome) >= severity(worst.end.outcome));
            let verdict = earlier.unwrap_or_else(|| worst.run.as_cause(&worst.end));
            firing.shards_left = firing.shards_left.saturating_sub(ended.len() as u32);
            if firing.shards_left == 0 {
                self.end_firing(worst.run, verdict.outcome, || verdict)?;
            } else if verdict.outcome != Outcome::Succeeded {
                firing.verdict = verdict.to_json(1);
            }
        }
        self.tx.put_firings(&firings)
    }

    /// Queues the jobs that are chained to a firing which has ended.
    fn end_firing(
        &mut self,
        run: &RunRow,
        outcome: Outcome,
        cause: impl FnOnce() -> Cause,
    ) -> Result<()> {
        let origin = if run.origin == Origin::Alarm { Origin::Alarm } else { Origin::Chain };
        let chained: &[Key] = match self.job_row(&run.job)? {
            Some(row) if outcome == Outcome::Succeeded => &row.job.on_success,
            Some(row) if outcome.is_failure() => &row.job.on_failure,
            _ => &[],
        };
        let mut targets: Vec<(Key, Origin)> =
            chained.iter().map(|key| (key.clone(), origin)).collect();
        if let Some(alarm) = &self.failure_job
            && outcome.is_failure()
            && origin != Origin::Alarm
            && *alarm != run.job
            && targets.iter().all(|(key, _)| key != alarm)
        {
            targets.push((alarm.clone(), Origin::Alarm));
        }
        if targets.is_empty() && !self.has_listeners {
            return Ok(());
        }
        let cause = cause();
        for (key, origin) in targets {
            // A name that is past the limit is no job's, and might not fit into an index.
            let clip = |text: &str| text.chars().take(limits::NAME_CHARS + 1).collect::<String>();
            let key = Key::exact(&clip(key.group()), &clip(key.name()));
            match self.job_row(&key)?.cloned() {
                Some(job) => drop(
                    self.queue_firing(&job, origin, |run| run.cause = cause.to_json(run.shards))?,
                ),
                None => self.record_missing_job(key, &run.job)?,
            }
        }
        self.emit(|| Event::FiringFinished(cause));
        Ok(())
    }

    fn record_missing_job(&mut self, key: Key, from: &Key) -> Result<()> {
        let reason = format!("job {from} chains to job {key}, which does not exist");
        let run = RunRow::first(self.new_run_id()?, key, Origin::Chain, self.now);
        let end = End::because(self.now, Outcome::Failed, &reason);
        self.count(end.time, end.outcome);
        self.emit(|| Event::RunFinished(run.finished_info(None, &end)));
        self.tx.insert_finished(&[(&run, end)])
    }
}
