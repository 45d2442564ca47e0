//! `show`, and the summary that `add` and `edit` print.

use chrono::{DateTime, Utc};
use quartzite::command::{CommandHandler, Program};
use quartzite::human::masked_data;
use quartzite::{
    Job, JobStore, Key, PauseInfo, RunId, RunInfo, RunQuery, Scope, Trigger, TriggerInfo,
    TriggerQuery, Zone,
};
use serde::Serialize;

use crate::failure::{Result, refuse};
use crate::input::names::{self, Selector, Target};
use crate::input::options::trimmed;
use crate::input::zones::zone_or_local;
use crate::output::runs::{RUN_COLUMNS, print_run, run_rows};
use crate::output::table::Table;
use crate::output::waiting::{self, Waiting};
use crate::output::{BAD, BOLD, Out, pauses, state_style, words};

/// How many coming fire times are shown.
const UPCOMING: usize = 3;
/// How many of the latest runs are shown.
const RECENT: usize = 5;
/// How many of a job's triggers are named.
const TRIGGERS: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quartzite show backup
  quartzite show --job sync
  quartzite show --run 1207")]
pub struct Args {
    #[command(flatten)]
    selector: Selector,
    /// A run, with its output
    #[arg(long, alias = "run-id", value_name = "ID", value_parser = trimmed::<i64>, conflicts_with_all = ["name", "job", "group"])]
    run: Option<i64>,
}

/// What `--json` prints. It is not built with `json!`, which would round a number in job data.
#[derive(Default, Serialize)]
struct Shown<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    trigger: Option<&'a TriggerInfo>,
    job: Option<&'a Job>,
    #[serde(skip_serializing_if = "Option::is_none")]
    triggers: Option<&'a [TriggerInfo]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upcoming: Option<&'a [DateTime<Utc>]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<&'a [RunInfo]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pauses: Option<&'a [PauseInfo]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<&'a [Waiting]>,
}

#[derive(Serialize)]
struct ShownRun<'a> {
    #[serde(flatten)]
    run: &'a RunInfo,
    waiting: &'a [Waiting],
}

pub fn show(args: &Args, store: &JobStore, out: &mut Out) -> Result {
    // Fall back to UTC if the machine's zone has no name. Each printed time shows its offset, so
    // nobody is misled.
    let (local, now) = (zone_or_local(None).unwrap_or_default(), store.now());
    if let Some(id) = args.run {
        let Some(run) = store.run_info(RunId(id))? else { refuse!("run {id} does not exist") };
        let waiting = Vec::from_iter(Waiting::of_run(store, &run)?);
        if out.is_json() {
            return out.json(&ShownRun { run: &run, waiting: &waiting });
        }
        print_run(&run, &local, now, out)?;
        return waiting::print(&waiting, now, out);
    }
    let (runs, zone) = match args.selector.find(store)? {
        Target::Trigger(info) => {
            let runs = store.runs(&names::runs_of(store, &info.trigger)?.limit(RECENT))?;
            let (job, times) = (store.job(&info.trigger.job)?, upcoming(store, &info)?);
            let mut waiting = Vec::from_iter(Waiting::of_trigger(store, &info)?);
            waiting.extend(Waiting::of_runs(store, &runs)?);
            if out.is_json() {
                return out.json(&Shown {
                    trigger: Some(&info),
                    job: job.as_ref(),
                    upcoming: Some(&times),
                    runs: Some(&runs),
                    waiting: Some(&waiting),
                    ..Shown::default()
                });
            }
            print_trigger(&info, &times, &waiting, now, out)?;
            job.iter().try_for_each(|job| print_job(job, out))?;
            (runs, zone_of(&info))
        }
        Target::Job(job) => {
            let runs = store.runs(&RunQuery::new().job(&job.key).limit(RECENT))?;
            let triggers = store.triggers(&TriggerQuery::new().job(&job.key).limit(TRIGGERS))?;
            let held = store.pauses_in(&Scope::Job(job.key.clone()), TRIGGERS)?;
            let due =
                triggers.iter().filter_map(|info| Waiting::of_trigger(store, info).transpose());
            let mut waiting = due.collect::<Result<Vec<_>>>()?;
            waiting.extend(Waiting::of_runs(store, &runs)?);
            if out.is_json() {
                return out.json(&Shown {
                    job: Some(&job),
                    triggers: Some(&triggers),
                    runs: Some(&runs),
                    pauses: Some(&held),
                    waiting: Some(&waiting),
                    ..Shown::default()
                });
            }
            print_job(&job, out)?;
            let keys = triggers.iter().map(|info| &info.trigger.key);
            let more = if triggers.len() == TRIGGERS { " (`list --job` has them all)" } else { "" };
            out.field("Triggers", joined(keys).unwrap_or("none".into()) + more)?;
            pauses::print_few(&held, now, out)?;
            waiting::print(&waiting, now, out)?;
            (runs, local)
        }
    };
    if !runs.is_empty() {
        out.line("")?;
    }
    Table::new(RUN_COLUMNS).print(out, &run_rows(&runs, &zone, now))
}

