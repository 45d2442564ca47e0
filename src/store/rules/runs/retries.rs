//! Decides which runs are tried again, after a failure, a shutdown or a crash.

use std::collections::BTreeMap;

use super::lanes;
use crate::Result;
use crate::clock::millis;
use crate::model::{Job, Outcome, Retry, limits};
use crate::store::driver::pending::{PendingRow, WaitReason};
use crate::store::driver::runs::{End, RunRow};
use crate::store::rules::catalog::lookup;
use crate::store::rules::txn::Txn;

/// A run that has just been moved to the history.
pub(crate) struct Ended<'a> {
    pub run: &'a RunRow,
    pub end: End<'a>,
    pub retry: Retry,
}

impl Ended<'_> {
    /// The next attempt, if there is to be one. It still needs an id.
    fn successor(&self, job: &Job, now: i64) -> Option<RunRow> {
        let Self { run, end, retry } = self;
        let next = || RunRow {
            attempt: run.attempt.saturating_add(1),
            due: now,
            recoveries: 0,
            snooze_reason: None,
            ..(*run).clone()
        };
        match end.outcome {
            Outcome::Failed | Outcome::TimedOut if run.retries < job.max_retries => {
                let delay = match retry {
                    Retry::BackOff => job.back_off(run.retries, fastrand::f64()),
                    Retry::After(delay) => millis(*delay),
                    Retry::Never => return None,
                };
                // A run that began under a clock that was ahead has its end in the future too.
                let due = end.time.min(now).saturating_add(delay).min(limits::LAST_TIME);
                Some(RunRow { retries: run.retries + 1, due, ..next() })
            }
            Outcome::Interrupted if job.recover && *retry != Retry::Never => Some(next()),
            Outcome::Lost if job.recover && run.recoveries < limits::RECOVERIES => {
                Some(RunRow { recoveries: run.recoveries + 1, ..next() })
            }
            _ => None,
        }
    }
}

/// The retries and recoveries that are called for, by the id of the run that each follows.
pub(crate) fn successors(
    txn: &mut Txn<'_>,
    ended: &[Ended<'_>],
) -> Result<BTreeMap<i64, PendingRow>> {
    let mut found = BTreeMap::new();
    let now = txn.now;
    for one in ended.iter().filter(|one| one.end.outcome != Outcome::Succeeded) {
        // A job with a faulty cell still says how to retry; the retry waits for the repair.
        let Some(row) = lookup::job_row(txn, &one.run.job)? else { continue };
        if let Some(run) = one.successor(&row.job, now) {
            let wait = if run.recoveries >= limits::RECOVERIES {
                WaitReason::IdleInstance
            } else {
                WaitReason::None
            };
            found.insert(one.run.id, PendingRow { run, handler: row.queued_handler(), wait });
        }
    }
    let triggers = found.values().filter_map(|row| row.run.trigger.as_ref());
    let alive = lanes::summaries(txn, triggers)?;
    found.retain(|_, row| {
        row.run.trigger.as_ref().is_none_or(|trigger| lanes::find(&alive, trigger.id).is_some())
    });
    Ok(found)
}
