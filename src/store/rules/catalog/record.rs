//! Writes the record of changes. The SQL logic of both databases words its entries in the same way.

use std::collections::HashSet;
use std::fmt::Display;

use crate::Result;
use crate::clock::{instant, millis};
use crate::model::{ChangeAction, ChangeSource, Job, Queue, Scope, Trigger, to_the_second};
use crate::store::driver::change_log::{Actor, ChangeRow, Subject};
use crate::store::driver::pauses::Terms;
use crate::store::rules::txn::Txn;

/// Records something that the transaction's actor has done.
pub(crate) fn change(
    txn: &mut Txn<'_>,
    action: ChangeAction,
    scope: &Scope,
    detail: &str,
) -> Result<()> {
    write(txn, action, Subject::Scope(scope), detail)
}

fn write(
    txn: &mut Txn<'_>,
    action: ChangeAction,
    subject: Subject<'_>,
    detail: &str,
) -> Result<()> {
    let detail = Some(detail).filter(|detail| !detail.is_empty());
    txn.tx.insert_change(ChangeRow { time: txn.now, actor: &txn.actor, action, subject, detail })
}

pub(crate) fn pause(txn: &mut Txn<'_>, scope: &Scope, terms: &Terms) -> Result<()> {
    let reason = terms.reason.iter().map(|reason| format!("reason: {reason}"));
    let until = terms.until.map(|until| format!("until: {}", to_the_second(instant(until))));
    change(txn, ChangeAction::Pause, scope, &reason.chain(until).collect::<Vec<_>>().join("; "))
}

/// Records, as of its end, a pause that has ended by itself.
pub(crate) fn end_of_pause(txn: &mut Txn<'_>, scope: &Scope, until: i64) -> Result<()> {
    txn.tx.insert_change(ChangeRow {
        time: until,
        actor: &Actor { name: None, source: ChangeSource::Scheduler },
        action: ChangeAction::Resume,
        subject: Subject::Scope(scope),
        detail: Some("its end had come"),
    })
}

/// The cells that an edit has changed, in words.
#[derive(Default)]
struct Differences(Vec<String>);

impl Differences {
    fn optional<T: Display + PartialEq>(&mut self, cell: &str, values: [Option<T>; 2]) {
        if values[0] != values[1] {
            let [old, new] =
                values.map(|value| value.map_or("none".into(), |value| value.to_string()));
            self.0.push(format!("{cell}: {old} -> {new}"));
        }
    }

    fn cell<T: Display + PartialEq>(&mut self, cell: &str, values: [T; 2]) {
        self.optional(cell, values.map(Some));
    }

    fn time(&mut self, cell: &str, times: [Option<i64>; 2]) {
        self.optional(cell, times.map(|time| time.map(Millis)));
    }

    /// Data may hold secrets, so the record says only that it has changed.
    fn data(&mut self, [old, new]: [&Option<String>; 2]) {
        self.0.extend((old != new).then(|| "job_data changed".to_owned()));
    }

    fn record(self, txn: &mut Txn<'_>, scope: &Scope) -> Result<()> {
        if self.0.is_empty() {
            Ok(())
        } else {
            change(txn, ChangeAction::Edit, scope, &self.0.join("; "))
        }
    }
}

/// A time that is compared to the millisecond, and shown to the second.
#[derive(PartialEq)]
struct Millis(i64);

impl Display for Millis {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        to_the_second(instant(self.0)).fmt(f)
    }
}

pub(crate) fn trigger_edit(txn: &mut Txn<'_>, old: &Trigger, new: &Trigger) -> Result<()> {
    let (both, mut found) = ([old, new], Differences::default());
    found.cell("job_group", both.map(|trigger| trigger.job.group()));
    found.cell("job_name", both.map(|trigger| trigger.job.name()));
    found.cell("schedule", both.map(|trigger| &trigger.schedule));
    found.cell("time_zone", both.map(|trigger| &trigger.time_zone));
    found.time("start_time", both.map(Trigger::start_millis));
    found.time("end_time", both.map(Trigger::end_millis));
    found.optional("repeat_count", both.map(|trigger| trigger.repeat_count));
    found.optional("calendar_name", both.map(|trigger| trigger.calendar.as_ref()));
    found.cell("misfire_policy", both.map(|trigger| trigger.misfire_policy));
    found.cell("priority", both.map(|trigger| trigger.priority));
    found.optional("queue", both.map(|trigger| trigger.queue.as_ref()));
    found.data(both.map(|trigger| &trigger.data));
    found.record(txn, &Scope::Trigger(new.key.clone()))
}

pub(crate) fn job_edit(txn: &mut Txn<'_>, old: &Job, new: &Job) -> Result<()> {
    let (both, mut found) = ([old, new], Differences::default());
    found.cell("handler", both.map(|job| &job.handler));
    found.data(both.map(|job| &job.data));
    found.optional("description", both.map(|job| job.description.as_ref()));
    found.cell("concurrency", both.map(|job| job.concurrency));
    found.cell("when_busy", both.map(|job| job.when_busy));
    found.cell("recover", both.map(|job| u8::from(job.recover)));
    found.cell("max_retries", both.map(|job| job.max_retries));
    found.cell("retry_delay_ms", both.map(|job| millis(job.retry_delay)));
    found.optional("timeout_ms", both.map(|job| job.timeout.map(millis)));
    found.cell("shards", both.map(|job| job.shards));
    found.optional("shard_parameters", both.map(|job| job.shard_parameters.as_ref()));
    found.optional("on_success", both.map(|job| Job::chain_cell(&job.on_success)));
    found.optional("on_failure", both.map(|job| Job::chain_cell(&job.on_failure)));
    found.optional("queue", both.map(|job| job.queue.as_ref()));
    found.cell("priority", both.map(|job| job.priority));
    found.record(txn, &Scope::Job(new.key.clone()))
}

pub(crate) fn queue_edit(txn: &mut Txn<'_>, old: &Queue, new: &Queue) -> Result<()> {
    let (both, mut found) = ([old, new], Differences::default());
    found.optional("max_running", both.map(|queue| queue.max_running));
    found.optional("rate", both.map(|queue| queue.rate));
    found.record(txn, &Scope::queue(&new.name))
}

/// Records each rule that a calendar has lost or gained.
pub(crate) fn calendar_edit(
    txn: &mut Txn<'_>,
    name: &str,
    old: &[String],
    new: &[String],
) -> Result<()> {
    for (word, these, others) in [("removed", old, new), ("added", new, old)] {
        let others: HashSet<&String> = others.iter().collect();
        for rule in these.iter().filter(|rule| !others.contains(rule)) {
            write(txn, ChangeAction::Edit, Subject::Calendar(name), &format!("{word}: {rule}"))?;
        }
    }
    Ok(())
}
