//! Fires the triggers that are due.

use std::sync::Arc;

use super::admission::{Admission, Candidate, Kind};
use super::{admission, quotas, start};
use crate::Result;
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{Event, FiringId, Origin, Outcome, Queue, TriggerState, WhenBusy};
use crate::schedule::{MisfirePolicy, Timetable};
use crate::store::driver::lanes::{Lane, Occupant};
use crate::store::driver::runs::{End, RunRow};
use crate::store::driver::trigger_row::{Progress, TriggerRow};
use crate::store::rules::cache::ReadyJob;
use crate::store::rules::catalog::coverage::Place;
use crate::store::rules::catalog::lookup::Sound;
use crate::store::rules::catalog::{coverage, lookup, reconcile, replanning};
use crate::store::rules::runs::lanes::LaneUsage;
use crate::store::rules::runs::release::FreedSlot;
use crate::store::rules::runs::started::Started;
use crate::store::rules::runs::{enqueue, interrupt, lanes, release};
use crate::store::rules::txn::Txn;

/// The writes that a batch of due rows leads to. Each `usize` is a row's place in the batch.
#[derive(Default)]
struct Decisions {
    advanced: Vec<(usize, Progress)>,
    /// Rows that have dropped their last times, and so may be complete.
    ended: Vec<usize>,
    blocked: Vec<(i64, TriggerState)>,
    firings: Vec<(usize, Arc<ReadyJob>, i64)>,
    skipped: Vec<(usize, i64, String)>,
    replaced: Vec<Lane>,
}

/// Decides the fate of rows that have just been read in this transaction, and writes it. Every
/// firing of a trigger goes through here.
pub(crate) fn fire(
    txn: &mut Txn<'_>,
    rows: Vec<TriggerRow>,
    instance: &str,
    workers: usize,
) -> Result<Vec<Started>> {
    let (mut rows, checked) = sort_out(txn, rows, instance)?;
    quotas::load(txn, instance, rows.iter().map(|row| &row.queue))?;
    let lanes: Vec<Option<Lane>> =
        rows.iter().zip(&checked).map(|(row, (job, _))| job.lane(Some(&row.reference()))).collect();
    let mut usage = lanes::usage(txn, lanes.iter().flatten().cloned())?;
    let mut decisions = Decisions::default();
    // A firing leaves workers for its other shards.
    let mut room = workers;
    for (index, ((job, table), lane)) in checked.into_iter().zip(lanes).enumerate() {
        let row = &mut rows[index];
        let candidate =
            Candidate { kind: Kind::Trigger, when_busy: job.job.when_busy, now: txn.now };
        match admission::admit(candidate, usage.of_any(lane.as_ref())) {
            _ if drops_paused_times(row) => skip_paused(txn, index, row, &table, &mut decisions),
            Admission::Wait => decisions.blocked.push((row.id, TriggerState::Blocked)),
            Admission::Replace => {
                decisions.blocked.push((row.id, TriggerState::Blocked));
                let lane = lane.filter(|lane| !decisions.replaced.contains(lane));
                decisions.replaced.extend(lane);
            }
            Admission::Skip => skip(txn, index, row, &table, &mut decisions),
            Admission::Start if room > 0 && quotas::left(txn, &row.queue) > 0 => {
                if let Some(scheduled) = decide_free(txn, index, row, &table, &mut decisions) {
                    room = room.saturating_sub(job.job.shards as usize);
                    quotas::take(txn, &row.queue);
                    occupy(row, &job, lane, &mut usage);
                    decisions.firings.push((index, job, scheduled));
                }
            }
            Admission::Start => {}
        }
    }
    apply(txn, &mut rows, decisions, instance)
}

