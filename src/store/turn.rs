//! A scheduler's turn: in one transaction, record what has finished and start what is due.

use std::collections::HashSet;
use std::time::Duration;

use super::JobStore;
use super::db::{Access, Body, Claimant, PickPending, PickRunning, PickTriggers};
use super::finish::Finished;
use super::instance::Instance;
use super::rows::{Hold, JobRow, Lane, PendingRow};
use super::start::{Pass, Started};
use super::work::Work;
use crate::Result;
use crate::model::plan::Edit;
use crate::model::{Event, InterruptReason, Key, TriggerState, WhenBusy};

/// A trigger is acquired at most this long before it is due.
const ACQUIRE_AHEAD_MS: i64 = 50;
/// Acquiring changes no fire time, so a turn spends little on it.
const ACQUIRE_AT_ONCE: usize = 16;
/// While a last recovery waits, an instance takes no work for the last part of each period, to give
/// its other runs a chance to end.
const DRAIN_PERIOD_MS: i64 = 60_000;
const DRAIN_MS: i64 = 5_000;

/// How long a scheduler waits for the write lock before it looks at its timers again.
pub(super) const PATIENCE: Duration = Duration::from_millis(50);

/// Workers that share a set of handlers.
#[derive(Clone, Copy)]
pub(crate) struct Pool<'a> {
    pub handlers: &'a [String],
    pub free: usize,
}

/// Who is asking, for every transaction of a scheduler.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub instance: &'a Instance,
    pub failure_job: Option<&'a Key>,
    /// Whether to gather events.
    pub has_listeners: bool,
}

pub(crate) struct Turn<'a> {
    pub finished: &'a [Finished<'a>],
    /// Empty when nothing is to start.
    pub pools: &'a [Pool<'a>],
    /// Whether no run is going, once `finished` is counted out.
    pub idle: bool,
    /// Whether something is known to be due, so that the write lock is taken from the start.
    pub expects_work: bool,
    /// Whether to look for edits and interrupts from elsewhere.
    pub look_around: bool,
    /// Whether pending runs get the odd worker. It alternates, so that neither kind starves.
    pub pending_first: bool,
    /// Whether the instance may hold acquired triggers.
    pub holding: bool,
    /// Runs that are going, whose triggers may come due while no worker is free.
    pub watch: &'a [&'a Started],
    /// Whether an earlier turn failed, and so may or may not have committed.
    pub in_doubt: bool,
    /// Whether the last turn met a lock that did not clear.
    pub wary: bool,
    /// The runs that the scheduler knows itself to have, finished or not.
    pub known_runs: &'a dyn Fn() -> HashSet<i64>,
    /// Whether this is the instance's last turn.
    pub leaving: bool,
}

#[derive(Default)]
pub(crate) struct Report {
    /// The runs to begin at once.
    pub started: Vec<Started>,
    /// Whether some pool has no free worker left.
    pub saturated: bool,
    /// The finished runs that could not be recorded yet.
    pub deferred: Vec<i64>,
    pub interrupts: Vec<(i64, InterruptReason)>,
    /// When the next turn is needed, if nothing else happens first.
    pub wake: Option<i64>,
    /// When a turn could acquire the next trigger, if that is before `wake`.
    pub acquire_at: Option<i64>,
    /// When a watched run's trigger is next due.
    pub watch_wake: Option<i64>,
    pub holding: bool,
    pub edits_left: bool,
    pub wrote: bool,
    pub events: Vec<Event>,
}

impl JobStore {
    pub(crate) fn turn(&self, caller: Caller<'_>, turn: &Turn<'_>) -> Result<Report> {
        let writes = turn.expects_work || turn.in_doubt || !turn.finished.is_empty();
        let access = if writes { Access::Write } else { Access::WriteIfNeeded };
        let (mut report, events) =
            self.as_scheduler(caller, access, |work| work.turn(caller.instance, turn))?;
        report.events = events;
        Ok(report)
    }

