//! What a transaction has already read and checked.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::model::limits::Checked;
use crate::model::{Concurrency, Job, Key, Scope};
use crate::schedule::{Calendar, Schedule, ScheduleError, Zone};
use crate::store::driver::jobs::JobRow;
use crate::store::driver::lanes::Lane;
use crate::store::driver::pauses::PauseRow;
use crate::store::driver::trigger_row::TriggerRef;

/// A job that has been checked and can run.
#[derive(Debug)]
pub(crate) struct ReadyJob {
    pub id: i64,
    pub job: Job,
    pub handler: Arc<str>,
    pub parameters: Vec<Option<String>>,
}

impl ReadyJob {
    /// The lane in which this job's firings of a trigger take turns, if they must.
    pub(crate) fn lane(&self, trigger: Option<&TriggerRef>) -> Option<Lane> {
        match self.job.concurrency {
            Concurrency::Allow => None,
            Concurrency::PerTrigger => trigger.cloned().map(Lane::Trigger),
            Concurrency::PerJob => Some(Lane::Job(self.job.key.clone())),
        }
    }

    pub(crate) fn serial_id(&self) -> Option<i64> {
        (self.job.concurrency == Concurrency::PerJob).then_some(self.id)
    }
}

/// What is wrong with a job.
#[derive(Clone, Debug)]
pub(crate) enum JobFault {
    Missing,
    Faulty(String),
}

impl JobFault {
    pub(crate) fn describe(&self, job: &Key) -> String {
        match self {
            Self::Missing => format!("job {job} does not exist"),
            Self::Faulty(reason) => format!("job {job}: {reason}"),
        }
    }
}

pub(crate) type FoundJob = Result<Arc<ReadyJob>, JobFault>;

/// A calendar, or what is wrong with it, as of one version.
#[derive(Clone)]
pub(crate) struct StoredCalendar {
    pub version: Option<i64>,
    pub calendar: Checked<Calendar>,
}

#[derive(Default)]
pub(crate) enum KnownPauses {
    #[default]
    Unread,
    All(Vec<PauseRow>),
    /// There are too many to read them all. These scopes have been looked up.
    ByScope(HashMap<Scope, Option<PauseRow>>),
}

/// Jobs, calendars and standing pauses. Any write to one of them clears it.
#[derive(Default)]
pub(crate) struct Cache {
    /// `None` for a job that does not exist.
    pub job_rows: HashMap<Key, Option<JobRow>>,
    pub jobs: HashMap<Key, FoundJob>,
    /// The job that was last asked for, which is mostly the next one too.
    pub last_job: Option<Arc<ReadyJob>>,
    /// The job that the store has for its alarm, if any, once that has been looked up.
    pub alarm_job: Option<Option<Key>>,
    pub calendars: HashMap<String, StoredCalendar>,
    /// When the calendars that are still being followed up were edited.
    pub calendar_edit_times: HashMap<String, Option<i64>>,
    pub pauses: KnownPauses,
}

/// What has been parsed. It outlives transactions, since each entry is checked against the row that it
/// is used for.
#[derive(Default)]
pub(crate) struct Parsed {
    /// By name, each with the version that it was read at.
    pub calendars: HashMap<String, StoredCalendar>,
    /// Jobs that have shard parameters, which can be long.
    pub sharded_jobs: HashMap<Key, Arc<ReadyJob>>,
    pub schedules: HashMap<String, Schedule>,
    pub zones: HashMap<String, Zone>,
}

pub(crate) fn parse_cached<T: Clone>(
    cache: &mut HashMap<String, T>,
    text: &str,
    parse: fn(&str) -> Result<T, ScheduleError>,
) -> Checked<T> {
    const MOST_ENTRIES: usize = 4096;
    if let Some(value) = cache.get(text) {
        return Ok(value.clone());
    }
    let value = parse(text).map_err(|error| error.to_string())?;
    if cache.len() >= MOST_ENTRIES {
        cache.clear();
    }
    cache.insert(text.to_owned(), value.clone());
    Ok(value)
}

/// Adds to a cache of things that can be large, which is emptied when it is full.
pub(crate) fn remember<K: Eq + std::hash::Hash, V>(cache: &mut HashMap<K, V>, key: K, value: V) {
    const MOST_ENTRIES: usize = 256;
    if cache.len() >= MOST_ENTRIES {
        cache.clear();
    }
    cache.insert(key, value);
}
