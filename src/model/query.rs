//! Filters and paging for listing jobs, triggers and runs.

use chrono::{DateTime, Utc};

use super::pause::Scope;
use super::{FiringId, Key, Outcome, OutcomeFilter, RunId, TriggerState};

/// Defines a filter: each field is optional and has a setter, and a page holds 100 rows by default.
macro_rules! query {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $name {
            $(pub(crate) $field: Option<$type>,)+
            pub(crate) limit: usize,
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: None,)+ limit: 100 }
            }
        }

        impl $name {
            /// The first 100, unfiltered.
            pub fn new() -> Self {
                Self::default()
            }

            $(
                $(#[$doc])*
                pub fn $field(self, $field: impl Into<$type>) -> Self {
                    Self { $field: Some($field.into()), ..self }
                }
            )+

            /// At most this many rows. Default: 100.
            pub fn limit(self, limit: usize) -> Self {
                Self { limit: limit.min(i32::MAX as usize), ..self }
            }
        }
    };
}

query! {
    /// Which jobs [`JobStore::jobs`](crate::JobStore::jobs) lists, by group and then name.
    JobQuery {
        /// Only those in this group.
        group: String,
        /// Only those of exactly this name, in any group.
        name: String,
        /// Only those after this key: give the last key of a page to get the next page.
        after: Key,
    }
}

query! {
    /// Which triggers [`JobStore::triggers`](crate::JobStore::triggers) lists, by group and then name.
    ///
    /// ```
    /// use quartzite::{JobStore, TriggerQuery, TriggerState};
    ///
    /// let store = JobStore::in_memory()?;
    /// let query = TriggerQuery::new().group("billing").state(TriggerState::Paused).limit(20);
    /// assert!(store.triggers(&query)?.is_empty());
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    TriggerQuery {
        /// Only those in this group.
        group: String,
        /// Only those of exactly this name, in any group.
        name: String,
        /// Only those whose name or group contains this text. The case of A to Z does not matter.
        search: String,
        /// Only those that fire this job.
        job: Key,
        /// Only those whose job is in this group.
        job_group: String,
        /// Only those in this state. `PAUSED` includes `PAUSED_BLOCKED`, and `WAITING` `ACQUIRED`.
        /// It goes by the stored state, which an edit by SQL changes only once a scheduler has seen it.
        state: TriggerState,
        /// Only those that are waiting to fire and were due before this time.
        due_before: DateTime<Utc>,
        /// Only those after this key: give the last key of a page to get the next page.
        after: Key,
    }
}

query! {
    /// Which runs [`JobStore::runs`](crate::JobStore::runs) lists, newest first.
    ///
    /// ```
    /// use quartzite::{JobStore, OutcomeFilter, RunQuery};
    ///
    /// let store = JobStore::in_memory()?;
    /// for run in store.runs(&RunQuery::new().job("report").outcome(OutcomeFilter::Failures))? {
    ///     println!("{}: {:?}", run.scheduled_time, run.error);
    /// }
    /// # quartzite::Result::<()>::Ok(())
    /// ```
    RunQuery {
        /// Only those of this job.
        job: Key,
        /// Only those of this trigger.
        trigger: Key,
        /// Only those of this firing: its shards and their attempts.
        firing: FiringId,
        /// Only those with this [`Outcome`], or with any that is a failure.
        outcome: OutcomeFilter,
        /// Only those that started at or after this time. One that has not started counts by its due time.
        since: DateTime<Utc>,
        /// Only those that started before this time. One that has not started counts by its due time.
        until: DateTime<Utc>,
        /// Only those older than this run: give the last id of a page to get the next page.
        before: RunId,
    }
}

impl RunQuery {
    /// Queries that together find the same runs, and each ask for one outcome at most. That lets
    /// each be answered from an index, in order.
    pub(crate) fn for_each_outcome(&self) -> Vec<Self> {
        let Some(filter) = self.outcome else { return vec![self.clone()] };
        let outcomes = Outcome::ALL.iter().filter(|&&outcome| filter.accepts(outcome));
        outcomes.map(|&outcome| self.clone().outcome(outcome)).collect()
    }

    pub(crate) fn only_outcome(&self) -> Option<Outcome> {
        match self.outcome {
            Some(OutcomeFilter::Only(outcome)) => Some(outcome),
            _ => None,
        }
    }
}

query! {
    /// Which entries [`JobStore::changes`](crate::JobStore::changes) lists, newest first.
    ChangeQuery {
        /// Only those that were made to one of these triggers, jobs or groups, or to everything.
        about: Vec<Scope>,
        /// Only those that were made to this calendar. With `about`, those that pass either.
        calendar: String,
        /// Only those that were made to a trigger in this group. With `about` or `calendar`, those
        /// that pass any.
        triggers_in: String,
        /// Only those made at or after this time.
        since: DateTime<Utc>,
        /// Only those older than this one: give the last id of a page to get the next page.
        before: i64,
    }
}

impl TriggerQuery {
    /// The search text as a `LIKE` pattern, with `\` as its escape.
    pub(crate) fn pattern(&self) -> Option<String> {
        let escape =
            |text: &String| text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
        self.search.as_ref().map(|text| format!("%{}%", escape(text).replace('\0', "\u{fffd}")))
    }

    /// The two states, possibly the same, that the state filter accepts.
    pub(crate) fn states(&self) -> Option<[TriggerState; 2]> {
        self.state.map(|state| match state {
            TriggerState::Paused => [state, TriggerState::PausedBlocked],
            TriggerState::Waiting => [state, TriggerState::Acquired],
            _ => [state, state],
        })
    }
}
