//! A trigger: when a job fires.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::limits::{self, Checked};
use super::pause::PauseInfo;
use super::queue::queue_name;
use super::{Key, TriggerState};
use crate::clock::instant;
use crate::schedule::{Calendar, MisfirePolicy, Schedule, ScheduleError, Timetable, Zone};
use crate::{Error, Result};

/// A row of `quartzite_triggers`: it says when a job fires.
///
/// Each option is a public field, and has a method of the same name that sets it. The schedule and
/// zone are kept as text, so that a row which someone has mistyped can still be read and corrected.
///
/// ```
/// use quartzite::{MisfirePolicy, Trigger};
///
/// let trigger = Trigger::new(("billing", "nightly"), "30 2 * * MON-FRI")?
///     .time_zone("Europe/Berlin")?
///     .misfire_policy(MisfirePolicy::Skip);
/// let after = "2027-01-01T12:00:00Z".parse().unwrap();
/// let next = trigger.preview(None, after)?.next().unwrap();
/// assert_eq!(next.to_rfc3339(), "2027-01-04T01:30:00+00:00");
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
// Its JSON is also stored, as what was last declared: a renamed field would count as changed.
pub struct Trigger {
    /// Its group and name.
    pub key: Key,
    /// The job that it fires. [`schedule`](crate::JobStore::schedule) and
    /// [`declare`](crate::JobStore::declare) set it. Default: the job with the trigger's own key.
    pub job: Key,
    /// The text of a [`Schedule`].
    pub schedule: String,
    /// The IANA zone in which the schedule and the calendar are read. Default: `UTC`.
    pub time_zone: String,
    /// It fires at no time before this, and intervals count from here. Default: when it is stored.
    pub start_time: Option<DateTime<Utc>>,
    /// It fires at no time after this.
    pub end_time: Option<DateTime<Utc>>,
    /// How many times follow the first. Times that are passed over or excluded count.
    pub repeat_count: Option<u32>,
    /// The name of a stored [`Calendar`] whose times it leaves out.
    pub calendar: Option<String>,
    /// What happens to times that it has missed. Default: [`MisfirePolicy::Smart`].
    pub misfire_policy: MisfirePolicy,
    /// Among all the work that is due, the higher starts first. Default: 5.
    pub priority: i32,
    /// The [queue](crate::Queue) of its runs. Default: its job's.
    pub queue: Option<String>,
    /// JSON text, up to 1 MiB, whose keys override those of the job's data.
    #[serde(serialize_with = "super::embed_json")]
    pub data: Option<String>,
}

impl Trigger {
    pub(crate) const DEFAULT_ZONE: &str = "UTC";

    /// A trigger with default options. `schedule` is a [`Schedule`] or its text.
    ///
    /// # Errors
    /// If the text is not a schedule. The message names the field and what is allowed.
    pub fn new<S>(key: impl Into<Key>, schedule: S) -> Result<Self>
    where
        S: TryInto<Schedule, Error: std::fmt::Display>,
    {
        let key = key.into();
        match schedule.try_into() {
            Ok(schedule) => {
                let mut trigger = Self::with_text(key, schedule.to_string());
                if let Some(zone) = schedule.zone() {
                    zone.name().clone_into(&mut trigger.time_zone);
                }
                Ok(trigger)
            }
            Err(error) => Err(Error::invalid(format_args!("trigger {key}"), error)),
        }
    }

    /// A trigger that fires one time: at `time`, or at once if that has passed.
    pub fn once(key: impl Into<Key>, time: DateTime<Utc>) -> Self {
        Self::with_text(key.into(), "once".into()).start_time(time)
    }

    pub(crate) fn with_text(key: Key, schedule: String) -> Self {
        Self {
            job: key.clone(),
            key,
            schedule,
            time_zone: Self::DEFAULT_ZONE.into(),
            start_time: None,
            end_time: None,
            repeat_count: None,
            calendar: None,
            misfire_policy: MisfirePolicy::default(),
            priority: limits::DEFAULT_PRIORITY,
            queue: None,
            data: None,
        }
    }

    /// Names the job that it fires.
    pub fn job(self, job: impl Into<Key>) -> Self {
        Self { job: job.into(), ..self }
    }

