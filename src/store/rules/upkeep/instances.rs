//! Registers an instance with the store.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::retention;
use crate::Result;
use crate::model::InstanceInfo;
use crate::store::driver::database::Presence;
use crate::store::rules::txn::Txn;

/// Something that fires triggers. A [`Scheduler`](crate::Scheduler) has its own; make one with
/// [`register_instance`](crate::JobStore::register_instance) only to drive the store by hand.
///
/// It counts as alive until it is dropped or its process ends. A scheduler then recovers its runs.
pub struct Instance {
    info: InstanceInfo,
    presence: Box<dyn Presence>,
    commits: AtomicU64,
    /// Whether a transaction has found its registration committed.
    has_been_registered: AtomicBool,
}

impl Instance {
    pub(crate) fn new(info: InstanceInfo, presence: Box<dyn Presence>) -> Self {
        Self { info, presence, commits: AtomicU64::new(0), has_been_registered: false.into() }
    }

    /// Its name and a random suffix, as in a run's `instance` cell.
    pub fn id(&self) -> &str {
        &self.info.id
    }

    pub(crate) fn keep_up(&self) -> Result<()> {
        self.presence.keep_up()
    }

    pub(crate) fn has_lapsed(&self) -> bool {
        self.presence.has_lapsed()
    }

    pub(crate) fn may_judge_others(&self) -> bool {
        self.presence.may_judge_others()
    }

    pub(crate) fn count_commit(&self) {
        self.commits.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn commits(&self) -> u64 {
        self.commits.load(Ordering::Relaxed)
    }

    pub(crate) fn info(&self) -> &InstanceInfo {
        &self.info
    }
}

impl std::fmt::Debug for Instance {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info.fmt(f)
    }
}

/// Registers the instance if it is new or has been taken for dead, and says whether it was.
pub(crate) fn register(txn: &mut Txn<'_>, instance: &Instance) -> Result<bool> {
    if txn.tx.is_registered(instance.id())? {
        instance.has_been_registered.store(true, Ordering::Relaxed);
        return Ok(false);
    }
    instance.keep_up()?;
    txn.tx.insert_instance(&instance.info)?;
    // One that comes back from the dead must not undo a setting that was stored meanwhile.
    if !instance.has_been_registered.load(Ordering::Relaxed) {
        retention::store(txn)?;
    }
    Ok(true)
}

pub(crate) fn alive(txn: &mut Txn<'_>) -> Result<Vec<InstanceInfo>> {
    Ok(txn
        .tx
        .instances()?
        .into_iter()
        .filter(|(_, alive)| *alive)
        .map(|(instance, _)| instance)
        .collect())
}
