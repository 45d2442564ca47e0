//! Queues, and their limits.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::limits::{self, Checked};
use crate::{Error, Result};

const MOST: u32 = 1_000_000_000;

/// Each unit's length in milliseconds and its spellings, the stored one first.
const UNITS: [(i64, &[&str]); 4] = [
    (1000, &["s", "sec", "second"]),
    (60_000, &["m", "min", "minute"]),
    (3_600_000, &["h", "hr", "hour"]),
    (86_400_000, &["d", "day"]),
];

/// A row of `quartzite_queues`: the limits of a queue, for all the schedulers on a store together.
///
/// A queue needs no row until it has a limit. Jobs, triggers and enqueued runs simply name it.
///
/// ```
/// use quartzite::{Job, JobStore, Queue};
///
/// let store = JobStore::in_memory()?;
/// store.declare_queue(Queue::new("provider").max_running(2).rate("5/s")?)?;
/// store.declare_job(Job::new("sync").queue("provider"))?;
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
// Its JSON is also stored, as what was last declared: a renamed field would count as changed.
pub struct Queue {
    /// Its name.
    pub name: String,
    /// How many of its runs may be going at once. Default: no limit.
    pub max_running: Option<u32>,
    /// How often its runs may start. Default: no limit.
    pub rate: Option<Rate>,
}

impl Queue {
    /// The queue of whatever names none.
    pub const DEFAULT: &str = "default";

    /// A queue with no limits.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self { name: queue_name(name.as_ref()).unwrap_or_default(), max_running: None, rate: None }
    }

    /// Sets how many of its runs may be going at once.
    pub fn max_running(self, max_running: u32) -> Self {
        Self { max_running: Some(max_running), ..self }
    }

    /// Sets how often its runs may start, as a [`Rate`] is written.
    ///
    /// # Errors
    /// If the text is not a rate.
    pub fn rate(self, rate: &str) -> Result<Self> {
        Ok(Self { rate: Some(rate.parse()?), ..self })
    }

    pub(crate) fn check(&self) -> Checked {
        limits::name("name", &self.name)?;
        match self.max_running {
            Some(count) if !(1..=MOST).contains(&count) => Err(format!(
                "max_running is {count}; it must be from 1 to {MOST}. To stop a queue, pause it"
            )),
            _ => Ok(()),
        }
    }
}

/// A queue's name as it is stored, or none if the text is empty. Only `default` ignores letter case,
/// since the default group is spelt `DEFAULT`.
pub(crate) fn queue_name(text: &str) -> Option<String> {
    match text.trim_matches(' ') {
        "" => None,
        name if name.eq_ignore_ascii_case(Queue::DEFAULT) => Some(Queue::DEFAULT.into()),
        name => Some(name.into()),
    }
}

/// The first of these that is given, or else the default queue. A name that is past the limit might not
/// fit into an index, and counts as not given until its row is corrected.
pub(crate) fn queue_of<'n>(names: impl IntoIterator<Item = &'n Option<String>>) -> Arc<str> {
    static DEFAULT: LazyLock<Arc<str>> = LazyLock::new(|| Queue::DEFAULT.into());
    let given = names.into_iter().flatten().find(|name| limits::name("queue", name).is_ok());
    given.map_or_else(|| DEFAULT.clone(), |name| name.as_str().into())
}

/// The most starts in any window of a second, a minute, an hour or a day.
///
/// ```
/// use quartzite::Rate;
///
/// assert_eq!("100 per minute".parse::<Rate>()?.to_string(), "100/m");
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub(crate) starts: u32,
    pub(crate) window: i64,
    unit: &'static str,
}

impl FromStr for Rate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().to_lowercase().replace(' ', "").replace("per", "/");
        let parse = || {
            let (count, unit) = plain.split_once('/').filter(|_| !plain.starts_with('+'))?;
            let starts = count.parse().ok().filter(|starts| (1..=MOST).contains(starts))?;
            let (window, spellings) =
                UNITS.iter().find(|(_, spellings)| spellings.contains(&unit))?;
            Some(Self { starts, window: *window, unit: spellings[0] })
        };
        parse().ok_or_else(|| {
            let reason =
                "it must be a whole number above 0, a slash, and s, m, h or d, as in 5/s or 100/m";
            Error::invalid(format_args!("rate {text:.40?}"), reason)
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.starts, self.unit)
    }
}

impl Serialize for Rate {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

/// A queue that has a limit or work, and how much work.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct QueueInfo {
    /// Its name and limits.
    #[serde(flatten)]
    pub queue: Queue,
    /// How many of its runs are going.
    pub running_runs: u64,
    /// How many of its runs have not started, whether or not they are due.
    pub pending_runs: u64,
    /// How many of those, and of its triggers that are not paused or blocked, are due.
    pub due: u64,
    /// When the oldest of those came due.
    pub oldest_due_time: Option<DateTime<Utc>>,
}
