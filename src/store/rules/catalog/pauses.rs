//! Makes and lifts pauses.
//!
//! Each pause is a fact of its own, and only a resume of the same scope lifts it. A trigger whose
//! state is paused has a pause of its own unless the row says that it has only inherited one.

use super::coverage::Place;
use super::{coverage, follow_ups, lookup, marked, reconcile, record};
use crate::clock::instant;
use crate::model::plan::Edit;
use crate::model::{
    ChangeAction, Key, Pause, PauseInfo, Resume, Resumed, Scope, limits, queue_name,
};
use crate::store::driver::follow_ups::{FollowUp, FollowUpKind};
use crate::store::driver::pauses::{PickPauses, Terms};
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn pause(txn: &mut Txn<'_>, pause: &Pause) -> Result<usize> {
    let given = checked_terms(txn, pause)?;
    let scope = begin(txn, &pause.scope)?;
    if let Scope::Trigger(key) = &scope {
        let row = current_trigger(txn, key)?;
        pause_row(txn, &row, given)?;
        return Ok(usize::from(!row.state.is_paused()));
    }
    if let Scope::Job(key) = &scope {
        require_job(txn, key)?;
    }
    let first = txn.tx.standing_pauses(PickPauses::Of(std::slice::from_ref(&scope)))?.pop();
    let terms = merged(first.as_ref().map(|pause| &pause.terms), given, txn.now);
    txn.tx.put_standing_pause(&scope, &terms)?;
    record::pause(txn, &scope, &terms)?;
    txn.forget();
    txn.tx.pause_triggers(&scope)
}

pub(crate) fn pause_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    let given = checked_terms(txn, &Pause::new(Scope::Trigger(key.clone())))?;
    end_those_due(txn)?;
    let row = lookup::existing_trigger(txn, key)?;
    pause_row(txn, &row, given)?;
    Ok(row.own_pause().is_none())
}

fn pause_row(txn: &mut Txn<'_>, row: &TriggerRow, given: Terms) -> Result<()> {
    let terms = merged(row.own_pause(), given, txn.now);
    if row.own_pause() == Some(&terms) {
        return Ok(());
    }
    txn.tx.put_own_pause(row.id, &terms)?;
    record::pause(txn, &Scope::Trigger(row.trigger.key.clone()), &terms)
}

/// A second pause of the same thing never shortens the first. The author goes with the reason.
fn merged(first: Option<&Terms>, second: Terms, now: i64) -> Terms {
    let Some(first) = first.filter(|first| !first.has_ended(now)) else { return second };
    let until = first.until.zip(second.until).map(|(first, second)| first.max(second));
    let has_new_reason = second.reason.is_some() && second.reason != first.reason;
    Terms { until, since: first.since, ..if has_new_reason { second } else { first.clone() } }
}

fn checked_terms(txn: &mut Txn<'_>, pause: &Pause) -> Result<Terms> {
    let refuse =
        |reason: String| Error::invalid(format_args!("the pause of {}", pause.scope), reason);
    let until = pause.end.map(|end| end.resolve("end", txn.now)).transpose().map_err(refuse)?;
    if let Some(until) = until.filter(|&until| until <= txn.now) {
        return Err(refuse(format!("its end, {}, is not in the future", instant(until))));
    }
    limits::reason(pause.reason.as_deref().unwrap_or_default()).map_err(refuse)?;
    let by = match &txn.actor.name {
        Some(name) => Some(name.to_string()),
        None => txn.tx.role()?,
    };
    Ok(Terms { reason: pause.reason.clone(), by, since: Some(txn.now), until })
}

/// Checks a scope, takes the lock that a change to its pause needs, and lifts the pauses that have ended.
/// Calls count triggers by their state cells, so it also brings those up to date.
fn begin(txn: &mut Txn<'_>, scope: &Scope) -> Result<Scope> {
    let group = |name: &str| {
        let name = name.trim_matches(' ');
        limits::name("name", name)
            .map_err(|reason| Error::invalid(scope.parts().0.replace('_', " "), reason))?;
        Ok::<_, Error>(name.to_owned())
    };
    let scope = match scope {
        Scope::TriggerGroup(name) => Scope::TriggerGroup(group(name)?),
        Scope::JobGroup(name) => Scope::JobGroup(group(name)?),
        Scope::Queue(name) => Scope::Queue(group(&queue_name(name).unwrap_or_default())?),
        other => other.clone(),
    };
    if !matches!(scope, Scope::Trigger(_)) {
        txn.tx.lock_pauses()?;
    }
    end_those_due(txn)?;
    if !matches!(scope, Scope::Trigger(_)) {
        // After a larger edit than this, the counts may lag. What is paused never does.
        const MOST: usize = 64;
        let ids = txn.tx.lagging_triggers(&scope, MOST)?;
        let mut rows = Vec::new();
        for row in txn.tx.triggers(PickTriggers::Unlocked(&ids))? {
            rows.extend((!lookup::stays_complete(txn, &row)?).then_some(row));
        }
        if !rows.is_empty() {
            reconcile::and_save(txn, &mut rows)?;
            txn.wake_now();
        }
    }
    Ok(scope)
}

