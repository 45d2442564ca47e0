//! Which pauses cover a trigger or a run.
//!
//! A trigger's state says whether it is paused, so that searches pass it over. That cell can lag
//! behind the standing pauses, so nothing starts without asking here too.

use std::collections::HashMap;

use crate::Result;
use crate::model::{ChangeSource, Key, PauseInfo, Scope};
use crate::store::driver::pauses::{PauseRow, PickPauses};
use crate::store::driver::runs::RunRow;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::cache::KnownPauses;
use crate::store::rules::txn::Txn;

/// Up to this many standing pauses are read all at once. If there are more, each is looked up.
const FEW: usize = 32;

/// Where a trigger or a run belongs, as far as standing pauses go.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    trigger_group: Option<&'a str>,
    job: &'a Key,
    queue: &'a str,
    /// The standing pauses up to this id do not cover it.
    let_through: i64,
}

impl<'a> Place<'a> {
    pub(crate) fn of_trigger(row: &'a TriggerRow) -> Self {
        Self {
            trigger_group: Some(row.trigger.key.group()),
            job: &row.trigger.job,
            queue: &row.queue,
            let_through: row.pause.let_through,
        }
    }

    /// For a run, given the trigger that it belongs to or whose firing began its chain.
    pub(crate) fn of_run(run: &'a RunRow, trigger: Option<&'a TriggerRow>) -> Self {
        match trigger.filter(|_| run.trigger.is_some()) {
            Some(row) => Self { queue: &run.queue, ..Self::of_trigger(row) },
            None => Self { trigger_group: None, job: &run.job, queue: &run.queue, let_through: 0 },
        }
    }

    fn scopes(self) -> impl Iterator<Item = Scope> {
        let of_job = [
            Scope::All,
            Scope::job_group(self.job.group()),
            Scope::Job(self.job.clone()),
            Scope::queue(self.queue),
        ];
        of_job.into_iter().chain(self.trigger_group.map(Scope::trigger_group))
    }

    fn is_in(self, scope: &Scope) -> bool {
        match scope {
            Scope::All => true,
            Scope::TriggerGroup(group) => self.trigger_group == Some(group),
            Scope::JobGroup(group) => self.job.group() == group,
            Scope::Job(job) => self.job == job,
            Scope::Queue(queue) => self.queue == queue,
            Scope::Trigger(_) => false,
        }
    }
}

/// Reads in one batch the standing pauses over the places that are about to be asked for.
pub(crate) fn load<'p>(
    txn: &mut Txn<'_>,
    places: impl IntoIterator<Item = Place<'p>>,
) -> Result<()> {
    let mut places = places.into_iter().peekable();
    if places.peek().is_some() && matches!(txn.cache.pauses, KnownPauses::Unread) {
        // A scheduler must not wait for someone's open transaction.
        if txn.actor.source != ChangeSource::Scheduler {
            txn.tx.share_pauses()?;
        }
        let first = txn.tx.standing_pauses(PickPauses::First { limit: FEW + 1 })?;
        txn.cache.pauses = if first.len() <= FEW {
            KnownPauses::All(first)
        } else {
            KnownPauses::ByScope(HashMap::new())
        };
    }
    if let KnownPauses::ByScope(known) = &mut txn.cache.pauses {
        let mut wanted: Vec<Scope> = places.flat_map(Place::scopes).collect();
        wanted.retain(|scope| {
            !known.contains_key(scope) && known.insert(scope.clone(), None).is_none()
        });
        let found = txn.tx.standing_pauses(PickPauses::Of(&wanted))?;
        known.extend(found.into_iter().map(|pause| (pause.scope.clone(), Some(pause))));
    }
    Ok(())
}

/// The standing pauses that are in force over a place.
pub(crate) fn standing(txn: &mut Txn<'_>, place: Place<'_>) -> Result<Vec<PauseRow>> {
    let mut pauses = stored(txn, place)?;
    pauses.retain(|pause| !pause.terms.has_ended(txn.now));
    Ok(pauses)
}

/// The latest end that has come, among the standing pauses over a place that are not yet lifted.
pub(crate) fn latest_end(txn: &mut Txn<'_>, place: Place<'_>) -> Result<Option<i64>> {
    let ends = stored(txn, place)?.into_iter().filter_map(|pause| pause.terms.until);
    Ok(ends.filter(|&end| end <= txn.now).max())
}

/// The standing pauses over a place, with those whose end has come.
fn stored(txn: &mut Txn<'_>, place: Place<'_>) -> Result<Vec<PauseRow>> {
    load(txn, [place])?;
    let catches = |pause: &&PauseRow| pause.id > place.let_through;
    Ok(match &txn.cache.pauses {
        KnownPauses::Unread => Vec::new(),
        KnownPauses::All(all) => {
            all.iter().filter(|pause| place.is_in(&pause.scope)).filter(catches).cloned().collect()
        }
        KnownPauses::ByScope(known) => place
            .scopes()
            .filter_map(|scope| known.get(&scope)?.as_ref())
            .filter(catches)
            .cloned()
            .collect(),
    })
}

pub(crate) fn is_covered(txn: &mut Txn<'_>, place: Place<'_>) -> Result<bool> {
    Ok(!standing(txn, place)?.is_empty())
}

/// Every pause that is in force on a pending run. `trigger` is its `pausing_trigger`, if that exists.
pub(crate) fn of_run(
    txn: &mut Txn<'_>,
    run: &RunRow,
    trigger: Option<&TriggerRow>,
) -> Result<Vec<PauseInfo>> {
    if run.is_urgent() {
        return Ok(Vec::new());
    }
    let mut pauses = trigger.map_or(Ok(Vec::new()), |row| of_trigger(txn, row))?;
    for pause in standing(txn, Place::of_run(run, trigger))? {
        if pauses.iter().all(|known| known.scope != pause.scope) {
            pauses.push(pause.terms.info(pause.scope));
        }
    }
    Ok(pauses)
}

/// Every pause that is in force on a trigger, its own first.
pub(crate) fn of_trigger(txn: &mut Txn<'_>, row: &TriggerRow) -> Result<Vec<PauseInfo>> {
    let own = row.own_pause().filter(|terms| !terms.has_ended(txn.now));
    let own = own.map(|terms| terms.clone().info(Scope::Trigger(row.trigger.key.clone())));
    let standing = standing(txn, Place::of_trigger(row))?;
    Ok(own
        .into_iter()
        .chain(standing.into_iter().map(|pause| pause.terms.info(pause.scope)))
        .collect())
}

/// Keeps the standing pauses as they are until the commit, unless that would mean waiting. A run
/// with no trigger has no row for a pause to wait on, so it starts only under this lock.
pub(crate) fn try_lock(txn: &mut Txn<'_>) -> Result<bool> {
    if !txn.shares_pauses && txn.tx.try_share_pauses()? {
        (txn.shares_pauses, txn.cache.pauses) = (true, KnownPauses::Unread);
    }
    Ok(txn.shares_pauses)
}
