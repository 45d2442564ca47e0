//! An instance's registration with the store, and Quartz's verbs for driving one by hand.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use chrono::{DateTime, Utc};

use super::JobStore;
use super::db::{Access, Claimant, OnLapse, PickTriggers, Presence};
use super::finish::Finished;
use super::start::{Pass, Started};
use super::work::Work;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Completion, InstanceInfo, Key, RunInfo, TriggerState, limits};
use crate::{Error, Result};

/// Something that fires triggers. A [`Scheduler`](crate::Scheduler) has its own; make one with
/// [`JobStore::register_instance`] only to drive the store by hand.
///
/// It counts as alive until it is dropped or its process ends. A scheduler then recovers its runs.
pub struct Instance {
    info: InstanceInfo,
    presence: Box<dyn Presence>,
    commits: AtomicU64,
    /// Whether a transaction has found its registration committed.
    has_been_registered: AtomicBool,
}

impl Instance {
    /// Its name and a random suffix, as in a run's `instance` cell.
    pub fn id(&self) -> &str {
        &self.info.id
    }

    pub(crate) fn keep_up(&self) -> Result<()> {
        self.presence.keep_up()
    }

    pub(crate) fn has_lapsed(&self) -> bool {
        self.presence.has_lapsed()
    }

    pub(super) fn may_judge_others(&self) -> bool {
        self.presence.may_judge_others()
    }

    pub(super) fn count_commit(&self) {
        self.commits.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn commits(&self) -> u64 {
        self.commits.load(Ordering::Relaxed)
    }

    fn claimant(&self) -> Claimant<'_> {
        Claimant { instance: self.id(), handlers: &self.info.handlers }
    }
}

impl std::fmt::Debug for Instance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info.fmt(f)
    }
}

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
            handlers.into_iter().map(Into::into).collect(),
            Box::new(|| ()),
        )?;
        self.write(|work| work.register(&instance))?;
        Ok(instance)
    }

    /// An instance that counts as alive. If it cannot be registered now, its first turn does that.
    pub(crate) fn new_instance(
        &self,
        name: &str,
        mut handlers: Vec<String>,
        on_lapse: OnLapse,
    ) -> Result<Instance> {
        limits::name("name", name).map_err(|reason| Error::invalid("instance", reason))?;
        handlers.sort_unstable();
        handlers.dedup();
        let id = format!("{name}-{:010x}", fastrand::u64(..1 << 40));
        let presence = self.inner.database.announce(&id, on_lapse)?;
        let info = InstanceInfo { id, handlers, started_time: self.now() };
        let instance = Instance {
            info,
            presence,
            commits: AtomicU64::new(0),
            has_been_registered: false.into(),
        };
        // A database that is locked or failing may recover. One that is read-only will not.
        match self.transact(Access::Write, Duration::ZERO, |work| work.register(&instance)) {
            Err(error @ Error::Invalid { .. }) => Err(error),
            _ => Ok(instance),
        }
    }

    /// Marks up to `most` of the waiting triggers that are due by `until` as `ACQUIRED`, soonest
    /// first. It takes only triggers whose handler the instance has.
    pub fn acquire_next_triggers(
        &self,
        instance: &Instance,
        until: DateTime<Utc>,
        most: usize,
    ) -> Result<Vec<Acquired>> {
        self.write(|work| {
            work.register(instance)?;
            while work.settle_edits()? {}
            let held = work.tx.triggers(PickTriggers::AcquiredBy(instance.id()))?.len();
            let (claimant, until) = (instance.claimant(), until.timestamp_millis());
            let limit = most.saturating_add(held).min(i32::MAX as usize);
            let rows = work.tx.triggers(PickTriggers::Due { claimant, until, limit })?;
            let waiting =
                rows.into_iter().filter(|row| row.state == TriggerState::Waiting).take(most);
            let acquired: Vec<Acquired> = waiting
                .filter_map(|row| {
                    Some(Acquired { id: row.id, fire_time: row.next?, key: row.trigger.key })
                })
                .collect();
            let states: Vec<_> =
                acquired.iter().map(|one| (one.id, TriggerState::Acquired)).collect();
            work.tx.set_states(&states, Some(instance.id()))?;
            Ok(acquired)
        })
    }

    /// Gives up an acquisition. It does nothing to a row that has changed since.
    pub fn release_acquired_trigger(&self, instance: &Instance, acquired: &Acquired) -> Result<()> {
        self.write(|work| {
            let row = work.tx.triggers(PickTriggers::Ids(&[acquired.id]))?.pop();
            let held = row.filter(|row| is_held(row, instance, acquired));
            work.wake_now();
            work.tx.set_states(held.map(|row| (row.id, TriggerState::Waiting)).as_slice(), None)
        })
    }

    /// Re-reads the row, and fires it only if it is due and still acquired by this instance for
    /// this fire time.
    pub fn trigger_fired(&self, instance: &Instance, acquired: &Acquired) -> Result<Fired> {
        self.write(|work| {
            work.register(instance)?;
            let read = |work: &mut Work<'_>| {
                Ok::<_, Error>(work.tx.triggers(PickTriggers::Ids(&[acquired.id]))?.pop())
            };
            let Some(row) = read(work)? else { return Ok(Fired::Declined(Declined::Removed)) };
            let held = is_held(&row, instance, acquired);
            if held && acquired.fire_time > work.now && row.edit == Edit::None {
                return Ok(Fired::Declined(Declined::NotDue));
            }
            let (last_run, mut pass) = (row.last_run, Pass::default());
            if held {
                work.fire_rows(vec![row], instance.claimant(), 1, &mut pass)?;
            }
            if let Some(started) = pass.started.pop() {
                return Ok(Fired::Started(Firing {
                    started: Box::new(started),
                    instance: instance.id().into(),
                }));
            }
            Ok(Fired::Declined(match read(work)? {
                Some(row) if row.state.is_paused() => Declined::Paused,
                Some(row) if row.state.is_blocked() => Declined::Blocked,
                Some(row) if held && (row.last_run != last_run || row.skipping) => {
                    Declined::Skipped
                }
                _ => Declined::Changed,
            }))
        })
    }

    /// Records how a firing's first run ended, queues its retry or chained jobs, and unblocks what
    /// waited for it. After an error, call it again. False if the result was refused, because the
    /// run has been recorded already or was taken for lost.
    pub fn triggered_job_complete(&self, firing: &Firing, completion: Completion) -> Result<bool> {
        self.write(|work| {
            let result =
                Finished { started: &firing.started, completion: &completion, time: work.now };
            work.wake_now();
            Ok(work.finish(&firing.instance, &[result])? == 1)
        })
    }
}

fn is_held(row: &super::rows::TriggerRow, instance: &Instance, acquired: &Acquired) -> bool {
    row.state == TriggerState::Acquired
        && instance.claimant().may_fire(row)
        && row.next == Some(acquired.fire_time)
}

impl Work<'_> {
    /// Registers the instance if it is new or has been taken for dead, and says whether it was.
    pub(super) fn register(&mut self, instance: &Instance) -> Result<bool> {
        if self.tx.is_registered(instance.id())? {
            instance.has_been_registered.store(true, Ordering::Relaxed);
            return Ok(false);
        }
        instance.keep_up()?;
        self.tx.insert_instance(&instance.info)?;
        // One that comes back from the dead must not undo a setting that was stored meanwhile.
        if !instance.has_been_registered.load(Ordering::Relaxed) {
            self.store_retention()?;
        }
        Ok(true)
    }
}
