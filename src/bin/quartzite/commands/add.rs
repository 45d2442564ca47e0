//! `add`

use quartzite::command::CommandHandler;
use quartzite::{IfExists, Job, JobStore, Key, Trigger};
use serde_json::json;

use super::show;
use crate::database::{Database, Origin, creation_notice};
use crate::failure::{Result, refuse};
use crate::input::options::{JobOptions, OrNone, TriggerOptions};
use crate::input::queues::{QueueOptions, Reach, remark_if_new};
use crate::input::zones::zone_or_local;
use crate::input::{names, programs};
use crate::output::Out;

#[derive(clap::Args)]
#[command(after_help = "\
A TIME is like 2027-03-01T09:00:00Z, '2027-03-01 09:00', 2027-03-01 or +10m. One such as +10m \
or now is a new time whenever it is given, so with --replace it sets the trigger again.

Examples:
  quartzite add backup --schedule '30 2 * * *' --timeout 1h -- ./backup.sh
  quartzite add tidy --schedule 'every 15m' -- sh -c 'rm -f /var/tmp/app/*.part'
  quartzite add reminder --at +20m -- notify-send Tea
  quartzite add acme --schedule @hourly --job sync --trigger-data '{\"id\": 17}'")]
pub struct Args {
    /// The name of the job and of its trigger
    name: String,
    /// The group to put them in [default: DEFAULT]
    #[arg(long, short, alias = "trigger-group")]
    group: Option<String>,
    /// Add only a trigger, for this job that exists
    #[arg(long, short, alias = "job-name")]
    job: Option<String>,
    /// The job's group, if it is not the trigger's
    #[arg(long, value_name = "GROUP")]
    job_group: Option<String>,
    /// Add only a job, to chain to or to fire by hand
    #[arg(long, conflicts_with_all = ["job", "paused"])]
    no_schedule: bool,
    /// Start paused
    #[arg(long)]
    paused: bool,
    /// Replace a job and trigger of this name. The same definition again changes nothing. A pause
    /// stays, and so do the zone and the working folder unless they are given
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    trigger_options: TriggerOptions,
    #[command(flatten)]
    job_options: JobOptions,
    #[command(flatten)]
    queue_options: QueueOptions,
}

/// A job, and a trigger with whether it is paused, where they exist.
type Stored = (Option<Job>, Option<(Trigger, bool)>);

pub fn add(args: &Args, database: &Database, out: &mut Out) -> Result {
    args.check()?;
    let (store, origin) = if args.refers_to_rows() {
        (database.open()?, Origin::Found)
    } else if let Some(Ok(store)) = args.replace.then(|| database.open()) {
        (store, Origin::Found)
    } else {
        // Try the command on a store in memory first, so that a mistake does not leave a new, empty
        // file behind.
        args.store_in(&JobStore::in_memory()?)?;
        database.create(JobStore::options())?
    };
    if origin == Origin::Created {
        out.note(creation_notice(&store))?;
    }
    let remark = remark_if_new(&store, args.queue_options.queue())?;
    let (job, verb) = args.store_in(&store)?;
    let trigger = (!args.no_schedule).then(|| args.key());
    show::confirm(verb, &store, trigger.as_ref(), &job, out)?;
    remark.into_iter().try_for_each(|remark| out.note(remark))?;
    programs::missing(&store, trigger.as_ref(), &job)?.map_or(Ok(()), |warning| out.note(warning))
}

impl Args {
    fn key(&self) -> Key {
        Key::new(self.group.as_deref().unwrap_or_default(), &self.name)
    }

    fn check(&self) -> Result {
        let (trigger, job) = (&self.trigger_options, &self.job_options);
        if self.name.trim().is_empty() {
            refuse!("the name is empty");
        } else if self.no_schedule && !trigger.is_empty() {
            refuse!("--no-schedule adds no trigger, so it takes no trigger options");
        } else if !self.no_schedule && trigger.schedule.is_none() && trigger.at.is_none() {
            refuse!("say when it fires with --schedule, such as --schedule '30 2 * * *'");
        } else if self.job.is_some() && !job.is_empty() {
            refuse!(
                "--job adds only a trigger, so it takes no program or job options; for data, use --trigger-data"
            );
        } else if self.job.is_none() && job.handler.is_none() && job.argv.is_empty() {
            refuse!("say what to run after --, such as -- ./backup.sh");
        }
        Ok(())
    }