/// Keeps the rows that are sound, due and this instance's to fire, and reconciles the others.
fn sort_out(
    txn: &mut Txn<'_>,
    rows: Vec<TriggerRow>,
    instance: &str,
) -> Result<(Vec<TriggerRow>, Vec<Sound>)> {
    lookup::load_jobs(txn, rows.iter().map(|row| &row.trigger.job))?;
    let (mut sound, mut checked) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
    let mut stale = Vec::new();
    let may_be_paused = txn.tx.may_have_pauses();
    if may_be_paused {
        coverage::load(txn, rows.iter().map(Place::of_trigger))?;
    }
    for row in rows {
        let is_current = row.edit == Edit::None
            && row.error.is_none()
            && row.calendar_version == lookup::calendar_version(txn, &row.trigger)?
            && !(may_be_paused && coverage::is_covered(txn, Place::of_trigger(&row))?);
        let current = |job: &ReadyJob| {
            let queue = row
                .trigger
                .queue
                .as_ref()
                .or(job.job.queue.as_ref())
                .map_or(Queue::DEFAULT, String::as_str);
            (&job.handler, queue, row.trigger.priority, job.serial_id())
                == (&row.handler, &*row.queue, row.priority, row.serial_job)
        };
        match lookup::inspect(txn, &row)? {
            Ok((job, table))
                if is_current
                    && current(&job)
                    && replanning::time_by_our_zone_rules(&row, &table).is_none() =>
            {
                if row.is_free_for(instance) && row.next.is_some_and(|next| next <= txn.now) {
                    sound.push(row);
                    checked.push((job, table));
                }
            }
            _ => stale.push(row),
        }
    }
    if !stale.is_empty() {
        // Whatever is still due after that is met again by the next search.
        reconcile::and_save(txn, &mut stale)?;
        txn.wake_now();
    }
    Ok((sound, checked))
}

/// Applies the misfire policy. Returns the scheduled time of the firing, if there is one.
fn decide_free(
    txn: &Txn<'_>,
    index: usize,
    row: &mut TriggerRow,
    table: &Timetable,
    decisions: &mut Decisions,
) -> Option<i64> {
    let policy = row.trigger.misfire_policy;
    let found = table.resolve(policy, row.next?, txn.now, txn.settings.misfire_threshold);
    if let Some(dropped) = found.dropped {
        let (first, until) = (instant(dropped.first), instant(dropped.until));
        let mut reason =
            format!("misfire policy {policy} dropped the times from {first} until {until}");
        // A want of workers is the cause if it accounts for most of the delay.
        let is_cause = |&since: &i64| since.saturating_sub(dropped.first) < txn.now - since;
        if row.pause.resumed.is_some() {
            reason = format!("it was paused, and {reason}");
        } else if let Some(since) = txn.workers_taken_since.filter(is_cause).map(instant) {
            reason = format!("no worker had been free since {since}, so {reason}");
        }
        decisions.skipped.push((index, dropped.first, reason));
    }
    decisions.advanced.push((index, row.progress()));
    // A `once` that someone has brought forward does not fire again at its start time.
    row.next = found.next.filter(|_| !table.schedule.is_once());
    (row.shift, row.state, row.skipping) = (found.shift, TriggerState::Waiting, false);
    row.prev = found.fire.or(row.prev);
    row.dropped = found.dropped.map(|_| txn.now);
    if found.fire.is_none() && row.next.is_none() {
        decisions.ended.push(index);
    }
    found.fire
}

/// Whether the times that came while a row was paused are dropped, however recent they are.
fn drops_paused_times(row: &TriggerRow) -> bool {
    row.next <= row.pause.resumed
        && (row.pause.skips_missed || row.trigger.misfire_policy == MisfirePolicy::Skip)
}

fn skip_paused(
    txn: &Txn<'_>,
    index: usize,
    row: &mut TriggerRow,
    table: &Timetable,
    decisions: &mut Decisions,
) {
    let Some((due, resumed)) = row.next.zip(row.pause.resumed) else { return };
    // The resume may have been made under a clock that was ahead.
    let resumed = resumed.min(txn.now);
    let reason = format!(
        "it was paused; the times from {} until {} were dropped",
        instant(due),
        instant(resumed)
    );
    decisions.skipped.push((index, due, reason));
    drop_times(index, row, table, resumed, decisions);
}

/// Moves a row on to its first time after `until`.
fn drop_times(
    index: usize,
    row: &mut TriggerRow,
    table: &Timetable,
    until: i64,
    decisions: &mut Decisions,
) {
    decisions.advanced.push((index, row.progress()));
    row.next = table.next_after(until).filter(|_| !table.schedule.is_once());
    (row.state, row.dropped) = (TriggerState::Waiting, Some(until));
    if row.next.is_none() {
        decisions.ended.push(index);
    }
}