/// A trigger's row, with a state that rightly says whether it is paused.
fn current_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<TriggerRow> {
    let mut row = lookup::existing_trigger(txn, key)?;
    let may_lag = row.edit != Edit::None
        || row.pause.is_inherited
        || row.next.is_none()
        || txn.tx.has_follow_ups()?;
    if may_lag && !lookup::stays_complete(txn, &row)? {
        reconcile::and_save(txn, std::slice::from_mut(&mut row))?;
        txn.wake_now();
    }
    Ok(row)
}

/// A mistyped name must not pass for a pause. A group, though, may be paused before it has members.
fn require_job(txn: &mut Txn<'_>, key: &Key) -> Result<()> {
    if txn.tx.triggers(PickTriggers::OfJob { job: key, limit: 1 })?.is_empty() {
        lookup::existing_job(txn, key)?;
    }
    Ok(())
}

pub(crate) fn resume(txn: &mut Txn<'_>, scope: &Scope) -> Result<usize> {
    let resume = Resume::new(begin(txn, scope)?);
    Ok(lift_and_count(txn, &resume)?.triggers)
}

pub(crate) fn resume_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    let resume = Resume::new(begin(txn, &Scope::Trigger(key.clone()))?);
    Ok(lift_and_count(txn, &resume)?.lifted > 0)
}

pub(crate) fn lift(txn: &mut Txn<'_>, resume: &Resume) -> Result<Resumed> {
    const PAUSES_LISTED: usize = 100;
    let resume = &Resume { scope: begin(txn, &resume.scope)?, ..resume.clone() };
    // Triggers that an earlier call resumed at this same moment are not this one's to count.
    let (_, due_before) = txn.tx.count_paused_and_due(&resume.scope, txn.now)?;
    let resumed = lift_and_count(txn, resume)?;
    let (still_paused, due) = txn.tx.count_paused_and_due(&resume.scope, txn.now)?;
    let run_at_once = due.saturating_sub(due_before).min(resumed.triggers);
    let pauses = within(txn, &resume.scope, PAUSES_LISTED)?;
    Ok(Resumed { run_at_once, still_paused, pauses, ..resumed })
}

/// For a scope that `begin` has returned. Gives the first two counts.
fn lift_and_count(txn: &mut Txn<'_>, resume: &Resume) -> Result<Resumed> {
    let scope = &resume.scope;
    let mut trigger = None;
    let mut standing = txn.tx.standing_pauses(PickPauses::Of(std::slice::from_ref(scope)))?;
    match scope {
        Scope::Trigger(key) => {
            txn.tx.share_pauses()?;
            trigger = Some(current_trigger(txn, key)?);
        }
        // A pause outlasts the removal of its job.
        Scope::Job(key) if standing.is_empty() => require_job(txn, key)?,
        Scope::JobGroup(group) if resume.force => {
            standing.extend(txn.tx.standing_pauses(PickPauses::OfJobsIn { group })?)
        }
        Scope::All if resume.force => {
            standing = txn.tx.standing_pauses(PickPauses::First { limit: usize::MAX })?
        }
        _ => {}
    }
    let own = if resume.force || trigger.is_some() {
        txn.tx.own_pauses(scope, usize::MAX)?
    } else {
        Vec::new()
    };
    let lifted = standing.len() + own.len();
    if lifted == 0 && !resume.force {
        return Ok(Resumed::default());
    }

    standing.iter().try_for_each(|pause| txn.tx.delete_standing_pause(pause.id))?;
    if !own.is_empty() {
        txn.tx.lift_own_pauses(scope)?;
    }
    if resume.force {
        txn.tx.let_through(scope)?;
    }
    let mut triggers = txn.tx.resume_triggers(resume, txn.now)?;
    if let Scope::Trigger(key) = scope
        && triggers == 0
        && lifted > 0
    {
        // The standing pauses that are left do not keep a finished trigger paused.
        triggers = usize::from(!current_trigger(txn, key)?.state.is_paused());
    }

    let mut scopes: Vec<Scope> = standing.into_iter().map(|pause| pause.scope).collect();
    scopes.extend(own.into_iter().map(|(key, _)| Scope::Trigger(key)));
    if triggers > 0 && !scopes.contains(scope) {
        scopes.push(scope.clone());
    }
    let how = [(resume.force, "forced"), (resume.skip_missed, "missed times skipped")];
    let detail = how
        .iter()
        .filter_map(|&(asked, words)| asked.then_some(words))
        .collect::<Vec<_>>()
        .join("; ");
    scopes
        .iter()
        .try_for_each(|scope| record::change(txn, ChangeAction::Resume, scope, &detail))?;

    match trigger {
        Some(row) => txn.tx.release_paused(&[row.id])?,
        None => follow_ups::begin(txn, FollowUp::new(FollowUpKind::PausedRuns, txn.now))?,
    }
    marked::catch_up_now(txn)?;
    Ok(Resumed { lifted, triggers, ..Resumed::default() })
}

