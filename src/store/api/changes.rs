//! The public calls that change a store, each defined once for a store and for a transaction.

use std::fmt::Display;

use serde::Serialize;

use crate::model::{
    Cancellation, Enqueue, FiringId, IfExists, Job, Key, Pause, Queue, Resume, Resumed, RunId,
    Scope, Stopped, Trigger, queue_name,
};
use crate::schedule::{Calendar, Schedule};
use crate::store::JobStore;
use crate::store::driver::pruning::JobLife;
use crate::store::rules::catalog::jobs::Removal;
use crate::store::rules::catalog::{calendars, declare, jobs, pauses, queues, triggers};
use crate::store::rules::runs::{by_hand, interrupt, one_off};
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::prune_triggers;
use crate::{Error, Result};

/// Changes that are made together or not at all; see [`JobStore::transaction`] and
/// [`JobStore::within`].
///
/// If one call fails, all the changes are undone, and every later call fails in the same way.
pub struct Changes<'a, 'txn> {
    txn: &'a mut Txn<'txn>,
    failure: Option<Error>,
}

impl std::fmt::Debug for Changes<'_, '_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Changes").field("failure", &self.failure).finish_non_exhaustive()
    }
}

impl<'txn> Changes<'_, 'txn> {
    pub(super) fn make<T>(
        txn: &mut Txn<'txn>,
        body: impl FnOnce(&mut Changes<'_, 'txn>) -> Result<T>,
    ) -> Result<T> {
        let mut changes = Changes { txn, failure: None };
        let value = body(&mut changes)?;
        changes.failure.map_or(Ok(value), Err)
    }

    fn apply<T>(&mut self, change: impl FnOnce(&mut Txn<'txn>) -> Result<T>) -> Result<T> {
        // The database may have rolled back by itself, and would then commit each later change.
        self.failure.clone().map_or(Ok(()), Err)?;
        change(self.txn).inspect_err(|error| self.failure = Some(error.clone()))
    }

    /// Like [`JobStore::remove_job`], but all in this transaction.
    pub fn remove_job(&mut self, key: impl Into<Key>) -> Result<bool> {
        let key = key.into();
        remove_in_steps(|| self.apply(|txn| jobs::remove_some(txn, &key)))
    }

    /// Like [`JobStore::edit_job`].
    pub fn edit_job(&mut self, key: impl Into<Key>, mut edit: impl FnMut(&mut Job)) -> Result<()> {
        self.apply(|txn| jobs::edit(txn, &key.into(), &mut edit))
    }

    /// Like [`JobStore::edit_trigger`].
    pub fn edit_trigger(
        &mut self,
        key: impl Into<Key>,
        mut edit: impl FnMut(&mut Trigger),
    ) -> Result<()> {
        self.apply(|txn| triggers::edit(txn, &key.into(), &mut edit))
    }
}

