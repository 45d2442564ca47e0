//! Pauses and resumes triggers.

use super::{lookup, marked};
use crate::model::{Key, Scope, limits};
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn pause(txn: &mut Txn<'_>, scope: &Scope) -> Result<usize> {
    let scope = checked_scope(txn, scope)?;
    let changed = txn.tx.pause(&scope)?;
    txn.forget();
    Ok(changed)
}

pub(crate) fn resume(txn: &mut Txn<'_>, scope: &Scope) -> Result<usize> {
    let scope = checked_scope(txn, scope)?;
    let changed = txn.tx.resume(&scope)?;
    txn.wake_now();
    marked::follow_up(txn, changed)?;
    Ok(changed)
}

pub(crate) fn pause_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    Ok(pause(txn, &Scope::Trigger(key.clone()))? > 0)
}

pub(crate) fn resume_trigger(txn: &mut Txn<'_>, key: &Key) -> Result<bool> {
    Ok(resume(txn, &Scope::Trigger(key.clone()))? > 0)
}

/// A mistyped name must not pass for a pause. A group may be paused before it has triggers.
fn checked_scope(txn: &mut Txn<'_>, scope: &Scope) -> Result<Scope> {
    let group = |name: &str| {
        let name = name.trim_matches(' ');
        limits::name("name", name).map_err(|reason| Error::invalid("group", reason))?;
        Ok(name.to_owned())
    };
    match scope {
        Scope::Trigger(key) => drop(lookup::existing_trigger(txn, key)?),
        Scope::Job(key) => {
            lookup::lock_job(txn, key)?;
            if txn.tx.triggers(PickTriggers::OfJob { job: key, limit: 1 })?.is_empty() {
                lookup::existing_job(txn, key)?;
            }
        }
        Scope::TriggerGroup(name) => return group(name).map(Scope::TriggerGroup),
        Scope::JobGroup(name) => return group(name).map(Scope::JobGroup),
        Scope::All => {}
    }
    Ok(scope.clone())
}