/// The pauses in force that hold something in a scope, or would: the standing ones, and then those
/// of single triggers.
pub(crate) fn within(txn: &mut Txn<'_>, scope: &Scope, limit: usize) -> Result<Vec<PauseInfo>> {
    let mut scopes = vec![Scope::All, scope.clone()];
    let mut standing = match scope {
        Scope::Trigger(key) => {
            let row = lookup::existing_trigger(txn, key)?;
            return Ok(coverage::of_trigger(txn, &row)?.into_iter().take(limit).collect());
        }
        Scope::All => txn.tx.standing_pauses(PickPauses::First { limit })?,
        Scope::JobGroup(group) => txn.tx.standing_pauses(PickPauses::OfJobsIn { group })?,
        Scope::Job(key) => {
            scopes.push(Scope::job_group(key.group()));
            Vec::new()
        }
        Scope::TriggerGroup(_) | Scope::Queue(_) => Vec::new(),
    };
    if *scope != Scope::All {
        standing.extend(txn.tx.standing_pauses(PickPauses::Of(&scopes))?);
        standing.extend(txn.tx.standing_pauses(PickPauses::OverTriggersIn(scope))?);
    }
    standing.sort_by_cached_key(|pause| pause.scope.pause_key());
    standing.dedup_by_key(|pause| pause.id);
    let own = txn
        .tx
        .own_pauses(scope, limit)?
        .into_iter()
        .map(|(key, terms)| (Scope::Trigger(key), terms));
    let all = standing.into_iter().map(|pause| (pause.scope, pause.terms)).chain(own);
    Ok(all
        .filter(|(_, terms)| !terms.has_ended(txn.now))
        .map(|(scope, terms)| terms.info(scope))
        .take(limit)
        .collect())
}

/// The scopes of the standing pauses that are in force.
pub(crate) fn standing_scopes(txn: &mut Txn<'_>) -> Result<Vec<Scope>> {
    let all = txn.tx.standing_pauses(PickPauses::First { limit: usize::MAX })?.into_iter();
    Ok(all.filter(|pause| !pause.terms.has_ended(txn.now)).map(|pause| pause.scope).collect())
}

/// Lifts, as far as the budget goes, the pauses whose end has come. Returns the next end, which may
/// have passed.
pub(crate) fn end_those_due(txn: &mut Txn<'_>) -> Result<Option<i64>> {
    loop {
        let next = txn.tx.next_pause_end()?;
        let is_due = next.is_some_and(|end| end <= txn.now);
        let Some(limit) = is_due.then(|| txn.budget.next_step()).flatten() else { return Ok(next) };

        let mut rows = txn.tx.triggers(PickTriggers::PausedUntil { time: txn.now, limit })?;
        txn.budget.spend(rows.iter().map(TriggerRow::bytes));
        coverage::load(txn, rows.iter().map(Place::of_trigger))?;
        for row in &mut rows {
            if let Some(until) = row.end_own_pause(txn.now) {
                record::end_of_pause(txn, &Scope::Trigger(row.trigger.key.clone()), until)?;
                // A standing pause may have held it for longer, and ended unseen too.
                let other_end = coverage::latest_end(txn, Place::of_trigger(row))?;
                row.pause.resumed = row.pause.resumed.max(other_end);
            }
        }
        reconcile::and_save(txn, &mut rows)?;

        let standing = txn.tx.standing_pauses(PickPauses::EndedBy { time: txn.now, limit })?;
        txn.budget.spend(standing.iter().map(|_| 0));
        for pause in &standing {
            txn.tx.delete_standing_pause(pause.id)?;
            record::end_of_pause(txn, &pause.scope, pause.terms.until.unwrap_or(txn.now))?;
        }
        if let Some(until) = standing.last().and_then(|pause| pause.terms.until) {
            for kind in [FollowUpKind::UncoveredTriggers, FollowUpKind::PausedRuns] {
                txn.tx.insert_follow_up(&FollowUp::new(kind, until))?;
            }
            txn.forget();
            txn.wake_now();
        } else if rows.is_empty() {
            // Another transaction has what is left locked.
            return Ok(next);
        }
    }
}
