//! The jobs, triggers and calendar that steps speak of, and their fire times by plain arithmetic.
//!
//! Times are whole seconds after [`EPOCH`]. There are few names, so that steps collide.

use std::time::Duration;

use quartzite::chrono::{DateTime, Utc};
use quartzite::{Concurrency, Job, Key, MisfirePolicy, Scope, Trigger, WhenBusy};

/// A midnight in 2031, in Unix seconds.
pub const EPOCH: i64 = 1_930_262_400;
pub const TRIGGERS: usize = 4;
pub const JOBS: usize = 3;
/// The only job that others chain to, so that there is no cycle.
pub const CHAINED: usize = JOBS - 1;
/// The job that hears of failures. Steps pause it, and do nothing else to it.
pub const ALARM: usize = JOBS;

/// The first is the default queue.
pub const QUEUES: usize = 3;

pub fn queue_name(index: usize) -> &'static str {
    ["default", "q1", "q2"][index]
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    pub max_running: Option<u32>,
    /// Starts a second.
    pub rate: Option<u32>,
}

/// What an enqueue is given. In a step, `due` counts from now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub job: usize,
    pub queue: Option<usize>,
    pub due: i64,
    pub key: Option<&'static str>,
    pub replaces: bool,
}

/// The group that each trigger is in, or would be added to.
pub type Groups = [usize; TRIGGERS];
pub const FIRST_GROUPS: Groups = [0, 1, 0, 1];

/// The scope of a pause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Trigger(usize),
    Job(usize),
    TriggerGroup(usize),
    JobGroup(usize),
    Queue(usize),
    All,
}

pub fn scope(reach: Reach, groups: &Groups) -> Scope {
    match reach {
        Reach::Trigger(trigger) => Scope::Trigger(trigger_key(trigger, groups)),
        Reach::Job(job) => Scope::Job(job_key(job)),
        Reach::TriggerGroup(index) => Scope::TriggerGroup(group(index)),
        Reach::JobGroup(index) => Scope::JobGroup(group(index)),
        Reach::Queue(index) => Scope::queue(queue_name(index)),
        Reach::All => Scope::All,
    }
}

pub fn millis(time: i64) -> i64 {
    (EPOCH + time) * 1000
}

pub fn instant(time: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis(time)).unwrap()
}

pub fn group(index: usize) -> String {
    format!("g{}", index % 2)
}

pub fn trigger_key(index: usize, groups: &Groups) -> Key {
    Key::new(group(groups[index]), format!("t{index}"))
}

pub fn job_key(index: usize) -> Key {
    Key::new(group(index), format!("j{index}"))
}

