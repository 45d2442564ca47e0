//! One small edit that reaches a great many rows.

use std::process::Command;
use std::time::Duration;

use quartzite::chrono::TimeDelta;
use quartzite::{Calendar, Job, JobStore, Scheduler, Trigger};
use serde_json::{Value, json};

use super::bystander::{Bystander, Keep, watch};
use super::operator::Operator;
use crate::rig::{NOOP, Outcome, Rig, millis, once};

/// Stores `n` triggers that start tomorrow, fire in office hours and use the calendar `off`.
pub fn load_calendar_users(rig: &Rig, n: usize) -> Outcome<()> {
    rig.store.store_calendar("off", "22:00-23:00".parse::<Calendar>()?)?;
    let start = rig.store.now() + TimeDelta::days(1);
    let model = Trigger::new("t", "*/15 9-17 * * *")?.job(NOOP).calendar("off").start_time(start);
    rig.load((0..n).map(|i| {
        let mut trigger = model.clone();
        trigger.key = format!("t{i}").into();
        trigger
    }))
}

fn beside_edit(rig: &Rig, edit: &str) -> Outcome<Value> {
    let mut operator = Operator::new(rig)?;
    operator.settle()?;
    let bystander = Bystander::start(rig, Keep::Default)?;
    let statement_ms = operator.run(edit)?;
    let done_ms = watch(|| operator.has_no_follow_ups())?;
    bystander.finish(json!({ "statement_ms": statement_ms, "done_ms": done_ms }))
}

/// The calendar of `n` triggers comes to exclude every one of their times.
pub fn mistaken_calendar(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    load_calendar_users(&rig, n)?;
    beside_edit(&rig, "UPDATE quartzite_calendars SET excludes = '06:00-22:00'")
}

/// Each of `n` triggers with 1 MiB of data must be written again.
pub fn large_data(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    let data = json!({ "text": "x".repeat((1 << 20) - 16) });
    let later = rig.store.now() + TimeDelta::days(1);
    for i in 0..n {
        rig.load([once("bench", i, later).data(&data)?].into_iter())?;
    }
    beside_edit(&rig, "UPDATE quartzite_jobs SET handler = 'other' WHERE job_name = 'noop'")
}

/// A job with `n` triggers gets a description.
pub fn edit_job(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    let later = rig.store.now() + TimeDelta::days(1);
    rig.load((0..n).map(|i| once("bench", i, later + millis(i))))?;
    beside_edit(&rig, "UPDATE quartzite_jobs SET description = 'new' WHERE job_name = 'noop'")
}

/// Another process removes a job that has `n` pending retries.
pub fn remove_job(n: usize) -> Outcome<Value> {
    let rig = Rig::new()?;
    let mut operator = Operator::new(&rig)?;
    let job = Job::new("doomed").max_retries(1).retry_delay(Duration::from_secs(3600));
    rig.store.declare_job(job)?;
    rig.store.fire_job("doomed")?;
    let failing = Scheduler::builder(rig.store.clone()).handler("doomed", |_| Err("no".into()));
    let failing = failing.build()?;
    failing.start()?;
    watch(|| Ok(!operator.has_none("quartzite_runs WHERE attempt = 2")?))?.ok_or("no retry")?;
    failing.shutdown();
    operator.copy_newest_run("quartzite_pending_runs", n - 1)?;
    operator.settle()?;

    let bystander = Bystander::start(&rig, Keep::Default)?;
    let mut remover =
        Command::new(std::env::current_exe()?).args([REMOVER, &rig.location]).spawn()?;
    let done_ms = watch(|| Ok(remover.try_wait()?.is_some()))?;
    let result = bystander.finish(json!({ "done_ms": done_ms }));
    remover.kill()?;
    if !remover.wait()?.success() && done_ms.is_some() {
        return Err("the job could not be removed".into());
    }
    result
}

pub const REMOVER: &str = "chores-remover";

pub fn remover(arguments: &[String]) -> Outcome<()> {
    JobStore::open(arguments.first().ok_or("no store")?)?.remove_job("doomed")?;
    Ok(())
}
