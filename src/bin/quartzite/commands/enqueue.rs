//! `enqueue` and `cancel`

use std::time::Duration;

use quartzite::human::{Time, parse_length};
use quartzite::{Cancellation, Enqueue, FiringId, IfPending, JobStore, Outcome, RunId, Zone};
use serde_json::json;
use serde_json::value::RawValue;

use super::firings;
use crate::failure::{Result, refuse};
use crate::input::names;
use crate::input::options::{OrNone, exact_json, or_none, trimmed};
use crate::input::queues::{remark_if_new, usable_queue_name};
use crate::input::zones::zone_or_local;
use crate::output::{Out, words};

#[derive(clap::Args)]
#[command(after_help = "\
A running scheduler does the work. Unlike a firing by hand, it waits its turn in its queue, and a \
pause holds it.

Examples:
  quartzite enqueue mail --data '{\"to\": \"ann@example.com\"}' --wait
  quartzite enqueue reindex --key doc-7 --delay 30s --if-pending replace")]
pub struct EnqueueArgs {
    /// A job, as NAME or GROUP.NAME
    job: String,
    /// The group that the job is in
    #[arg(long, short, alias = "job-group")]
    group: Option<String>,
    /// JSON whose keys override those of the job's data, for this firing
    #[arg(long, alias = "job-data", value_name = "JSON", value_parser = exact_json)]
    data: Option<Box<RawValue>>,
    /// When it is due [default: now]
    #[arg(long, alias = "due-time", value_name = "TIME", value_parser = Time::parse, allow_hyphen_values = true)]
    at: Option<Time>,
    /// Make it due after this long, such as 10m
    #[arg(long, alias = "in", value_name = "LENGTH", value_parser = parse_length, conflicts_with = "at")]
    delay: Option<Duration>,
    /// The IANA zone of --at [default: this machine's]
    #[arg(long, aliases = ["time-zone", "timezone", "zone"], value_name = "ZONE")]
    tz: Option<Zone>,
    /// A key that no other run of the job can have until this one starts
    #[arg(long, aliases = ["unique", "unique-key"], value_name = "TEXT", value_parser = trimmed::<String>)]
    key: Option<String>,
    /// If a run that waits has the key: keep it, or replace its data, time, queue and priority
    /// [default: keep]
    #[arg(long, value_name = "RULE", requires = "key")]
    if_pending: Option<IfPending>,
    /// Its queue, or none for the job's [default: the job's]
    #[arg(long, value_name = "NAME", value_parser = or_none(usable_queue_name))]
    queue: Option<OrNone<String>>,
    /// Among all the work that is due, the higher starts first [default: the job's]
    #[arg(long, value_name = "N", value_parser = trimmed::<i32>, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Wait for the firing to end, print its output, and fail unless it has succeeded
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
#[command(after_help = "\
It fails if it comes too late, and then changes nothing. `interrupt` stops a run that is going.

Examples:
  quartzite cancel 1207")]
pub struct CancelArgs {
    /// The id that `enqueue` or `fire` printed
    #[arg(value_parser = trimmed::<i64>)]
    firing: i64,
}

pub fn enqueue(args: &EnqueueArgs, store: &JobStore, out: &mut Out) -> Result {
    let job = names::job(store, &args.job, args.group.as_deref())?;
    args.data.iter().try_for_each(|data| firings::check_data(&job, data))?;
    let job = job.key;
    let remark = remark_if_new(store, args.queue())?;
    let firing = store.enqueue(args.apply(Enqueue::new(&job), store)?)?;
    remark.into_iter().try_for_each(|remark| out.note(remark))?;
    if args.wait {
        return firings::wait(store, firing, &job, &job, out);
    }
    // The key may have been taken, so the time is read back.
    let due = store.firing(firing)?.and_then(|info| Some(info.runs.first()?.due_time));
    let when =
        due.map(|time| format!(", due {}", words::relative(time, store.now()))).unwrap_or_default();
    let text = match &args.key {
        Some(key) => {
            let data = match args.if_pending.unwrap_or_default() {
                IfPending::Replace => {
                    "If it was already waiting, its data, time, queue and priority were replaced."
                }
                _ => "If it was already waiting, it keeps its earlier data and time.",
            };
            format!("{job} is enqueued with the key {key} as firing {firing}{when}. {data}")
        }
        None => format!("Enqueued {job} as firing {firing}{when}."),
    };
    out.report(text, &json!({ "firing_id": firing, "due_time": due }))?;
    firings::warn_if_unattended(store, firing, out)
}

impl EnqueueArgs {
    fn queue(&self) -> Option<&str> {
        self.queue.as_ref()?.0.as_deref()
    }

    fn apply(&self, mut request: Enqueue, store: &JobStore) -> Result<Enqueue> {
        if let Some(data) = &self.data {
            request = request.data(data)?;
        }
        if let Some(time) = self.at {
            request = request.at(time.resolve(&zone_or_local(self.tz.as_ref())?, store.now())?);
        }
        request = self.delay.into_iter().fold(request, Enqueue::delay);
        request = self.key.iter().fold(request, Enqueue::unique);
        request = self.queue().into_iter().fold(request, Enqueue::queue);
        request = self.priority.into_iter().fold(request, Enqueue::priority);
        Ok(request.if_pending(self.if_pending.unwrap_or_default()))
    }
}

pub fn cancel(args: &CancelArgs, store: &JobStore, out: &mut Out) -> Result {
    let firing = FiringId(args.firing);
    // `show` prints the id of a run, which for a retry or a shard is not that of its firing.
    if store.firing(firing)?.is_none()
        && let Some(run) = store.run_info(RunId(args.firing))?
    {
        let (id, owner) = (run.run_id, run.firing_id);
        refuse!("run {id} belongs to firing {owner}; use `quartzite cancel {owner}`");
    }
    let result = store.cancel(firing)?;
    let json = json!({ "firing_id": firing, "result": result });
    if result == Cancellation::Cancelled {
        return out.report(format_args!("Cancelled firing {firing}."), &json);
    }
    if out.is_json() {
        // The exit status is the answer, even for a reader who has closed the pipe.
        out.json(&json).ok();
    }
    let Some(info) = store.firing(firing)? else { refuse!("too late: firing {firing} has ended") };
    match info.runs.iter().find(|run| run.outcome == Outcome::Running) {
        Some(run) => refuse!(
            "too late: firing {firing} is running; to stop it, use `quartzite interrupt --run {}`",
            run.run_id
        ),
        None if info.has_ended() => {
            refuse!("too late: firing {firing} has ended as {}", info.outcome)
        }
        None => {
            refuse!("too late: firing {firing} had started; it waits again now, so try once more")
        }
    }
}
