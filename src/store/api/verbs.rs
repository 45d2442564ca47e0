//! Quartz's verbs, for driving a store by hand. They run the same rules as a scheduler's turn.

use std::cmp::Reverse;

use chrono::{DateTime, Utc};

use super::turns::Offer;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Completion, Key, RunInfo, TriggerState};
use crate::store::JobStore;
use crate::store::driver::stream::Part;
use crate::store::driver::streams::Wanted;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::dispatch::{due_triggers, quotas};
use crate::store::rules::runs::finish;
use crate::store::rules::runs::finish::Finished;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::instances::Instance;
use crate::store::rules::upkeep::{chores, instances};
use crate::{Error, Result};

/// A trigger that an instance has acquired for one fire time.
#[derive(Clone, Debug, PartialEq)]
pub struct Acquired {
    id: i64,
    key: Key,
    fire_time: i64,
}

impl Acquired {
    /// The trigger.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// The time that it was acquired for.
    pub fn fire_time(&self) -> DateTime<Utc> {
        instant(self.fire_time)
    }
}

/// What [`JobStore::trigger_fired`] found when it re-read the row.
#[derive(Debug)]
#[must_use]
pub enum Fired {
    /// The firing's first run is stored as started. Any other shards are pending.
    Started(Firing),
    /// Nothing has started.
    Declined(Declined),
}

/// Why a trigger that was acquired did not fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Declined {
    /// Its time has not come. It is still acquired.
    NotDue,
    /// It has been paused.
    Paused,
    /// It must wait for a run that it may not overlap.
    Blocked,
    /// Its queue is at a limit. It is still acquired.
    Limited,
    /// Its misfire policy or `when_busy` dropped the time.
    Skipped,
    /// It has been deleted.
    Removed,
    /// It has been edited, released or taken over, or is faulty.
    Changed,
}

/// A firing that [`JobStore::trigger_fired`] has started.
#[derive(Debug)]
pub struct Firing {
    started: Box<Started>,
    instance: String,
}

impl Firing {
    /// Its first run.
    pub fn run(&self) -> RunInfo {
        self.started.run.info(Some((&self.instance, self.started.time)))
    }

    /// Its job.
    pub fn job(&self) -> &crate::Job {
        &self.started.job.job
    }
}

