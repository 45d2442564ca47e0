//! Work whose cost must grow no faster than its size. Each case is run at two sizes.

use std::time::Duration;

use quartzite::chrono::{NaiveDate, TimeDelta};
use quartzite::{Calendar, Job, RunQuery};
use serde_json::{Value, json};

use super::bystander::{Bystander, Keep, watch, watch_for};
use super::edits::load_calendar_users;
use super::operator::{Operator, numbers};
use crate::rig::{NOOP, Outcome, Rig};

/// These cases are watched to their end, since their time is the result.
const PATIENCE: Duration = Duration::from_secs(120);

/// Fires a job, and waits until the job `last` has succeeded.
fn beside_firing(rig: &Rig, first: &str, last: &str, mut figures: Value) -> Outcome<Value> {
    let bystander = Bystander::start(rig, Keep::Default)?;
    rig.store.fire_job(first)?;
    let query = RunQuery::new().job(last).outcome(quartzite::Outcome::Succeeded).limit(1);
    figures["done_ms"] = json!(watch_for(PATIENCE, || Ok(!rig.store.runs(&query)?.is_empty()))?);
    bystander.finish(figures)
}

/// A chain of `n` jobs is checked for cycles, and runs from end to end.
pub fn chain(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    let statement_ms = Operator::new(&rig)?.run(&format!(
        "{} INSERT INTO quartzite_jobs (job_name, handler, on_success)
         SELECT 'j' || i, 'noop', CASE WHEN i < {n} THEN 'j' || (i + 1) END FROM numbers",
        numbers(n)
    ))?;
    beside_firing(&rig, "j1", &format!("j{n}"), json!({ "statement_ms": statement_ms }))
}

/// One firing has `n` shards, each with a parameter.
pub fn shards(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    let parameters: Vec<_> = (0..n).map(|i| format!("{i}=p{i}")).collect();
    let job = Job::new("wide").handler(NOOP).shards(n.try_into()?).on_success(NOOP);
    rig.store.declare_job(job.shard_parameters(parameters.join(",")))?;
    beside_firing(&rig, "wide", NOOP, json!({}))
}

/// Days in the far future, with gaps, so that no two make one range.
fn dates(n: usize) -> impl Iterator<Item = String> {
    let first = NaiveDate::default() + TimeDelta::days(50_000);
    (0..n as i64).map(move |i| (first + TimeDelta::days(2 * i)).to_string())
}

/// A calendar that `n` triggers use gets a tenth as many rows, in one statement.
pub fn calendar_inserts(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    load_calendar_users(&rig, n)?;
    let mut operator = Operator::new(&rig)?;
    let rows: Vec<_> = dates(n / 10).map(|date| format!("('off', '{date}')")).collect();
    let bystander = Bystander::start(&rig, Keep::Default)?;
    let statement_ms = operator.run(&format!(
        "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES {}",
        rows.join(", ")
    ))?;
    let done_ms = watch(|| operator.has_no_follow_ups())?;
    bystander.finish(json!({ "statement_ms": statement_ms, "done_ms": done_ms }))
}

/// A trigger whose calendar has `n` rows fires 500 times.
pub fn calendar_firings(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    rig.store.store_calendar("off", dates(n).collect::<Vec<_>>().join(";").parse::<Calendar>()?)?;
    let mut operator = Operator::new(&rig)?;
    let bystander = Bystander::start(&rig, Keep::Default)?;
    operator.run(
        "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, repeat_count, calendar_name, misfire_policy)
         VALUES ('busy', 'noop', 'every 1ms', 499, 'off', 'fire_all')",
    )?;
    let going = "quartzite_triggers WHERE trigger_name = 'busy' AND trigger_state <> 'COMPLETE'";
    let done_ms = watch_for(PATIENCE, || operator.has_none(going))?;
    bystander.finish(json!({ "done_ms": done_ms }))
}