    /// Runs one of a scheduler's transactions, and returns its events with its result.
    pub(super) fn as_scheduler<T>(
        &self,
        caller: Caller<'_>,
        access: Access,
        mut body: impl FnMut(&mut Work<'_>) -> Result<T>,
    ) -> Result<(T, Vec<Event>)> {
        let transact = |body: Body<'_>| self.inner.database.take_turn(access, PATIENCE, body);
        let done = self.work_through(transact, |work| {
            work.has_listeners = caller.has_listeners;
            work.failure_job = caller.failure_job.cloned();
            Ok((body(work)?, std::mem::take(&mut work.events)))
        })?;
        if done.wrote {
            caller.instance.count_commit();
        }
        Ok(done.value)
    }
}

impl Work<'_> {
    fn turn(&mut self, instance: &Instance, turn: &Turn<'_>) -> Result<Report> {
        let id = instance.id();
        let mut report = Report::default();
        let was_forgotten = self.register(instance)?;
        if was_forgotten || turn.in_doubt {
            report.interrupts = self.reconcile_runs(id, (turn.known_runs)())?;
        }
        let (finished, watched) = self.pass_over_locked(turn, &mut report)?;
        self.finish(id, &finished)?;
        if turn.look_around {
            report.edits_left = self.settle_edits()?;
        }
        // Pools are searched below, so only what comes of that calls for another turn.
        let mut interrupts_asked = self.wake.take() == Some(i64::MIN);

        let mut pools = turn.pools.to_vec();
        self.start_alone(id, &mut pools, turn.idle, &mut report)?;
        for pool in pools.iter_mut().filter(|pool| pool.free > 0) {
            let claimant = Claimant { instance: id, handlers: pool.handlers };
            self.start_due(claimant, pool, turn.pending_first, &mut report.started)?;
        }
        report.saturated = pools.iter().any(|pool| pool.free == 0);
        report.watch_wake = self.watch(id, &watched, turn.pools)?;
        self.acquire_ahead(id, &pools, turn.holding || turn.in_doubt, &mut report)?;

        interrupts_asked |= self.wake == Some(i64::MIN);
        if turn.look_around || interrupts_asked {
            report.interrupts.extend(self.tx.interrupts(id)?);
        }
        if turn.leaving && report.deferred.is_empty() {
            self.tx.delete_instance(id)?;
        }
        (report.wake, report.wrote) = (self.wake, self.tx.has_written());
        Ok(report)
    }

