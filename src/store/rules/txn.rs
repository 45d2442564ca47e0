//! One transaction of the store: its time, what it has read, and what it has to report.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::budget::Budget;
use super::cache::{Cache, Parsed};
use super::quota::Quota;
use crate::Result;
use crate::clock::Time;
use crate::model::{Event, Key, Outcome};
use crate::store::driver::change_log::Actor;
use crate::store::driver::database::Tx;
use crate::store::driver::pruning::HistorySize;
use crate::store::driver::runs::{End, RunRow};
use crate::store::driver::stream::Head;

/// What a store's handle has been told.
pub(crate) struct Settings {
    pub time: Time,
    pub misfire_threshold: i64,
    pub retention: Retention,
}

/// What a handle has been told to keep.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Retention {
    pub millis: Option<i64>,
    pub runs: Option<i64>,
    pub bytes: Option<i64>,
}

/// What every rule works in.
pub(crate) struct Txn<'a> {
    pub tx: &'a mut dyn Tx,
    pub settings: &'a Settings,
    pub now: i64,
    pub cache: Cache,
    pub parsed: &'a mut Parsed,
    pub budget: Budget,
    /// Whose changes it makes.
    pub actor: Actor,
    /// Whether the standing pauses cannot change until it commits.
    pub shares_pauses: bool,
    /// The queues whose limits it has read, each with its quota if it has any.
    pub quotas: HashMap<Arc<str>, Option<Quota>>,
    pub has_listeners: bool,
    /// The job to fire when a firing has failed for good.
    pub failure_job: Option<Key>,
    /// Since when the triggers that are being fired have had no free worker, if they have had none.
    pub workers_taken_since: Option<i64>,

    /// The earliest time at which this transaction has given a scheduler something to do.
    pub wake: Option<i64>,
    /// The pending runs that it has added, until a scheduler's agendas have heard of them.
    pub queued: Vec<Head>,
    /// Whether it may have made other work due, in streams that it cannot name.
    pub has_freed_work: bool,
    /// Whether it has asked for a run to be stopped.
    pub has_interrupted: bool,
    /// Events to send after the commit. Errors are always gathered, for the log.
    pub events: Vec<Event>,
    /// How many runs have ended, by hour and outcome.
    counts: BTreeMap<(i64, Outcome), u64>,
    /// What those runs add to the history.
    added: HistorySize,
}

impl<'a> Txn<'a> {
    pub(crate) fn new(
        tx: &'a mut dyn Tx,
        settings: &'a Settings,
        parsed: &'a mut Parsed,
    ) -> Result<Self> {
        Ok(Self {
            now: settings.time.in_transaction(tx.clock()?),
            tx,
            settings,
            cache: Cache::default(),
            parsed,
            budget: Budget::new(),
            actor: Actor::default(),
            shares_pauses: false,
            has_listeners: false,
            failure_job: None,
            workers_taken_since: None,
            wake: None,
            quotas: HashMap::new(),
            queued: Vec::new(),
            has_freed_work: false,
            has_interrupted: false,
            events: Vec::new(),
            counts: BTreeMap::new(),
            added: HistorySize::default(),
        })
    }

    /// Writes what has been gathered for the end of the transaction.
    pub(crate) fn flush(&mut self) -> Result<()> {
        self.tx.add_to_history_size(std::mem::take(&mut self.added))?;
        let counts = std::mem::take(&mut self.counts).into_iter();
        self.tx
            .add_counts(&counts.map(|((hour, outcome), n)| (hour, outcome, n)).collect::<Vec<_>>())
    }

    /// Counts a run that is being added to the history.
    pub(crate) fn count(&mut self, run: &RunRow, end: &End<'_>) {
        let texts = [end.error, end.output, run.data.as_deref()].into_iter().flatten();
        self.added.add_run(end.outcome, texts.map(str::len).sum::<usize>() as i64);
        self.count_runs(end.time, end.outcome, 1);
    }

    pub(crate) fn count_runs(&mut self, time: i64, outcome: Outcome, runs: u64) {
        *self.counts.entry((time - time.rem_euclid(3_600_000), outcome)).or_default() += runs;
    }

    pub(crate) fn emit(&mut self, event: impl FnOnce() -> Event) {
        if self.has_listeners {
            self.events.push(event());
        }
    }

    pub(crate) fn wake_by(&mut self, time: i64) {
        self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
    }

    pub(crate) fn wake_now(&mut self) {
        self.wake_by(self.now);
    }

    /// Drops what has been read of jobs, calendars and pauses, after a write to one of them.
    pub(crate) fn forget(&mut self) {
        self.cache = Cache::default();
    }
}
