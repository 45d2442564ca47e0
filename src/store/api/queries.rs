//! The public calls that read a store. None of them waits for a writer.

use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{
    ChangeInfo, ChangeQuery, FiringId, FiringInfo, Health, InstanceInfo, Job, JobQuery, Key,
    Obstacle, OutcomeCount, PauseInfo, QueueInfo, RunId, RunInfo, RunQuery, Scope, TriggerInfo,
    TriggerQuery, TriggerState, TriggerStatus, Work, queue_name,
};
use crate::schedule::Calendar;
use crate::store::JobStore;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::catalog::coverage::Place;
use crate::store::rules::catalog::{coverage, lookup, pauses, reconcile};
use crate::store::rules::dispatch::obstacles;
use crate::store::rules::runs::{history, one_off};
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::{health, instances};
use crate::{Error, Result};

impl JobStore {
    /// The job with this key.
    pub fn job(&self, key: impl Into<Key>) -> Result<Option<Job>> {
        let key = key.into();
        self.read(|txn| Ok(txn.tx.jobs(&[&key])?.pop().map(|row| row.job)))
    }

    /// A page of jobs.
    pub fn jobs(&self, query: &JobQuery) -> Result<Vec<Job>> {
        self.read(|txn| Ok(txn.tx.list_jobs(query)?.into_iter().map(|row| row.job).collect()))
    }

    /// The trigger with this key.
    pub fn trigger(&self, key: impl Into<Key>) -> Result<Option<TriggerInfo>> {
        let key = key.into();
        self.read(|txn| {
            let row = lookup::find_trigger(txn, &key)?;
            Ok(describe(txn, Vec::from_iter(row))?.pop())
        })
    }

    /// A page of triggers.
    pub fn triggers(&self, query: &TriggerQuery) -> Result<Vec<TriggerInfo>> {
        self.read(|txn| {
            let rows = txn.tx.list_triggers(query)?;
            describe(txn, rows)
        })
    }

    /// Quartz's summary of a trigger's state. [`trigger`](Self::trigger) gives the raw one.
    pub fn trigger_status(&self, key: impl Into<Key>) -> Result<TriggerStatus> {
        Ok(self.trigger(key)?.map_or(TriggerStatus::None, |info| info.state.status()))
    }

    /// A stored trigger's next `count` fire times, with its calendar applied. The first may be in
    /// the past, if the trigger is paused or late.
    ///
    /// # Errors
    /// If there is no such trigger, or it is faulty.
    pub fn upcoming(&self, key: impl Into<Key>, count: usize) -> Result<Vec<DateTime<Utc>>> {
        let key = key.into();
        self.read(|txn| {
            let mut row = lookup::existing_trigger(txn, &key)?;
            reconcile::in_memory(txn, std::slice::from_mut(&mut row))?;
            let (_, table) =
                lookup::inspect(txn, &row)?.map_err(|reason| row.trigger.invalid(reason))?;
            let follow = |&time: &i64| {
                table.next_after(time.max(txn.now)).filter(|_| !table.schedule.is_once())
            };
            Ok(std::iter::successors(row.next, follow).take(count).map(instant).collect())
        })
    }

    /// The calendar of this name: all its rows, combined.
    ///
    /// # Errors
    /// If one of its rows cannot be read.
    pub fn calendar(&self, name: &str) -> Result<Option<Calendar>> {
        let rules = self.read(|txn| txn.tx.calendar_rules(Some(name.trim_matches(' '))))?;
        let parse = || Calendar::from_rules(rules.iter().map(|(_, rule)| rule));
        (!rules.is_empty())
            .then(parse)
            .transpose()
            .map_err(|error| Error::invalid(format_args!("calendar {name}"), error))
    }

    /// The names of the stored calendars, in order.
    pub fn calendar_names(&self) -> Result<Vec<String>> {
        let rules = self.read(|txn| txn.tx.calendar_rules(None))?;
        let names: std::collections::BTreeSet<_> =
            rules.into_iter().map(|(name, _)| name).collect();
        Ok(names.into_iter().collect())
    }

    /// The scopes of the standing pauses.
    pub fn pauses(&self) -> Result<Vec<Scope>> {
        self.read(pauses::standing_scopes)
    }

