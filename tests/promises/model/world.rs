//! The real thing: two schedulers and an instance driven by hand, on one database and one clock.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quartzite::testing::ManualClock;
use quartzite::{
    Acquired, Cause, ChangeInfo, ChangeQuery, Concurrency, Durability, Firing, Instance, JobResult,
    JobStore, Key, Outcome, Run, RunId, Scheduler, TriggerInfo, TriggerQuery,
};

use super::terms::{
    ALARM, FIRST_GROUPS, Groups, JobSpec, QUEUES, index, instant, job_key, queue_name,
};
use crate::operator::{Database, Operator};

pub const WORKERS: [usize; 2] = [2, 3];

/// A run, as its handler saw it.
#[derive(Clone, Copy, Debug)]
pub struct Visit {
    pub firing: i64,
    pub job: usize,
    pub trigger: Option<usize>,
}

/// What the handlers have done, by run id. It owes nothing to the store's own records.
#[derive(Default)]
pub struct Journal {
    pub going: BTreeMap<i64, Visit>,
    /// Each run that has begun since the last check, and those that were going when it did.
    pub begun: Vec<(i64, Visit, BTreeMap<i64, Visit>)>,
    /// Whether the handler returned `Ok`; none if it crashed.
    pub ended: BTreeMap<i64, Option<bool>>,
    /// The firing that led to each chained firing or alarm that has begun.
    pub parents: BTreeMap<i64, i64>,
    pub calm: bool,
}

impl Journal {
    pub fn begin(&mut self, run: i64, firing: i64, job: &Key, trigger: Option<&Key>) {
        let trigger = trigger.map(|key| index(key.name()));
        let visit = Visit { firing, job: index(job.name()), trigger };
        self.begun.push((run, visit, self.going.clone()));
        self.going.insert(run, visit);
    }

    pub fn end(&mut self, run: i64, succeeded: Option<bool>) {
        self.going.remove(&run);
        self.ended.insert(run, succeeded);
    }
}

/// A row of `quartzite_runs`, with times in Unix milliseconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunRow {
    pub id: i64,
    pub firing: i64,
    pub job: usize,
    pub trigger: Option<usize>,
    pub shard: u32,
    pub attempt: u32,
    pub scheduled: i64,
    pub due: i64,
    pub started: Option<i64>,
    pub outcome: Outcome,
    pub queue: usize,
}

impl RunRow {
    pub fn is_live(&self) -> bool {
        matches!(self.outcome, Outcome::Pending | Outcome::Running)
    }

    fn read(row: Vec<Option<String>>) -> Self {
        let text = |column: usize| row[column].as_deref();
        let number = |column| text(column).map(|text| text.parse::<i64>().unwrap());
        Self {
            id: number(0).unwrap(),
            firing: number(1).unwrap(),
            job: index(text(2).unwrap()),
            trigger: text(3).map(index),
            shard: number(4).unwrap() as u32,
            attempt: number(5).unwrap() as u32,
            scheduled: number(6).unwrap(),
            due: number(7).unwrap(),
            started: number(8),
            outcome: text(9).unwrap().parse().unwrap(),
            queue: (0..QUEUES).find(|&queue| text(10) == Some(queue_name(queue))).unwrap(),
        }
    }
}

pub struct World {
    /// None during an outage.
    pub schedulers: Vec<Scheduler>,
    pub instance: Instance,
    pub acquired: VecDeque<Acquired>,
    pub firings: VecDeque<Firing>,
    pub store: JobStore,
    pub clock: ManualClock,
    pub now: i64,
    pub groups: Groups,
    pub journal: Arc<Mutex<Journal>>,
    pub sql: Operator,
}

fn open(sql: &Operator, clock: &ManualClock) -> JobStore {
    let options = JobStore::options().durability(Durability::Relaxed).clock(clock.clone());
    // SQL stamps its changes with the real time, which may be years behind the manual clock.
    let options = options.keep_history(Duration::from_secs(100 * 365 * 86_400));
    options.busy_timeout(Duration::from_secs(60)).open(&sql.location).unwrap()
}

fn work(run: &Run, journal: &Mutex<Journal>) -> JobResult {
    journal.lock().begin(run.id().0, run.firing_id().0, &run.job().key, run.trigger());
    journal.lock().parents.extend(run.cause().map(|cause| (run.firing_id().0, cause.firing_id.0)));
    let calm = journal.lock().calm;
    let data: serde_json::Value = serde_json::from_str(run.job().data.as_deref().unwrap())?;
    let number = |name: &str| data[name].as_u64().filter(|_| !calm).unwrap_or(0);
    let takes = Duration::from_secs(number("takes"));
    let slept = takes.is_zero() || run.sleep(takes).is_ok();
    let succeeded = slept && u64::from(run.attempt() + run.shard()) > number("fails");
    journal.lock().end(run.id().0, Some(succeeded));
    if succeeded { Ok(()) } else { Err("it broke".into()) }
}

