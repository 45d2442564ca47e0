//! Deletes finished triggers whose history is gone, and the jobs that existed only for them.

use std::collections::HashSet;

use super::retention::Limits;
use super::walk::Walk;
use crate::Result;
use crate::model::{Job, Key};
use crate::store::driver::lanes::Lane;
use crate::store::driver::pruning::JobLife;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::budget::Budget;
use crate::store::rules::catalog::lookup;
use crate::store::rules::runs::lanes;
use crate::store::rules::txn::Txn;

pub(crate) fn set_job_life(txn: &mut Txn<'_>, key: &Key, life: JobLife) -> Result<()> {
    lookup::lock_job(txn, key)?;
    let id = lookup::existing_job(txn, key)?.id;
    txn.tx.set_job_life(id, life)
}

/// Takes one stretch of the walk, and returns how many triggers it deleted.
pub(super) fn expired(
    txn: &mut Txn<'_>,
    walk: &mut Walk,
    limits: Limits,
    budget: &mut Budget,
) -> Result<usize> {
    let triggers = txn.tx.spent_triggers(walk.next_stretch(), limits.before)?;
    walk.has_caught_up = triggers.is_empty();
    let mut chained_to = HashSet::new();
    if triggers.iter().any(|trigger| trigger.temporary_job.is_some()) {
        for target in txn.tx.chains(None)?.into_iter().flat_map(|chain| chain.targets) {
            chained_to.extend(Job::other_reading(&target));
            chained_to.insert(target);
        }
    }
    let (mut ids, mut deleted) = (Vec::new(), 0);
    budget.spend(triggers.iter().map(|trigger| trigger.bytes));
    for trigger in triggers {
        walk.after = Some(trigger.place);
        match trigger.temporary_job.filter(|job| !chained_to.contains(job)) {
            Some(job) => {
                match delete_with_job(txn, trigger.id, &job)? {
                    true => deleted += 1,
                    false => walk.leave(trigger.bytes),
                }
                if budget.next_step().is_none() {
                    break;
                }
            }
            None if trigger.has_expired => ids.push(trigger.id),
            None => walk.leave(trigger.bytes),
        }
    }
    let ids = txn.tx.lock_spent_triggers(ids)?;
    txn.tx.delete_triggers(&ids)?;
    Ok(deleted + ids.len())
}

/// Deletes a trigger, and its job unless that has another. False if both must wait for a run.
fn delete_with_job(txn: &mut Txn<'_>, trigger: i64, key: &Key) -> Result<bool> {
    lookup::lock_job(txn, key)?;
    let lane = Lane::Job(key.clone());
    if lanes::usage(txn, [lane.clone()])?.of(&lane).is_live()
        || txn.tx.lock_spent_triggers(vec![trigger])?.is_empty()
    {
        return Ok(false);
    }
    txn.tx.delete_triggers(&[trigger])?;
    if txn.tx.triggers(PickTriggers::OfJob { job: key, limit: 1 })?.is_empty()
        && let Some(job) = lookup::job_row(txn, key)?.cloned()
    {
        txn.tx.delete_job(job.id)?;
        txn.forget();
    }
    Ok(true)
}
