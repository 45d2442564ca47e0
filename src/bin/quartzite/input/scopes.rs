//! The arguments that name what is paused or resumed.

use clap::ArgGroup;
use quartzite::{JobStore, Key, Scope};

use super::names;
use super::queues::queue_name;
use crate::failure::{Result, refuse};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("scope").required(true).multiple(true))]
pub struct ScopeOptions {
    /// A trigger, as NAME or GROUP.NAME
    #[arg(group = "scope")]
    name: Option<String>,
    /// This group of triggers; with a NAME or --job, the group that it is in
    #[arg(long, short, alias = "trigger-group", group = "scope")]
    group: Option<String>,
    /// This job: its triggers, and its runs that have none
    #[arg(long, short, alias = "job-name", group = "scope", conflicts_with = "name")]
    job: Option<String>,
    /// This group of jobs; with --job, the group that it is in
    #[arg(long, value_name = "GROUP", group = "scope", conflicts_with_all = ["name", "group"])]
    job_group: Option<String>,
    /// This queue: its triggers, and its enqueued runs
    #[arg(long, value_name = "NAME", value_parser = queue_name, group = "scope", conflicts_with_all = ["name", "group", "job", "job_group", "all"])]
    queue: Option<String>,
    /// Everything
    #[arg(long, short, group = "scope", conflicts_with_all = ["name", "group", "job", "job_group"])]
    all: bool,
}

impl ScopeOptions {
    /// A NAME is always the trigger, even if its job has the same name. So it is the pause that
    /// `add --paused`, the page and the `trigger_state` cell make, and it goes with a `remove`.
    pub fn find(&self, store: &JobStore) -> Result<Scope> {
        let group = self.group.as_deref().or(self.job_group.as_deref());
        if let Some(name) = &self.name {
            if let Some(info) = names::find_trigger(store, name, group)? {
                return Ok(Scope::Trigger(info.trigger.key));
            }
            if let Some(job) = names::find_job(store, name, group)? {
                refuse!("{} is a job, not a trigger; for all its triggers, use --job", job.key);
            }
            return Err(names::no_trigger(store, name, group));
        }
        if let Some(name) = &self.job {
            return job(store, name, group);
        }
        let scope = match (&self.queue, group.map(str::trim)) {
            (Some(queue), _) => Scope::queue(queue),
            (None, Some(group)) if self.job_group.is_some() => Scope::job_group(group),
            (None, Some(group)) => Scope::trigger_group(group),
            (None, None) => return Ok(Scope::All),
        };
        // The store would pause a mistyped group or queue without complaint, and the real one would
        // fire on.
        if !store.has_scope(&scope)? {
            refuse!("{scope} does not exist");
        }
        Ok(scope)
    }
}

/// A job that exists, or one whose pause has outlasted it.
fn job(store: &JobStore, text: &str, group: Option<&str>) -> Result<Scope> {
    if let Some(job) = names::find_job(store, text, group)? {
        return Ok(Scope::Job(job.key));
    }
    let standing = store.pauses()?;
    let paused = readings(text, group).map(Scope::Job).find(|scope| standing.contains(scope));
    paused.ok_or_else(|| names::missing("job", text, group).into())
}

/// The keys that a text could stand for, when there is no row to look it up by.
pub fn readings(text: &str, group: Option<&str>) -> impl Iterator<Item = Key> {
    let whole = Key::new(group.unwrap_or_default(), text);
    [whole].into_iter().chain(names::splits(text).filter(move |_| group.is_none()))
}
