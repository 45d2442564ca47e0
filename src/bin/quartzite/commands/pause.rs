//! `pause` and `resume`

use clap::ArgGroup;
use quartzite::{JobStore, Scope};
use serde::Serialize;

use crate::failure::{Result, refuse};
use crate::input::names;
use crate::output::{Out, words};

#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("scope").required(true).multiple(true),
    after_help = "\
A pause of a group, or of all, also catches triggers that are added later.

Examples:
  quartzite pause billing.nightly
  quartzite pause --group billing
  quartzite resume --all"
)]
pub struct Args {
    /// A trigger, as NAME or GROUP.NAME
    #[arg(group = "scope")]
    name: Option<String>,
    /// Every trigger in this group; with a NAME or --job, the group that it is in
    #[arg(long, short, alias = "trigger-group", group = "scope")]
    group: Option<String>,
    /// Every trigger of this job
    #[arg(long, short, alias = "job-name", group = "scope", conflicts_with = "name")]
    job: Option<String>,
    /// Every trigger of the jobs in this group; with --job, the group that it is in
    #[arg(long, value_name = "GROUP", group = "scope", conflicts_with_all = ["name", "group"])]
    job_group: Option<String>,
    /// Every trigger
    #[arg(long, short, group = "scope", conflicts_with_all = ["name", "group", "job", "job_group"])]
    all: bool,
}

#[derive(Serialize)]
struct Changed<'a> {
    changed: usize,
    #[serde(flatten)]
    scope: &'a Scope,
}

pub fn pause(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let scope = args.scope(store)?;
    let changed = store.pause(scope.clone())?;
    let remark = match scope {
        Scope::Trigger(_) if changed == 0 => " It was paused already.",
        Scope::Trigger(_) | Scope::Job(_) => "",
        _ => " Triggers that are added later start paused.",
    };
    report("Paused", &Changed { changed, scope: &scope }, remark, out)
}

pub fn resume(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let scope = args.scope(store)?;
    let changed = store.resume(scope.clone())?;
    let was_free = changed == 0 && matches!(scope, Scope::Trigger(_));
    let remark = if was_free { " It was not paused." } else { "" };
    report("Resumed", &Changed { changed, scope: &scope }, remark, out)
}

fn report(verb: &str, result: &Changed<'_>, remark: &str, out: &mut Out) -> Result {
    let which = match result.scope {
        Scope::Trigger(key) => format!(" ({key})"),
        Scope::All => String::new(),
        scope => format!(" of {scope}"),
    };
    let triggers = words::count(result.changed, "trigger");
    out.report(format_args!("{verb} {triggers}{which}.{remark}"), result)
}

impl Args {
    fn scope(&self, store: &JobStore) -> Result<Scope> {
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
            return Ok(Scope::Job(names::job(store, name, group)?.key));
        }
        let Some(group) = group.map(str::trim) else { return Ok(Scope::All) };
        let scope = match self.job_group {
            Some(_) => Scope::job_group(group),
            None => Scope::trigger_group(group),
        };
        // The store would pause a mistyped group without complaint, and the real one would fire on.
        if !store.has_scope(&scope)? {
            refuse!("{scope} does not exist");
        }
        Ok(scope)
    }
}