    /// Up to `limit` of the pauses that hold something in a scope, or would hold what is added to it,
    /// each with its reason, author and times. [`Scope::All`] lists every pause that is in force.
    ///
    /// # Errors
    /// If the scope is a trigger that does not exist.
    pub fn pauses_in(&self, scope: &Scope, limit: usize) -> Result<Vec<PauseInfo>> {
        self.read(|txn| pauses::within(txn, scope, limit))
    }

    /// A page of the record of pauses, resumes, edits, removals, firings by hand and interrupts, newest first.
    pub fn changes(&self, query: &ChangeQuery) -> Result<Vec<ChangeInfo>> {
        self.read(|txn| txn.tx.list_changes(query))
    }

    /// Whether a scope names something: a trigger or job that exists, or a group that has a member
    /// or a standing pause. [`pause`](Self::pause) accepts any group, so ask this of one that a
    /// person has typed.
    pub fn has_scope(&self, scope: &Scope) -> Result<bool> {
        Ok(match scope {
            Scope::Trigger(key) => self.trigger(key)?.is_some(),
            Scope::Job(key) => self.job(key)?.is_some(),
            Scope::TriggerGroup(group) => {
                !self.triggers(&TriggerQuery::new().group(group).limit(1))?.is_empty()
            }
            Scope::JobGroup(group) => {
                !self.jobs(&JobQuery::new().group(group).limit(1))?.is_empty()
            }
            Scope::Queue(name) => {
                let name = queue_name(name);
                self.read(|txn| txn.tx.names_queue(name.as_deref().unwrap_or_default()))?
            }
            Scope::All => true,
        } || self.pauses()?.contains(scope))
    }

    /// The run with this id, unless it has been pruned.
    pub fn run_info(&self, id: RunId) -> Result<Option<RunInfo>> {
        self.read(|txn| history::find(txn, id))
    }

    /// What has become of a firing, unless it has been pruned.
    pub fn firing(&self, id: FiringId) -> Result<Option<FiringInfo>> {
        self.read(|txn| one_off::firing(txn, id))
    }

    /// Waits until a firing has ended, retries included, or until `timeout` of real time has passed.
    /// [`FiringInfo::has_ended`] tells which. Any scheduler on the store may be the one that runs it.
    ///
    /// ```
    /// use std::time::Duration;
    /// use quartzite::{Enqueue, Job, JobStore, Scheduler};
    ///
    /// let scheduler = Scheduler::builder(JobStore::in_memory()?)
    ///     .handler("double", |run| Ok(run.set_output((2 * run.data::<u32>()?).to_string())))
    ///     .build()?;
    /// scheduler.declare_job(Job::new("double"))?;
    /// scheduler.start()?;
    /// let firing = scheduler.enqueue(Enqueue::new("double").data(&21)?)?;
    /// assert_eq!(scheduler.wait(firing, Duration::from_secs(60))?.output.as_deref(), Some("42"));
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If there is no such firing.
    pub fn wait(&self, id: FiringId, timeout: Duration) -> Result<FiringInfo> {
        const SHORTEST_NAP: Duration = Duration::from_micros(500);
        const LONGEST_NAP: Duration = Duration::from_millis(100);
        let began = Instant::now();
        loop {
            let firing = self.firing(id)?.ok_or_else(|| Error::NotFound(format!("firing {id}")))?;
            let waited = began.elapsed();
            if firing.has_ended() || waited >= timeout {
                return Ok(firing);
            }
            std::thread::sleep((waited / 8).clamp(SHORTEST_NAP, LONGEST_NAP).min(timeout - waited));
        }
    }

    /// Why a trigger or a run is not running. None if it is, or if nothing keeps it from starting.
    ///
    /// ```
    /// use quartzite::{Job, JobStore, Trigger, Work};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.schedule(Job::new("report"), Trigger::new("now", "once")?)?;
    /// let obstacle = store.why_not_running(&Work::Trigger("now".into()))?.unwrap();
    /// assert_eq!(obstacle.to_string(), "no scheduler with the handler report is running");
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    ///
    /// # Errors
    /// If there is no such trigger or run.
    pub fn why_not_running(&self, work: &Work) -> Result<Option<Obstacle>> {
        self.read(|txn| obstacles::find(txn, work))
    }

