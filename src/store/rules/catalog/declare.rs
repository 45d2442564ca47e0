//! Declarations: start-up code says what it wants, and only what it has changed is applied.
//!
//! Each row remembers, as JSON, what the program last gave. A field that differs from that has been
//! changed by a deploy and is written; any other field keeps what an operator may have put there.

use std::collections::HashSet;

use serde_json::Value;

use super::declaration::Declaration;
use super::triggers::IfFaulty;
use super::{calendars, jobs, lookup, triggers};
use crate::model::limits::Checked;
use crate::model::{IfExists, Job, Key, Trigger, json};
use crate::schedule::Calendar;
use crate::store::driver::jobs::JobRow;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

/// Copies the fields that the declaration changes. The pattern stops a field from being forgotten.
macro_rules! adopt {
    ($declaration:ident, $type:ident { $($field:ident: $json:literal,)+ }, $given:ident => $current:expr) => {
        let $type { key: _, $($field,)+ } = $given;
        $(if $declaration.changes($json) {
            $current.$field.clone_from($field);
        })+
    };
}

pub(crate) fn job(txn: &mut Txn<'_>, job: &Job) -> Result<()> {
    lookup::lock_job(txn, &job.key)?;
    let row = lookup::job_row(txn, &job.key)?.cloned();
    let declaration =
        Declaration::of_job(job, row.as_ref().and_then(|row| row.declared.as_deref()));
    if declaration.is_unchanged() && declaration.was_declared() {
        return Ok(());
    }
    jobs::check(txn, job)?;
    let mut merged = row.map_or_else(|| job.clone(), |row| row.job);
    adopt!(declaration, Job {
        handler: "handler",
        data: "data",
        description: "description",
        concurrency: "concurrency",
        when_busy: "when_busy",
        recover: "recover",
        max_retries: "max_retries",
        retry_delay: "retry_delay_ms",
        timeout: "timeout_ms",
        shards: "shards",
        shard_parameters: "shard_parameters",
        on_success: "on_success",
        on_failure: "on_failure",
        queue: "queue",
        priority: "priority",
    }, job => merged);
    jobs::put(txn, &merged, Some(&declaration.into_cell()))
}

pub(crate) fn schedule(txn: &mut Txn<'_>, job: &Job, trigger: &Trigger) -> Result<()> {
    if lookup::job_row(txn, &job.key)?.is_none() {
        lookup::lock_job(txn, &job.key)?;
    }
    match lookup::job_row(txn, &job.key)? {
        Some(row) => may_schedule(row, job)
            .map_err(|reason| Error::invalid(format_args!("job {}", job.key), reason))?,
        None => {
            jobs::check(txn, job)?;
            jobs::put(txn, job, Some(&Declaration::of_job(job, None).into_scheduled_cell()))?;
        }
    }
    triggers::store(txn, &trigger.clone().job(&job.key), &IfExists::Fail)
}

/// Whether `schedule` may add a trigger to a stored job, which it never changes.
fn may_schedule(row: &JobRow, job: &Job) -> Checked {
    if row.job.is_same_as(job) {
        return Ok(());
    }
    // A job that differs from its row but not from what was last given has had an operator's edit.
    let declaration = Declaration::of_job(job, row.declared.as_deref());
    let same_work = (!declaration.changes("handler") && !declaration.changes("data"))
        || (row.job.handler == job.handler
            && json::same_data(row.job.data.as_deref(), job.data.as_deref()));
    // The options of a declared job belong to the version of the program that declared it last.
    if declaration.is_unchanged() || (same_work && declaration.was_declared()) {
        job.check()
    } else {
        Err("it is stored with other data or options; declare or replace it first".into())
    }
}

pub(crate) fn job_and_trigger(txn: &mut Txn<'_>, job: &Job, trigger: &Trigger) -> Result<()> {
    self::job(txn, job)?;
    let trigger = &trigger.clone().job(&job.key);
    let row = lookup::find_trigger(txn, &trigger.key)?;
    let declaration =
        Declaration::of_trigger(trigger, row.as_ref().and_then(|row| row.declared.as_deref()));
    if declaration.is_unchanged() {
        return Ok(());
    }
    let Some(row) = row else {
        let declared = Some(declaration.into_cell());
        return triggers::insert(
            txn,
            &mut [TriggerRow { declared, ..TriggerRow::new(trigger.clone(), txn.now) }],
        );
    };
    let mut merged = row.trigger.clone();
    adopt!(declaration, Trigger {
        job: "job",
        schedule: "schedule",
        time_zone: "time_zone",
        start_time: "start_time",
        end_time: "end_time",
        repeat_count: "repeat_count",
        calendar: "calendar",
        misfire_policy: "misfire_policy",
        priority: "priority",
        queue: "queue",
        data: "data",
    }, trigger => merged);
    // A start that is left to its default never moves the stored one.
    merged.start_time = merged.start_time.or(row.trigger.start_time);
    trigger.check().map_err(|reason| trigger.invalid(reason))?;
    let declared = Some(declaration.into_cell());
    triggers::redefine(txn, TriggerRow { declared, ..row }, merged, IfFaulty::RefuseUnlessItWas)
}

pub(crate) fn group(txn: &mut Txn<'_>, group: &str, entries: &[(Job, Trigger)]) -> Result<usize> {
    let group = Key::new(group, "").group().to_owned();
    let mut listed = HashSet::new();
    for (job, trigger) in entries {
        let key = Key::new(&group, trigger.key.name());
        if ![group.as_str(), Key::DEFAULT_GROUP].contains(&trigger.key.group()) {
            return Err(trigger
                .invalid(format_args!("it is not in the group {group} that is being declared")));
        }
        job_and_trigger(txn, job, &Trigger { key: key.clone(), ..trigger.clone() })?;
        if !listed.insert(key) {
            return Err(trigger.invalid("it is listed twice"));
        }
    }
    let mut dropped = txn.tx.triggers(PickTriggers::DeclaredIn { group: &group })?;
    // An older version in a rolling deploy would declare it again, and its pause would be lost.
    dropped.retain(|row| {
        !listed.contains(&row.trigger.key)
            && row.own_pause().is_none_or(|terms| terms.has_ended(txn.now))
    });
    triggers::delete(txn, &dropped)?;
    Ok(dropped.len())
}

pub(crate) fn calendar(txn: &mut Txn<'_>, name: &str, calendar: &Calendar) -> Result<()> {
    let given = calendars::rules_of(name, calendar)?;
    txn.tx.lock_calendar(name)?;
    let note = format!("calendar {name}");
    let before =
        txn.tx.note(&note)?.and_then(|json| serde_json::from_str::<Vec<String>>(&json).ok());
    let stored: Vec<String> =
        txn.tx.calendar_rules(Some(name))?.into_iter().map(|(_, rule)| rule).collect();
    // A calendar that has been deleted is declared afresh, as a trigger is.
    let before = before.filter(|_| !stored.is_empty()).unwrap_or_default();
    if before == given {
        return Ok(());
    }
    let mut rules = stored;
    let (wanted, declared): (HashSet<_>, HashSet<_>) =
        (given.iter().collect(), before.iter().collect());
    rules.retain(|rule| wanted.contains(rule) || !declared.contains(rule));
    let kept: HashSet<_> = rules.iter().collect();
    let is_new = |rule: &&String| !declared.contains(rule) && !kept.contains(rule);
    let added: Vec<_> = given.iter().filter(is_new).cloned().collect();
    rules.extend(added);
    txn.tx.put_note(&note, &Value::from(given.as_slice()).to_string())?;
    calendars::put(txn, name, if rules.is_empty() { &given } else { &rules })
}