impl JobStore {
    /// Registers an instance that has these handlers.
    ///
    /// ```
    /// use quartzite::{Completion, Fired, Job, JobStore, Trigger, TriggerStatus};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.schedule(Job::new("report"), Trigger::new("now", "once")?)?;
    /// let instance = store.register_instance("by-hand", ["report"])?;
    /// for acquired in store.acquire_next_triggers(&instance, store.now(), 10)? {
    ///     if let Fired::Started(firing) = store.trigger_fired(&instance, &acquired)? {
    ///         store.triggered_job_complete(&firing, Completion::succeeded())?;
    ///     }
    /// }
    /// assert_eq!(store.trigger_status("now")?, TriggerStatus::Complete);
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the name is empty or too long, or the instance cannot be made visible to others.
    pub fn register_instance(
        &self,
        name: &str,
        handlers: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Instance> {
        let instance = self.new_instance(
            name,
            Offer { handlers: handlers.into_iter().map(Into::into).collect(), ..Offer::default() },
            Box::new(|| ()),
        )?;
        self.write(|txn| instances::register(txn, &instance))?;
        Ok(instance)
    }

    /// Marks up to `most` of the waiting triggers that are due by `until` as `ACQUIRED`: those that
    /// are due now by priority, and then the soonest. It takes only triggers whose handler the instance has.
    pub fn acquire_next_triggers(
        &self,
        instance: &Instance,
        until: DateTime<Utc>,
        most: usize,
    ) -> Result<Vec<Acquired>> {
        self.write(|txn| {
            instances::register(txn, instance)?;
            while chores::step(txn)?.has_more {}
            let held = txn.tx.triggers(PickTriggers::AcquiredBy(instance.id()))?.len();
            let until = until.timestamp_millis();
            let limit = most.saturating_add(held).min(i32::MAX as usize);
            let mut heads = txn.tx.heads()?;
            heads.retain(|head| {
                head.part == Part::Triggers
                    && head.time <= until
                    && instance.info().has_handler(&head.stream.handler)
            });
            let wanted: Vec<_> = heads
                .iter()
                .map(|head| Wanted { stream: &head.stream, part: head.part, limit })
                .collect();
            let mut rows: Vec<_> =
                txn.tx.due_triggers(instance.id(), &wanted, until)?.into_iter().flatten().collect();
            // What is due goes by priority, and what is not yet due by time.
            rows.sort_by_key(|row| {
                (row.next.max(Some(txn.now)), Reverse(row.priority), row.next, row.id)
            });
            let waiting =
                rows.into_iter().filter(|row| row.state == TriggerState::Waiting).take(most);
            let acquired: Vec<Acquired> = waiting
                .filter_map(|row| {
                    Some(Acquired { id: row.id, fire_time: row.next?, key: row.trigger.key })
                })
                .collect();
            let states: Vec<_> =
                acquired.iter().map(|one| (one.id, TriggerState::Acquired)).collect();
            txn.tx.set_states(&states, Some(instance.id()))?;
            Ok(acquired)
        })
    }

    /// Gives up an acquisition. It does nothing to a row that has changed since.
    pub fn release_acquired_trigger(&self, instance: &Instance, acquired: &Acquired) -> Result<()> {
        self.write(|txn| {
            let row = txn.tx.triggers(PickTriggers::Ids(&[acquired.id]))?.pop();
            let held = row.filter(|row| is_held(row, instance, acquired));
            txn.wake_now();
            txn.tx.set_states(held.map(|row| (row.id, TriggerState::Waiting)).as_slice(), None)
        })
    }

    /// Re-reads the row, and fires it only if it is due and still acquired by this instance for
    /// this fire time.
    pub fn trigger_fired(&self, instance: &Instance, acquired: &Acquired) -> Result<Fired> {
        self.write(|txn| {
            instances::register(txn, instance)?;
            let read = |txn: &mut Txn<'_>| {
                Ok::<_, Error>(txn.tx.triggers(PickTriggers::Ids(&[acquired.id]))?.pop())
            };
            let Some(row) = read(txn)? else { return Ok(Fired::Declined(Declined::Removed)) };
            let held = is_held(&row, instance, acquired);
            if held && acquired.fire_time > txn.now && row.edit == Edit::None {
                return Ok(Fired::Declined(Declined::NotDue));
            }
            let last_run = row.last_run;
            let rows = Vec::from_iter(held.then_some(row));
            if let Some(started) = due_triggers::fire(txn, rows, instance.id(), 1)?.pop() {
                return Ok(Fired::Started(Firing {
                    started: Box::new(started),
                    instance: instance.id().into(),
                }));
            }
            Ok(Fired::Declined(match read(txn)? {
                Some(row) if row.state.is_paused() => Declined::Paused,
                Some(row) if row.state.is_blocked() => Declined::Blocked,
                Some(row) if held && (row.last_run != last_run || row.skipping) => {
                    Declined::Skipped
                }
                Some(row) if held && quotas::left(txn, &row.queue) == 0 => Declined::Limited,
                _ => Declined::Changed,
            }))
        })
    }

    /// Records how a firing's first run ended, queues its retry or chained jobs, and unblocks what
    /// waited for it. After an error, call it again. False if the result was refused, because the
    /// run has been recorded already or was taken for lost.
    pub fn triggered_job_complete(&self, firing: &Firing, completion: Completion) -> Result<bool> {
        self.write(|txn| {
            let result =
                Finished { started: &firing.started, completion: &completion, time: txn.now };
            txn.wake_now();
            Ok(finish::results(txn, &firing.instance, &[result])? == 1)
        })
    }
}

fn is_held(row: &TriggerRow, instance: &Instance, acquired: &Acquired) -> bool {
    row.state == TriggerState::Acquired
        && row.is_free_for(instance.id())
        && instance.info().has_handler(&row.handler)
        && row.next == Some(acquired.fire_time)
}
