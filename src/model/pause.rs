//! Pauses: what they cover, how one is asked for and lifted, and what is known of one.

use std::fmt;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::key::Key;
use super::when::When;

/// What a pause or a resume applies to.
///
/// A trigger can have one pause of its own. A pause of any other scope is a *standing* pause, which
/// also catches what is added to the scope later. A trigger is paused while any pause covers it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "scope", content = "name", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scope {
    /// One trigger, and the chained runs that its firings lead to.
    Trigger(Key),
    /// A job's triggers, and its runs that have no trigger.
    Job(Key),
    /// The triggers in a group.
    TriggerGroup(String),
    /// The jobs in a group.
    JobGroup(String),
    /// The triggers and runs in a queue.
    Queue(String),
    /// Everything.
    All,
}

impl Scope {
    /// The triggers in a group.
    pub fn trigger_group(name: impl Into<String>) -> Self {
        Self::TriggerGroup(name.into())
    }

    /// The jobs in a group.
    pub fn job_group(name: impl Into<String>) -> Self {
        Self::JobGroup(name.into())
    }

    /// The triggers and runs in a queue.
    pub fn queue(name: impl Into<String>) -> Self {
        Self::Queue(name.into())
    }

    /// The word for its kind in a row, its group if it has one, and its name if it has one.
    pub(crate) fn parts(&self) -> (&'static str, Option<&str>, Option<&str>) {
        match self {
            Self::Trigger(key) => ("trigger", Some(key.group()), Some(key.name())),
            Self::Job(key) => ("job", Some(key.group()), Some(key.name())),
            Self::TriggerGroup(name) => ("trigger_group", None, Some(name)),
            Self::JobGroup(name) => ("job_group", None, Some(name)),
            Self::Queue(name) => ("queue", None, Some(name)),
            Self::All => ("all", None, None),
        }
    }

    /// Reads what [`parts`](Self::parts) gives.
    pub(crate) fn from_parts(kind: &str, group: &str, name: String) -> Option<Self> {
        match kind {
            "trigger" => Some(Self::Trigger(Key::exact(group, &name))),
            "job" => Some(Self::Job(Key::exact(group, &name))),
            "trigger_group" => Some(Self::TriggerGroup(name)),
            "job_group" => Some(Self::JobGroup(name)),
            "queue" => Some(Self::Queue(name)),
            "all" => Some(Self::All),
            _ => None,
        }
    }

    /// The `pause_key` cell of its standing pause. The SQL logic makes the same keys.
    pub(crate) fn pause_key(&self) -> String {
        match self.parts() {
            (kind, Some(group), Some(name)) => format!("{kind} {group}\n{name}"),
            (kind, None, Some(name)) => format!("{kind} {name}"),
            (kind, ..) => kind.to_owned(),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Trigger(key) => write!(f, "trigger {key}"),
            Self::Job(key) => write!(f, "job {key}"),
            Self::TriggerGroup(name) => write!(f, "trigger group {name}"),
            Self::JobGroup(name) => write!(f, "job group {name}"),
            Self::Queue(name) => write!(f, "queue {name}"),
            Self::All => f.write_str("all triggers"),
        }
    }
}

/// A pause to give to [`JobStore::pause`](crate::JobStore::pause), with a reason or an end.
///
/// ```
/// use std::time::Duration;
/// use quartzite::{JobStore, Pause, Scope};
///
/// let store = JobStore::in_memory()?.acting_as("deploy script");
/// store.pause(Pause::new(Scope::All).reason("moving the database").lasting(Duration::from_secs(600)))?;
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pause {
    pub(crate) scope: Scope,
    pub(crate) reason: Option<String>,
    pub(crate) end: Option<When>,
}

impl Pause {
    /// A pause with no reason, which lasts until it is resumed.
    pub fn new(scope: Scope) -> Self {
        Self { scope, reason: None, end: None }
    }

    /// Says why, in up to 1,000 characters.
    pub fn reason(self, reason: impl AsRef<str>) -> Self {
        let reason = reason.as_ref().trim_matches(' ');
        Self { reason: (!reason.is_empty()).then(|| reason.to_owned()), ..self }
    }

    /// Makes it end by itself at this time.
    pub fn until(self, time: DateTime<Utc>) -> Self {
        Self { end: Some(When::At(time)), ..self }
    }

    /// Makes it end by itself this long after it is stored.
    pub fn lasting(self, length: Duration) -> Self {
        Self { end: Some(When::After(length)), ..self }
    }
}

impl From<Scope> for Pause {
    fn from(scope: Scope) -> Self {
        Self::new(scope)
    }
}

/// A resume to give to [`JobStore::lift`](crate::JobStore::lift).
#[derive(Clone, Debug)]
#[must_use]
pub struct Resume {
    pub(crate) scope: Scope,
    pub(crate) force: bool,
    pub(crate) skip_missed: bool,
}

impl Resume {
    /// Lifts the pause of exactly this scope, and no other.
    pub fn new(scope: Scope) -> Self {
        Self { scope, force: false, skip_missed: false }
    }

    /// Resumes as Quartz does: lifts every pause inside the scope, and lets the scope's triggers
    /// through the standing pauses that are left. A pause that is made later catches them again.
    pub fn force(self) -> Self {
        Self { force: true, ..self }
    }

    /// Drops the times that came while the triggers were paused, whatever their misfire policy.
    pub fn skip_missed(self) -> Self {
        Self { skip_missed: true, ..self }
    }
}

impl From<Scope> for Resume {
    fn from(scope: Scope) -> Self {
        Self::new(scope)
    }
}

/// What a resume did, and what it left paused.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Resumed {
    /// How many pauses it lifted. If there was no such pause this is 0, and only a forced resume
    /// has then changed anything.
    pub lifted: usize,
    /// How many triggers are no longer paused.
    pub triggers: usize,
    /// How many of those have missed a time, and will run at once.
    pub run_at_once: usize,
    /// How many triggers in the scope are still paused.
    pub still_paused: usize,
    /// The pauses that are left in and over the scope, up to 100.
    pub pauses: Vec<PauseInfo>,
}

/// A pause that is in force. Its `Display` is a sentence without its full stop.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PauseInfo {
    /// What is paused.
    #[serde(flatten)]
    pub scope: Scope,
    /// Why.
    pub reason: Option<String>,
    /// Who gave the reason or, if there is none, who paused it.
    pub paused_by: Option<String>,
    /// When it began, if that is known.
    pub paused_time: Option<DateTime<Utc>>,
    /// When it ends by itself.
    pub until_time: Option<DateTime<Utc>>,
}

impl fmt::Display for PauseInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} paused", self.scope, if self.scope == Scope::All { "are" } else { "is" })?;
        self.paused_by.iter().try_for_each(|name| write!(f, " by {name}"))?;
        for (word, time) in [("since", self.paused_time), ("until", self.until_time)] {
            time.iter().try_for_each(|time| write!(f, " {word} {} UTC", to_the_second(*time)))?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}

/// A time in UTC, as the SQL views write it.
pub(crate) fn to_the_second(time: DateTime<Utc>) -> impl fmt::Display {
    time.format("%Y-%m-%d %H:%M:%S")
}
