//! Firing and interrupting by hand.

use super::db::{PickPending, PickRunning};
use super::rows::{Lane, RunRow};
use super::work::{JobFault, Work};
use crate::model::{FiringId, InterruptReason, Key, Origin, Outcome, RunId, RunInfo, limits};
use crate::{Error, Result};

impl Work<'_> {
    /// Stops the firings that are going in a lane, waiting shards and retries included.
    fn cancel_lane(&mut self, lane: &Lane) -> Result<usize> {
        let going = self.interrupt_lane(lane, InterruptReason::Cancel)?;
        let waiting = self.pending_of(lane, &going)?;
        self.drop_pending(waiting, Outcome::Cancelled, "its firing was interrupted")?;
        Ok(going.len())
    }

    pub(super) fn interrupt_job(&mut self, key: &Key) -> Result<usize> {
        self.existing_job(key)?;
        self.cancel_lane(&Lane::Job(key.clone()))
    }

    pub(super) fn interrupt_trigger(&mut self, key: &Key) -> Result<usize> {
        let row = self.existing_trigger(key)?;
        self.cancel_lane(&Lane::Trigger(row.reference()))
    }

    pub(super) fn interrupt_run(&mut self, &RunId(id): &RunId) -> Result<()> {
        self.wake_now();
        if let Some(row) = self.tx.pending(PickPending::Id(id))?.pop() {
            return self.drop_pending(
                vec![row.run],
                Outcome::Cancelled,
                "it was cancelled before it started",
            );
        }
        if self.tx.running(PickRunning::Id(id))?.is_empty() {
            self.existing_run(RunId(id))?;
            return Err(Error::invalid(format_args!("run {id}"), "it is not pending or running"));
        }
        self.tx.ask_interrupt(&[id], InterruptReason::Cancel)
    }

    pub(super) fn fire_job(&mut self, key: &Key) -> Result<FiringId> {
        self.fire_by_hand(key, |_| {})
    }

    pub(super) fn fire_job_with(&mut self, key: &Key, data: &Result<String>) -> Result<FiringId> {
        let data = data.clone()?;
        limits::json("job_data", Some(&data))
            .map_err(|reason| Error::invalid(format_args!("job {key}"), reason))?;
        let shards = self.existing_job(key)?.job.shards;
        if data.len().saturating_mul(shards as usize) > limits::FIRING_BYTES {
            let reason = format!(
                "{} bytes of data for each of {shards} shards is over the limit of 32 MiB in all",
                data.len()
            );
            return Err(Error::invalid(format_args!("job {key}"), reason));
        }
        self.fire_by_hand(key, |run| run.data = Some(data))
    }

    pub(super) fn fire_trigger(&mut self, key: &Key) -> Result<FiringId> {
        let mut row = self.existing_trigger(key)?;
        row.firings += 1;
        let firing = self.fire_by_hand(&row.trigger.job, |run| {
            (run.trigger, run.ordinal) = (Some(row.reference()), row.firings);
        })?;
        row.last_run = Some(firing.0);
        self.review_and_save(&mut [row])?;
        Ok(firing)
    }

    pub(super) fn fire_again(&mut self, &id: &RunId) -> Result<FiringId> {
        let run = self.existing_run(id)?;
        let refuse = |reason: String| Err(Error::invalid(format_args!("run {id}"), reason));
        match &run.trigger {
            _ if run.finished_time.is_none() => refuse("it has not ended".into()),
            // Firing the job alone would quietly drop the trigger's data.
            Some(key) if self.find_trigger(key)?.is_none_or(|row| row.trigger.job != run.job) => {
                refuse(format!("its trigger {key} has been removed, or fires another job"))
            }
            Some(key) => self.fire_trigger(key),
            None => match self.tx.given_data(id.0)? {
                Some(data) => self.fire_job_with(&run.job, &Ok(data)),
                None => self.fire_job(&run.job),
            },
        }
    }

    fn existing_run(&mut self, id: RunId) -> Result<RunInfo> {
        self.find_run(id)?.ok_or_else(|| Error::NotFound(format!("run {id}")))
    }

    fn fire_by_hand(&mut self, key: &Key, describe: impl FnOnce(&mut RunRow)) -> Result<FiringId> {
        let row = self.existing_job(key)?;
        if let Err(JobFault::Faulty(reason)) = self.job(key)? {
            return Err(Error::invalid(format_args!("job {key}"), reason));
        }
        self.queue_firing(&row, Origin::Manual, describe)
    }
}