    /// Sets the zone, given as a [`Zone`] or by its IANA name.
    ///
    /// # Errors
    /// If there is no zone of that name, or the name is an abbreviation or an offset, or the
    /// schedule names another zone.
    pub fn time_zone<Z>(self, zone: Z) -> Result<Self>
    where
        Z: TryInto<Zone, Error: std::fmt::Display>,
    {
        let zone = zone.try_into().map_err(|error| self.invalid(error))?;
        if let Some(schedule) = self.schedule_with_zone() {
            schedule.check_zone(&zone).map_err(|error| self.invalid(error))?;
        }
        Ok(Self { time_zone: zone.name().to_owned(), ..self })
    }

    /// The zone in which its schedule and calendar are read: `time_zone`, or if that is left as
    /// UTC, the one that the schedule names with `CRON_TZ=`.
    ///
    /// # Errors
    /// If there is no zone of that name, or the schedule names another.
    pub fn zone(&self) -> Result<Zone> {
        let zone = Zone::from_stored(&self.time_zone);
        match self.schedule_with_zone() {
            Some(schedule) => zone.and_then(|own| schedule.zone_beside(own)),
            None => zone,
        }
        .map_err(|error| self.invalid(error))
    }

    /// Its schedule, if that names a zone. Only such a schedule has a `=`, so no other is parsed.
    pub(crate) fn schedule_with_zone(&self) -> Option<Schedule> {
        self.schedule.contains('=').then(|| self.schedule.parse().ok())?
    }

    /// Its schedule in words, as [`Schedule::describe`] gives it, but with the place that `H` or
    /// `spread` has for this trigger.
    ///
    /// # Errors
    /// If the schedule cannot be read.
    pub fn describe(&self) -> Result<String> {
        let schedule = self.schedule.parse().and_then(|schedule| self.own_times(schedule));
        Ok(schedule.map_err(|error| self.invalid(error))?.describe())
    }

    fn own_times(&self, schedule: Schedule) -> Result<Schedule, ScheduleError> {
        schedule.for_key(self.key.group(), self.key.name())
    }

    /// Sets the time from which it fires.
    pub fn start_time(self, time: DateTime<Utc>) -> Self {
        Self { start_time: Some(time), ..self }
    }

    /// Sets the last time at which it may fire.
    pub fn end_time(self, time: DateTime<Utc>) -> Self {
        Self { end_time: Some(time), ..self }
    }

    /// Sets how many times follow the first.
    pub fn repeat_count(self, count: u32) -> Self {
        Self { repeat_count: Some(count), ..self }
    }

    /// Names a stored calendar whose times it leaves out.
    pub fn calendar(self, name: impl AsRef<str>) -> Self {
        let name = name.as_ref().trim_matches(' ');
        Self { calendar: (!name.is_empty()).then(|| name.to_owned()), ..self }
    }

    /// Sets what happens to times that it has missed.
    pub fn misfire_policy(self, misfire_policy: MisfirePolicy) -> Self {
        Self { misfire_policy, ..self }
    }

    /// Sets its rank among the work that is due.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Sets the queue of its runs.
    pub fn queue(self, name: impl AsRef<str>) -> Self {
        Self { queue: queue_name(name.as_ref()), ..self }
    }

    /// Sets data whose keys override those of the job's.
    ///
    /// # Errors
    /// If `data` cannot be written as JSON.
    pub fn data(self, data: &impl Serialize) -> Result<Self> {
        Ok(Self { data: Some(super::to_json(format_args!("trigger {}", self.key), data)?), ..self })
    }

    /// Its fire times after `after`, less those that `calendar` excludes. No store is needed.
    /// A trigger with no start time starts at `after`.
    ///
    /// # Errors
    /// If the schedule or the zone cannot be read.
    pub fn preview(
        &self,
        calendar: Option<&Calendar>,
        after: DateTime<Utc>,
    ) -> Result<impl Iterator<Item = DateTime<Utc>> + use<>> {
        let schedule = self.schedule.parse().map_err(|error| self.invalid(error))?;
        let zone = self.zone()?;
        let after = after.timestamp_millis();
        let table = self.timetable(schedule, zone, calendar.cloned(), after);
        let table = table.map_err(|reason| self.invalid(reason))?;
        let first = table.next_after(after);
        Ok(std::iter::successors(first, move |&time| table.next_after(time)).map(instant))
    }

