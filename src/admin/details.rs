//! What the pages and the API both tell about one trigger, and how much job data a role sees.

use chrono::{DateTime, Utc};

use super::access::Role;
use super::problem::{Answer, Problem};
use crate::human::{ExactJson, masked_data};
use crate::{
    Concurrency, Error, Job, JobStore, Key, Outcome, RunId, RunInfo, RunQuery, TriggerInfo,
};

/// How many fire times are shown.
pub(super) const UPCOMING: usize = 5;
const MOST_BLOCKERS: usize = 10;

/// A trigger, and everything that decides when it runs.
pub(super) struct TriggerDetails {
    pub info: TriggerInfo,
    pub job: Option<Job>,
    pub upcoming: Vec<DateTime<Utc>>,
    /// The runs that a firing would have to wait for.
    pub blocked_by: Vec<RunInfo>,
    /// Whether a live instance has its job's handler.
    pub has_handler: bool,
}

impl TriggerDetails {
    pub(super) fn load(store: &JobStore, key: &Key) -> Answer<Self> {
        let info = trigger(store, key)?;
        let job = store.job(&info.trigger.job)?;
        let upcoming = match store.upcoming(key, UPCOMING) {
            // A faulty trigger has no times, and says why in its `error`.
            Err(Error::Invalid { .. }) => Vec::new(),
            times => times?,
        };
        let rivals = match job.as_ref().map(|job| job.concurrency) {
            Some(Concurrency::PerJob) => Some(RunQuery::new().job(&info.trigger.job)),
            Some(Concurrency::PerTrigger) => Some(RunQuery::new().trigger(key)),
            _ => None,
        };
        let blocked_by = rivals
            .map(|query| store.runs(&query.outcome(Outcome::Running).limit(MOST_BLOCKERS)))
            .transpose()?
            .unwrap_or_default();
        let instances = store.instances()?;
        let has_handler = job.as_ref().is_some_and(|job| {
            instances.iter().any(|instance| instance.handlers.contains(&job.handler))
        });
        Ok(Self { info, job, upcoming, blocked_by, has_handler })
    }
}

pub(super) fn trigger(store: &JobStore, key: &Key) -> Answer<TriggerInfo> {
    store.trigger(key)?.ok_or_else(|| Problem::missing(format_args!("trigger {key}")))
}

pub(super) fn run(store: &JobStore, id: RunId) -> Answer<RunInfo> {
    store.run_info(id)?.ok_or_else(|| Problem::missing(format_args!("run {id}")))
}

/// Job data as a role may see it. Any of it can be secret, so a reader sees none.
pub(super) fn visible_data(data: Option<&str>, role: Role) -> Option<ExactJson> {
    masked_data(data.filter(|_| role == Role::Operator)?)
}
