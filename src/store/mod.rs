//! [`JobStore`]: the handle on a database, and how it runs a transaction.
//!
//! Its public calls are in `api`. They are made of the `rules`, which reach SQL through `driver`.

mod api;
mod driver;
mod group_commit;
mod options;
mod rules;

pub use api::changes::Changes;
pub(crate) use api::turns::{Caller, Offer, Upkeep};
pub use api::verbs::{Acquired, Declined, Fired, Firing};
pub use driver::database::Durability;
#[cfg(all(feature = "postgres", feature = "command"))]
pub(crate) use driver::postgres::pgpassword_is_a_stores;
pub use options::StoreOptions;
pub(crate) use rules::dispatch::agenda::Agenda;
pub(crate) use rules::dispatch::request::{LastTurn, Load, Outside, Pool, Purpose, Report, Turn};
pub(crate) use rules::runs::finish::Finished;
pub(crate) use rules::runs::started::Started;
pub use rules::upkeep::instances::Instance;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;

use self::driver::change_log::Actor;
use self::driver::database::{Access, Body, Database, Tx};
use self::group_commit::GroupCommit;
use self::rules::cache::Parsed;
use self::rules::runs::alarms;
use self::rules::txn::{Settings, Txn};
use self::rules::upkeep::time;
use crate::clock::{Time, instant};
use crate::model::{ChangeSource, limits};
use crate::model::{Event, StoreFailure};
use crate::{Error, Result};

/// A scheduler finds any commit by itself this soon, so work that is further off needs no signal.
const NOTICED_WITHIN_MS: i64 = 100;

/// Jobs, triggers and runs in a database. It works with or without a scheduler running.
///
/// A clone is another handle on the same connections, and any thread may use one. Every call blocks
/// until the database has answered, and a change is committed before its call returns. Besides the
/// errors that each call lists, any may fail with [`Error::Busy`], [`Error::Database`] or
/// [`Error::FormatChanged`].
///
/// ```
/// use quartzite::{Job, JobStore, Trigger, TriggerStatus};
///
/// let store = JobStore::in_memory()?;
/// store.declare(Job::new("report"), Trigger::new("nightly", "30 2 * * *")?)?;
/// store.pause_trigger("nightly")?;
/// assert_eq!(store.trigger_status("nightly")?, TriggerStatus::Paused);
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
pub struct JobStore {
    inner: Arc<Inner>,
    actor: Actor,
}

struct Inner {
    database: Box<dyn Database>,
    settings: Settings,
    busy_timeout: Duration,
    group_commit: GroupCommit,
    /// One cache for each transaction that has been open at the same time.
    parsed: Mutex<Vec<Parsed>>,
    /// Commits through this handle, which the database does not report as outside changes.
    commits: AtomicU64,
    /// When this handle last raised the store's latest time.
    time_noted: Mutex<Option<i64>>,
    watchers: Mutex<Vec<Weak<dyn Watcher>>>,
    audiences: Mutex<Vec<Weak<dyn Audience>>>,
    last_error: Mutex<Option<StoreFailure>>,
}

/// A scheduler that wants to hear at once of changes made through the same handle.
pub(crate) trait Watcher: Send + Sync {
    fn signal_scheduling_change(&self);
}

/// The listeners of a scheduler, who also hear of what calls on the same handle commit.
pub(crate) trait Audience: Send + Sync {
    fn hear(&self, event: Event);
}

/// A transaction that has ended well.
struct Done<T> {
    value: T,
    wake: Option<i64>,
    wrote: bool,
    events: Vec<Event>,
}

impl JobStore {
    /// The time by the store's clock.
    pub fn now(&self) -> DateTime<Utc> {
        instant(self.time().now())
    }

    /// How late a firing may be before it has misfired; see [`StoreOptions::misfire_threshold`].
    pub fn misfire_threshold(&self) -> Duration {
        Duration::from_millis(self.inner.settings.misfire_threshold.unsigned_abs())
    }

    /// Another handle, whose pauses and other changes are recorded under this name. Without one they
    /// have no name on SQLite, and the role's on PostgreSQL. The name is cut to 200 characters.
    ///
    /// ```
    /// use quartzite::{ChangeQuery, JobStore, Scope};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.acting_as("on-call").pause(Scope::All)?;
    /// assert_eq!(store.changes(&ChangeQuery::new())?[0].actor.as_deref(), Some("on-call"));
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    #[must_use]
    pub fn acting_as(&self, name: impl AsRef<str>) -> Self {
        let name: String = name
            .as_ref()
            .trim()
            .replace('\0', "\u{fffd}")
            .chars()
            .take(limits::NAME_CHARS)
            .collect();
        let name = (!name.is_empty()).then(|| name.into());
        Self { inner: self.inner.clone(), actor: Actor { name, ..self.actor.clone() } }
    }

    /// Another handle, whose changes are recorded as made by this route.
    #[doc(hidden)]
    #[must_use]
    pub fn through(&self, source: ChangeSource) -> Self {
        Self { inner: self.inner.clone(), actor: Actor { source, ..self.actor.clone() } }
    }

    /// Where the store is, for showing to people.
    pub fn location(&self) -> String {
        self.inner.database.location()
    }

    /// Whether opening this store created its SQLite file.
    pub fn has_created_file(&self) -> bool {
        self.inner.database.has_created_file()
    }