    /// Its times, from its parsed parts. `now` stands in for a start that was left out.
    pub(crate) fn timetable(
        &self,
        schedule: Schedule,
        zone: Zone,
        calendar: Option<Calendar>,
        now: i64,
    ) -> Checked<Timetable> {
        Ok(Timetable {
            zone: schedule.zone_beside(zone).map_err(|error| error.to_string())?,
            schedule: self.own_times(schedule).map_err(|error| error.to_string())?,
            start: self.start_millis().unwrap_or(now),
            end: self.end_millis(),
            repeat_count: self.repeat_count,
            calendar,
            shift: 0,
        })
    }

    /// Whether storing `other` in its place would change nothing.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let Self { schedule, time_zone, start_time, end_time, data, .. } = self.clone();
        same_text(&schedule, &other.schedule)
            && same_text(&time_zone, &other.time_zone)
            && (self.start_millis(), self.end_millis())
                == (other.start_millis(), other.end_millis())
            && super::json::same_data(data.as_deref(), other.data.as_deref())
            && *self == Self { schedule, time_zone, start_time, end_time, data, ..other.clone() }
    }

    /// Whether its schedule is `once`, even if the rest of it cannot be read.
    pub(crate) fn is_once(&self) -> bool {
        same_text(&self.schedule, "once")
    }

    /// The start as it is stored: rounded up, so that nothing fires before the time given.
    pub(crate) fn start_millis(&self) -> Option<i64> {
        let partial =
            |time: DateTime<Utc>| !time.timestamp_subsec_nanos().is_multiple_of(1_000_000);
        self.start_time.map(|time| time.timestamp_millis() + i64::from(partial(time)))
    }

    pub(crate) fn end_millis(&self) -> Option<i64> {
        self.end_time.map(|time| time.timestamp_millis())
    }

    /// Checks names, times and data. The schedule and zone are checked by parsing them.
    pub(crate) fn check(&self) -> Checked {
        limits::key(&self.key)?;
        self.queue.iter().try_for_each(|queue| limits::name("queue", queue))?;
        limits::time("start_time", self.start_time)?;
        limits::time("end_time", self.end_time)?;
        limits::json("job_data", self.data.as_deref())
    }

    pub(crate) fn invalid(&self, reason: impl std::fmt::Display) -> Error {
        Error::invalid(format_args!("trigger {}", self.key), reason)
    }
}

/// Whether two cells say the same, whatever their letter case and the spaces around them.
pub(crate) fn same_text(a: &str, b: &str) -> bool {
    a.trim().eq_ignore_ascii_case(b.trim())
}

/// A stored trigger, and where it stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TriggerInfo {
    /// What its row says.
    #[serde(flatten)]
    pub trigger: Trigger,
    /// Its state.
    pub state: TriggerState,
    /// The queue of its runs: its own, or else its job's, or else `default`.
    pub run_queue: String,
    /// When it is next due. A paused trigger keeps the time at which it would have fired.
    pub next_fire_time: Option<DateTime<Utc>>,
    /// The scheduled time of its latest firing.
    pub prev_fire_time: Option<DateTime<Utc>>,
    /// What is wrong with the row, its job or its calendar.
    pub error: Option<String>,
    /// The pauses that hold it, its own first.
    pub pauses: Vec<PauseInfo>,
}

/// What to do when a job or trigger with the same key is already stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IfExists {
    /// Fail with [`Error::AlreadyExists`].
    Fail,
    /// Put the new one in its place. Giving the same definition again changes nothing.
    ///
    /// A trigger with another schedule or start begins afresh; otherwise it keeps its place in its
    /// schedule. Either way its pause, its saved state and its unfinished runs stay. A start that is
    /// left out is the stored one, unless that is still to come, or the trigger has been changed
    /// and is a `once` or has no time left; then it is now.
    Replace,
}
