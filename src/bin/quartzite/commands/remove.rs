//! `remove`

use quartzite::{Job, JobStore, Key, Outcome, RunQuery, TriggerQuery};
use serde_json::json;

use super::run::HANDLERS;
use crate::failure::{Result, refuse};
use crate::input::names::{self, Selector, Target};
use crate::output::Out;

#[derive(clap::Args)]
#[command(after_help = "\
Pending runs are cancelled, a run that is going finishes, and the history stays. A job is removed \
with all its triggers.

Examples:
  quartzite remove backup
  quartzite remove --job sync")]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Remove only the trigger
    #[arg(long, conflicts_with = "job")]
    keep_job: bool,
}

pub fn remove(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let trigger = match args.selector.find(store)? {
        Target::Trigger(info) => info.trigger,
        Target::Job(job) if args.keep_job => {
            return Err(names::missing("trigger", &job.key.to_string(), None).into());
        }
        Target::Job(job) => {
            let has_triggers =
                !store.triggers(&TriggerQuery::new().job(&job.key).limit(1))?.is_empty();
            if has_triggers && args.selector.job.is_none() {
                refuse!(
                    "{} is a job, not a trigger; to remove it with its triggers, use --job",
                    job.key
                );
            }
            let cancelled = remove_job(store, &job.key)?;
            let text = format!("Removed job {} and any triggers that it had.{cancelled}", job.key);
            return out.report(text, &json!({ "trigger": null, "job": job.key }));
        }
    };
    let with_job = !args.keep_job
        && names::is_pair(store, &trigger)?
        && store.job(&trigger.job)?.is_some_and(|job| !is_applications(&job));
    let (key, job) = (&trigger.key, &trigger.job);
    let text = if with_job {
        let cancelled = remove_job(store, job)?;
        format!("Removed trigger {key} and its job.{cancelled}")
    } else {
        store.remove_trigger(key)?;
        format!("Removed trigger {key}. Job {job} stays.")
    };
    out.report(text, &json!({ "trigger": key, "job": with_job.then_some(job) }))
}

/// Removes a job, and returns a sentence to add to the answer if it had pending runs.
fn remove_job(store: &JobStore, job: &Key) -> Result<&'static str> {
    let pending = store.runs(&RunQuery::new().job(job).outcome(Outcome::Pending).limit(1))?;
    store.remove_job(job)?;
    Ok(if pending.is_empty() { "" } else { " Its pending runs were cancelled." })
}

/// Whether a job seems to belong to an application, which may still schedule it. `Job::new` gives a
/// job the same name as its handler.
fn is_applications(job: &Job) -> bool {
    job.handler == job.key.name() && !HANDLERS.contains(&job.handler.as_str())
}
