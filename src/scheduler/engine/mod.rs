//! The scheduler's thread: it sleeps until there is something to do, and then takes a turn.
//!
//! This file is the loop. It calls the files beside it, and none of them calls back.

mod gateway;
mod pools;
mod sleep;
mod timeouts;
mod trouble;
mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use self::gateway::{Gateway, Reasons};
use self::pools::Pools;
use self::sleep::{LINGER, sleep};
use self::timeouts::{Timeouts, report_ignored_interrupts};
use self::trouble::Trouble;
use self::watch::Watch;
use super::handler::{Assignment, Registered};
use super::job_error::guarded;
use super::kind::{Kind, PerKind};
use super::listeners::Listeners;
use super::run::{Context, Run};
use super::shared::{CatchUp, Phase, Returned, Shared};
use super::workers::call_worker;
use crate::error::{Error, Result};
use crate::model::{Event, InterruptReason, Key};
use crate::store::{Instance, JobStore, Started};

/// How often the thread looks for outside commits and re-reads the clock, which may have stepped.
const POLL: Duration = Duration::from_millis(25);
/// How often the thread does its upkeep.
const SWEEP: Duration = Duration::from_millis(250);
/// How long to leave due rows alone when another transaction has them all locked.
const LOCKED_ROWS_PAUSE: Duration = Duration::from_millis(5);

/// What the builder hands to the thread.
pub(super) struct Setup {
    pub name: String,
    pub handlers: HashMap<String, Arc<Registered>>,
    pub failure_job: Option<Key>,
    /// The only queues to take, if any have been named.
    pub queues: Option<Vec<String>>,
    /// How many blocking runs, and how many async ones, may be going.
    pub workers: PerKind<usize>,
    #[cfg(feature = "tokio")]
    pub runtime: Option<tokio::runtime::Handle>,
}

pub(super) struct Engine {
    handlers: HashMap<String, Arc<Registered>>,
    #[cfg(feature = "tokio")]
    runtime: Option<tokio::runtime::Handle>,
    gateway: Gateway,
    context: Arc<Context>,
    shared: Arc<Shared>,
    listeners: Arc<Listeners>,
    pools: Pools,
    watch: Watch,
    timeouts: Timeouts,
    trouble: Trouble,

    /// Results that have not been stored yet.
    returned: Vec<Returned>,
    /// How many runs have been started since the thread last slept.
    just_started: usize,
    last_turn_took: Duration,
    /// The store may have changed, so the next turn must look for edits and interrupts.
    store_changed: bool,
    next_poll: Instant,
    next_sweep: Instant,
    /// The last turn found due work that it could not take, and is not repeated before this.
    quiet_until: Option<Instant>,
}

/// What the handles had asked for when the thread woke. It is fixed for one pass of the loop.
#[derive(Clone, Copy)]
struct Orders {
    phase: Phase,
    runtime_gone: bool,
    /// The number of the latest request to be told when the scheduler is idle.
    idle_request: u64,
}

impl Engine {
    pub(super) fn new(
        setup: Setup,
        instance: Instance,
        store: JobStore,
        shared: Arc<Shared>,
        listeners: Arc<Listeners>,
    ) -> Self {
        let to_wake = shared.clone();
        let context = Arc::new(Context {
            store: store.clone(),
            instance: instance.id().to_owned(),
            on_sleep: Box::new(move || to_wake.nudge()),
        });
        let now = Instant::now();
        let pools = Pools::new(&setup.handlers, setup.workers);
        Self {
            handlers: setup.handlers,
            #[cfg(feature = "tokio")]
            runtime: setup.runtime,
            gateway: Gateway::new(store, instance, &pools, setup.failure_job, listeners.clone()),
            pools,
            context,
            shared,
            listeners,
            watch: Watch::new(),
            timeouts: Timeouts::default(),
            trouble: Trouble::default(),
            returned: Vec::new(),
            just_started: 0,
            last_turn_took: Duration::ZERO,
            store_changed: true,
            next_poll: now,
            next_sweep: now,
            quiet_until: None,
        }
    }

    pub(super) fn run(mut self) {
        let mut wait = Duration::ZERO;
        loop {
            let orders = self.wait_for_orders(wait);
            self.timeouts.interrupt_late_runs(&self.shared, self.context.store.time());
            if self.trouble.retry_at.is_none_or(|time| time <= Instant::now()) {
                let leaving = orders.phase == Phase::Stopping && self.pools.is_idle();
                // A panic, such as an injected clock may cause, is retried like any other failure.
                let stepped = guarded(|| self.step(orders, leaving))
                    .unwrap_or_else(|panic| Err(Error::System(panic.to_string())));
                if let Err(error @ Error::FormatChanged { .. }) = &stepped {
                    self.abandon_store(error);
                } else if let Err(error) = &stepped {
                    self.gateway.note_failure(error);
                    if self.trouble.note(error) {
                        self.gateway.publish_error(error);
                    }
                }
                // With no results left to store, it can leave even if that last turn failed.
                // Other instances will find it dead and clear up after it.
                if leaving && self.returned.is_empty() {
                    break;
                }
            }
            wait = self.finish_pass(orders);
        }
        let (shared, listeners) = (self.shared.clone(), self.listeners.clone());
        drop(self);
        listeners.send(Event::Stopped);
        listeners.close();
        shared.state.lock().phase = Phase::Stopped;
        shared.for_workers.notify_all();
        shared.for_handles.notify_all();
    }

