//! `changes`

use quartzite::human::{Time, scopes_over, with_wider_scopes};
use quartzite::{ChangeInfo, ChangeQuery, JobStore, Queue, Scope, Zone};

use crate::failure::{Result, refuse};
use crate::input::names::{self, Selector};
use crate::input::options::trimmed;
use crate::input::queues::queue_name;
use crate::input::scopes::readings;
use crate::input::zones::zone_or_local;
use crate::output::table::{self, Cell, Column, Fit, Limit, Listed, Table};
use crate::output::{Out, words};

const COLUMNS: &[Column] = &[
    ("TIME", Fit::Keep),
    ("ACTOR", Fit::Cut),
    ("SOURCE", Fit::Drop),
    ("ACTION", Fit::Keep),
    ("SUBJECT", Fit::Cut),
    ("DETAIL", Fit::Cut),
];

#[derive(clap::Args)]
#[command(after_help = "\
For a trigger it also lists the changes to its job and its queue, and the pauses of its groups and of all. \
For a group it lists the changes to its triggers, and the pauses of the group and of all.

Examples:
  quartzite changes
  quartzite changes billing.nightly --since 7d")]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Only those of this calendar
    #[arg(long, value_name = "NAME", conflicts_with_all = ["name", "job", "group"])]
    calendar: Option<String>,
    /// Only those of this queue: its limits and its pauses
    #[arg(long, value_name = "NAME", value_parser = queue_name, conflicts_with_all = ["name", "job", "group", "calendar"])]
    queue: Option<String>,
    /// Only those made at or after this time, or within this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = Time::parse_past, allow_hyphen_values = true)]
    since: Option<Time>,
    /// The IANA zone in which times are read and shown [default: this machine's]
    #[arg(long, aliases = ["time-zone", "timezone", "zone"], value_name = "ZONE")]
    tz: Option<Zone>,
    /// Start before this change, the last of the page before
    #[arg(long, value_name = "ID", value_parser = trimmed::<i64>)]
    before: Option<i64>,
    /// How many to list
    #[arg(long, short = 'n', alias = "count", value_name = "N", default_value = "20", value_parser = trimmed::<usize>)]
    limit: usize,
    /// List them all
    #[arg(long, short, conflicts_with = "limit")]
    all: bool,
}

pub fn changes(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    let zone = zone_or_local(args.tz.as_ref())?;
    let mut query = args.subject(store)?;
    if let Some(time) = args.since {
        query = query.since(time.resolve(&zone, store.now())?);
    }
    if let Some(id) = args.before {
        query = query.before(id);
    }
    let row = |change: &ChangeInfo| {
        vec![
            Cell::new(words::clock(change.change_time, &zone)),
            Cell::optional(change.actor.as_ref()),
            Cell::new(change.source),
            Cell::new(change.action),
            Cell::new(&change.subject),
            Cell::new(change.detail.as_deref().unwrap_or_default()),
        ]
    };
    let fetch = |last: Option<&ChangeInfo>, count| {
        let query = query.clone().limit(count);
        store.changes(&last.iter().fold(query, |query, last| query.before(last.change_id)))
    };
    let mut table = Table::new(COLUMNS);
    let print = |out: &mut Out, page: &[_]| table.print(out, &Vec::from_iter(page.iter().map(row)));
    let limit = if args.all { Limit::All } else { Limit::from_option(args.limit) };
    match table::list(out, limit, fetch, print)? {
        Listed::Nothing if !out.is_json() => out.note("No changes to list."),
        Listed::UpTo(last) => {
            out.note(format_args!("There are more: add --all, or --before {}", last.change_id))
        }
        _ => Ok(()),
    }
}

impl Args {
    /// The changes that bear on what is named, which may have been removed since.
    fn subject(&self, store: &JobStore) -> Result<ChangeQuery> {
        let Selector { name, group, job } = &self.selector;
        let (query, group) = (ChangeQuery::new(), group.as_deref());
        if let Some(calendar) = &self.calendar {
            return Ok(query.calendar(calendar.trim()));
        }
        if let Some(queue) = &self.queue {
            let scope = Scope::queue(queue);
            let own = query.clone().about([scope.clone()]).limit(1);
            if !store.has_scope(&scope)? && store.changes(&own)?.is_empty() {
                refuse!("{scope} does not exist");
            }
            return Ok(query.about(with_wider_scopes(scope)));
        }
        let Some(text) = name.as_ref().or(job.as_ref()) else {
            let Some(group) = group else { return Ok(query) };
            let (query, scope) =
                (query.triggers_in(group.trim()), Scope::trigger_group(group.trim()));
            let own = query.clone().about([scope.clone()]).limit(1);
            if !store.has_scope(&scope)? && store.changes(&own)?.is_empty() {
                refuse!("{scope} does not exist");
            }
            return Ok(query.about(with_wider_scopes(scope)));
        };
        if name.is_some()
            && let Some(info) = names::find_trigger(store, text, group)?
        {
            let query = query.about(scopes_over(&info));
            return Ok(info.trigger.calendar.into_iter().fold(query, ChangeQuery::calendar));
        }
        let found = names::find_job(store, text, group)?;
        let queue =
            found.as_ref().map(|job| Scope::queue(job.queue.as_deref().unwrap_or(Queue::DEFAULT)));
        for key in found.iter().map(|job| job.key.clone()).chain(readings(text, group)) {
            let as_trigger = name.as_ref().map(|_| Scope::Trigger(key.clone()));
            let scopes: Vec<_> = as_trigger.into_iter().chain([Scope::Job(key)]).collect();
            let own = query.clone().about(scopes.clone()).limit(1);
            if found.is_some() || !store.changes(&own)?.is_empty() {
                let wider = scopes.into_iter().flat_map(with_wider_scopes);
                return Ok(query.about(Vec::from_iter(wider.chain(queue))));
            }
        }
        Err(match name {
            Some(_) => names::no_trigger(store, text, group),
            None => names::missing("job", text, group).into(),
        })
    }
}
