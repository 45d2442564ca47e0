//! `list`

use quartzite::{Job, JobQuery, JobStore, Key, TriggerInfo, TriggerQuery, TriggerState};

use super::show;
use crate::failure::Result;
use crate::input::names;
use crate::input::options::trimmed;
use crate::output::table::{self, Cell, Column, Fit, Limit, Listed, Table};
use crate::output::{BAD, HELD, Out, pauses, state_style, words};

const TRIGGER_COLUMNS: &[Column] = &[
    ("TRIGGER", Fit::Cut),
    ("STATE", Fit::Keep),
    ("NEXT", Fit::Keep),
    ("LAST", Fit::Drop),
    ("SCHEDULE", Fit::Cut),
    ("ZONE", Fit::Drop),
    ("JOB", Fit::Drop),
    ("QUEUE", Fit::Drop),
    ("ERROR", Fit::Drop),
    ("PAUSED", Fit::Cut),
];
const JOB_COLUMNS: &[Column] = &[
    ("JOB", Fit::Cut),
    ("HANDLER", Fit::Keep),
    ("QUEUE", Fit::Drop),
    ("RUNS", Fit::Cut),
    ("DESCRIPTION", Fit::Cut),
];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quartzite list --state paused
  quartzite list --group billing --search acme
  quartzite list --all --json")]
pub struct Args {
    /// Only those in this group
    #[arg(long, short, alias = "trigger-group")]
    group: Option<String>,
    /// Only those in this state: waiting, paused, blocked, error or complete
    #[arg(long, alias = "trigger-state")]
    state: Option<TriggerState>,
    /// Only those that fire this job
    #[arg(long, short, alias = "job-name")]
    job: Option<String>,
    /// Only those whose job is in this group
    #[arg(long, value_name = "GROUP")]
    job_group: Option<String>,
    /// Only those whose name or group contains this text
    #[arg(long, aliases = ["filter", "name"], value_name = "TEXT")]
    search: Option<String>,
    /// List jobs in place of triggers
    #[arg(long, conflicts_with_all = ["state", "job", "job_group", "search"])]
    jobs: bool,
    /// Start after this one, the last of the page before
    #[arg(long, value_name = "GROUP.NAME")]
    after: Option<String>,
    /// How many to list
    #[arg(long, short = 'n', alias = "count", value_name = "N", default_value = "100", value_parser = trimmed::<usize>)]
    limit: usize,
    /// List them all
    #[arg(long, short, conflicts_with = "limit")]
    all: bool,
}

pub fn list(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let limit = if args.all { Limit::All } else { Limit::from_option(args.limit) };
    let (noun, listed) = match args.jobs {
        true => ("jobs", list_jobs(args, limit, store, out)?),
        false => ("triggers", list_triggers(args, limit, store, out)?),
    };
    match listed {
        Listed::Nothing if !out.is_json() => out.note(format_args!("No {noun} to list.")),
        Listed::UpTo(key) => {
            let last = names::qualified(&key);
            out.note(format_args!(
                "There are more: add --all, or --after {}",
                shell_words::quote(&last)
            ))
        }
        _ => Ok(()),
    }
}

/// A page may start after a row that has gone since.
fn start(text: &str, found: Option<Key>) -> Key {
    found.or_else(|| names::splits(text).next()).unwrap_or_else(|| text.into())
}

fn list_triggers(
    args: &Args,
    limit: Limit,
    store: &JobStore,
    out: &mut Out,
) -> Result<Listed<Key>> {
    let mut query = TriggerQuery::new();
    if let Some(group) = &args.group {
        query = query.group(group.trim());
    }
    if let Some(state) = args.state {
        query = query.state(state);
    }
    if let Some(job) = &args.job {
        query = query.job(names::job(store, job, args.job_group.as_deref())?.key);
    }
    if let Some(group) = &args.job_group {
        query = query.job_group(group.trim());
    }
    if let Some(text) = &args.search {
        query = query.search(text.trim());
    }
    if let Some(text) = &args.after {
        // The hint for the next page is always GROUP.NAME, which settles a name that is ambiguous.
        let found = names::find_trigger(store, text, None).ok().flatten();
        query = query.after(start(text, found.map(|info| info.trigger.key)));
    }
    let (mut table, now) = (Table::new(TRIGGER_COLUMNS), store.now());
    let row = |info: &TriggerInfo| {
        let TriggerInfo { trigger, state, .. } = info;
        let next = info.next_fire_time.filter(|_| !state.is_paused());
        let held: Vec<_> = info.pauses.iter().map(|pause| pauses::summary(pause, now)).collect();
        vec![
            Cell::new(&trigger.key),
            Cell::styled(state, state_style(*state)),
            Cell::optional(next.map(|time| words::relative(time, now))),
            Cell::optional(info.prev_fire_time.map(|time| words::relative(time, now))),
            Cell::new(&trigger.schedule),
            Cell::new(&trigger.time_zone),
            Cell::new(&trigger.job),
            Cell::new(words::named_queue(&info.run_queue).unwrap_or_default()),
            Cell::styled(info.error.as_deref().unwrap_or_default(), BAD),
            Cell::styled(held.join("; "), HELD),
        ]
    };
    let fetch = |last: Option<&TriggerInfo>, count| {
        let query = query.clone().limit(count);
        store.triggers(&last.iter().fold(query, |query, last| query.after(&last.trigger.key)))
    };
    let print = |out: &mut Out, page: &[_]| table.print(out, &Vec::from_iter(page.iter().map(row)));
    Ok(table::list(out, limit, fetch, print)?.map(|last| last.trigger.key))
}

fn list_jobs(args: &Args, limit: Limit, store: &JobStore, out: &mut Out) -> Result<Listed<Key>> {
    let mut query = JobQuery::new();
    if let Some(group) = &args.group {
        query = query.group(group.trim());
    }
    if let Some(text) = &args.after {
        query = query.after(start(text, names::find_job(store, text, None)?.map(|job| job.key)));
    }
    let mut table = Table::new(JOB_COLUMNS);
    let row = |job: &Job| {
        let program = show::program(job).map(|program| shell_words::join(program.argv));
        vec![
            Cell::new(&job.key),
            Cell::new(&job.handler),
            Cell::new(job.queue.as_deref().unwrap_or_default()),
            Cell::new(program.unwrap_or_default()),
            Cell::new(job.description.as_deref().unwrap_or_default()),
        ]
    };
    let fetch = |last: Option<&Job>, count| {
        store.jobs(
            &last.iter().fold(query.clone().limit(count), |query, last| query.after(&last.key)),
        )
    };
    let print = |out: &mut Out, page: &[_]| table.print(out, &Vec::from_iter(page.iter().map(row)));
    Ok(table::list(out, limit, fetch, print)?.map(|last| last.key))
}
