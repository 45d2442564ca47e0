//! Finds the trigger or job that a name on the command line stands for.
//!
//! Names and groups may both contain dots, so a text is tried as a whole name in every group and as
//! `group.name` at each dot. Exactly one reading must exist.

use quartzite::{Job, JobQuery, JobStore, Key, RunQuery, Trigger, TriggerInfo, TriggerQuery};

use crate::failure::{Failure, Result, refuse};

/// How many candidates a refusal lists.
const LISTED: usize = 10;

/// The arguments that pick one trigger or job.
#[derive(clap::Args)]
pub struct Selector {
    /// A trigger, as NAME or GROUP.NAME; if there is none, a job
    pub name: Option<String>,
    /// The group that the name is in
    #[arg(long, short, alias = "trigger-group")]
    pub group: Option<String>,
    /// A job, even if a trigger has the same name
    #[arg(long, short, alias = "job-name", conflicts_with = "name")]
    pub job: Option<String>,
}

pub enum Target {
    Trigger(TriggerInfo),
    Job(Job),
}

impl Selector {
    pub fn find(&self, store: &JobStore) -> Result<Target> {
        let group = self.group.as_deref();
        match (&self.name, &self.job) {
            (Some(name), _) => target(store, name, group),
            (None, Some(name)) => job(store, name, group).map(Target::Job),
            (None, None) => refuse!("give the NAME of a trigger, or --job"),
        }
    }
}

/// A trigger, or else a job.
pub fn target(store: &JobStore, text: &str, group: Option<&str>) -> Result<Target> {
    if let Some(info) = find_trigger(store, text, group)? {
        return Ok(Target::Trigger(info));
    }
    find_job(store, text, group)?.map(Target::Job).ok_or_else(|| no_trigger(store, text, group))
}

pub fn job(store: &JobStore, text: &str, group: Option<&str>) -> Result<Job> {
    find_job(store, text, group)?.ok_or_else(|| missing("job", text, group).into())
}

pub fn find_trigger(
    store: &JobStore,
    text: &str,
    group: Option<&str>,
) -> Result<Option<TriggerInfo>> {
    if let Some(group) = group {
        return Ok(store.trigger((group, text))?);
    }
    let mut found = store.triggers(&TriggerQuery::new().name(text.trim()).limit(LISTED + 1))?;
    for key in splits(text) {
        found.extend(store.trigger(key)?);
    }
    only("trigger", text, found, |info| &info.trigger.key)
}

pub fn find_job(store: &JobStore, text: &str, group: Option<&str>) -> Result<Option<Job>> {
    if let Some(group) = group {
        return Ok(store.job((group, text))?);
    }
    let mut found = store.jobs(&JobQuery::new().name(text.trim()).limit(LISTED + 1))?;
    for key in splits(text) {
        found.extend(store.job(key)?);
    }
    only("job", text, found, |job| &job.key)
}

/// Each way to read `text` as `group.name`.
pub fn splits(text: &str) -> impl Iterator<Item = Key> {
    let dots = text.match_indices('.').map(|(at, _)| (&text[..at], &text[at + 1..]));
    dots.filter(|(group, _)| !group.trim().is_empty()).map(Key::from)
}

/// `group.name`, also in the default group.
pub fn qualified(key: &Key) -> String {
    format!("{}.{}", key.group(), key.name())
}

fn only<T>(what: &str, text: &str, mut found: Vec<T>, key: fn(&T) -> &Key) -> Result<Option<T>> {
    if found.len() < 2 {
        return Ok(found.pop());
    }
    let listed: Vec<_> = found.iter().take(LISTED).map(|one| qualified(key(one))).collect();
    let more = if found.len() > LISTED { " and others" } else { "" };
    refuse!(
        "{what} {text} is ambiguous: it could be {}{more}; name the group too",
        listed.join(", ")
    )
}

/// Says that there is no such trigger, and suggests the name in lower case if that trigger exists.
/// A search for other near spellings would have to read every row.
pub fn no_trigger(store: &JobStore, text: &str, group: Option<&str>) -> Failure {
    let message = missing("trigger", text, group);
    match find_trigger(store, &text.to_lowercase(), None) {
        Ok(Some(info)) => format!("{message}; did you mean {}?", info.trigger.key).into(),
        _ => message.into(),
    }
}

pub fn missing(what: &str, text: &str, group: Option<&str>) -> String {
    match group {
        _ if text.trim().is_empty() => format!("the {what}'s name is empty"),
        Some(group) => format!("{what} {text} does not exist in group {group}"),
        None => format!("{what} {text} does not exist"),
    }
}

/// Whether a trigger and its job are as `add` makes them: one name, and no other trigger.
pub fn is_pair(store: &JobStore, trigger: &Trigger) -> quartzite::Result<bool> {
    Ok(trigger.job.name() == trigger.key.name()
        && store.triggers(&TriggerQuery::new().job(&trigger.job).limit(2))?.len() == 1)
}

/// A trigger's runs. Where one name stands for a job and its only trigger, these include the job's
/// chained runs, which have no trigger.
pub fn runs_of(store: &JobStore, trigger: &Trigger) -> quartzite::Result<RunQuery> {
    Ok(match is_pair(store, trigger)? {
        true => RunQuery::new().job(&trigger.job),
        false => RunQuery::new().trigger(&trigger.key),
    })
}
