//! Carries an edit to the many rows that it touches, a few at a time.
//!
//! An edit of a job or a calendar writes one follow-up, and not each of its triggers. No row waits
//! for the walk in order to be right: one that comes due first is found to be out of date then.

use super::{cycles, reconcile, replanning};
use crate::Result;
use crate::model::{Job, Key, plan};
use crate::store::driver::follow_ups::{FollowUp, FollowUpKind, Line, Reach};
use crate::store::driver::pending::PickPending;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::{Budget, IDS_PER_STEP, TIME_PER_STEP};
use crate::store::rules::runs::recheck;
use crate::store::rules::txn::Txn;

/// What a call does about a walk that its change needs: as much as the budget allows at once, and a
/// follow-up for the rest.
pub(crate) fn begin(txn: &mut Txn<'_>, follow_up: FollowUp) -> Result<()> {
    txn.forget();
    txn.budget = Budget::new();
    advance(txn, follow_up).map(drop)
}

/// For a job that has been written or deleted. The SQL logic asks for the same walks.
pub(crate) fn after_job_edit(
    txn: &mut Txn<'_>,
    key: &Key,
    old: Option<&Job>,
    new: Option<&Job>,
) -> Result<()> {
    let has_chain = |job: Option<&Job>| job.is_some_and(|job| job.chained().next().is_some());
    if has_chain(old) || has_chain(new) {
        // Only a scheduler checks, once this has committed, so that it sees both of two racing edits.
        txn.tx.insert_follow_up(&FollowUp::new(FollowUpKind::Chains, txn.now))?;
    }
    for kind in [FollowUpKind::JobTriggers, FollowUpKind::JobRuns] {
        begin(txn, FollowUp { subject: key.clone(), ..FollowUp::new(kind, txn.now) })?;
    }
    Ok(())
}

/// What is left of the stored follow-ups.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Left {
    Nothing,
    /// There may be more to do at once.
    Work,
    /// Only rows that other transactions keep locked.
    LockedRows,
}

/// Goes on with the stored follow-ups, each in its turn. Those for locked rows come last, so that no
/// number of them can keep a walk waiting.
pub(crate) fn go_on(txn: &mut Txn<'_>) -> Result<Left> {
    const AT_ONCE: usize = 16;
    let mut left = Left::Nothing;
    let mut begun: Vec<(FollowUpKind, Key)> = Vec::new();
    for (id, follow_up) in txn.tx.follow_ups(Line::Walks, AT_ONCE)? {
        if left == Left::Work && txn.budget.is_spent() {
            break;
        }
        if follow_up.after == FollowUp::START {
            let twin = (follow_up.kind, follow_up.subject.clone());
            if begun.contains(&twin) {
                continue;
            }
            begun.push(twin);
            txn.tx.delete_twins(id, &follow_up)?;
        }
        if follow_up.kind == FollowUpKind::Chains {
            check_chains(txn)?;
        }
        advance(txn, follow_up)?;
        txn.tx.delete_follow_up(id)?;
        left = Left::Work;
    }
    if left == Left::Work {
        return Ok(left);
    }
    for (id, follow_up) in txn.tx.follow_ups(Line::LockedRows, AT_ONCE)? {
        if left != Left::Nothing && txn.budget.is_spent() {
            break;
        }
        let is_held_up = advance(txn, follow_up)? == Met::OnlyLockedRows;
        txn.tx.delete_follow_up(id)?;
        left = if is_held_up && left != Left::Work { Left::LockedRows } else { Left::Work };
    }
    Ok(left)
}

/// Notes which jobs are in a cycle, and asks for the walks that their triggers and runs then need.
fn check_chains(txn: &mut Txn<'_>) -> Result<()> {
    let mut wanted = vec![
        FollowUp::new(FollowUpKind::FaultyTriggers, txn.now),
        FollowUp::new(FollowUpKind::PausedRuns, txn.now),
    ];
    for subject in cycles::save_verdicts(txn)? {
        wanted.push(FollowUp { subject, ..FollowUp::new(FollowUpKind::JobTriggers, txn.now) });
    }
    wanted.iter().try_for_each(|follow_up| txn.tx.insert_follow_up(follow_up))
}