    fn new(database: Box<dyn Database>, settings: Settings, busy_timeout: Duration) -> Self {
        let inner = Inner {
            database,
            settings,
            busy_timeout,
            group_commit: GroupCommit::default(),
            parsed: Mutex::default(),
            commits: AtomicU64::new(0),
            time_noted: Mutex::default(),
            watchers: Mutex::default(),
            audiences: Mutex::default(),
            last_error: Mutex::default(),
        };
        Self { inner: Arc::new(inner), actor: Actor::default() }
    }

    pub(crate) fn time(&self) -> &Time {
        &self.inner.settings.time
    }

    pub(crate) fn watch(&self, watcher: Weak<dyn Watcher>) {
        let mut watchers = self.inner.watchers.lock();
        watchers.retain(|watcher| watcher.strong_count() > 0);
        watchers.push(watcher);
    }

    pub(crate) fn add_audience(&self, audience: Weak<dyn Audience>) {
        let mut audiences = self.inner.audiences.lock();
        audiences.retain(|audience| audience.strong_count() > 0);
        audiences.push(audience);
    }

    /// A number that changes when anyone but this instance has committed.
    pub(crate) fn changes_by_others(&self, instance: &Instance) -> Result<(u64, u64)> {
        let local = self.inner.commits.load(Ordering::Relaxed).wrapping_sub(instance.commits());
        Ok((self.inner.database.outside_changes()?, local))
    }

    pub(crate) fn note_error(&self, error: &Error) {
        *self.inner.last_error.lock() =
            Some(StoreFailure { time: self.now(), message: error.to_string() });
    }

    fn read<T>(&self, body: impl FnMut(&mut Txn<'_>) -> Result<T>) -> Result<T> {
        Ok(self.transact(Access::Read, self.inner.busy_timeout, body)?.value)
    }

    /// Commits a change, and tells the schedulers on this handle if it concerns them.
    fn write<T>(&self, mut body: impl FnMut(&mut Txn<'_>) -> Result<T>) -> Result<T> {
        let audiences: Vec<_> =
            self.inner.audiences.lock().iter().filter_map(Weak::upgrade).collect();
        let done = self.transact(Access::Write, self.inner.busy_timeout, |txn| {
            txn.has_listeners = !audiences.is_empty();
            body(txn)
        })?;
        for event in &done.events {
            audiences.iter().for_each(|audience| audience.hear(event.clone()));
        }
        if done.wake.is_some_and(|time| time <= self.time().now() + NOTICED_WITHIN_MS) {
            let watchers: Vec<_> =
                self.inner.watchers.lock().iter().filter_map(Weak::upgrade).collect();
            watchers.iter().for_each(|watcher| watcher.signal_scheduling_change());
        }
        Ok(done.value)
    }

    /// Like `write`, but may share its transaction with other callers' changes.
    fn write_shared<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Txn<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !self.inner.database.has_one_writer() {
            return self.write(change);
        }
        let actor = self.actor.clone();
        let change = move |txn: &mut Txn<'_>| {
            txn.actor = actor.clone();
            change(txn)
        };
        self.inner.group_commit.submit(change, &|body| self.write(body))
    }

    fn transact<T>(
        &self,
        access: Access,
        patience: Duration,
        body: impl FnMut(&mut Txn<'_>) -> Result<T>,
    ) -> Result<Done<T>> {
        self.run_rules(|body| self.inner.database.transact(access, patience, body), body)
    }

    /// Runs the store's rules in the transaction that `transact` makes.
    fn run_rules<T>(
        &self,
        transact: impl FnOnce(Body<'_>) -> Result<()>,
        mut body: impl FnMut(&mut Txn<'_>) -> Result<T>,
    ) -> Result<Done<T>> {
        let (mut done, mut noted, last_noted) = (None, None, *self.inner.time_noted.lock());
        transact(&mut |tx| {
            done = Some(self.run_rules_in(tx, |txn| {
                let value = body(txn)?;
                noted = time::note_write(txn, last_noted)?;
                Ok(value)
            })?);
            Ok(())
        })?;
        let done = done.ok_or_else(|| Error::Database("the transaction did not run".into()))?;
        if noted.is_some() {
            *self.inner.time_noted.lock() = noted;
        }
        if done.wrote {
            self.inner.commits.fetch_add(1, Ordering::Relaxed);
        }
        Ok(done)
    }

    /// Runs the store's rules in a transaction that is already open.
    fn run_rules_in<T>(
        &self,
        tx: &mut dyn Tx,
        body: impl FnOnce(&mut Txn<'_>) -> Result<T>,
    ) -> Result<Done<T>> {
        let mut parsed = self.inner.parsed.lock().pop().unwrap_or_default();
        let done = Txn::new(tx, &self.inner.settings, &mut parsed).and_then(|mut txn| {
            txn.actor = self.actor.clone();
            let value = body(&mut txn)?;
            alarms::for_faulty_triggers(&mut txn)?;
            txn.flush()?;
            Ok(Done { value, wake: txn.wake, wrote: txn.tx.has_written(), events: txn.events })
        });
        self.inner.parsed.lock().push(parsed);
        done
    }
}

impl std::fmt::Debug for JobStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("JobStore").field(&self.location()).finish()
    }
}
