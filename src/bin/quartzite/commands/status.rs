//! `status`

use std::collections::BTreeMap;

use quartzite::{Health, JobStore, Outcome, PauseInfo, Scope, TriggerQuery, TriggerState};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::output::waiting::{self, Waiting};
use crate::output::{BAD, BOLD, GOOD, HELD, Out, pauses, words};

/// How many of the triggers in error are named, and how much of the work that waits.
const NAMED: usize = 5;
/// How many of the pauses in force are read.
const PAUSES_READ: usize = 1000;

#[derive(Serialize)]
struct Status {
    location: String,
    healthy: bool,
    #[serde(flatten)]
    health: Health,
    last_day: BTreeMap<Outcome, u64>,
    pauses_in_force: Vec<PauseInfo>,
    waiting: Vec<Waiting>,
}

pub fn status(store: &JobStore, out: &mut Out) -> Result {
    let health = store.health()?;
    let mut last_day = BTreeMap::new();
    let counts = store.outcome_counts(health.time - chrono::Duration::days(1))?;
    // A wrong clock can leave counts in hours that have not come.
    for count in counts.into_iter().filter(|count| count.hour <= health.time) {
        *last_day.entry(count.outcome).or_default() += count.runs;
    }
    let healthy = health.is_healthy();
    let problems: Vec<_> = health.problems.iter().map(ToString::to_string).collect();
    let mut pauses_in_force = store.pauses_in(&Scope::All, PAUSES_READ)?;
    // A pause of everything explains the most. After it come those that are likeliest to have been
    // forgotten: the oldest that will not end by themselves.
    pauses_in_force.sort_by_key(|pause| {
        (pause.scope != Scope::All, pause.until_time.is_some(), pause.paused_time)
    });
    let oldest = store.longest_waiting(NAMED)?;
    let waiting = oldest
        .iter()
        .filter_map(|work| Waiting::of(store, work).transpose())
        .collect::<Result<_>>()?;
    let status =
        Status { location: store.location(), healthy, health, last_day, pauses_in_force, waiting };
    let printed = if out.is_json() { out.json(&status) } else { print(&status, store, out) };
    // The exit status is the answer, even for a reader who has closed the pipe.
    if healthy { printed } else { Err(Failure::Unhealthy(problems.join("; "))) }
}

/// Here, as in `history --outcome`, "failed" takes in the runs that timed out or were lost.
fn outcomes(counts: &BTreeMap<Outcome, u64>) -> String {
    let count = |outcome| counts.get(&outcome).copied().unwrap_or(0);
    let [timed_out, lost] = [Outcome::TimedOut, Outcome::Lost].map(count);
    let failed = match timed_out + lost {
        0 => "failed".into(),
        _ => format!("failed ({})", tally([("timed out", timed_out), ("lost", lost)])),
    };
    tally(Outcome::ALL.iter().filter_map(|&outcome| match outcome {
        Outcome::Failed => Some((failed.clone(), count(outcome) + timed_out + lost)),
        _ if outcome.is_failure() => None,
        _ => Some((outcome.to_string(), count(outcome))),
    }))
}

fn tally<T: ToString>(counts: impl IntoIterator<Item = (T, u64)>) -> String {
    let counts = counts.into_iter().filter(|(_, count)| *count > 0);
    let parts: Vec<_> = counts
        .map(|(what, count)| format!("{count} {}", what.to_string().to_lowercase()))
        .collect();
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

fn print(status: &Status, store: &JobStore, out: &mut Out) -> Result {
    let health = &status.health;
    out.styled(BOLD, &status.location)?;
    match status.healthy {
        true => out.styled_field("Status", GOOD, "healthy")?,
        false => out.styled_field("Status", BAD, "needs attention")?,
    }
    health.problems.iter().try_for_each(|problem| out.styled_field("Problem", BAD, problem))?;
    for instance in &health.instances {
        let started = words::relative(instance.started_time, health.time);
        let handlers = instance.handlers.join(", ");
        let queues = instance
            .queues
            .as_ref()
            .map(|names| format!("; only the queues {}", names.join(", ")))
            .unwrap_or_default();
        out.field(
            "Scheduler",
            format_args!("{}, started {started} ({handlers}{queues})", instance.id),
        )?;
    }
    out.field("Triggers", tally(health.triggers.clone()))?;
    out.field("Runs", tally([("running", health.running_runs), ("pending", health.pending_runs)]))?;
    out.field("Last day", outcomes(&status.last_day))?;
    if !health.missing_handlers.is_empty() && !health.instances.is_empty() {
        out.styled_field("No handler", HELD, health.missing_handlers.join(", "))?;
    }
    waiting::print(&status.waiting, health.time, out)?;
    pauses::print_few(&status.pauses_in_force, health.time, out)?;
    if health.count(TriggerState::Error) > 0 {
        for info in store.triggers(&TriggerQuery::new().state(TriggerState::Error).limit(NAMED))? {
            let error = info.error.unwrap_or_default();
            out.styled_field("Error", BAD, format_args!("{}: {error}", info.trigger.key))?;
        }
    }
    Ok(())
}
