//! The public calls that read a store. None of them waits for a writer.

use chrono::{DateTime, Utc};

use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{
    Health, InstanceInfo, Job, JobQuery, Key, OutcomeCount, RunId, RunInfo, RunQuery, Scope,
    TriggerInfo, TriggerQuery, TriggerStatus,
};
use crate::schedule::Calendar;
use crate::store::JobStore;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::catalog::{lookup, reconcile};
use crate::store::rules::runs::history;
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
        self.read(|txn| lookup::find_trigger(txn, &key)?.map(|row| describe(txn, row)).transpose())
    }

    /// A page of triggers.
    pub fn triggers(&self, query: &TriggerQuery) -> Result<Vec<TriggerInfo>> {
        self.read(|txn| {
            txn.tx.list_triggers(query)?.into_iter().map(|row| describe(txn, row)).collect()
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

    /// The standing pauses.
    pub fn pauses(&self) -> Result<Vec<Scope>> {
        self.read(|txn| txn.tx.pauses())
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
        self.read(|txn| history::find(txn, id))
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
        self.read(|txn| instances::alive(txn))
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
        let health = self.read(|txn| health::snapshot(txn))?;
        Ok(Health { last_error: self.inner.last_error.lock().clone(), ..health })
    }
}

/// A row as it will be once a scheduler has seen any edit that was made by SQL.
fn describe(txn: &mut Txn<'_>, mut row: TriggerRow) -> Result<TriggerInfo> {
    if row.edit != Edit::None {
        reconcile::in_memory(txn, std::slice::from_mut(&mut row))?;
    }
    Ok(row.into_info())
}
