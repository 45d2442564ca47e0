//! One transaction of the store: its time, what it has read, and what it has to report.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Settings;
use super::db::Tx;
use super::rows::{Activity, JobRow, Lane, TriggerRef, TriggerRow};
use crate::Result;
use crate::model::limits::Checked;
use crate::model::{Concurrency, Event, Job, Key, Outcome};
use crate::schedule::{Calendar, Schedule, ScheduleError, Timetable, Zone};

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
    pub(super) fn lane(&self, trigger: Option<&TriggerRef>) -> Option<Lane> {
        match self.job.concurrency {
            Concurrency::Allow => None,
            Concurrency::PerTrigger => trigger.cloned().map(Lane::Trigger),
            Concurrency::PerJob => Some(Lane::Job(self.job.key.clone())),
        }
    }

    pub(super) fn serial_id(&self) -> Option<i64> {
        (self.job.concurrency == Concurrency::PerJob).then_some(self.id)
    }
}

/// What is wrong with a job.
#[derive(Clone, Debug)]
pub(super) enum JobFault {
    Missing,
    Faulty(String),
}

impl JobFault {
    pub(super) fn describe(&self, job: &Key) -> String {
        match self {
            Self::Missing => format!("job {job} does not exist"),
            Self::Faulty(reason) => format!("job {job}: {reason}"),
        }
    }
}

/// What a trigger needs to fire.
pub(super) type Sound = (Arc<ReadyJob>, Timetable);

pub(super) type FoundJob = Result<Arc<ReadyJob>, JobFault>;

/// Schedules and zones by their text. Parsing is pure, so this outlives transactions.
#[derive(Default)]
pub(super) struct Parsed {
    schedules: HashMap<String, Schedule>,
    zones: HashMap<String, Zone>,
}

fn parse_cached<T>(cache: &mut HashMap<String, T>, text: &str) -> Checked<T>
where
    T: Clone + std::str::FromStr<Err = ScheduleError>,
{
    const MOST_ENTRIES: usize = 4096;
    if let Some(value) = cache.get(text) {
        return Ok(value.clone());
    }
    let value: T = text.parse().map_err(|error: ScheduleError| error.to_string())?;
    if cache.len() >= MOST_ENTRIES {
        cache.clear();
    }
    cache.insert(text.to_owned(), value.clone());
    Ok(value)
}

pub(super) struct Work<'a> {
    pub tx: &'a mut dyn Tx,
    pub settings: &'a Settings,
    pub now: i64,
    /// The earliest time at which this transaction has given a scheduler something to do.
    pub wake: Option<i64>,
    /// Events to send after the commit. Errors are always gathered, for the log.
    pub events: Vec<Event>,
    pub has_listeners: bool,
    /// The job to fire when a firing has failed for good.
    pub failure_job: Option<Key>,
    pub parsed: &'a mut Parsed,
    job_rows: HashMap<Key, Option<JobRow>>,
    jobs: HashMap<Key, FoundJob>,
    last_job: Option<Arc<ReadyJob>>,
    calendars: HashMap<String, Checked<Calendar>>,
    pauses: Vec<(Option<String>, String, bool)>,
    counts: BTreeMap<(i64, Outcome), u64>,
}

impl<'a> Work<'a> {
    pub(super) fn new(
        tx: &'a mut dyn Tx,
        settings: &'a Settings,
        parsed: &'a mut Parsed,
    ) -> Result<Self> {
        Ok(Self {
            now: settings.time.in_transaction(tx.clock()?),
            tx,
            settings,
            wake: None,
            events: Vec::new(),
            has_listeners: false,
            failure_job: None,
            parsed,
            job_rows: HashMap::new(),
            jobs: HashMap::new(),
            last_job: None,
            calendars: HashMap::new(),
            pauses: Vec::new(),
            counts: BTreeMap::new(),
        })
    }

    /// Writes what has been gathered for the end of the transaction.
    pub(super) fn flush(&mut self) -> Result<()> {
        let counts = std::mem::take(&mut self.counts).into_iter();
        self.tx
            .add_counts(&counts.map(|((hour, outcome), n)| (hour, outcome, n)).collect::<Vec<_>>())
    }

    pub(super) fn count(&mut self, time: i64, outcome: Outcome) {
        *self.counts.entry((time - time.rem_euclid(3_600_000), outcome)).or_default() += 1;
    }

    pub(super) fn emit(&mut self, event: impl FnOnce() -> Event) {
        if self.has_listeners {
            self.events.push(event());
        }
    }

    pub(super) fn wake_by(&mut self, time: i64) {
        self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
    }

    pub(super) fn wake_now(&mut self) {
        self.wake_by(i64::MIN);
    }

    /// Drops what has been read of jobs, calendars and pauses, after a write to one of them.
    pub(super) fn forget(&mut self) {
        self.job_rows.clear();
        self.jobs.clear();
        self.last_job = None;
        self.calendars.clear();
        self.pauses.clear();
    }

