//! What `fire` and `enqueue` share: checking a firing's data, and following it once it is stored.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use quartzite::command::CommandHandler;
use quartzite::{FiringId, Job, JobStore, Key, Obstacle, Outcome, RunId, RunInfo, RunQuery, Work};
use serde_json::json;
use serde_json::value::RawValue;

use crate::failure::{Result, refuse};
use crate::output::{Out, outcome_style, waiting};

const POLL: Duration = Duration::from_millis(50);
/// How long `--wait` gives a firing to start, before it says why it has not.
const STARTING: Duration = Duration::from_secs(2);

/// Waits for a firing to end and prints its output, under the name `key`. Fails unless it succeeds.
pub fn wait(store: &JobStore, firing: FiringId, key: &Key, job: &Key, out: &mut Out) -> Result {
    let runs = await_end(store, firing, job, out)?;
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
        if runs.is_empty() {
            refuse!(
                "firing {firing} has been pruned from the history, so its outcome is not known"
            );
        }
        let is_live = |run: &&RunInfo| matches!(run.outcome, Outcome::Pending | Outcome::Running);
        let mut live = runs.iter().filter(is_live);
        let Some(one) = live.clone().next() else { return Ok(runs) };
        // A pending run that has an error has snoozed.
        let was_tried = |run: &RunInfo| run.attempt > 1 || run.error.is_some();
        if live.all(|run| run.outcome == Outcome::Pending && was_tried(run))
            && matches!(obstacle(store, one.run_id)?, Some(Obstacle::Paused { .. }))
        {
            let error =
                runs.iter().find_map(|run| run.error.as_deref()).unwrap_or("it was cut off");
            refuse!(
                "{job} has not succeeded: {error}; a pause holds its next attempt until a resume"
            );
        }
        if warning.take_if(|time| *time <= Instant::now()).is_some()
            && let Some(obstacle) = obstacle(store, one.run_id)?
        {
            explain(&obstacle, out)?;
        }
        std::thread::sleep(POLL);
    }
}

/// Speaks only of what will not pass unless somebody acts.
pub fn warn_if_unattended(store: &JobStore, firing: FiringId, out: &mut Out) -> Result {
    // A firing has the id of its first run.
    match obstacle(store, RunId(firing.0))? {
        Some(
            found @ (Obstacle::NoInstance { .. }
            | Obstacle::Paused { .. }
            | Obstacle::Faulty { .. }),
        ) => explain(&found, out),
        _ => Ok(()),
    }
}

fn obstacle(store: &JobStore, run: RunId) -> Result<Option<Obstacle>> {
    waiting::obstacle(store, &Work::Run(run))
}

fn explain(obstacle: &Obstacle, out: &mut Out) -> Result {
    match obstacle {
        Obstacle::NoInstance { handler, queue: None } => out
            .note(format_args!("It will start when a scheduler with the handler {handler} runs.")),
        _ => out.note(format_args!("It waits: {obstacle}.")),
    }
}

/// Data that is not an object would replace the job's, which is where its program is kept.
/// `null` overrides nothing.
pub fn check_data(job: &Job, data: &RawValue) -> Result {
    let text = data.get().trim();
    if job.handler == CommandHandler::NAME && !text.starts_with('{') && text != "null" {
        refuse!(
            "job {} runs a program, so --data must be a JSON object, such as {{\"to\": \"ann\"}}",
            job.key
        );
    }
    Ok(())
}