/// Says what has been stored, and when it fires next.
pub fn confirm(
    verb: &str,
    store: &JobStore,
    trigger: Option<&Key>,
    job: &Key,
    out: &mut Out,
) -> Result {
    let stored = store.job(job)?;
    let shown = Shown { job: stored.as_ref(), ..Shown::default() };
    let Some(info) = trigger.map(|key| store.trigger(key)).transpose()?.flatten() else {
        return out.report(format_args!("{verb} job {job}."), &shown);
    };
    let (trigger, times) = (&info.trigger, upcoming(store, &info)?);
    if out.is_json() {
        return out.json(&Shown { trigger: Some(&info), upcoming: Some(&times), ..shown });
    }
    out.line(format_args!(
        "{verb} {}: {} ({}).",
        trigger.key,
        trigger.schedule,
        zone_name(trigger)
    ))?;
    if info.state.is_paused() || times.is_empty() {
        out.styled_field("State", state_style(info.state), info.state)?;
    }
    pauses::print(&info.pauses, store.now(), out)?;
    out.fields([("Queue", words::named_queue(&info.run_queue))])?;
    print_times(&info, &times, store.now(), out)
}

/// The program of a `command` job.
pub fn program(job: &Job) -> Option<Program> {
    serde_json::from_str(job.data.as_deref().filter(|_| job.handler == CommandHandler::NAME)?).ok()
}

fn upcoming(store: &JobStore, info: &TriggerInfo) -> Result<Vec<DateTime<Utc>>> {
    Ok(if info.error.is_some() {
        Vec::new()
    } else {
        store.upcoming(&info.trigger.key, UPCOMING)?
    })
}

/// The trigger's zone, or UTC if that cannot be read, since a row with a mistyped zone must still
/// be shown.
fn zone_of(info: &TriggerInfo) -> Zone {
    info.trigger.zone().unwrap_or_default()
}

/// The name of the trigger's zone, or what its row has if that cannot be read.
fn zone_name(trigger: &Trigger) -> String {
    trigger.zone().map_or_else(|_| trigger.time_zone.clone(), |zone| zone.to_string())
}

fn joined<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Option<String> {
    let names: Vec<_> = keys.into_iter().map(Key::to_string).collect();
    (!names.is_empty()).then(|| names.join(", "))
}

fn print_times(
    info: &TriggerInfo,
    times: &[DateTime<Utc>],
    now: DateTime<Utc>,
    out: &mut Out,
) -> Result {
    out.fields([("When", info.trigger.describe().ok())])?;
    let mut label = if info.state.is_paused() { "If resumed" } else { "Next" };
    for &time in times {
        out.field(std::mem::take(&mut label), words::moment(time, &zone_of(info), now))?;
    }
    info.error.iter().try_for_each(|error| out.styled_field("Error", BAD, error))
}

fn print_trigger(
    info: &TriggerInfo,
    times: &[DateTime<Utc>],
    waiting: &[Waiting],
    now: DateTime<Utc>,
    out: &mut Out,
) -> Result {
    let trigger = &info.trigger;
    let moment = |time: Option<_>| time.map(|time| words::moment(time, &zone_of(info), now));
    out.styled(BOLD, format_args!("Trigger {}", trigger.key))?;
    out.styled_field("State", state_style(info.state), info.state)?;
    pauses::print(&info.pauses, now, out)?;
    waiting::print(waiting, now, out)?;
    out.field("Schedule", format_args!("{} ({})", trigger.schedule, zone_name(trigger)))?;
    print_times(info, times, now, out)?;
    out.fields([
        ("Last", moment(info.prev_fire_time)),
        ("Start", moment(trigger.start_time)),
        ("End", moment(trigger.end_time)),
        ("Repeat count", trigger.repeat_count.map(|count| count.to_string())),
        ("Calendar", trigger.calendar.clone()),
        ("Misfire", Some(trigger.misfire_policy.to_string())),
        ("Queue", trigger.queue.clone().or_else(|| words::named_queue(&info.run_queue))),
        ("Priority", Some(trigger.priority.to_string())),
        ("Data", trigger.data.as_deref().map(without_variables)),
    ])
}

fn without_variables(json: &str) -> String {
    masked_data(json).map_or("(not JSON; --json has it)".into(), |data| data.to_string())
}

fn print_job(job: &Job, out: &mut Out) -> Result {
    out.styled(BOLD, format_args!("Job {}", job.key))?;
    out.fields([("Description", job.description.clone()), ("Handler", Some(job.handler.clone()))])?;
    match program(job) {
        Some(Program { argv, cwd, env, .. }) => {
            // Only the names of the variables are shown, because their values are often secrets and
            // this output is often pasted elsewhere. `--json` has the values.
            let variables = env.into_keys().collect::<Vec<_>>().join(", ");
            out.fields([
                ("Program", Some(shell_words::join(argv))),
                ("Folder", cwd.map(|folder| folder.display().to_string())),
                ("Variables", Some(variables).filter(|names| !names.is_empty())),
            ])?;
        }
        None => out.fields([("Data", job.data.as_deref().map(without_variables))])?,
    }
    let retries =
        format!("{}, the first after {}", job.max_retries, words::length(job.retry_delay));
    out.fields([
        ("Queue", job.queue.clone()),
        (
            "Priority",
            (job.priority != Job::new(&job.key).priority).then(|| job.priority.to_string()),
        ),
        ("Concurrency", Some(format!("{}; when busy, {}", job.concurrency, job.when_busy))),
        ("Recover", Some(if job.recover { "yes" } else { "no" }.into())),
        ("Retries", (job.max_retries > 0).then_some(retries)),
        ("Timeout", job.timeout.map(words::length)),
        ("Shards", (job.shards > 1).then(|| job.shards.to_string())),
        ("Parameters", job.shard_parameters.clone()),
        ("On success", joined(&job.on_success)),
        ("On failure", joined(&job.on_failure)),
    ])
}