impl World {
    pub fn new(database: Database) -> Self {
        let (sql, clock) = (Operator::new(database), ManualClock::new(instant(0)));
        let store = open(&sql, &clock);
        let alarm = JobSpec { concurrency: Concurrency::Allow, ..JobSpec::DECLARED };
        store.declare_job(alarm.job(ALARM)).unwrap();
        let mut world = Self {
            schedulers: Vec::new(),
            instance: store.register_instance("by-hand", ["work"]).unwrap(),
            acquired: VecDeque::new(),
            firings: VecDeque::new(),
            store,
            sql,
            clock,
            now: 0,
            groups: FIRST_GROUPS,
            journal: Arc::default(),
        };
        world.end_outage();
        world
    }

    pub fn end_outage(&mut self) {
        if self.schedulers.is_empty() {
            self.schedulers = (0..WORKERS.len()).map(|which| self.scheduler(which)).collect();
            self.settle();
        }
    }

    /// A new scheduler, in standby.
    pub fn scheduler(&self, which: usize) -> Scheduler {
        let journal = self.journal.clone();
        let builder = Scheduler::builder(open(&self.sql, &self.clock));
        let builder =
            builder.workers(WORKERS[which]).handler("work", move |run| work(run, &journal));
        let scheduler = builder.failure_job(job_key(ALARM)).build().unwrap();
        scheduler.start_after(Duration::from_secs(86_400)).unwrap();
        scheduler.standby();
        scheduler
    }

    /// What one scheduler does can free or interrupt the other's work, so this goes on until nothing
    /// commits.
    pub fn settle(&self) {
        let quiet = (0..1000).any(|_| {
            let before = self.sql.version();
            self.schedulers.iter().for_each(|one| self.clock.run_for(one, Duration::ZERO));
            self.sql.version() == before
        });
        assert!(quiet, "the schedulers never stop writing");
    }

    pub fn work(&self, which: usize) {
        let scheduler = &self.schedulers[which];
        scheduler.start().unwrap();
        self.clock.run_for(scheduler, Duration::ZERO);
        scheduler.standby();
    }

    pub fn rest(&self) {
        self.schedulers.iter().for_each(|one| one.start().unwrap());
        self.settle();
        self.schedulers.iter().for_each(Scheduler::standby);
    }

    /// The triggers as they will be once a scheduler has looked over any edits.
    pub fn triggers(&self) -> BTreeMap<usize, TriggerInfo> {
        let triggers = self.store.triggers(&TriggerQuery::new()).unwrap();
        triggers.into_iter().map(|info| (index(info.trigger.key.name()), info)).collect()
    }

    /// The `trigger_state` cells themselves.
    pub fn states(&self) -> BTreeMap<usize, String> {
        let query = "SELECT trigger_name, trigger_state FROM quartzite_triggers";
        let rows = self.sql.rows(query, &[]).into_iter();
        rows.map(|row| (index(row[0].as_ref().unwrap()), row[1].clone().unwrap())).collect()
    }

    pub fn changes_after(&self, id: i64) -> Vec<ChangeInfo> {
        let newest = self.store.changes(&ChangeQuery::new().limit(24)).unwrap();
        newest.into_iter().take_while(|change| change.change_id > id).collect()
    }

    pub fn error_of(&self, run: &RunRow) -> Option<String> {
        self.store.run_info(RunId(run.id)).unwrap()?.error
    }

    /// The firing that led to a chained firing or an alarm, if that is still pending.
    pub fn parent_of_pending(&self, firing: i64) -> Option<i64> {
        let query = "SELECT cause FROM quartzite_pending_runs WHERE firing_id = ?";
        let cause = self.sql.rows(query, &[firing.into()]).pop()?.pop()??;
        Some(serde_json::from_str::<Cause>(&cause).unwrap().firing_id.0)
    }

    pub fn runs_from(&self, id: i64) -> Vec<RunRow> {
        let query = "SELECT run_id, firing_id, job_name, trigger_name, shard, attempt,
                            scheduled_time, due_time, started_time, outcome, queue
                     FROM quartzite_runs WHERE run_id >= ? ORDER BY run_id";
        self.sql.rows(query, &[id.into()]).into_iter().map(RunRow::read).collect()
    }
}
