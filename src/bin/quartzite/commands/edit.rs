//! `edit`

use quartzite::{JobStore, Key, Queue, TriggerQuery};

use super::show;
use crate::failure::{Result, refuse};
use crate::input::names::{self, Target};
use crate::input::options::{JobOptions, TriggerOptions};
use crate::input::programs;
use crate::input::queues::{QueueOptions, Reach, remark_if_new};
use crate::output::Out;

#[derive(clap::Args)]
#[command(after_help = "\
The defaults are those of `add`: here, what is not given stays as it is, and so does a pause. Times \
are read in the trigger's zone. The value `none` takes away an end, a timeout and the like.

Examples:
  quartzite edit backup --schedule '0 3 * * *' --timeout none
  quartzite edit backup -- ./backup.sh --full
  quartzite edit --job sync --max-retries 5")]
pub struct Args {
    /// A trigger, as NAME or GROUP.NAME; if there is none, a job
    name: Option<String>,
    /// The group that the name is in
    #[arg(long, short, alias = "trigger-group")]
    group: Option<String>,
    /// The job to edit; with a NAME, the job that this trigger is to fire from now on
    #[arg(long, short, alias = "job-name")]
    job: Option<String>,
    #[command(flatten)]
    trigger_options: TriggerOptions,
    #[command(flatten)]
    job_options: JobOptions,
    #[command(flatten)]
    queue_options: QueueOptions,
}

pub fn edit(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let group = args.group.as_deref();
    let (target, new_job) = match (&args.name, &args.job) {
        (Some(name), job) => {
            let job = job.as_ref().map(|job| names::job(store, job, None)).transpose()?;
            (names::target(store, name, group)?, job.map(|job| job.key))
        }
        (None, Some(job)) => (Target::Job(names::job(store, job, group)?), None),
        (None, None) => refuse!("give the NAME of a trigger, or --job"),
    };
    let edits_trigger = !args.trigger_options.is_empty() || new_job.is_some();
    let reach = match &target {
        Target::Trigger(info) if new_job.is_some() || !names::is_pair(store, &info.trigger)? => {
            Reach::Trigger
        }
        _ => Reach::Job,
    };
    let (trigger, job) = match target {
        Target::Trigger(info) => {
            (Some(info.trigger.key), new_job.clone().unwrap_or(info.trigger.job))
        }
        Target::Job(job) if edits_trigger => {
            refuse!("{} is a job; trigger options need the name of a trigger", job.key)
        }
        Target::Job(job) => (None, job.key),
    };
    let places = !args.queue_options.is_empty();
    let edits_trigger = edits_trigger || (places && trigger.is_some());
    let edits_job = !args.job_options.is_empty() || (places && reach == Reach::Job);
    if !edits_trigger && !edits_job {
        refuse!("there is nothing to change; `quartzite edit --help` lists the options");
    }

    let remark = remark_if_new(store, args.queue_options.queue())?;
    let (chains, now) = (args.job_options.chains(store)?, store.now());
    // The options are applied to the rows inside the transaction, so that a concurrent edit is not
    // undone. The closure that edits a row cannot return an error, so a refusal is saved here, and
    // a placeholder error rolls the transaction back.
    let mut refusal = None;
    let stored = store.transaction(|changes| {
        if edits_job {
            changes.edit_job(&job, |job| {
                if reach == Reach::Job {
                    args.queue_options.apply_to_job(job);
                }
                refusal = args.job_options.apply(job, &chains).err();
            })?;
        }
        if let Some(key) = trigger.as_ref().filter(|_| edits_trigger && refusal.is_none()) {
            changes.edit_trigger(key, |trigger| {
                if let Some(job) = &new_job {
                    trigger.job = job.clone();
                }
                args.queue_options.apply_to_trigger(trigger, reach);
                refusal = args.trigger_options.apply(trigger, now).err();
            })?;
        }
        match refusal {
            Some(_) => Err(quartzite::Error::System("the edit was refused".into())),
            None => Ok(()),
        }
    });
    refusal.map_or(Ok(()), Err)?;
    stored?;
    show::confirm("Changed", store, trigger.as_ref(), &job, out)?;
    let unreached = unreached(&args.queue_options, reach, trigger.as_ref(), &job, store)?;
    remark.into_iter().chain(unreached).try_for_each(|remark| out.note(remark))?;
    if !args.job_options.affects_program() {
        return Ok(());
    }
    programs::missing(store, trigger.as_ref(), &job)?.map_or(Ok(()), |warning| out.note(warning))
}

/// Says which of the job's runs a new queue or priority does not apply to, if that could surprise.
fn unreached(
    options: &QueueOptions,
    reach: Reach,
    trigger: Option<&Key>,
    job: &Key,
    store: &JobStore,
) -> Result<Option<String>> {
    if let Some(given) = options.queue().filter(|_| reach == Reach::Trigger) {
        let queue = store.job(job)?.and_then(|job| job.queue).unwrap_or(Queue::DEFAULT.into());
        return Ok((queue != given).then(|| {
            format!("Only this trigger has moved. The queue of job {job} is still {queue}; `edit --job` changes that.")
        }));
    }
    let misses_triggers = trigger.is_none()
        && options.priority.is_some()
        && !store.triggers(&TriggerQuery::new().job(job).limit(1))?.is_empty();
    Ok(misses_triggers.then(|| {
        "That is the priority of its runs that have no trigger. Its triggers keep their own.".into()
    }))
}