/// The number in a job's or trigger's name.
pub fn index(name: &str) -> usize {
    name[1..].parse().unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobSpec {
    pub concurrency: Concurrency,
    pub when_busy: WhenBusy,
    /// How many seconds a run takes.
    pub takes: u64,
    /// A run fails unless its attempt and shard add up to more than this.
    pub fails: u32,
    pub retries: u32,
    pub shards: u32,
    pub recover: bool,
    pub times_out: bool,
    pub on_success: bool,
    pub on_failure: bool,
    pub queue: usize,
}

impl JobSpec {
    /// What the program declares. Other options are edits, which a declaration must leave alone.
    pub const DECLARED: Self = Self {
        concurrency: Concurrency::PerTrigger,
        when_busy: WhenBusy::Wait,
        takes: 0,
        fails: 0,
        retries: 0,
        shards: 1,
        recover: true,
        times_out: false,
        on_success: false,
        on_failure: false,
        queue: 0,
    };

    pub fn job(&self, index: usize) -> Job {
        let data = serde_json::json!({ "takes": self.takes, "fails": self.fails });
        let mut job = Job::new(job_key(index)).handler("work").data(&data).unwrap();
        (job.concurrency, job.when_busy) = (self.concurrency, self.when_busy);
        (job.max_retries, job.shards, job.recover) = (self.retries, self.shards, self.recover);
        // Whatever the jitter, the first two retries are due within the same whole second.
        job.retry_delay = Duration::from_millis(600);
        job.timeout = self.times_out.then_some(Duration::from_secs(2));
        job.on_success.extend(self.on_success.then(|| job_key(CHAINED)));
        job.on_failure.extend(self.on_failure.then(|| job_key(CHAINED)));
        job.queue = (self.queue > 0).then(|| queue_name(self.queue).into());
        job
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Times {
    Once,
    Every(i64),
    /// The seconds of each minute that this divides.
    Cron(i64),
    Bad,
}

impl Times {
    pub fn text(self) -> String {
        match self {
            Self::Once => "once".into(),
            Self::Every(seconds) => format!("every {seconds}s"),
            Self::Cron(seconds) => format!("0/{seconds} * * * * ?"),
            Self::Bad => "every blue moon".into(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Excluded {
    /// These seconds of every minute.
    Seconds(i64, i64),
    Bad,
    Missing,
}

impl Excluded {
    pub fn rule(self) -> String {
        match self {
            Self::Seconds(from, to) => format!("cron {from}-{to} * * * * ?"),
            _ => "whenever".into(),
        }
    }
}

/// Zones whose minutes begin together, so that they give the same times.
pub const ZONES: [&str; 2] = ["UTC", "Asia/Tokyo"];

/// One cell of a trigger. Times in it count from the moment of the edit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Schedule(Times),
    Zone(&'static str),
    Start(i64),
    End(Option<i64>),
    Repeats(Option<u32>),
    UsesCalendar(bool),
    Policy(MisfirePolicy),
    Job(usize),
    BadData(bool),
}

/// A new trigger, as a step gives it: job, schedule, policy and start from now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Draft(pub usize, pub Times, pub MisfirePolicy, pub i64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TriggerSpec {
    pub job: usize,
    pub times: Times,
    pub policy: MisfirePolicy,
    pub zone: &'static str,
    pub start: i64,
    pub end: Option<i64>,
    pub repeats: Option<u32>,
    pub uses_calendar: bool,
    pub bad_data: bool,
}

impl Draft {
    pub fn spec(self, now: i64) -> TriggerSpec {
        let Self(job, times, policy, start) = self;
        TriggerSpec {
            job,
            times,
            policy,
            zone: ZONES[0],
            start: now + start,
            end: None,
            repeats: None,
            uses_calendar: false,
            bad_data: false,
        }
    }

    /// Every cell that it sets, but for the start.
    pub fn cells(self) -> [Cell; 8] {
        [
            Cell::Job(self.0),
            Cell::Schedule(self.1),
            Cell::Policy(self.2),
            Cell::Zone(ZONES[0]),
            Cell::End(None),
            Cell::Repeats(None),
            Cell::UsesCalendar(false),
            Cell::BadData(false),
        ]
    }

    pub fn trigger(self, key: Key, now: i64) -> Trigger {
        let Self(job, times, policy, start) = self;
        let trigger = Trigger::new(key, times.text().as_str()).unwrap();
        trigger.job(job_key(job)).misfire_policy(policy).start_time(instant(now + start))
    }
}

impl TriggerSpec {
    pub fn set(&mut self, cell: Cell, now: i64) {
        match cell {
            Cell::Schedule(times) => self.times = times,
            Cell::Zone(zone) => self.zone = zone,
            Cell::Start(start) => self.start = now + start,
            Cell::End(end) => self.end = end.map(|end| now + end),
            Cell::Repeats(repeats) => self.repeats = repeats,
            Cell::UsesCalendar(uses) => self.uses_calendar = uses,
            Cell::Policy(policy) => self.policy = policy,
            Cell::Job(job) => self.job = job,
            Cell::BadData(bad) => self.bad_data = bad,
        }
    }

    pub fn is_bad(&self, calendar: Excluded) -> bool {
        let bad_calendar = self.uses_calendar && !matches!(calendar, Excluded::Seconds(..));
        self.times == Times::Bad || !ZONES.contains(&self.zone) || self.bad_data || bad_calendar
    }

    fn excludes(&self, time: i64, calendar: Excluded) -> bool {
        let second = time.rem_euclid(60);
        self.uses_calendar
            && matches!(calendar, Excluded::Seconds(from, to) if (from..=to).contains(&second))
    }

    /// Its first time that is not before `time`.
    pub fn first_from(&self, time: i64, calendar: Excluded) -> Option<i64> {
        let repeats = self.repeats.map_or(i64::MAX, i64::from);
        let (first, gap, repeats) = match self.times {
            Times::Once => (self.start, 1, 0),
            Times::Every(gap) => (self.start, gap, repeats),
            Times::Cron(gap) => (self.start + (-self.start).rem_euclid(gap), gap, repeats),
            Times::Bad => return None,
        };
        let passed = (time.max(first) - first + gap - 1) / gap;
        // The calendar repeats every minute, so 60 times show all that it lets through.
        (passed..=repeats)
            .take(60)
            .map(|count| first + count * gap)
            .take_while(|&time| self.end.is_none_or(|end| time <= end))
            .find(|&time| !self.excludes(time, calendar))
    }
}