    /// Whether it names a job or a calendar, which a new store could not have.
    fn refers_to_rows(&self) -> bool {
        self.job.is_some()
            || self.job_options.has_chains()
            || matches!(self.trigger_options.calendar, Some(OrNone(Some(_))))
    }

    /// Stores everything or nothing, and returns the job's key and a word for what has happened.
    fn store_in(&self, store: &JobStore) -> Result<(Key, &'static str)> {
        // Commands print and accept GROUP.NAME. A new trigger named `a.b` could not be told from an
        // existing trigger `b` in group `a`, so it is refused.
        for key in names::splits(&self.name).filter(|_| self.group.is_none()) {
            if store.trigger(&key)?.is_some() {
                refuse!(
                    "trigger {key} exists; to replace it, add {} --group {} --replace",
                    key.name(),
                    key.group()
                );
            }
        }
        let (job_key, job) = match &self.job {
            Some(name) => (names::job(store, name, self.job_group.as_deref())?.key, None),
            None => {
                let key =
                    self.job_group.as_ref().map_or(self.key(), |group| Key::new(group, &self.name));
                let mut job = Job::new(&key).handler(CommandHandler::NAME);
                job.data = self.kept_folder(store, &key)?;
                self.job_options.apply(&mut job, &self.job_options.chains(store)?)?;
                self.queue_options.apply_to_job(&mut job);
                (key, Some(job))
            }
        };
        let trigger = (!self.no_schedule).then(|| self.trigger(store, &job_key)).transpose()?;
        let if_exists = if self.replace { IfExists::Replace } else { IfExists::Fail };
        let before = self.stored(store, &job_key)?;
        // A job that was there before has been made for some other purpose.
        let is_new_job = store.job(&job_key)?.is_none();
        let is_one_shot =
            trigger.as_ref().is_some_and(|trigger| trigger.schedule.eq_ignore_ascii_case("once"));
        store.transaction(|changes| {
            if let Some(job) = &job {
                changes.store_job(job.clone(), if_exists)?;
                if !is_one_shot {
                    changes.make_job_durable(&job.key)?;
                } else if is_new_job {
                    changes.make_job_temporary(&job.key)?;
                }
            }
            if let Some(trigger) = &trigger {
                changes.store_trigger(trigger.clone(), if_exists)?;
                if self.paused {
                    changes.pause_trigger(&trigger.key)?;
                }
            }
            Ok(())
        })?;
        let is_new = if self.no_schedule { before.0.is_none() } else { before.1.is_none() };
        let verb = match self.stored(store, &job_key)? {
            _ if is_new => "Added",
            after if after == before => "Unchanged",
            _ => "Replaced",
        };
        Ok((job_key, verb))
    }

    fn stored(&self, store: &JobStore, job: &Key) -> Result<Stored> {
        let trigger = store.trigger(self.key())?.map(|info| (info.trigger, info.state.is_paused()));
        Ok((store.job(job)?, trigger))
    }

    /// Data that holds only the working folder of the program that is being replaced. Where the
    /// command is typed is no part of a definition, so it must not move the program.
    fn kept_folder(&self, store: &JobStore, job: &Key) -> Result<Option<String>> {
        if self.job_options.handler.as_ref().is_some_and(|name| name != CommandHandler::NAME) {
            return Ok(None);
        }
        let program = store.job(job)?.as_ref().and_then(show::program);
        Ok(program.map(|program| match program.cwd {
            Some(folder) => json!({ "argv": [], "cwd": folder }).to_string(),
            None => json!({ "argv": [] }).to_string(),
        }))
    }

    fn trigger(&self, store: &JobStore, job: &Key) -> Result<Trigger> {
        let kept = store.trigger(self.key())?.and_then(|old| old.trigger.zone().ok());
        let zone = zone_or_local(self.trigger_options.zone().or(kept.as_ref()))?;
        let mut trigger = Trigger::new(self.key(), "once")?.job(job).time_zone(zone)?;
        self.trigger_options.apply(&mut trigger, store.now())?;
        let reach = if self.job.is_some() { Reach::Trigger } else { Reach::Job };
        self.queue_options.apply_to_trigger(&mut trigger, reach);
        Ok(trigger)
    }
}