impl JobStore {
    /// Makes several changes in one transaction: all of them, or none.
    ///
    /// The closure is run again if the database asks for a retry. It holds the write lock, so it
    /// should be quick, and must not call the store itself.
    ///
    /// ```
    /// use quartzite::{IfExists, Job, JobStore, Trigger};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.transaction(|changes| {
    ///     changes.store_job(Job::new("sync"), IfExists::Fail)?;
    ///     changes.store_trigger(Trigger::new("sync", "every 5m")?, IfExists::Fail)?;
    ///     changes.pause_trigger("sync")
    /// })?;
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    pub fn transaction<T>(
        &self,
        mut body: impl FnMut(&mut Changes<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        self.write(|txn| Changes::make(txn, &mut body))
    }

    /// Removes a job with its triggers, and cancels its pending runs. False if there was no such job.
    ///
    /// If those are many, it takes several transactions, so that other work goes on firing. Should
    /// one of them fail, the job is still there with what is left: call this again.
    ///
    /// # Errors
    /// If another job chains to it.
    pub fn remove_job(&self, key: impl Into<Key>) -> Result<bool> {
        let key = key.into();
        remove_in_steps(|| self.write(|txn| jobs::remove_some(txn, &key)))
    }

    /// Changes a stored job. Runs that are going keep the data and timeout that they started with.
    ///
    /// # Errors
    /// If there is no such job, or the edit makes it invalid or changes its key.
    pub fn edit_job(&self, key: impl Into<Key>, mut edit: impl FnMut(&mut Job)) -> Result<()> {
        let key = key.into();
        self.write(|txn| jobs::edit(txn, &key, &mut edit))
    }

    /// Changes a stored trigger, with the same effects as the same edit by SQL: a pause stays, and
    /// a new schedule, zone, start, end, repeat count or calendar gives it a new next time.
    ///
    /// ```
    /// # use quartzite::{Job, JobStore, Trigger};
    /// # let store = JobStore::in_memory()?;
    /// # store.schedule(Job::new("report"), Trigger::new("nightly", "@daily")?)?;
    /// store.edit_trigger("nightly", |trigger| trigger.time_zone = "Asia/Tokyo".into())?;
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If there is no such trigger, or the edit leaves it faulty or changes its key.
    pub fn edit_trigger(
        &self,
        key: impl Into<Key>,
        mut edit: impl FnMut(&mut Trigger),
    ) -> Result<()> {
        let key = key.into();
        self.write(|txn| triggers::edit(txn, &key, &mut edit))
    }

    /// Changes some of a queue's limits and keeps the others. A queue that has no row starts with
    /// no limits. Returns it as it now is.
    ///
    /// ```
    /// # use quartzite::{JobStore, Queue};
    /// # let store = JobStore::in_memory()?;
    /// store.store_queue(Queue::new("mail").max_running(2).rate("5/s")?)?;
    /// assert_eq!(store.edit_queue("mail", |queue| queue.rate = None)?.max_running, Some(2));
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// As [`store_queue`](Self::store_queue), or if the edit changes its name.
    pub fn edit_queue(&self, name: &str, mut edit: impl FnMut(&mut Queue)) -> Result<Queue> {
        self.write(|txn| queues::edit(txn, name, &mut edit))
    }
}

/// Each entry becomes a method of both types. It turns its arguments into owned values, as
/// `type => conversion` says, and lends them to the rule that follows the `=`.
macro_rules! changes {
    ($($(#[$doc:meta])* fn $name:ident($($arg:ident: $type:ty $(=> $convert:expr)?),*) -> $output:ty = $rule:path;)+) => {
        impl JobStore {
            $(
                $(#[$doc])*
                pub fn $name(&self, $($arg: $type),*) -> Result<$output> {
                    $($(let $arg = $convert;)?)*
                    self.write_shared(move |txn| $rule(txn, $(&$arg),*))
                }
            )+
        }

        impl Changes<'_, '_> {
            $(
                #[doc = concat!("Like [`JobStore::", stringify!($name), "`].")]
                pub fn $name(&mut self, $($arg: $type),*) -> Result<$output> {
                    $($(let $arg = $convert;)?)*
                    self.apply(|txn| $rule(txn, $(&$arg),*))
                }
            )+
        }
    };
}

fn remove_in_steps(mut step: impl FnMut() -> Result<Removal>) -> Result<bool> {
    loop {
        match step()? {
            Removal::UnderWay => {}
            removal => return Ok(removal == Removal::Done),
        }
    }
}

fn trimmed(name: &str) -> String {
    name.trim_matches(' ').to_owned()
}

changes! {
    /// Creates a trigger for a job, and the job too if it is not stored yet. This is the call for
    /// work that comes up while a program runs; start-up code wants [`declare`](Self::declare).
    ///
    /// ```
    /// use quartzite::{Job, JobStore, Trigger};
    ///
    /// let store = JobStore::in_memory()?;
    /// let in_a_week = store.now() + quartzite::chrono::Duration::weeks(1);
    /// store.schedule(Job::new("remind"), Trigger::once("customer-17", in_a_week).data(&17)?)?;
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the trigger's key is taken, if either is invalid or the trigger never fires, or if the
    /// job is stored with other data or another handler. Other options are refused too, unless the
    /// job has been declared: then the declared ones hold, so that a rolling deploy can change them.
    fn schedule(job: Job, trigger: Trigger) -> () = declare::schedule;

    /// Makes sure that a job and its trigger are stored. Call it at every start.
    ///
    /// It remembers what it was last given and applies only the fields that differ from that. So
    /// missed times, a pause and an operator's edits survive a restart, and a change in the code
    /// still takes effect. A declared trigger is never pruned.
    ///
    /// # Errors
    /// If the job or the trigger is invalid, or the trigger never fires.
    fn declare(job: Job, trigger: Trigger) -> () = declare::job_and_trigger;

    /// Like [`declare`](Self::declare), for a job with no trigger: one that is chained to, or
    /// whose triggers are scheduled later.
    fn declare_job(job: Job) -> () = declare::job;

    /// Declares every trigger of a group, and removes its declared triggers that are no longer
    /// listed, so that a rename does not double a job. One that has a pause of its own is kept. Returns how many it removed. Triggers that
    /// name no group are put into this one.
    ///
    /// # Errors
    /// If an entry is invalid, is listed twice or names another group.
    fn declare_group(
        group: &str => group.to_owned(),
        entries: impl IntoIterator<Item = (Job, Trigger)> => Vec::from_iter(entries)
    ) -> usize = declare::group;

    /// Like [`declare`](Self::declare), for a calendar: rules that an operator has added or
    /// deleted stay so, and rules that the code has added or dropped take effect.
    fn declare_calendar(name: &str => trimmed(name), calendar: Calendar) -> () = declare::calendar;

    /// Stores a job.
    ///
    /// # Errors
    /// If it is invalid, its chain is a cycle, or it exists and `if_exists` says to fail.
    fn store_job(job: Job, if_exists: IfExists) -> () = jobs::store;

    /// Stores a trigger for a job that is stored already.
    ///
    /// # Errors
    /// If it is invalid or never fires, its job or calendar is missing, or it exists and
    /// `if_exists` says to fail.
    fn store_trigger(trigger: Trigger, if_exists: IfExists) -> () = triggers::store;

    /// Stores many triggers in one transaction: all of them, or none.
    ///
    /// # Errors
    /// As [`store_trigger`](Self::store_trigger), naming the first trigger at fault.
    fn store_triggers(
        triggers: impl IntoIterator<Item = Trigger> => Vec::from_iter(triggers),
        if_exists: IfExists
    ) -> () = triggers::store_all;

    /// Stores a calendar in place of any of that name. Its triggers follow it at once; one that it
    /// leaves with no time at all goes to `ERROR`.
    ///
    /// # Errors
    /// If the calendar has no rules.
    fn store_calendar(name: &str => trimmed(name), calendar: Calendar) -> () = calendars::store;

    /// Stores the limits of a queue, in place of any that it has. They are in force at once.
    ///
    /// # Errors
    /// If its name is empty or too long, or `max_running` is 0.
    fn store_queue(queue: Queue) -> () = queues::store;

    /// Like [`declare`](Self::declare), for the limits of a queue: a limit that an operator has
    /// changed stays so, until the code gives another.
    fn declare_queue(queue: Queue) -> () = queues::declare;

    /// Takes the limits from a queue. Its work stays, and a pause of it too. False if it had no row.
    fn remove_queue(name: &str => queue_name(name).unwrap_or_default()) -> bool = queues::remove;

    /// Adds one firing of a stored job, with no trigger. Returns that firing or, if its unique key is
    /// taken, the one that has the key.
    ///
    /// ```
    /// use quartzite::{Cancellation, Enqueue, Job, JobStore, Outcome};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.declare_job(Job::new("mail"))?;
    /// let firing = store.enqueue(Enqueue::new("mail").data(&"ops@example.com")?.priority(9))?;
    /// assert_eq!(store.cancel(firing)?, Cancellation::Cancelled);
    /// assert_eq!(store.firing(firing)?.unwrap().outcome, Outcome::Cancelled);
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If there is no such job, or a value is past its limit.
    fn enqueue(request: Enqueue) -> FiringId = one_off::enqueue;

    /// Adds many firings in one transaction: all of them, or none. Returns them in the same order.
    ///
    /// # Errors
    /// As [`enqueue`](Self::enqueue).
    fn enqueue_all(requests: impl IntoIterator<Item = Enqueue> => Vec::from_iter(requests)) -> Vec<FiringId> = one_off::enqueue_all;

    /// Cancels a firing that is waiting, for its first run or for a retry. To stop one that is going,
    /// [interrupt](Self::interrupt_run) it.
    ///
    /// # Errors
    /// If there is no such firing, as after it has been pruned.
    fn cancel(firing: FiringId) -> Cancellation = one_off::cancel;

    /// Gives a trigger a new schedule, from now on. A pause stays.
    ///
    /// # Errors
    /// If there is no such trigger, or the schedule is invalid or never fires.
    fn reschedule(
        key: impl Into<Key> => key.into(),
        schedule: impl TryInto<Schedule, Error: Display>
            => schedule.try_into().map(|schedule| schedule.to_string()).map_err(|error| error.to_string())
    ) -> () = triggers::reschedule;

    /// Removes a trigger and cancels its pending runs. A run that is going finishes. False if
    /// there was no such trigger.
    fn remove_trigger(key: impl Into<Key> => key.into()) -> bool = triggers::remove;


    /// Removes a calendar. False if there was no such calendar.
    ///
    /// # Errors
    /// If a trigger uses it.
    fn remove_calendar(name: &str => trimmed(name)) -> bool = calendars::remove;

    /// Gives a trigger a pause of its own: once this returns, no firing, retry, recovery, waiting shard
    /// or chained run of it starts. A run that is going finishes. False if it had one already.
    ///
    /// # Errors
    /// If there is no such trigger.
    fn pause_trigger(key: impl Into<Key> => key.into()) -> bool = pauses::pause_trigger;

    /// Lifts a trigger's own pause. Unless a standing pause still covers it, its misfire policy then
    /// decides about the times that it has missed. False if it had no pause of its own.
    ///
    /// # Errors
    /// If there is no such trigger.
    fn resume_trigger(key: impl Into<Key> => key.into()) -> bool = pauses::resume_trigger;

    /// Pauses a [`Scope`], or makes a [`Pause`] that has a reason or an end. Returns how many triggers
    /// were not paused before. A second pause of the same scope never shortens the first.
    ///
    /// ```
    /// use quartzite::{Job, JobStore, Scope, Trigger, TriggerStatus};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.pause(Scope::trigger_group("sync"))?;
    /// store.schedule(Job::new("sync"), Trigger::new(("sync", "acme"), "every 5m")?)?;
    /// assert_eq!(store.trigger_status(("sync", "acme"))?, TriggerStatus::Paused);
    /// assert_eq!(store.resume(Scope::trigger_group("sync"))?, 1);
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the scope is a trigger or a job that does not exist, or the end is not in the future.
    fn pause(pause: impl Into<Pause> => pause.into()) -> usize = pauses::pause;

    /// Lifts the pause of exactly this scope, and returns how many triggers are no longer paused.
    /// Those that another pause covers stay paused.
    ///
    /// # Errors
    /// If the scope is a trigger or a job that does not exist.
    fn resume(scope: Scope) -> usize = pauses::resume;

    /// Like [`resume`](Self::resume), with the options of a [`Resume`] and a full answer.
    ///
    /// ```
    /// use quartzite::{Job, JobStore, Pause, Resume, Scope, Trigger};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.schedule(Job::new("sync"), Trigger::new("acme", "every 5m")?)?;
    /// store.pause(Pause::new(Scope::Trigger("acme".into())).reason("unpaid"))?;
    /// store.pause(Scope::All)?;
    /// let resumed = store.lift(Resume::new(Scope::All).skip_missed())?;
    /// assert_eq!((resumed.triggers, resumed.still_paused), (0, 1));
    /// assert_eq!(resumed.pauses[0].reason.as_deref(), Some("unpaid"));
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If the scope is a trigger or a job that does not exist.
    fn lift(resume: impl Into<Resume> => resume.into()) -> Resumed = pauses::lift;

    /// Fires a trigger now, by hand. This works while it is paused, obeys its job's concurrency
    /// rule, and leaves the pause and the next time as they are. A pause does hold its retries.
    ///
    /// # Errors
    /// If there is no such trigger, or its job is missing or faulty.
    fn fire_trigger(key: impl Into<Key> => key.into()) -> FiringId = by_hand::fire_trigger;

    /// Fires a job now, by hand, with no trigger. Only `per_job` concurrency can make it wait.
    ///
    /// # Errors
    /// If the job is missing or faulty.
    fn fire_job(key: impl Into<Key> => key.into()) -> FiringId = by_hand::fire_job;

    /// Like [`fire_job`](Self::fire_job), with data whose keys override those of the job's.
    fn fire_job_with(
        key: impl Into<Key> => key.into(),
        data: &impl Serialize => crate::model::to_json(format_args!("job {key}"), data)
    ) -> FiringId = by_hand::fire_job_with;

    /// Fires the trigger of a run that has ended or, if it had none, its job with any data that it
    /// was given by hand. The new firing has every shard, and no [`Cause`](crate::Cause).
    ///
    /// # Errors
    /// If there is no such run or it has not ended, if its job is missing or faulty, or if its
    /// trigger has been removed or fires another job.
    fn fire_again(id: RunId) -> FiringId = by_hand::fire_again;

    /// Tells a run to stop, whichever instance has it, or cancels it if it has not started.
    ///
    /// # Errors
    /// If there is no such run, or it has ended.
    fn interrupt_run(id: RunId) -> Stopped = interrupt::run;

    /// Stops every firing of a job that has begun: tells the runs that are going to stop, and
    /// cancels the shards, retries, recoveries and snoozed runs that wait. A firing by hand or by a
    /// chain that has not begun stays; [`interrupt_run`](Self::interrupt_run) cancels that.
    ///
    /// # Errors
    /// If there is no such job.
    fn interrupt_job(key: impl Into<Key> => key.into()) -> Stopped = interrupt::job;

    /// Like [`interrupt_job`](Self::interrupt_job), for the runs of one trigger.
    fn interrupt_trigger(key: impl Into<Key> => key.into()) -> Stopped = interrupt::trigger;
}

impl Changes<'_, '_> {
    /// Says that a job exists only for its one-shot trigger, so that it is pruned with it. It stays
    /// all the same if it has another trigger, or another job chains to it.
    ///
    /// # Errors
    /// If there is no such job.
    pub fn make_job_temporary(&mut self, key: impl Into<Key>) -> Result<()> {
        let key = key.into();
        self.apply(|txn| prune_triggers::set_job_life(txn, &key, JobLife::Temporary))
    }

    /// Undoes [`make_job_temporary`](Self::make_job_temporary): the job stays until it is removed,
    /// as any job does by default.
    ///
    /// # Errors
    /// If there is no such job.
    pub fn make_job_durable(&mut self, key: impl Into<Key>) -> Result<()> {
        let key = key.into();
        self.apply(|txn| prune_triggers::set_job_life(txn, &key, JobLife::Durable))
    }
}