    /// The results to record and the runs to watch. Once a turn has had to wait for a lock, those
    /// whose trigger someone keeps locked are left for later, so that one row holds up nothing else.
    fn pass_over_locked<'t>(
        &mut self,
        turn: &Turn<'t>,
        report: &mut Report,
    ) -> Result<(Vec<Finished<'t>>, Vec<&'t Started>)> {
        let (mut finished, mut watched) = (turn.finished.to_vec(), turn.watch.to_vec());
        if turn.wary {
            let trigger =
                |started: &Started| started.run.trigger.as_ref().map(|trigger| trigger.id);
            let runs = finished.iter().map(|result| result.started).chain(watched.iter().copied());
            let locked = self.tx.locked_by_others(&runs.filter_map(trigger).collect::<Vec<_>>())?;
            let is_locked =
                |started: &Started| trigger(started).is_some_and(|id| locked.contains(&id));
            report.deferred = finished
                .extract_if(.., |result| is_locked(result.started))
                .map(|result| result.started.run.id)
                .collect();
            watched.retain(|started| !is_locked(started));
        }
        Ok((finished, watched))
    }

    /// Squares the instance's running rows with the runs that it has. Rows from a commit that was
    /// reported as failed go back to pending; returns interrupts for runs that have been taken away.
    fn reconcile_runs(
        &mut self,
        instance: &str,
        mut known: HashSet<i64>,
    ) -> Result<Vec<(i64, InterruptReason)>> {
        let mut unknown = Vec::new();
        for row in self.tx.running(PickRunning::OnInstance(instance))? {
            if !known.remove(&row.run.id) {
                let job = self.job_row(&row.run.job)?;
                let handler = job.map(JobRow::queued_handler).unwrap_or_default();
                // Its trigger or job may have been removed meanwhile.
                unknown.push(PendingRow { run: row.run, handler, hold: Hold::Doubt });
            }
        }
        self.tx.delete_running(&unknown.iter().map(|row| row.run.id).collect::<Vec<_>>())?;
        self.tx.insert_pending(&unknown)?;
        self.cancel_orphans()?;
        Ok(known.into_iter().map(|id| (id, InterruptReason::Shutdown)).collect())
    }

    /// Starts a last recovery if the instance is idle, and then lets nothing else start.
    fn start_alone(
        &mut self,
        instance: &str,
        pools: &mut [Pool<'_>],
        idle: bool,
        report: &mut Report,
    ) -> Result<()> {
        let mut closed = false;
        for pool in pools.iter().filter(|pool| pool.free > 0) {
            if idle {
                let claimant = Claimant { instance, handlers: pool.handlers };
                report.started = self.claim_due(claimant, Hold::Alone, 1)?.started;
                closed = !report.started.is_empty();
            } else if let Some(due) = self.tx.next_due_time(Hold::Alone, pool.handlers)? {
                let left =
                    DRAIN_PERIOD_MS - self.now.saturating_sub(due).rem_euclid(DRAIN_PERIOD_MS);
                closed = left <= DRAIN_MS;
                self.wake_by(self.now + if closed { left } else { left - DRAIN_MS });
            }
            if closed {
                break;
            }
        }
        if closed {
            pools.iter_mut().for_each(|pool| pool.free = 0);
        }
        Ok(())
    }

    /// Shares a pool's free workers between pending runs and due triggers.
    fn start_due(
        &mut self,
        claimant: Claimant<'_>,
        pool: &mut Pool<'_>,
        pending_first: bool,
        started: &mut Vec<Started>,
    ) -> Result<()> {
        let share = (pool.free + usize::from(pending_first)) / 2;
        let early = self.claim_due(claimant, Hold::None, share)?;
        pool.free -= early.started.len();
        let fired = self.fire_due(claimant, pool.free)?;
        pool.free -= fired.started.len();
        let late = match early.more || fired.reserved > 0 {
            true => self.claim_due(claimant, Hold::None, pool.free)?,
            false => Pass::default(),
        };
        pool.free -= late.started.len();
        for mut pass in [early, fired, late] {
            started.append(&mut pass.started);
        }
        Ok(())
    }

    /// Applies `when_busy` to what has come due behind runs that are going. The search for due work
    /// does that too, but only while a worker is free.
    fn watch(
        &mut self,
        instance: &str,
        runs: &[&Started],
        pools: &[Pool<'_>],
    ) -> Result<Option<i64>> {
        let (mut ids, mut serial_jobs, mut contested) = (Vec::new(), Vec::new(), HashSet::new());
        for Started { run, job, .. } in runs {
            let Some(lane) = job.lane(run.trigger.as_ref()) else { continue };
            match &lane {
                Lane::Trigger(trigger) => ids.push(trigger.id),
                Lane::Job(_) => serial_jobs.push(job.id),
            }
            if job.job.when_busy != WhenBusy::Wait {
                contested.insert(lane);
            }
        }
        for lane in &contested {
            let rows = self.tx.pending(PickPending::NewIn(lane))?;
            self.claim_rows(rows, instance, 0, &mut Pass::default())?;
        }
        for list in [&mut ids, &mut serial_jobs] {
            list.sort_unstable();
            list.dedup();
        }
        let mut rows = self.tx.triggers(PickTriggers::Ids(&ids))?;
        for serial_job in serial_jobs {
            // A trigger that has changed jobs during its run is found both ways.
            let soonest = self.tx.triggers(PickTriggers::SoonestOf { serial_job })?;
            rows.extend(soonest.into_iter().filter(|row| ids.binary_search(&row.id).is_err()));
        }
        let mut wake = None;
        for pool in pools {
            let claimant = Claimant { instance, handlers: pool.handlers };
            let mine = rows.extract_if(.., |row| claimant.may_fire(row) && row.next.is_some());
            let (due, later): (Vec<_>, Vec<_>) = mine.partition(|row| row.next <= Some(self.now));
            let again = due.first().map(|_| self.now + 1);
            wake = later.iter().filter_map(|row| row.next).chain(again).chain(wake).min();
            self.fire_rows(due, claimant, 0, &mut Pass::default())?;
        }
        Ok(wake)
    }

    /// Acquires what is about to be due for the workers that are still free, releases what no
    /// worker is left for, and sets the time of the next turn.
    fn acquire_ahead(
        &mut self,
        instance: &str,
        pools: &[Pool<'_>],
        was_holding: bool,
        report: &mut Report,
    ) -> Result<()> {
        let open = || pools.iter().filter(|pool| pool.free > 0);
        if was_holding && (pools.is_empty() || open().count() < pools.len()) {
            let mut rows = self.tx.triggers(PickTriggers::AcquiredBy(instance))?;
            rows.retain(|row| {
                !open().any(|pool| Claimant { instance, handlers: pool.handlers }.may_fire(row))
            });
            self.tx.set_states(
                &rows.iter().map(|row| (row.id, TriggerState::Waiting)).collect::<Vec<_>>(),
                None,
            )?;
        }
        for pool in open() {
            let claimant = Claimant { instance, handlers: pool.handlers };
            if let Some(due) = self.tx.next_due_time(Hold::None, pool.handlers)? {
                self.wake_by(due);
            }
            let Some(next) = self.tx.next_fire_time(claimant, self.now)? else { continue };
            let until = self.now + ACQUIRE_AHEAD_MS;
            self.wake_by(next);
            if next > until {
                report.acquire_at =
                    report.acquire_at.into_iter().chain([next - ACQUIRE_AHEAD_MS]).min();
            }
            report.holding |= was_holding && next <= until;
            if (self.now + 1..=until).contains(&next) {
                let limit = pool.free.min(ACQUIRE_AT_ONCE);
                let rows = self.tx.triggers(PickTriggers::Due { claimant, until, limit })?;
                let fresh = rows
                    .iter()
                    .filter(|row| row.state == TriggerState::Waiting && row.edit == Edit::None);
                let states: Vec<_> = fresh.map(|row| (row.id, TriggerState::Acquired)).collect();
                self.tx.set_states(&states, Some(instance))?;
                report.holding = true;
            }
        }
        Ok(())
    }
}