    /// Shuts down because nothing can be stored any more. The results of its runs are dropped, and
    /// another instance recovers those runs as it would after a crash.
    fn abandon_store(&mut self, error: &Error) {
        self.trouble.retry_at = Some(Instant::now() + POLL);
        let mut state = self.shared.state.lock();
        for returned in self.returned.drain(..) {
            state.active.remove(&returned.run.id().0);
        }
        if state.fatal_error.replace(error.clone()).is_some() {
            return;
        }
        let was_stopping = std::mem::replace(&mut state.phase, Phase::Stopping) == Phase::Stopping;
        state.interrupt_all();
        drop(state);
        tracing::error!(%error, "the scheduler is shutting down");
        self.gateway.publish_error(error);
        if !was_stopping {
            self.listeners.send(Event::ShuttingDown);
        }
    }

    /// Sleeps for up to `wait`, and then collects the results and requests that have come in.
    fn wait_for_orders(&mut self, wait: Duration) -> Orders {
        // With a backlog it pays to wait for the runs that have just started: a result that
        // narrowly misses a turn leaves its worker idle for the whole of that turn.
        let just_started = std::mem::take(&mut self.just_started);
        let has_backlog = self.gateway.filled_a_pool() || wait.is_zero();
        let awaited = if has_backlog { just_started } else { 0 };
        let mut state = sleep(&self.shared, wait, awaited, self.last_turn_took);
        if matches!(state.phase, Phase::Delayed(time) if time <= self.context.store.time().ticks())
        {
            (state.phase, state.changed) = (Phase::Firing, true);
            self.listeners.send(Event::Started);
        }
        self.store_changed |= std::mem::take(&mut state.changed);
        state.nudged = false;
        state.starting_runs = state.phase == Phase::Firing;
        for returned in state.returned.drain(..) {
            self.pools.note_return(&returned.run);
            self.returned.push(returned);
        }
        if std::mem::take(&mut state.idle_requests.catch_up) == CatchUp::DueWorkAndUpkeep {
            self.next_sweep = Instant::now();
        }
        Orders {
            phase: state.phase,
            runtime_gone: state.runtime_gone,
            idle_request: state.idle_requests.asked,
        }
    }

    /// Does whichever of polling, upkeep and a turn are due.
    fn step(&mut self, orders: Orders, leaving: bool) -> Result<()> {
        let began = Instant::now();
        if began >= self.next_poll {
            self.next_poll = began + POLL;
            self.store_changed |= self.gateway.poll();
        }
        let sweeps = began >= self.next_sweep;
        if sweeps && !leaving {
            self.next_sweep = began + SWEEP;
            report_ignored_interrupts(&self.shared, &self.listeners);
            self.store_changed |= self.gateway.sweep();
        }

        let now = self.context.store.time().now();
        if self.store_changed {
            self.watch.check_at(now);
        }
        let has_come = |time: Option<i64>| {
            time.is_some_and(|time| time <= now)
                && self.quiet_until.is_none_or(|until| until <= began)
        };
        let reasons = Reasons {
            work_is_due: has_come(self.gateway.next_turn()),
            watch_is_due: self.is_saturated(orders)
                && has_come(self.watch.wanted_at(now))
                && self.watch.is_allowed_at(began),
            store_changed: self.store_changed,
            retrying: self.trouble.retry_at.is_some(),
            leaving,
        };
        let mut turned = Ok(());
        if reasons.work_is_due
            || reasons.watch_is_due
            || reasons.store_changed
            || reasons.retrying
            || reasons.leaving
            || !self.returned.is_empty()
        {
            turned = self.turn(orders, reasons);
        }
        // A turn may have failed for want of the room that pruning would make.
        let may_prune = !leaving && !matches!(turned, Err(Error::Busy));
        if (sweeps || self.gateway.pruning_is_behind()) && may_prune {
            self.store_changed |= self.gateway.prune();
        }
        turned
    }

    /// The kinds of run that the scheduler may start now, if it has free workers for them.
    fn open_kinds(&self, orders: Orders) -> impl Iterator<Item = Kind> {
        let firing = orders.phase == Phase::Firing && !self.gateway.has_lapsed();
        Kind::ALL.into_iter().filter(move |&kind| {
            let lacks_runtime = kind == Kind::Async && orders.runtime_gone;
            firing && !lacks_runtime && !self.pools.handler_names(kind).is_empty()
        })
    }

    /// Whether runs are going and some pool may have no free worker, so that they need watching.
    fn is_saturated(&self, orders: Orders) -> bool {
        !self.pools.is_idle()
            && self
                .open_kinds(orders)
                .any(|kind| self.gateway.filled_a_pool() || self.pools.free(kind) == 0)
    }

