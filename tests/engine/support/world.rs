use std::time::Duration;

use quartzite::chrono::{DateTime, Utc};
use quartzite::testing::ManualClock;
use quartzite::{
    Job, JobStore, Outcome, RunInfo, RunQuery, Scheduler, SchedulerBuilder, StoreOptions, Trigger,
};

use super::{Db, secs, t0};

/// A scheduler on a manual clock that starts at [`t0`]. Its handlers are `ok`, `fail`, and `sleep`,
/// which sleeps for as many seconds as its data says.
pub struct World {
    pub scheduler: Scheduler,
    pub clock: ManualClock,
}

impl World {
    pub fn new(db: &Db) -> Self {
        Self::with(db, |builder| builder)
    }

    pub fn with(db: &Db, build: impl FnOnce(SchedulerBuilder) -> SchedulerBuilder) -> Self {
        Self::on(db, ManualClock::new(t0()), JobStore::options(), build)
    }

    pub fn on(
        db: &Db,
        clock: ManualClock,
        options: StoreOptions,
        build: impl FnOnce(SchedulerBuilder) -> SchedulerBuilder,
    ) -> Self {
        let builder = Scheduler::builder(options.clock(clock.clone()).open(&db.location).unwrap())
            .handler("ok", |_| Ok(()))
            .handler("fail", |_| Err("it broke".into()))
            .handler("sleep", |run| Ok(run.sleep(secs(run.data()?))?));
        Self { scheduler: build(builder).build().unwrap(), clock }
    }

    /// Shuts down, lets time pass, and opens the store again.
    pub fn restart(self, db: &Db, down: Duration) -> Self {
        assert_eq!(self.scheduler.shutdown(), []);
        self.clock.jump(down);
        Self::on(db, self.clock, JobStore::options(), |builder| builder)
    }

    /// A job that sleeps for this many seconds.
    pub fn sleeper(name: &str, seconds: u64) -> Job {
        Job::new(name).handler("sleep").data(&seconds).unwrap()
    }

    /// Declares a trigger for the job `ok`.
    #[track_caller]
    pub fn add(&self, name: &str, schedule: &str) {
        self.add_for(Job::new("ok"), name, schedule);
    }

    #[track_caller]
    pub fn add_for(&self, job: Job, name: &str, schedule: &str) {
        self.declare(job, Trigger::new(name, schedule).unwrap()).unwrap();
    }

    /// Plays this many seconds through.
    pub fn run(&self, seconds: u64) {
        self.clock.run_for(&self.scheduler, secs(seconds));
    }

    /// Oldest first.
    pub fn history(&self, query: RunQuery) -> Vec<RunInfo> {
        self.runs(&query.limit(100_000)).unwrap().into_iter().rev().collect()
    }

    /// When each of a trigger's runs started, in seconds after [`t0`].
    pub fn starts(&self, trigger: &str) -> Vec<i64> {
        self.history(RunQuery::new().trigger(trigger))
            .iter()
            .filter_map(|run| run.started_time)
            .map(offset)
            .collect()
    }

    /// What each of a trigger's runs with this outcome was scheduled for, in seconds after [`t0`].
    pub fn scheduled(&self, trigger: &str, outcome: Outcome) -> Vec<i64> {
        self.history(RunQuery::new().trigger(trigger).outcome(outcome))
            .iter()
            .map(|run| offset(run.scheduled_time))
            .collect()
    }

    /// A trigger's next time, in seconds after [`t0`].
    pub fn next(&self, trigger: &str) -> Option<i64> {
        self.trigger(trigger).unwrap().unwrap().next_fire_time.map(offset)
    }

    /// The Unix milliseconds of this many seconds after [`t0`], for SQL.
    pub fn millis(seconds: i64) -> i64 {
        t0().timestamp_millis() + seconds * 1000
    }
}

fn offset(time: DateTime<Utc>) -> i64 {
    (time - t0()).num_seconds()
}

impl std::ops::Deref for World {
    type Target = Scheduler;

    fn deref(&self) -> &Scheduler {
        &self.scheduler
    }
}