/// Drops the time that is due, and any that pass until the lane is free.
fn skip(
    txn: &Txn<'_>,
    index: usize,
    row: &mut TriggerRow,
    table: &Timetable,
    decisions: &mut Decisions,
) {
    if let Some(due) = row.next.filter(|_| !row.skipping) {
        let reason = "an earlier run was still going; times were dropped until the next run";
        decisions.skipped.push((index, due, reason.to_owned()));
    }
    row.skipping = true;
    drop_times(index, row, table, txn.now, decisions);
}

/// Makes a `per_job` job busy for the rest of the batch. A trigger's own lane needs no such mark,
/// since a trigger is in a batch only once.
fn occupy(row: &mut TriggerRow, job: &ReadyJob, lane: Option<Lane>, usage: &mut LaneUsage) {
    if let Some(lane @ Lane::Job(_)) = lane {
        usage.occupy(lane, Occupant::Others);
        if job.job.when_busy == WhenBusy::Wait && row.next.is_some() {
            row.state = TriggerState::Blocked;
        }
    }
}

fn apply(
    txn: &mut Txn<'_>,
    rows: &mut [TriggerRow],
    decisions: Decisions,
    instance: &str,
) -> Result<Vec<Started>> {
    let Decisions { advanced, ended, blocked, firings, skipped, replaced } = decisions;
    let mut ids = txn.tx.new_run_ids(skipped.len() + firings.len())?.into_iter();
    let mut begin = |row: &mut TriggerRow, scheduled| {
        let id = ids.next().unwrap_or_default();
        row.last_run = Some(id);
        let mut run = RunRow::first(id, row.trigger.job.clone(), Origin::Schedule, scheduled);
        run.join(row);
        RunRow { root_trigger: Some(row.id), ..run }
    };
    let dropped: Vec<RunRow> =
        skipped.iter().map(|&(index, first, _)| begin(&mut rows[index], first)).collect();
    let mut starting = Vec::with_capacity(firings.len());
    for (index, job, scheduled) in firings {
        let row = &mut rows[index];
        row.firings += 1;
        let run = RunRow { shards: job.job.shards, ..begin(row, scheduled) };
        txn.emit(|| Event::TriggerFired {
            trigger: row.trigger.key.clone(),
            scheduled_time: instant(scheduled),
            firing_id: FiringId(run.firing),
        });
        enqueue::shards(txn, &run, &job.handler, 1)?;
        starting.push(Started::new(run, job, row.trigger.data.take(), txn.now));
    }
    txn.tx.save_fired(
        &advanced.iter().map(|&(index, before)| (&rows[index], before)).collect::<Vec<_>>(),
    )?;
    txn.tx.set_states(&blocked, None)?;
    record_skipped(txn, &dropped, skipped.iter().map(|(_, _, reason)| reason.as_str()))?;
    start::runs(txn, &mut starting, instance)?;
    let ended: Vec<_> =
        ended.iter().map(|&index| (&rows[index].trigger.job, rows[index].reference())).collect();
    release::freed(
        txn,
        ended.iter().map(|(job, trigger)| FreedSlot { job, trigger: Some(trigger), firing: None }),
    )?;
    replaced.iter().try_for_each(|lane| interrupt::replace(txn, lane))?;
    Ok(starting)
}

fn record_skipped<'r>(
    txn: &mut Txn<'_>,
    runs: &[RunRow],
    reasons: impl Iterator<Item = &'r str>,
) -> Result<()> {
    let now = txn.now;
    let ends = reasons.map(|reason| End::because(now, Outcome::Skipped, reason));
    let rows: Vec<_> = runs.iter().zip(ends).collect();
    for (run, end) in &rows {
        txn.count(run, end);
        txn.emit(|| Event::RunFinished(run.finished_info(None, end)));
        if let Some(trigger) = &run.trigger {
            let first_time = instant(run.scheduled);
            txn.emit(|| Event::TriggerSkipped { trigger: trigger.key.clone(), first_time });
        }
    }
    txn.tx.insert_finished(&rows)
}
