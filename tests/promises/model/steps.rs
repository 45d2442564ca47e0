//! Everything that can happen to a store, as data, and a seeded choice among it.
//!
//! A step makes sense in any state, if only by being refused, so any of them can be left out.

use fastrand::Rng;
use quartzite::{Concurrency, MisfirePolicy, WhenBusy};

use super::terms::{
    ALARM, CHAINED, Cell, Draft, Excluded, JOBS, JobSpec, Limits, QUEUES, Reach, Request, TRIGGERS,
    Times, ZONES,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Api,
    Sql,
}

/// What a pause is given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wish {
    pub reason: Option<&'static str>,
    pub by: Option<&'static str>,
    /// In seconds.
    pub lasts: Option<i64>,
}

impl Wish {
    pub const PLAIN: Self = Self { reason: None, by: None, lasts: None };
}

/// The options of a resume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lift {
    pub force: bool,
    pub skip_missed: bool,
}

impl Lift {
    pub const PLAIN: Self = Self { force: false, skip_missed: false };
    pub const FORCED: Self = Self { force: true, skip_missed: false };

    /// How the record words them.
    pub fn detail(self) -> Vec<String> {
        let force = self.force.then(|| "forced".into());
        force.into_iter().chain(self.skip_missed.then(|| "missed times skipped".into())).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    StoreJob(usize, JobSpec),
    SetConcurrency(Route, usize, Concurrency, WhenBusy),
    /// By SQL, spoils a job's data or mends it.
    SpoilJob(usize, bool),
    RemoveJob(Route, usize),
    SetCalendar(Route, Excluded),

    Add(Route, usize, Draft),
    Replace(Route, usize, Draft),
    /// The draft's start is left to its default.
    Declare(usize, Draft),
    /// Declares that a group has no triggers.
    DeclareEmpty(usize),
    Remove(Route, usize),
    /// By SQL, moves a trigger to the other group.
    Regroup(usize),
    Edit(Route, usize, Cell),
    /// By SQL, with no `WHERE`.
    EditAll(Cell),
    /// By SQL, in seconds from now.
    SetNext(usize, Option<i64>),
    /// By SQL, for one trigger or with no `WHERE`.
    SetState(Option<usize>, &'static str),
    /// An assignment that the database must refuse.
    Mistype(usize, &'static str),

    /// By SQL, any scope but a trigger is a row of `quartzite_pauses`.
    Pause(Route, Reach, Wish),
    /// By SQL, gives a pause that has an end another one, in seconds from now.
    SetEnd(Reach, Option<i64>),
    Resume(Route, Reach),
    Lift(Reach, Lift),
    SetLimits(Route, usize, Limits),
    RemoveLimits(Route, usize),
    Enqueue(Route, Request),
    /// The firing of the run that `InterruptRun` would choose.
    Cancel(bool),
    FireTrigger(usize),
    FireJob(usize),
    InterruptTrigger(usize),
    InterruptJob(usize),
    /// The oldest run that is pending or going, or else the newest.
    InterruptRun(bool),

    Clock(i64),
    /// Both schedulers stop, and this many seconds pass. They are back when a step needs them.
    Outage(i64),
    /// One scheduler does what is due. Between such steps both are in standby, so edits pile up.
    Work(usize),
    /// Both do what is due, racing, until nothing is left.
    Rest,
    Restart(usize),
    /// From now on, runs succeed at once.
    Calm,

    /// These drive a third instance one verb at a time, so that anything can come in between.
    Acquire,
    Fire,
    Release,
    Complete(bool),
    Crash,
}

/// Ends every sequence: with all pauses lifted and all workers free, whatever is owed must run.
pub const DRAIN: [Step; 7] = [
    Step::Crash,
    Step::Calm,
    Step::Lift(Reach::All, Lift::FORCED),
    Step::Clock(10),
    Step::Restart(0),
    Step::Restart(1),
    Step::Rest,
];

const STATES: [&str; 11] = [
    "PAUSED",
    "paused",
    "PAUSED_BLOCKED",
    "WAITING",
    "WAITING",
    "WAITING",
    "Waiting",
    "ACQUIRED",
    "BLOCKED",
    "ERROR",
    "COMPLETE",
];

const MISTAKES: [&str; 4] = [
    "trigger_state = 'WATING'",
    "misfire_policy = 'later'",
    "next_fire_time = '2031-03-03 09:00'",
    "start_time = 1930262400",
];

pub fn generate(seed: u64, count: usize) -> Vec<Step> {
    let mut dice = Dice(Rng::with_seed(seed), Vec::new());
    let mut steps = vec![Step::SetCalendar(Route::Api, Excluded::Seconds(10, 19))];
    steps.extend((0..JOBS).map(|job| Step::StoreJob(job, dice.job_spec(job))));
    steps.extend((0..TRIGGERS).map(|trigger| Step::Add(Route::Api, trigger, dice.draft())));
    while steps.len() < count {
        let step = dice.step();
        steps.push(step);
        // Left to chance, these would seldom follow.
        match step {
            Step::Clock(_) if dice.0.bool() => steps.push(Step::Work(dice.0.usize(..2))),
            Step::Acquire if dice.0.bool() => steps.push(Step::Fire),
            _ => {}
        }
    }
    steps
}

/// The list holds scopes that have been paused, for resumes to choose among.
struct Dice(Rng, Vec<Reach>);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.0.u32(..count) == 0
    }

    fn step(&mut self) -> Step {
        let (trigger, job) = (self.0.usize(..TRIGGERS), self.0.usize(..JOBS));
        let route = self.pick(&[Route::Api, Route::Sql]);
        match self.0.u32(..254) {
            0..6 => Step::StoreJob(job, self.job_spec(job)),
            6..10 => {
                let spec = self.job_spec(job);
                Step::SetConcurrency(route, job, spec.concurrency, spec.when_busy)
            }
            10..14 => Step::SpoilJob(job, self.one_in(3)),
            14 => Step::RemoveJob(route, job),
            15..19 => Step::SetCalendar(route, self.calendar()),
            19..25 => Step::Add(route, trigger, self.draft()),
            25..30 => Step::Replace(route, trigger, self.draft()),
            30..36 => {
                let times = self.pick(&[Times::Every(3), Times::Every(3), Times::Cron(5)]);
                Step::Declare(trigger, Draft(trigger % JOBS, times, MisfirePolicy::FireOnce, 0))
            }
            36..38 => Step::Remove(route, trigger),
            38..60 => Step::Edit(route, trigger, self.cell()),
            60..63 => Step::EditAll(self.cell()),
            63..68 => Step::SetNext(trigger, self.pick(&[None, Some(-2), Some(0), Some(3)])),
            68..76 => Step::SetState(Some(trigger), self.pick(&STATES)),
            76..79 => Step::SetState(None, self.pick(&STATES[..10])),
            79 => Step::Mistype(trigger, self.pick(&MISTAKES)),
            80..91 => {
                let reach = if self.one_in(4) { self.paused_reach() } else { self.reach() };
                self.1.push(reach);
                Step::Pause(route, reach, self.wish(route))
            }
            91..102 => Step::Resume(route, self.resumed_reach()),
            102..106 => Step::FireTrigger(trigger),
            106..108 => Step::FireJob(job),
            108 => Step::InterruptTrigger(trigger),
            109 => Step::InterruptJob(job),
            110..112 => Step::InterruptRun(self.0.bool()),
            112..142 => Step::Clock(self.0.i64(1..=4)),
            142..144 => Step::Clock(self.pick(&[15, 65])),
            144..147 => Step::Clock(-self.0.i64(1..=12)),
            147..159 => Step::Work(self.0.usize(..2)),
            159..175 => Step::Rest,
            175..177 => Step::Restart(self.0.usize(..2)),
            177..186 => Step::Acquire,
            186..192 => Step::Fire,
            192 => Step::Release,
            193..196 => Step::Complete(self.0.bool()),
            196..200 => Step::Crash,
            200..210 => {
                let lift = Lift { force: self.0.bool(), skip_missed: self.0.bool() };
                Step::Lift(if self.0.bool() { self.reach() } else { self.resumed_reach() }, lift)
            }
            210..212 => Step::Lift(Reach::All, Lift::FORCED),
            212..215 => Step::SetEnd(self.paused_reach(), self.pick(&[None, Some(1), Some(6)])),
            215..218 => Step::Regroup(trigger),
            218 => Step::DeclareEmpty(self.0.usize(..2)),
            219..228 => {
                let (max_running, rate) =
                    (self.pick(&[None, Some(1), Some(2)]), self.pick(&[None, Some(1), Some(3)]));
                Step::SetLimits(route, self.0.usize(..QUEUES), Limits { max_running, rate })
            }
            228..231 => Step::RemoveLimits(route, self.0.usize(..QUEUES)),
            231..248 => {
                let (queue, due) =
                    (self.pick(&[None, None, Some(0), Some(1)]), self.pick(&[-1, 0, 0, 3]));
                let key = self.pick(&[None, Some("a"), Some("a"), Some("b")]);
                let replaces = key.is_some() && self.0.bool();
                Step::Enqueue(route, Request { job, queue, due, key, replaces })
            }
            248..251 => Step::Cancel(self.0.bool()),
            _ => Step::Outage(self.0.i64(1..=9)),
        }
    }

    fn reach(&mut self) -> Reach {
        match self.0.u32(..7) {
            0 | 1 => Reach::Trigger(self.0.usize(..TRIGGERS)),
            2 => Reach::Job(self.0.usize(..=ALARM)),
            3 => Reach::TriggerGroup(self.0.usize(..2)),
            4 => Reach::JobGroup(self.0.usize(..2)),
            5 => Reach::Queue(self.0.usize(..QUEUES)),
            _ => Reach::All,
        }
    }

    fn paused_reach(&mut self) -> Reach {
        self.1.last().copied().unwrap_or(Reach::All)
    }

    fn resumed_reach(&mut self) -> Reach {
        if self.1.is_empty() || self.one_in(4) {
            return self.reach();
        }
        self.1.remove(self.0.usize(..self.1.len()))
    }

    fn wish(&mut self, route: Route) -> Wish {
        let lasts = self.pick(&[None, None, None, Some(0), Some(1), Some(2), Some(4), Some(9)]);
        Wish {
            reason: self.pick(&[None, Some("unpaid"), Some("a bug")]),
            by: self.pick(&[None, Some("deploy"), Some("on-call")]),
            // SQL cannot read a manual clock, and so cannot know that an end has passed.
            lasts: lasts.filter(|&length| length > 0 || route == Route::Api),
        }
    }

    fn job_spec(&mut self, job: usize) -> JobSpec {
        use {Concurrency::*, WhenBusy::*};
        JobSpec {
            concurrency: self.pick(&[Allow, PerTrigger, PerTrigger, PerJob, PerJob]),
            when_busy: self.pick(&[Wait, Wait, Skip, Replace]),
            takes: self.pick(&[0, 0, 1, 3, 8]),
            fails: self.pick(&[0, 0, 1, 2]),
            retries: self.0.u32(..3),
            shards: self.pick(&[1, 1, 1, 2, 4]),
            recover: !self.one_in(5),
            times_out: self.one_in(6),
            on_success: job != CHAINED && self.one_in(4),
            on_failure: job != CHAINED && self.one_in(3),
            queue: self.0.usize(..QUEUES),
        }
    }

    fn times(&mut self) -> Times {
        use Times::*;
        self.pick(&[Once, Once, Every(2), Every(3), Every(7), Cron(5), Cron(10)])
    }

    fn policy(&mut self) -> MisfirePolicy {
        use MisfirePolicy::*;
        self.pick(&[FireOnce, FireOnce, Skip, FireAll])
    }

    fn draft(&mut self) -> Draft {
        Draft(self.0.usize(..JOBS), self.times(), self.policy(), self.pick(&[-5, 0, 0, 2]))
    }

    fn calendar(&mut self) -> Excluded {
        let from = self.0.i64(0..50);
        let seconds = Excluded::Seconds(from, from + 9);
        self.pick(&[seconds, seconds, seconds, seconds, Excluded::Bad, Excluded::Missing])
    }

    fn cell(&mut self) -> Cell {
        match self.0.u32(..20) {
            0..4 => Cell::Schedule(self.times()),
            4 => Cell::Schedule(Times::Bad),
            5..7 => Cell::Zone(self.pick(&[ZONES[0], ZONES[1], ZONES[1], "Mars/Olympus"])),
            7..9 => Cell::Start(self.0.i64(-6..4)),
            9..11 => Cell::End(self.pick(&[None, None, Some(-1), Some(4)])),
            11..13 => Cell::Repeats(self.pick(&[None, None, Some(0), Some(3)])),
            13..15 => Cell::UsesCalendar(self.0.bool()),
            15 => Cell::Policy(self.policy()),
            16..18 => Cell::Job(self.0.usize(..JOBS)),
            _ => Cell::BadData(self.one_in(4)),
        }
    }
}