    /// A sample of the work that is due and has not started, oldest first, to ask
    /// [`why_not_running`](Self::why_not_running) about. A backlog counts once, by its oldest: there is
    /// one for each handler, queue and priority, and one for what waits behind earlier runs.
    pub fn longest_waiting(&self, limit: usize) -> Result<Vec<Work>> {
        self.read(|txn| txn.tx.longest_waiting(txn.now, limit))
    }

    /// Every queue that has a limit or work, by name. Its cost grows with the work that waits.
    pub fn queues(&self) -> Result<Vec<QueueInfo>> {
        self.read(|txn| txn.tx.list_queues(txn.now))
    }

    /// A page of runs, pending and running ones included, newest first.
    pub fn runs(&self, query: &RunQuery) -> Result<Vec<RunInfo>> {
        self.read(|txn| {
            let mut runs = Vec::new();
            for part in query.for_each_outcome() {
                runs.extend(txn.tx.list_runs(&part)?);
            }
            runs.sort_by_key(|run| std::cmp::Reverse(run.run_id));
            runs.truncate(query.limit);
            Ok(runs)
        })
    }

    /// How many runs ended in each way in each hour, from the hour of `since` on, oldest first.
    pub fn outcome_counts(&self, since: DateTime<Utc>) -> Result<Vec<OutcomeCount>> {
        self.read(|txn| txn.tx.counts(since.timestamp_millis().saturating_sub(3_599_999)))
    }

    /// The instances that are alive.
    pub fn instances(&self) -> Result<Vec<InstanceInfo>> {
        self.read(instances::alive)
    }

    /// A snapshot for monitoring. Its cost grows with the number of triggers.
    ///
    /// ```
    /// use quartzite::{Job, JobStore, Trigger};
    ///
    /// let store = JobStore::in_memory()?;
    /// store.schedule(Job::new("report"), Trigger::new("nightly", "@daily")?)?;
    /// let health = store.health()?;
    /// assert!(!health.is_healthy(), "nothing is running this store");
    /// assert_eq!(health.missing_handlers, ["report"]);
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    pub fn health(&self) -> Result<Health> {
        let health = self.read(health::snapshot)?;
        Ok(Health { last_error: self.inner.last_error.lock().clone(), ..health })
    }
}

/// Rows as they will be once a scheduler has caught up with edits, and with pauses that have ended.
fn describe(txn: &mut Txn<'_>, rows: Vec<TriggerRow>) -> Result<Vec<TriggerInfo>> {
    let has_follow_ups = txn.tx.has_follow_ups()?;
    coverage::load(txn, rows.iter().map(Place::of_trigger))?;
    let (mut described, mut stale, mut stale_places) = (Vec::new(), Vec::new(), Vec::new());
    for (place, mut row) in rows.into_iter().enumerate() {
        let pauses = coverage::of_trigger(txn, &row)?;
        row.end_own_pause(txn.now);
        let is_acquired = row.state == TriggerState::Acquired && row.edit == Edit::None;
        let is_stale =
            row.edit != Edit::None || has_follow_ups || row.state.is_paused() == pauses.is_empty();
        if is_stale && !lookup::stays_complete(txn, &row)? {
            stale.push(row);
            stale_places.push((place, pauses, is_acquired));
        } else {
            let pauses = if row.state.is_paused() { pauses } else { Vec::new() };
            described.push((place, row.into_info(pauses)));
        }
    }
    // All together, since each call reads the standing pauses again.
    reconcile::in_memory(txn, &mut stale)?;
    for (mut row, (place, pauses, was_acquired)) in stale.into_iter().zip(stale_places) {
        // Reconciling releases a row, though the follow-ups may not concern it.
        if was_acquired && row.state == TriggerState::Waiting {
            row.state = TriggerState::Acquired;
        }
        let pauses = if row.state.is_paused() { pauses } else { Vec::new() };
        described.push((place, row.into_info(pauses)));
    }
    described.sort_by_key(|&(place, _)| place);
    Ok(described.into_iter().map(|(_, info)| info).collect())
}