/// What a walk has met in one transaction.
#[derive(Clone, Copy, PartialEq)]
enum Met {
    Nothing,
    OnlyLockedRows,
    FreeRows,
}

/// Walks on until the end or until the budget is spent, and stores what is left.
fn advance(txn: &mut Txn<'_>, mut follow_up: FollowUp) -> Result<Met> {
    let (reach, mut met) = (Reach { rows: IDS_PER_STEP, time: TIME_PER_STEP }, Met::Nothing);
    'walk: loop {
        let stretch = txn.tx.walk(&follow_up, plan::future_of(txn.now), reach)?;
        let mut ids = stretch.ids.as_slice();
        while !ids.is_empty() {
            let Some(step) = txn.budget.next_step() else { break 'walk };
            let (these, rest) = ids.split_at(step.min(ids.len()));
            let seen = visit(txn, &follow_up, these)?;
            met = if seen.is_empty() && met != Met::FreeRows {
                Met::OnlyLockedRows
            } else {
                Met::FreeRows
            };
            txn.wake_now();
            // Each of the others is locked by another transaction, or gone.
            let mut missed = these.iter().filter(|id| !seen.contains(id));
            if let Some(&first) = missed.next() {
                let last = Some(*missed.next_back().unwrap_or(&first));
                txn.tx.insert_follow_up(&FollowUp {
                    after: first - 1,
                    last,
                    ..follow_up.clone()
                })?;
            }
            (follow_up.after, ids) = (these[these.len() - 1], rest);
        }
        let Some(after) = stretch.goes_on_after else { return Ok(met) };
        follow_up.after = after;
        if txn.budget.is_spent() {
            break;
        }
    }
    txn.wake_now();
    txn.tx.insert_follow_up(&follow_up)?;
    Ok(met)
}

/// Brings some rows up to date, and returns the ids of those that it could read.
pub(crate) fn visit(txn: &mut Txn<'_>, follow_up: &FollowUp, ids: &[i64]) -> Result<Vec<i64>> {
    if matches!(
        follow_up.kind,
        FollowUpKind::JobRuns
            | FollowUpKind::PausedRuns
            | FollowUpKind::ClockRuns
            | FollowUpKind::AllRuns
    ) {
        let runs = txn.tx.pending(PickPending::Unlocked(ids))?;
        txn.budget.spend(runs.iter().map(|row| row.run.bytes()));
        let seen: Vec<i64> = runs.iter().map(|row| row.run.id).collect();
        match follow_up.kind {
            FollowUpKind::ClockRuns => {
                seen.iter().try_for_each(|&id| txn.tx.requeue_from(id, txn.now))?
            }
            _ => recheck::these(txn, runs)?,
        }
        return Ok(seen);
    }
    let mut rows = txn.tx.triggers(PickTriggers::Unlocked(ids))?;
    txn.budget.spend(rows.iter().map(TriggerRow::bytes));
    txn.forget();
    let before: Vec<_> = rows.iter().map(TriggerRow::scheduler_cells).collect();
    for row in &mut rows {
        match follow_up.kind {
            FollowUpKind::UncoveredTriggers => row.pause.resumed = Some(follow_up.edit_time),
            FollowUpKind::ClockTriggers => {
                replanning::after_clock_correction(row, txn.now, plan::future_of(txn.now))
            }
            FollowUpKind::AllTriggers => replanning::after_unseen_edits(txn, row)?,
            _ => {}
        }
    }
    reconcile::in_memory(txn, &mut rows)?;
    let changed = rows.iter().zip(before).filter(|(row, before)| row.scheduler_cells() != *before);
    reconcile::save(txn, &changed.map(|(row, _)| row).collect::<Vec<_>>())?;
    Ok(rows.iter().map(|row| row.id).collect())
}
