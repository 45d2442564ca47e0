//! `fire` and `interrupt`

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quartzite::human::with_wider_scopes;
use quartzite::{FiringId, JobStore, Key, Outcome, RunId, RunInfo, RunQuery, Scope, TriggerStatus};
use serde_json::json;
use serde_json::value::RawValue;

use crate::failure::{Result, refuse};
use crate::input::names::{self, Selector, Target};
use crate::input::options::trimmed;
use crate::output::{Out, outcome_style};

const POLL: Duration = Duration::from_millis(50);
/// How long `--wait` gives a scheduler that is just starting, before it says that there is none.
const STARTING: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
#[command(after_help = "\
A running scheduler does the work. A pause stays. The job's concurrency rule applies, but \
only per_job limits a firing by --job, which has no trigger.

Examples:
  quartzite fire backup --wait
  quartzite fire --job sync --data '{\"customer\": 17}'")]
pub struct FireArgs {
    #[command(flatten)]
    selector: Selector,
    /// JSON whose keys override those of the job's data, for this firing
    #[arg(long, alias = "job-data", value_name = "JSON", value_parser = exact_json)]
    data: Option<Box<RawValue>>,
    /// Wait for the firing to end, print its output, and fail unless it has succeeded
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
A program gets SIGTERM, and then SIGKILL. Retries and shards that are waiting are cancelled. The \
trigger goes on firing.

Examples:
  quartzite interrupt backup
  quartzite interrupt --run 1207")]
pub struct InterruptArgs {
    #[command(flatten)]
    selector: Selector,
    /// One run; if it has not started, it is cancelled
    #[arg(long, alias = "run-id", value_name = "ID", value_parser = trimmed::<i64>, conflicts_with_all = ["name", "job", "group"])]
    run: Option<i64>,
}

/// Keeps JSON as it was typed, so that no number is rounded.
fn exact_json(text: &str) -> serde_json::Result<Box<RawValue>> {
    serde_json::from_str(text)
}

pub fn fire(args: &FireArgs, store: &JobStore, out: &mut Out) -> Result {
    let (firing, key, job) = match (args.selector.find(store)?, &args.data) {
        (Target::Trigger(info), None) => {
            (store.fire_trigger(&info.trigger.key)?, info.trigger.key, info.trigger.job)
        }
        (Target::Trigger(info), Some(_)) => {
            let job = names::qualified(&info.trigger.job);
            refuse!("--data goes with a job, not a trigger; use --job {}", shell_words::quote(&job))
        }
        (Target::Job(job), None) => (store.fire_job(&job.key)?, job.key.clone(), job.key),
        (Target::Job(job), Some(data)) => {
            (store.fire_job_with(&job.key, data)?, job.key.clone(), job.key)
        }
    };
    if !args.wait {
        out.report(
            format_args!("Fired {key} as firing {firing}."),
            &json!({ "firing_id": firing }),
        )?;
        return warn_if_unattended(store, &job, out);
    }
    let runs = await_end(store, firing, &job, out)?;
    // Runs come newest first, so this keeps each shard's last attempt.
    let last: BTreeMap<u32, &RunInfo> = runs.iter().rev().map(|run| (run.shard, run)).collect();
    let printed = match out.is_json() {
        true => out.json(&json!({ "firing_id": firing, "runs": runs })),
        false => last.values().try_for_each(|run| {
            out.styled(
                outcome_style(run.outcome),
                format_args!("{key}: run {} {}", run.run_id, run.outcome),
            )?;
            out.block(run.output.as_deref().unwrap_or_default())
        }),
    };
    if let Some(run) = last.values().find(|run| run.outcome != Outcome::Succeeded) {
        refuse!("{key} did not succeed: {}", run.error.as_deref().unwrap_or(run.outcome.as_str()));
    }
    printed
}

fn await_end(store: &JobStore, firing: FiringId, job: &Key, out: &mut Out) -> Result<Vec<RunInfo>> {
    let mut warning = Some(Instant::now() + STARTING);
    loop {
        let runs = store.runs(&RunQuery::new().firing(firing).limit(usize::MAX))?;
        let is_live = |run: &&RunInfo| matches!(run.outcome, Outcome::Pending | Outcome::Running);
        let mut live = runs.iter().filter(is_live);
        let Some(one) = live.clone().next() else { return Ok(runs) };
        // A pending run that has an error has snoozed.
        let was_tried = |run: &RunInfo| run.attempt > 1 || run.error.is_some();
        if live.all(|run| run.outcome == Outcome::Pending && was_tried(run))
            && is_paused(store, one)?
        {
            let error =
                runs.iter().find_map(|run| run.error.as_deref()).unwrap_or("it was cut off");
            refuse!(
                "{job} has not succeeded: {error}; a pause holds its next attempt until a resume"
            );
        }
        if warning.take_if(|time| *time <= Instant::now()).is_some() {
            warn_if_unattended(store, job, out)?;
        }
        std::thread::sleep(POLL);
    }
}

/// Whether a pause covers a run's trigger or, if it has none, its job.
fn is_paused(store: &JobStore, run: &RunInfo) -> Result<bool> {
    Ok(match &run.trigger {
        Some(key) => store.trigger_status(key)? == TriggerStatus::Paused,
        None => {
            let covering = with_wider_scopes(Scope::Job(run.job.clone()));
            store.pauses()?.iter().any(|scope| covering.contains(scope))
        }
    })
}

fn warn_if_unattended(store: &JobStore, job: &Key, out: &mut Out) -> Result {
    let Some(job) = store.job(job)? else { return Ok(()) };
    if store.instances()?.iter().any(|instance| instance.handlers.contains(&job.handler)) {
        return Ok(());
    }
    out.note(format_args!("It will start when a scheduler with the handler {} runs.", job.handler))
}

pub fn interrupt(args: &InterruptArgs, store: &JobStore, out: &mut Out) -> Result {
    let stopped = match args.run {
        Some(id) => store.interrupt_run(RunId(id))?,
        None => match args.selector.find(store)? {
            Target::Trigger(info) if names::is_pair(store, &info.trigger)? => {
                store.interrupt_job(info.trigger.job)?
            }
            Target::Trigger(info) => store.interrupt_trigger(info.trigger.key)?,
            Target::Job(job) => store.interrupt_job(job.key)?,
        },
    };
    out.report(stopped, &json!(stopped))
}
