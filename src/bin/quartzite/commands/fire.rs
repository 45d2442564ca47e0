//! `fire` and `interrupt`

use quartzite::{JobStore, RunId};
use serde_json::json;
use serde_json::value::RawValue;

use super::firings;
use crate::failure::{Result, refuse};
use crate::input::names::{self, Selector, Target};
use crate::input::options::{exact_json, trimmed};
use crate::output::Out;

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
            firings::check_data(&job, data)?;
            (store.fire_job_with(&job.key, data)?, job.key.clone(), job.key)
        }
    };
    if !args.wait {
        out.report(
            format_args!("Fired {key} as firing {firing}."),
            &json!({ "firing_id": firing }),
        )?;
        return firings::warn_if_unattended(store, firing, out);
    }
    firings::wait(store, firing, &key, &job, out)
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