    fn turn(&mut self, orders: Orders, reasons: Reasons) -> Result<()> {
        let kinds: Vec<Kind> = self.open_kinds(orders).collect();
        let watched: Vec<Run> = if reasons.watch_is_due {
            self.shared.state.lock().active.values().cloned().collect()
        } else {
            Vec::new()
        };
        let began = Instant::now();
        let committed = self.gateway.turn(
            reasons,
            &self.pools,
            &kinds,
            &self.returned,
            &watched,
            &self.shared,
        )?;
        self.last_turn_took = began.elapsed();

        let time = self.context.store.time();
        self.trouble.end();
        self.store_changed = committed.edits_left;
        self.quiet_until = (reasons.work_is_due && !committed.wrote && !time.is_injected())
            .then(|| Instant::now() + LOCKED_ROWS_PAUSE);
        if reasons.watch_is_due {
            self.watch.note_check(watched.len(), committed.next_watched_time, time);
        }
        let deferred = self
            .returned
            .extract_if(.., |one| committed.deferred.contains(&one.run.id().0))
            .collect();
        self.gateway.note_stored_runs(self.returned.len());
        self.gateway.publish(committed.events);
        self.dispatch(committed.started, &committed.interrupts);
        self.returned = deferred;
        Ok(())
    }

    /// Forgets the runs that have been stored, and begins the new ones.
    fn dispatch(&mut self, started: Vec<Started>, interrupts: &[(i64, InterruptReason)]) {
        let mut runs = Vec::with_capacity(started.len());
        for started in started {
            // The store starts only runs whose handler was in a pool.
            let handler = self.handlers[&*started.job.handler].clone();
            let run = Run::new(started, handler.body.kind(), self.context.clone());
            self.pools.note_start(&run);
            self.timeouts.add(&run);
            runs.push(Assignment { run, handler });
        }
        if !runs.is_empty() {
            self.watch.check_at_once();
        }
        let shared = &self.shared;
        let mut state = shared.state.lock();
        self.just_started = runs.len();
        for returned in &self.returned {
            state.active.remove(&returned.run.id().0);
        }
        for Assignment { run, .. } in &runs {
            state.active.insert(run.id().0, run.clone());
            if state.interrupting {
                run.control().interrupt(InterruptReason::Shutdown);
            }
        }
        for (id, reason) in interrupts {
            state.active.get(id).into_iter().for_each(|run| run.control().interrupt(*reason));
        }
        state.queue.extend(runs.extract_if(.., |one| one.run.kind() == Kind::Blocking));
        call_worker(shared, &mut state);
        drop(state);
        #[cfg(feature = "tokio")]
        if let Some(runtime) = &self.runtime {
            super::tasks::spawn(runtime, shared, runs);
        }
    }

    /// Wakes the handles that wait for this pass of the loop, and says how long to sleep.
    fn finish_pass(&self, orders: Orders) -> Duration {
        let (shared, time) = (&self.shared, self.context.store.time());
        let watch = self.is_saturated(orders).then_some(&self.watch);
        let delayed = if let Phase::Delayed(ticks) = orders.phase { Some(ticks) } else { None };
        let timer = self.timeouts.next().into_iter().chain(delayed).min();

        let mut state = shared.state.lock();
        state.starting_runs = false;
        let runs_yet_to_begin =
            !state.queue.is_empty() || shared.unpolled.load(Ordering::SeqCst) > 0;
        if time.is_injected() {
            let now = time.now();
            let sleeps: Vec<Option<i64>> =
                state.active.values().map(|run| run.control().end_sleeps(now)).collect();
            let watch_time = watch.and_then(|watch| watch.wanted_at(now));
            let next = sleeps
                .iter()
                .copied()
                .chain([self.gateway.next_due(), watch_time, timer])
                .flatten()
                .min();
            // The clock may move on only when every run that is going is asleep.
            let is_idle = !self.store_changed
                && !state.changed
                && self.trouble.retry_at.is_none()
                && !sleeps.contains(&None);
            if is_idle && next.is_none_or(|next| next > now) {
                state.idle_requests.answered = orders.idle_request;
                state.idle_requests.next_work = next;
            }
        }
        shared.for_handles.notify_all();
        drop(state);

        let from_now = |instant: Instant| instant.saturating_duration_since(Instant::now());
        let timer = timer.map(|ticks| {
            Duration::from_millis(ticks.saturating_sub(time.ticks()).try_into().unwrap_or(0))
        });
        let next_turn = match self.trouble.retry_at {
            Some(retry_at) => from_now(retry_at),
            None if self.store_changed => Duration::ZERO,
            None => {
                let quiet = self.quiet_until.map(from_now).unwrap_or_default();
                let due = self.gateway.next_turn().map(|at| time.until(at));
                let watch = watch.and_then(|watch| watch.wait(time));
                let poll =
                    from_now(self.next_poll).min(if runs_yet_to_begin { LINGER } else { POLL });
                due.into_iter().chain(watch).map(|wait| wait.max(quiet)).fold(poll, Duration::min)
            }
        };
        timer.map_or(next_turn, |timer| timer.min(next_turn))
    }
}
