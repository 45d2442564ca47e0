//! `history`

use quartzite::human::Time;
use quartzite::{FiringId, JobStore, Key, OutcomeFilter, RunId, RunInfo, RunQuery, Zone};

use crate::failure::{Result, refuse};
use crate::input::names::{self, Selector};
use crate::input::options::trimmed;
use crate::input::zones::zone_or_local;
use crate::output::Out;
use crate::output::runs::{RUN_COLUMNS, print_run, run_rows};
use crate::output::table::{self, Limit, Listed, Table};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quartzite history backup
  quartzite history --outcome failed --since 24h
  quartzite history backup -n 1 --output")]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    #[arg(long, alias = "trigger-name", hide = true, conflicts_with_all = ["name", "job"])]
    trigger: Option<String>,
    /// Only those that are pending, running, succeeded, failed, timed_out, cancelled, interrupted,
    /// lost or skipped. `failed` takes in timed_out and lost, and `failed_only` does not
    #[arg(long, alias = "status")]
    outcome: Option<OutcomeFilter>,
    /// Only the shards and attempts of this firing
    #[arg(long, alias = "firing-id", value_name = "ID", value_parser = trimmed::<i64>)]
    firing: Option<i64>,
    /// Only those that started at or after this time, or within this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = Time::parse_past, allow_hyphen_values = true)]
    since: Option<Time>,
    /// Only those that started before this time; a date alone includes that day
    #[arg(long, value_name = "TIME", value_parser = Time::parse_past, allow_hyphen_values = true)]
    until: Option<Time>,
    /// The IANA zone in which times are read and shown [default: this machine's]
    #[arg(long, aliases = ["time-zone", "timezone", "zone"], value_name = "ZONE")]
    tz: Option<Zone>,
    /// Show each run in full, with its output
    #[arg(long, short, aliases = ["verbose", "full"], short_alias = 'v')]
    output: bool,
    /// Start before this run, the last of the page before
    #[arg(long, value_name = "RUN", value_parser = trimmed::<i64>)]
    before: Option<i64>,
    /// How many to list
    #[arg(long, short = 'n', alias = "count", value_name = "N", default_value = "20", value_parser = trimmed::<usize>)]
    limit: usize,
    /// List them all
    #[arg(long, short, conflicts_with = "limit")]
    all: bool,
}

pub fn history(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let (zone, now) = (zone_or_local(args.tz.as_ref())?, store.now());
    let mut query = args.subject(store)?;
    if let Some(outcome) = args.outcome {
        query = query.outcome(outcome);
    }
    if let Some(id) = args.firing {
        query = query.firing(FiringId(id));
    }
    if let Some(time) = args.since {
        query = query.since(time.resolve(&zone, now)?);
    }
    if let Some(time) = args.until {
        query = query.until(time.resolve_until(&zone, now)?);
    }
    if let Some(id) = args.before {
        query = query.before(RunId(id));
    }
    let mut table = Table::new(RUN_COLUMNS);
    let fetch = |last: Option<&RunInfo>, count| {
        store.runs(
            &last.iter().fold(query.clone().limit(count), |query, last| query.before(last.run_id)),
        )
    };
    let print = |out: &mut Out, page: &[RunInfo]| match args.output {
        true => page.iter().try_for_each(|run| print_run(run, &zone, now, out)),
        false => table.print(out, &run_rows(page, &zone, now)),
    };
    let limit = if args.all { Limit::All } else { Limit::from_option(args.limit) };
    match table::list(out, limit, fetch, print)? {
        Listed::Nothing if !out.is_json() => out.note("No runs to list."),
        Listed::UpTo(last) => {
            out.note(format_args!("There are more: add --all, or --before {}", last.run_id))
        }
        _ => Ok(()),
    }
}

impl Args {
    /// The runs of the trigger or job that is named, which may have been removed since.
    fn subject(&self, store: &JobStore) -> Result<RunQuery> {
        let Selector { name, group, job } = &self.selector;
        let (trigger, group) = (name.as_ref().or(self.trigger.as_ref()), group.as_deref());
        let Some(text) = trigger.or(job.as_ref()) else {
            if group.is_some() {
                refuse!("--group needs a NAME or --job; runs cannot be listed by group");
            }
            return Ok(RunQuery::new());
        };
        if trigger.is_some()
            && let Some(info) = names::find_trigger(store, text, group)?
        {
            return Ok(names::runs_of(store, &info.trigger)?);
        }
        if let Some(job) = names::find_job(store, text, group)? {
            return Ok(RunQuery::new().job(job.key));
        }
        let whole = Key::new(group.unwrap_or_default(), text);
        for key in [whole].into_iter().chain(names::splits(text).filter(|_| group.is_none())) {
            let as_trigger = trigger.map(|_| RunQuery::new().trigger(&key));
            for query in as_trigger.into_iter().chain([RunQuery::new().job(&key)]) {
                if !store.runs(&query.clone().limit(1))?.is_empty() {
                    return Ok(query);
                }
            }
        }
        Err(match trigger {
            Some(_) => names::no_trigger(store, text, group),
            None => names::missing("job", text, group).into(),
        })
    }
}