    /// Reads in one batch the jobs that are about to be asked for.
    pub(super) fn load_jobs<'k>(&mut self, keys: impl Iterator<Item = &'k Key>) -> Result<()> {
        let mut wanted: Vec<&Key> = keys.collect();
        wanted.dedup();
        wanted.retain(|&key| {
            !self.job_rows.contains_key(key) && self.job_rows.insert(key.clone(), None).is_none()
        });
        for row in self.tx.jobs(&wanted)? {
            self.job_rows.insert(row.job.key.clone(), Some(row));
        }
        Ok(())
    }

    pub(super) fn job_row(&mut self, key: &Key) -> Result<Option<&JobRow>> {
        self.load_jobs(std::iter::once(key))?;
        Ok(self.job_rows.get(key).and_then(Option::as_ref))
    }

    /// A job that can run, or what is wrong with it.
    pub(super) fn job(&mut self, key: &Key) -> Result<FoundJob> {
        if let Some(last) = self.last_job.as_ref().filter(|last| last.job.key == *key) {
            return Ok(Ok(last.clone()));
        }
        let found = match self.jobs.get(key) {
            Some(found) => found.clone(),
            None => {
                let found = match self.job_row(key)?.cloned() {
                    Some(row) => self.check_job(row)?.map_err(JobFault::Faulty),
                    None => Err(JobFault::Missing),
                };
                self.jobs.insert(key.clone(), found.clone());
                found
            }
        };
        self.last_job = found.clone().ok();
        Ok(found)
    }

    fn check_job(&mut self, row: JobRow) -> Result<Checked<Arc<ReadyJob>>> {
        let JobRow { id, job, flaw, .. } = row;
        let cycle = self.find_cycle(&job)?;
        Ok(flaw.or(cycle).map_or_else(|| job.check(), Err).and_then(|()| {
            let (handler, parameters) = (job.handler.as_str().into(), job.parameters()?);
            Ok(Arc::new(ReadyJob { id, job, handler, parameters }))
        }))
    }

    /// Says how the job's chain leads back to it, if it does.
    pub(super) fn find_cycle(&mut self, job: &Job) -> Result<Option<String>> {
        let mut seen = HashSet::new();
        let mut open: Vec<(Key, Key)> = job.chained().map(|to| (to.clone(), to.clone())).collect();
        while let Some((key, via)) = open.pop() {
            if key == job.key {
                return Ok(Some(format!("its chain to {via} leads back to it, in a cycle")));
            }
            if seen.insert(key.clone())
                && let Some(row) = self.job_row(&key)?
            {
                open.extend(row.job.chained().map(|to| (to.clone(), via.clone())));
            }
        }
        Ok(None)
    }

    pub(super) fn calendar(&mut self, name: &str) -> Result<Checked<Calendar>> {
        if let Some(calendar) = self.calendars.get(name) {
            return Ok(calendar.clone());
        }
        let rules = self.tx.calendar_rules(Some(name))?;
        let calendar = match rules.is_empty() {
            true => Err(format!("calendar {name} does not exist")),
            false => Calendar::from_rules(rules.iter().map(|(_, rule)| rule))
                .map_err(|error| format!("calendar {name}: {error}")),
        };
        self.calendars.insert(name.to_owned(), calendar.clone());
        Ok(calendar)
    }

    /// Whether a standing pause covers either group.
    pub(super) fn has_pause(
        &mut self,
        trigger_group: Option<&str>,
        job_group: &str,
    ) -> Result<bool> {
        const REMEMBERED: usize = 16;
        let known =
            self.pauses.iter().find(|(t, j, _)| t.as_deref() == trigger_group && j == job_group);
        if let Some(&(_, _, paused)) = known {
            return Ok(paused);
        }
        let paused = self.tx.has_pause(trigger_group, job_group)?;
        self.pauses.truncate(REMEMBERED - 1);
        self.pauses.push((trigger_group.map(str::to_owned), job_group.to_owned(), paused));
        Ok(paused)
    }

    /// Whether `has_pause` can answer at once. A turn must not wait for someone's open transaction.
    pub(super) fn can_read_pauses(&mut self) -> Result<bool> {
        Ok(!self.pauses.is_empty() || self.tx.can_read_pauses()?)
    }

    /// A row's job and times, or what is wrong with it.
    pub(super) fn inspect(&mut self, row: &TriggerRow) -> Result<Checked<Sound>> {
        let trigger = &row.trigger;
        let job = self.job(&trigger.job)?;
        let calendar = trigger.calendar.as_deref().map(|name| self.calendar(name)).transpose()?;
        let Self { parsed, now, .. } = self;
        let check = || {
            row.flaw.clone().map_or_else(|| trigger.check(), Err)?;
            let schedule = parse_cached(&mut parsed.schedules, &trigger.schedule)?;
            let zone = parse_cached(&mut parsed.zones, &trigger.time_zone)?;
            let table = trigger.timetable(schedule, zone, calendar.transpose()?, *now);
            let job = job.map_err(|fault| fault.describe(&trigger.job))?;
            Ok((job, Timetable { shift: row.shift, ..table }))
        };
        Ok(check())
    }

    /// Reads the unfinished runs of some lanes. A lane may be listed twice.
    pub(super) fn traffic(&mut self, lanes: impl IntoIterator<Item = Lane>) -> Result<Traffic> {
        let mut lanes: Vec<Lane> = lanes.into_iter().collect();
        lanes.dedup();
        let activity = self.tx.activity(&lanes)?;
        Ok(Traffic(lanes.into_iter().zip(activity).filter(|(_, found)| found.is_live()).collect()))
    }
}

/// The lanes, among those asked about, that have unfinished runs.
#[derive(Default)]
pub(super) struct Traffic(HashMap<Lane, Activity>);

impl Traffic {
    pub(super) fn of(&self, lane: &Lane) -> Activity {
        self.0.get(lane).copied().unwrap_or_default()
    }

    /// Notes that a firing has just started in the lane.
    pub(super) fn start(&mut self, lane: Lane, firing: i64) {
        self.0.entry(lane).or_default().running = Some(firing);
    }
}
