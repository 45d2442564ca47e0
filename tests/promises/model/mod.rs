//! Random steps on real schedulers, each checked against a plain model of the promises.
//!
//! `QUARTZITE_MODEL_STEPS` sets how many steps are taken, and `QUARTZITE_MODEL_SEED` the first
//! seed. A seed fixes the steps, but not the races between threads.

mod check_pauses;
mod check_runs;
mod check_triggers;
mod expect;
mod pauses;
mod perform;
mod queues;
mod record;
mod sequences;
mod steps;
mod terms;
mod world;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use expect::Model;
use steps::{DRAIN, Step};
use world::World;

use crate::operator::Database;
use crate::setting;

/// A violation says what kind it is, and after a colon, the details.
type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($violation:tt)+) => {{
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($violation)+));
        }
    }};
}
use ensure;

const STEPS: u64 = 4000;
const STEPS_PER_SEED: usize = 200;
const SPARE_SEEDS: u64 = 200;

const SITUATIONS: [&str; 35] = [
    "an enqueue kept a run",
    "an enqueue replaced a run",
    "a limit held a pending run",
    "a queue's pause held a pending run",
    "a run succeeded",
    "a run failed",
    "a run timed out",
    "a run was lost",
    "a run was cancelled",
    "an interrupt cancelled a retry",
    "a shutdown interrupted a run",
    "a retry succeeded",
    "a recovery succeeded",
    "a later shard ran",
    "a chained job fired",
    "a pending run was skipped",
    "a misfire was caught up",
    "due times were dropped",
    "a trigger was blocked",
    "a pause held a due trigger",
    "a pause held a pending run",
    "a paused trigger was fired by hand",
    "a pause held a chained run by its trigger",
    "an alarm got through a pause",
    "a pause was entered again",
    "a resume left another pause in force",
    "a trigger was let through a standing pause",
    "a pause ended by itself",
    "a pause ended with no scheduler",
    "times that came during a pause were dropped",
    "a declaration kept a paused trigger",
    "a bad row went to ERROR",
    "a bad row stayed paused",
    "a firing stayed owed through an edit",
    "a finished trigger came back",
];

struct Violation {
    database: Database,
    /// The steps up to the one that showed it.
    steps: Vec<Step>,
    message: String,
}

impl Violation {
    fn kind(&self) -> Option<&str> {
        self.message.split(':').next()
    }

    /// Leaves out steps, in ever smaller stretches, for as long as the same thing goes wrong.
    fn shortened(mut self) -> Self {
        for stretch in [64, 32, 16, 8, 4, 2, 1, 1] {
            let mut end = self.steps.len() - 1;
            while end > 0 {
                let start = end.saturating_sub(stretch);
                if let Err(shorter) =
                    play(self.database, &[&self.steps[..start], &self.steps[end..]].concat())
                    && shorter.kind() == self.kind()
                {
                    self = shorter;
                }
                end = start.min(self.steps.len() - 1);
            }
        }
        self
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.message)?;
        self.steps.iter().try_for_each(|step| writeln!(f, "    {step:?},"))
    }
}

/// Takes the steps on a new database, and returns the situations that they met.
fn play(database: Database, steps: &[Step]) -> Result<BTreeSet<&'static str>, Violation> {
    let mut world = World::new(database);
    let mut model = Model::new(world.sql.role());
    for (count, &step) in steps.iter().enumerate() {
        let checked = catch_unwind(AssertUnwindSafe(|| {
            let (were_paused, reply) = (model.paused_triggers(), world.perform(step));
            model.apply(step, &reply)?;
            model.check_runs(&world, step)?;
            model.check_triggers(&world, step)?;
            model.check_answer(&world, step, &reply, &were_paused)?;
            model.check_record(&world)
        }));
        if let Err(message) = checked.unwrap_or_else(|_| Err("a panic: see above".into())) {
            return Err(Violation { database, steps: steps[..=count].to_vec(), message });
        }
    }
    Ok(model.met)
}

#[test]
fn no_sequence_of_steps_breaks_a_promise() {
    explore(Database::Sqlite, STEPS);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn no_sequence_of_steps_breaks_a_promise_on_postgres() {
    explore(Database::Postgres, STEPS / 4);
}

fn explore(database: Database, usual_count: u64) {
    let count = setting("QUARTZITE_MODEL_STEPS").unwrap_or(usual_count);
    let first = setting("QUARTZITE_MODEL_SEED").unwrap_or(0);
    let mut met = BTreeSet::new();
    let end = first + count.div_ceil(STEPS_PER_SEED as u64);
    for seed in first.. {
        // Races decide some situations, so it goes on until it has met them all. A run that is
        // shorter than `STEPS` cannot be expected to.
        let missed: Vec<_> = SITUATIONS.iter().filter(|&one| !met.contains(one)).collect();
        if seed >= end && (missed.is_empty() || count < STEPS) {
            break;
        }
        assert!(seed < end + SPARE_SEEDS, "the steps never led to these: {missed:?}");
        let steps = [steps::generate(seed, STEPS_PER_SEED).as_slice(), &DRAIN].concat();
        match play(database, &steps) {
            Ok(situations) => met.extend(situations),
            Err(violation) => {
                println!("seed {seed}: {violation}");
                panic!("seed {seed}, shortened: {}", violation.shortened());
            }
        }
    }
}
