//! The public calls that read a store. None of them waits for a writer.

use chrono::{DateTime, Utc};

use super::JobStore;
use super::rows::TriggerRow;
use super::work::Work;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{
    Health, InstanceInfo, Job, JobQuery, Key, OutcomeCount, RunId, RunInfo, RunQuery, Scope,
    TriggerInfo, TriggerQuery, TriggerState, TriggerStatus,
};
use crate::schedule::Calendar;
use crate::{Error, Result};

impl JobStore {
    /// The job with this key.
    pub fn job(&self, key: impl Into<Key>) -> Result<Option<Job>> {
        let key = key.into();
        self.read(|work| Ok(work.tx.jobs(&[&key])?.pop().map(|row| row.job)))
    }

    /// A page of jobs.
    pub fn jobs(&self, query: &JobQuery) -> Result<Vec<Job>> {
        self.read(|work| Ok(work.tx.list_jobs(query)?.into_iter().map(|row| row.job).collect()))
    }

    /// The trigger with this key.
    pub fn trigger(&self, key: impl Into<Key>) -> Result<Option<TriggerInfo>> {
        let key = key.into();
        self.read(|work| work.find_trigger(&key)?.map(|row| work.describe(row)).transpose())
    }

    /// A page of triggers.
    pub fn triggers(&self, query: &TriggerQuery) -> Result<Vec<TriggerInfo>> {
        self.read(|work| {
            work.tx.list_triggers(query)?.into_iter().map(|row| work.describe(row)).collect()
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
        self.read(|work| {
            let mut row = work.existing_trigger(&key)?;
            work.review(std::slice::from_mut(&mut row))?;
            let (_, table) = work.inspect(&row)?.map_err(|reason| row.trigger.invalid(reason))?;
            let follow = |&time: &i64| {
                table.next_after(time.max(work.now)).filter(|_| !table.schedule.is_once())
            };
            Ok(std::iter::successors(row.next, follow).take(count).map(instant).collect())
        })
    }

    /// The calendar of this name: all its rows, combined.
    ///
    /// # Errors
    /// If one of its rows cannot be read.
    pub fn calendar(&self, name: &str) -> Result<Option<Calendar>> {
        let rules = self.read(|work| work.tx.calendar_rules(Some(name.trim_matches(' '))))?;
        let parse = || Calendar::from_rules(rules.iter().map(|(_, rule)| rule));
        (!rules.is_empty())
            .then(parse)
            .transpose()
            .map_err(|error| Error::invalid(format_args!("calendar {name}"), error))
    }

    /// The names of the stored calendars, in order.
    pub fn calendar_names(&self) -> Result<Vec<String>> {
        let rules = self.read(|work| work.tx.calendar_rules(None))?;
        let names: std::collections::BTreeSet<_> =
            rules.into_iter().map(|(name, _)| name).collect();
        Ok(names.into_iter().collect())
    }

    /// The standing pauses.
    pub fn pauses(&self) -> Result<Vec<Scope>> {
        self.read(|work| work.tx.pauses())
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
            Scope::All => true,
        } || self.pauses()?.contains(scope))
    }

    /// The run with this id, unless it has been pruned.
    pub fn run_info(&self, id: RunId) -> Result<Option<RunInfo>> {
        self.read(|work| work.find_run(id))
    }

    /// A page of runs, pending and running ones included, newest first.
    pub fn runs(&self, query: &RunQuery) -> Result<Vec<RunInfo>> {
        self.read(|work| work.tx.list_runs(query))
    }

    /// How many runs ended in each way in each hour, from the hour of `since` on, oldest first.
    pub fn outcome_counts(&self, since: DateTime<Utc>) -> Result<Vec<OutcomeCount>> {
        self.read(|work| work.tx.counts(since.timestamp_millis().saturating_sub(3_599_999)))
    }

    /// The instances that are alive.
    pub fn instances(&self) -> Result<Vec<InstanceInfo>> {
        self.read(|work| work.live_instances())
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
        self.read(|work| {
            let mut census =
                work.tx.census(work.now.saturating_sub(work.settings.misfire_threshold))?;
            let instances = work.live_instances()?;
            census.handlers.retain(|name| {
                !name.is_empty() && !instances.iter().any(|one| one.handlers.contains(name))
            });
            census.handlers.sort_unstable();
            census.handlers.dedup();
            let count = |&state| (state, census.triggers.get(&state).copied().unwrap_or(0));
            Ok(Health {
                time: instant(work.now),
                triggers: TriggerState::ALL.iter().map(count).collect(),
                overdue: census.overdue,
                pending_runs: census.pending_runs,
                running_runs: census.running_runs,
                instances,
                missing_handlers: census.handlers,
                pauses: work.tx.pauses()?,
                last_error: self.inner.last_error.lock().clone(),
            })
        })
    }
}

impl Work<'_> {
    /// A row as it will be once a scheduler has seen any edit that was made by SQL.
    fn describe(&mut self, mut row: TriggerRow) -> Result<TriggerInfo> {
        if row.edit != Edit::None {
            self.review(std::slice::from_mut(&mut row))?;
        }
        Ok(row.into_info())
    }

    pub(super) fn find_run(&mut self, id: RunId) -> Result<Option<RunInfo>> {
        let query = RunQuery::new().before(RunId(id.0.saturating_add(1))).limit(1);
        Ok(self.tx.list_runs(&query)?.pop().filter(|run| run.run_id == id))
    }

    fn live_instances(&mut self) -> Result<Vec<InstanceInfo>> {
        Ok(self
            .tx
            .instances()?
            .into_iter()
            .filter(|(_, alive)| *alive)
            .map(|(instance, _)| instance)
            .collect())
    }
}
