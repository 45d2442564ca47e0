//! The calls that a scheduler's thread makes.

use std::time::Duration;

use crate::model::{ChangeSource, Event, InstanceInfo, Key, limits};
use crate::store::JobStore;
use crate::store::driver::change_log::Actor;
use crate::store::driver::database::{Access, Body, OnLapse};
use crate::store::rules::dispatch::request::{LastTurn, Purpose, Report, Turn};
use crate::store::rules::dispatch::turn;
use crate::store::rules::runs::alarms;
use crate::store::rules::txn::Txn;
use crate::store::rules::upkeep::heal::Healing;
use crate::store::rules::upkeep::instances::Instance;
use crate::store::rules::upkeep::prune::Passes;
use crate::store::rules::upkeep::{heal, health, instances, prune, recover, time};
use crate::{Error, Result};

/// How long a scheduler waits for the write lock before it looks at its timers again.
const PATIENCE: Duration = Duration::from_millis(50);

/// The work that an instance can do; see `InstanceInfo`.
#[derive(Default)]
pub(crate) struct Offer {
    pub handlers: Vec<String>,
    pub queues: Option<Vec<String>>,
    pub workers: Option<usize>,
}

/// Who is asking, for every transaction of a scheduler.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub instance: &'a Instance,
    pub failure_job: Option<&'a Key>,
    /// Whether to gather events.
    pub has_listeners: bool,
}

/// Where each chore has got to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upkeep {
    healing: Healing,
    pruning: Passes,
    /// When the scheduler last recorded that it is working.
    progress: Option<i64>,
}

impl Upkeep {
    pub(crate) fn add_runs(&mut self, count: usize) {
        self.pruning.add_runs(count);
    }

    pub(crate) fn has_noted_progress(&self) -> bool {
        self.progress.is_some()
    }

    /// Whether there is so much to prune that it cannot wait for the next sweep.
    pub(crate) fn is_behind(&self) -> bool {
        self.pruning.is_behind()
    }
}

impl JobStore {
    /// An instance that counts as alive. If it cannot be registered now, its first turn does that.
    pub(crate) fn new_instance(
        &self,
        name: &str,
        Offer { mut handlers, queues, workers }: Offer,
        on_lapse: OnLapse,
    ) -> Result<Instance> {
        limits::name("name", name).map_err(|reason| Error::invalid("instance", reason))?;
        handlers.sort_unstable();
        handlers.dedup();
        let id = format!("{name}-{:010x}", fastrand::u64(..1 << 40));
        let presence = self.inner.database.announce(&id, on_lapse)?;
        let info = InstanceInfo { id, handlers, queues, workers, started_time: self.now() };
        let instance = Instance::new(info, presence);
        // A database that is locked or failing may recover. One that is read-only will not.
        match self
            .transact(Access::Write, Duration::ZERO, |txn| instances::register(txn, &instance))
        {
            Err(error @ Error::Invalid { .. }) => Err(error),
            _ => Ok(instance),
        }
    }

    /// Stores the name of the caller's failure job, for the processes that have none.
    pub(crate) fn keep_failure_job(&self, caller: Caller<'_>) -> Result<()> {
        let Some(job) = caller.failure_job else { return Ok(()) };
        self.as_scheduler(caller, Access::WriteIfNeeded, |txn| alarms::keep_job(txn, job)).map(drop)
    }

    pub(crate) fn turn(&self, caller: Caller<'_>, request: &Turn<'_>) -> Result<Report> {
        let writes = request.purpose != Purpose::Check
            || request.last_turn == LastTurn::InDoubt
            || !request.finished.is_empty();
        let access = if writes { Access::Write } else { Access::WriteIfNeeded };
        let (report, events) =
            self.as_scheduler(caller, access, |txn| turn::take(txn, caller.instance, request))?;
        request.pools.iter().for_each(|pool| pool.agenda.borrow_mut().commit());
        Ok(Report { events, ..report })
    }

    /// Recovers the runs of dead instances and heals stuck rows. True if it changed anything.
    pub(crate) fn sweep(
        &self,
        caller: Caller<'_>,
        upkeep: &mut Upkeep,
    ) -> Result<(bool, Vec<Event>)> {
        let ((healing, changed), events) =
            self.as_scheduler(caller, Access::WriteIfNeeded, |txn| {
                let alive = recover::from_dead_instances(txn, caller.instance)?;
                time::notice_correction(txn)?;
                let oldest =
                    alive.iter().min_by_key(|instance| (instance.started_time, &instance.id));
                if oldest.is_some_and(|oldest| oldest.id == caller.instance.id()) {
                    time::notice_zone_rules(txn)?;
                }
                Ok((heal::stuck_states(txn, upkeep.healing, &alive)?, txn.tx.has_written()))
            })?;
        upkeep.healing = healing;
        Ok((changed, events))
    }

    /// Records, every few seconds, that this scheduler is working.
    pub(crate) fn note_progress(&self, caller: Caller<'_>, upkeep: &mut Upkeep) -> Result<()> {
        if health::progress_is_due(upkeep.progress, self.time().now()) {
            let (time, _) = self.as_scheduler(caller, Access::WriteIfNeeded, |txn| {
                txn.tx.note_progress(caller.instance.id(), txn.now).map(|()| txn.now)
            })?;
            upkeep.progress = Some(time);
        }
        Ok(())
    }

    /// Takes one small step of pruning, if one is due.
    pub(crate) fn prune_step(&self, caller: Caller<'_>, upkeep: &mut Upkeep) -> Result<()> {
        let passes = upkeep.pruning.begin_if_due(self.time().ticks());
        if passes.is_under_way() {
            ((upkeep.pruning, _), _) =
                self.as_scheduler(caller, Access::WriteIfNeeded, |txn| prune::step(txn, passes))?;
        }
        Ok(())
    }

    /// Runs one of a scheduler's transactions, and returns its events with its result.
    fn as_scheduler<T>(
        &self,
        caller: Caller<'_>,
        access: Access,
        mut body: impl FnMut(&mut Txn<'_>) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        let transact = |body: Body<'_>| self.inner.database.take_turn(access, PATIENCE, body);
        let done = self.run_rules(transact, |txn| {
            txn.actor = Actor { name: None, source: ChangeSource::Scheduler };
            txn.has_listeners = caller.has_listeners;
            txn.failure_job = caller.failure_job.cloned();
            body(txn)
        })?;
        if done.wrote {
            caller.instance.count_commit();
        }
        Ok((done.value, done.events))
    }
}
