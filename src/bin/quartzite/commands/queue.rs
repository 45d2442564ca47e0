//! `queue`

use clap::ArgGroup;
use quartzite::human::ListedQueue;
use quartzite::{JobStore, Queue, Rate, Scope};
use serde_json::json;

use crate::database::Database;
use crate::failure::{Result, refuse};
use crate::input::options::{OrNone, or_none, trimmed};
use crate::input::queues::{queue_name, remark_if_new, usable_queue_name};
use crate::output::table::{Cell, Column, Fit, Table};
use crate::output::{HELD, Out, pauses, words};

const COLUMNS: &[Column] = &[
    ("QUEUE", Fit::Cut),
    ("MAX", Fit::Keep),
    ("RATE", Fit::Keep),
    ("RUNNING", Fit::Keep),
    ("DUE", Fit::Keep),
    ("OLDEST", Fit::Keep),
    ("PENDING", Fit::Drop),
    ("PAUSED", Fit::Cut),
];

#[derive(clap::Args)]
#[command(after_help = "\
Limits hold for all the schedulers on the store together, and are in force at once.

Examples:
  quartzite queue set mail --max-running 2 --rate 5/s
  quartzite queue set mail --rate none
  quartzite edit newsletter --queue mail")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the queues that have a limit, work or a pause (the default)
    #[command(alias = "ls")]
    List,
    /// Set a queue's limits; one that is not given stays as it is
    Set(Limits),
    /// Take away a queue's limits; its work and its pause stay
    #[command(aliases = ["rm", "delete"])]
    Remove {
        /// The queue
        #[arg(value_parser = queue_name)]
        name: String,
    },
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("limit").required(true).multiple(true))]
struct Limits {
    /// The queue
    #[arg(value_parser = usable_queue_name)]
    name: String,
    /// How many of its runs may be going at once, or none
    #[arg(long, group = "limit", value_name = "N", value_parser = or_none(max_running), allow_negative_numbers = true)]
    max_running: Option<OrNone<u32>>,
    /// How often its runs may start, such as 5/s, 100/m, 20/h or 1000/d, or none
    #[arg(long, group = "limit", value_name = "RATE", value_parser = or_none(trimmed::<Rate>), allow_hyphen_values = true)]
    rate: Option<OrNone<Rate>>,
}

fn max_running(text: &str) -> Result<u32, String> {
    let allowed =
        "it must be a whole number from 1 to 1000000000, or none; to stop a queue, pause it";
    trimmed(text).ok().filter(|&count| count > 0).ok_or(allowed.into())
}

pub fn queue(args: &Args, database: &Database, out: &mut Out) -> Result {
    match &args.action {
        None | Some(Action::List) => list(&database.read()?, out),
        Some(Action::Set(limits)) => set(limits, &database.open()?, out),
        Some(Action::Remove { name }) => remove(name, &database.open()?, out),
    }
}

fn list(store: &JobStore, out: &mut Out) -> Result {
    let (queues, now) = (ListedQueue::all(store)?, store.now());
    let row = |ListedQueue { info, pauses }: &ListedQueue| {
        let held: Vec<_> = pauses.iter().map(|pause| pauses::summary(pause, now)).collect();
        vec![
            Cell::new(&info.queue.name),
            Cell::optional(info.queue.max_running),
            Cell::optional(info.queue.rate),
            Cell::new(info.running_runs),
            Cell::new(info.due),
            Cell::optional(info.oldest_due_time.map(|time| words::relative(time, now))),
            Cell::new(info.pending_runs),
            Cell::styled(held.join("; "), HELD),
        ]
    };
    if out.is_json() {
        out.json(&queues)
    } else if queues.is_empty() {
        out.note("No queue has a limit, work or a pause.")
    } else {
        Table::new(COLUMNS).print(out, &Vec::from_iter(queues.iter().map(row)))
    }
}

fn set(limits: &Limits, store: &JobStore, out: &mut Out) -> Result {
    let remark = remark_if_new(store, Some(&limits.name))?;
    let queue = store.edit_queue(&limits.name, |queue| {
        if let Some(OrNone(count)) = limits.max_running {
            queue.max_running = count;
        }
        if let Some(OrNone(rate)) = limits.rate {
            queue.rate = rate;
        }
    })?;
    out.report(format_args!("Queue {} {}.", queue.name, describe(&queue)), &queue)?;
    remark.into_iter().try_for_each(|remark| out.note(remark))
}

fn describe(queue: &Queue) -> String {
    match (queue.max_running, queue.rate) {
        (None, None) => "has no limits".into(),
        (Some(count), None) => format!("runs at most {count} at once, at any rate"),
        (None, Some(rate)) => format!("runs any number at once, and starts at most {rate}"),
        (Some(count), Some(rate)) => {
            format!("runs at most {count} at once, and starts at most {rate}")
        }
    }
}

fn remove(name: &str, store: &JobStore, out: &mut Out) -> Result {
    if !store.remove_queue(name)? {
        match store.has_scope(&Scope::queue(name))? {
            true => refuse!("queue {name} has no limits to remove"),
            false => refuse!("queue {name} does not exist"),
        }
    }
    let text =
        format_args!("Removed the limits of queue {name}. Its work and any pause of it stay.");
    out.report(text, &json!({ "name": name }))
}
