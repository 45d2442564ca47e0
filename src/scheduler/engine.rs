//! The scheduler's thread: it sleeps until there is something to do, and then takes a turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Run;
use super::handler::{Body, Registered, Veto, guarded};
use super::listeners::Listeners;
use super::run::Context;
use super::shared::{Phase, Returned, Settling, Shared, stay_awake};
use super::trouble::Trouble;
use crate::model::{Event, InterruptReason, Key};
use crate::store::{Caller, Finished, Instance, JobStore, Pool, Report, Started, Turn, Upkeep};
use crate::{Error, Result};

/// How often the thread looks for outside commits and re-reads the clock, which may have stepped.
const POLL: Duration = Duration::from_millis(25);
const SWEEP: Duration = Duration::from_millis(250);
/// The longest that results wait for the rest of their batch to begin.
const LINGER: Duration = Duration::from_millis(2);
/// The thread stays awake for runs that take no longer than this.
const QUICK_RUNS: Duration = Duration::from_micros(100);
/// How long to leave due rows alone when another transaction has them all locked.
const STAND_OFF: Duration = Duration::from_millis(5);
/// Watching a run for `when_busy` costs a few microseconds; this keeps it to a few per cent.
const WATCH_PAUSE_PER_RUN: Duration = Duration::from_micros(50);
const UNHEEDED_AFTER: Duration = Duration::from_secs(5);

/// What the builder hands to the thread.
pub(super) struct Setup {
    pub name: String,
    pub handlers: HashMap<String, Arc<Registered>>,
    pub vetoes: Vec<Veto>,
    pub failure_job: Option<Key>,
    /// How many blocking runs, and how many async ones, may be going.
    pub workers: [usize; 2],
    #[cfg(feature = "tokio")]
    pub runtime: Option<tokio::runtime::Handle>,
}

pub(super) struct Engine {
    setup: Setup,
    /// The names of the blocking handlers, and of the async ones.
    names: [Vec<String>; 2],
    instance: Instance,
    context: Arc<Context>,
    listeners: Arc<Listeners>,

    /// Results that have not been stored yet.
    returned: Vec<Returned>,
    /// How many runs of each kind have not returned.
    going: [usize; 2],
    /// The count of batches on offer when runs were handed out, until the next sleep.
    offers: Option<usize>,
    /// The run that has the instance to itself.
    alone: Option<i64>,
    /// The last turn's report, less its runs and events.
    last: Report,
    look_around: bool,
    in_doubt: bool,
    pending_first: bool,
    /// When the triggers of the runs that are going next need a look, and how soon they may get one.
    watch_wake: Option<i64>,
    watch_after: Instant,
    next_timeout: Option<i64>,
    changes: Option<(u64, u64)>,
    next_poll: Instant,
    next_sweep: Instant,
    quiet_until: Option<Instant>,
    upkeep: Upkeep,
    trouble: Trouble,
    upkeep_trouble: Trouble,
}

/// What the handles have asked for.
#[derive(Clone, Copy)]
struct Orders {
    phase: Phase,
    runtime_gone: bool,
    settling: Settling,
}

impl Engine {
    pub(super) fn new(
        mut setup: Setup,
        instance: Instance,
        store: JobStore,
        shared: Arc<Shared>,
        listeners: Arc<Listeners>,
    ) -> Self {
        let mut names = [Vec::new(), Vec::new()];
        for (name, handler) in &setup.handlers {
            names[usize::from(!matches!(handler.body, Body::Blocking(_)))].push(name.clone());
        }
        let vetoes = std::mem::take(&mut setup.vetoes);
        let context =
            Arc::new(Context { store, instance: instance.id().to_owned(), shared, vetoes });
        let now = Instant::now();
        Self {
            setup,
            names,
            instance,
            context,
            listeners,
            returned: Vec::new(),
            going: [0; 2],
            offers: None,
            alone: None,
            last: Report::default(),
            look_around: true,
            in_doubt: false,
            pending_first: false,
            watch_wake: None,
            watch_after: now,
            next_timeout: None,
            changes: None,
            next_poll: now,
            next_sweep: now,
            quiet_until: None,
            upkeep: Upkeep::default(),
            trouble: Trouble::default(),
            upkeep_trouble: Trouble::default(),
        }
    }

    pub(super) fn run(mut self) {
        let mut wait = Duration::ZERO;
        loop {
            let orders = self.sleep(wait);
            self.time_out_runs();
            if self.trouble.retry_at.is_none_or(|time| time <= Instant::now()) {
                let leaving = orders.phase == Phase::Stopping && self.going == [0; 2];
                // A panic, as from an injected clock, is one more failure to ride out.
                let stepped = guarded(|| self.step(orders, leaving))
                    .unwrap_or_else(|panic| Err(Error::System(panic.to_string())));
                if let Err(error) = &stepped {
                    self.in_doubt |= !matches!(error, Error::Busy);
                    let warned = self.trouble.note(error);
                    self.report_trouble(error, warned);
                }
                // With nothing left to store, the others can take this instance for dead.
                if leaving && (stepped.is_ok() || self.returned.is_empty()) {
                    break;
                }
            }
            wait = self.finish_round(orders);
        }
        let (shared, listeners) = (self.context.shared.clone(), self.listeners.clone());
        drop(self);
        listeners.send(Event::Stopped);
        listeners.close();
        shared.state.lock().phase = Phase::Stopped;
        shared.for_workers.notify_all();
        shared.for_handles.notify_all();
    }

    fn store(&self) -> &JobStore {
        &self.context.store
    }

    fn caller(&self) -> Caller<'_> {
        Caller {
            instance: &self.instance,
            failure_job: self.setup.failure_job.as_ref(),
            has_listeners: !self.listeners.is_empty(),
        }
    }

    /// Sleeps for up to `wait`, and takes what has come in.
    fn sleep(&mut self, wait: Duration) -> Orders {
        let shared = &self.context.shared;
        if let Some(offers) = self.offers.take() {
            stay_awake(wait.min(QUICK_RUNS), || shared.offers.load(Ordering::Relaxed) == offers);
        }
        let mut state = shared.state.lock();
        shared.call_worker(&mut state);
        if !wait.is_zero() {
            shared.for_engine.wait_while_for(
                &mut state,
                |state| !(state.changed || state.nudged || shared.has_batch(state)),
                wait,
            );
        }
        if matches!(state.phase, Phase::Delayed(time) if time <= self.context.store.time().ticks())
        {
            (state.phase, state.changed) = (Phase::Firing, true);
            self.listeners.send(Event::Started);
        }
        self.look_around |= std::mem::take(&mut state.changed);
        state.nudged = false;
        state.starting_runs = state.phase == Phase::Firing;
        for returned in state.returned.drain(..) {
            self.going[usize::from(returned.run.is_async())] -= 1;
            self.alone.take_if(|&mut id| id == returned.run.id().0);
            self.returned.push(returned);
        }
        let thorough = std::mem::take(&mut state.settling.thorough);
        if thorough {
            self.next_sweep = Instant::now();
        }
        Orders { phase: state.phase, runtime_gone: state.runtime_gone, settling: state.settling }
    }

    fn step(&mut self, orders: Orders, leaving: bool) -> Result<()> {
        let began = Instant::now();
        if began >= self.next_poll {
            self.next_poll = began + POLL;
            self.poll();
        }
        let sweeps = began >= self.next_sweep;
        if sweeps && !leaving {
            self.next_sweep = began + SWEEP;
            self.report_unheeded();
            self.do_upkeep(|engine, upkeep| engine.store().sweep(engine.caller(), upkeep));
        }

        let now = self.store().time().now();
        let come = |time: Option<i64>| {
            time.is_some_and(|time| time <= now)
                && self.quiet_until.is_none_or(|until| until <= began)
        };
        let due = come(self.last.wake) || come(self.last.acquire_at);
        if self.look_around {
            self.watch_wake = Some(now);
        }
        let watches =
            self.is_saturated(orders) && come(self.watch_wake) && self.watch_after <= began;
        if due
            || watches
            || leaving
            || self.look_around
            || self.trouble.retry_at.is_some()
            || !self.returned.is_empty()
        {
            self.turn(orders, due, watches, leaving)?;
        }
        if (sweeps || self.upkeep.is_behind()) && !leaving {
            self.do_upkeep(|engine, upkeep| {
                engine.store().prune_step(engine.caller(), upkeep).map(|()| (false, Vec::new()))
            });
        }
        Ok(())
    }

    /// Looks for commits by others. If it cannot tell, the turn that follows finds out why.
    fn poll(&mut self) {
        let changes = self
            .instance
            .keep_up()
            .and_then(|()| self.store().changes_by_others(&self.instance))
            .ok();
        self.look_around |= changes.is_none() || changes != self.changes;
        self.changes = changes;
    }

    /// Runs a background duty. Its failure must not hold up firing.
    fn do_upkeep(&mut self, duty: impl FnOnce(&Self, &mut Upkeep) -> Result<(bool, Vec<Event>)>) {
        if self.upkeep_trouble.retry_at.is_some_and(|time| time > Instant::now()) {
            return;
        }
        let mut upkeep = self.upkeep;
        match duty(self, &mut upkeep) {
            Ok((changed, events)) => {
                (self.upkeep, self.look_around) = (upkeep, self.look_around || changed);
                self.publish(events);
                self.upkeep_trouble.forgive();
            }
            Err(Error::Busy) => {}
            Err(error) => {
                let warned = self.upkeep_trouble.note(&error);
                self.report_trouble(&error, warned);
                // It may have committed all the same.
                self.look_around = true;
            }
        }
    }

    fn report_trouble(&self, error: &Error, warned: bool) {
        if warned {
            self.store().note_error(error);
            self.listeners.send(Event::StoreError(error.clone()));
        }
    }

    /// How many runs of each kind may start now; none for a kind that the scheduler does not run.
    fn free(&self, orders: Orders) -> [Option<usize>; 2] {
        [0, 1].map(|kind| {
            let runs_kind = orders.phase == Phase::Firing
                && !self.instance.has_lapsed()
                && !self.names[kind].is_empty()
                && !(kind == 1 && orders.runtime_gone);
            runs_kind.then(|| {
                if self.alone.is_some() { 0 } else { self.setup.workers[kind] - self.going[kind] }
            })
        })
    }

    /// Whether some workers may be all taken after the next turn, by runs that are going already.
    fn is_saturated(&self, orders: Orders) -> bool {
        self.going != [0; 2] && (self.last.saturated || self.free(orders).contains(&Some(0)))
    }

    fn turn(
        &mut self,
        orders: Orders,
        expects_work: bool,
        watches: bool,
        leaving: bool,
    ) -> Result<()> {
        let shared = self.context.shared.clone();
        let free = self.free(orders).into_iter().zip(&self.names);
        let pools: Vec<Pool<'_>> =
            free.filter_map(|(free, handlers)| Some(Pool { handlers, free: free? })).collect();
        let finished = self.returned.iter().map(|one| Finished {
            started: one.run.started(),
            completion: &one.completion,
            time: one.time,
        });
        let watched: Vec<Run> = if watches {
            shared.state.lock().active.values().cloned().collect()
        } else {
            Vec::new()
        };
        let turn = Turn {
            finished: &finished.collect::<Vec<_>>(),
            pools: &pools,
            idle: self.going == [0; 2],
            expects_work,
            look_around: self.look_around,
            pending_first: self.pending_first,
            holding: self.last.holding,
            watch: &watched.iter().map(Run::started).collect::<Vec<_>>(),
            in_doubt: self.in_doubt,
            known_runs: &|| shared.state.lock().active.keys().copied().collect(),
            about_to_start: &|| shared.alert_worker(),
            leaving,
        };
        let mut report = self.store().turn(self.caller(), &turn)?;

        self.trouble.end();
        (self.in_doubt, self.look_around) = (false, report.edits_left);
        self.quiet_until = (expects_work && !report.wrote && !self.store().time().is_injected())
            .then(|| Instant::now() + STAND_OFF);
        if watches {
            let pause = POLL.max(WATCH_PAUSE_PER_RUN * watched.len() as u32);
            self.watch_after = Instant::now()
                + if self.store().time().is_injected() { Duration::ZERO } else { pause };
            self.watch_wake = report.watch_wake;
        }
        self.upkeep.add_runs(self.returned.len());
        self.publish(std::mem::take(&mut report.events));
        self.dispatch(std::mem::take(&mut report.started), &report.interrupts);
        self.last = report;
        Ok(())
    }

    /// Forgets the runs that have been stored, and begins the new ones.
    fn dispatch(&mut self, started: Vec<Started>, interrupts: &[(i64, InterruptReason)]) {
        let mut runs = Vec::with_capacity(started.len());
        for started in started {
            self.alone = self.alone.or(started.runs_alone().then_some(started.run.id));
            // The store starts only runs whose handler was in a pool.
            let handler = self.setup.handlers[&*started.job.handler].clone();
            let run = Run::new(started, handler, self.context.clone());
            self.going[usize::from(run.is_async())] += 1;
            self.next_timeout = self.next_timeout.into_iter().chain(run.deadline()).min();
            runs.push(run);
        }
        if !runs.is_empty() {
            (self.pending_first, self.watch_wake) = (!self.pending_first, Some(i64::MIN));
        }
        let shared = &self.context.shared;
        let mut state = shared.state.lock();
        self.offers = (!runs.is_empty()).then(|| shared.offers.load(Ordering::Relaxed));
        for returned in &self.returned {
            state.active.remove(&returned.run.id().0);
        }
        for run in &runs {
            state.active.insert(run.id().0, run.clone());
            if state.interrupting {
                run.control().interrupt(InterruptReason::Shutdown);
            }
        }
        for (id, reason) in interrupts {
            state.active.get(id).into_iter().for_each(|run| run.control().interrupt(*reason));
        }
        state.queue.extend(runs.extract_if(.., |run| !run.is_async()));
        shared.committing.store(false, Ordering::Relaxed);
        shared.call_worker(&mut state);
        drop(state);
        #[cfg(feature = "tokio")]
        if let Some(runtime) = &self.setup.runtime {
            super::tasks::spawn(runtime, runs);
        }
        self.returned.clear();
    }

    fn publish(&self, events: Vec<Event>) {
        for event in events {
            if let Event::TriggerError { trigger, error } = &event {
                tracing::warn!(%trigger, ?error, "a trigger cannot fire until it is corrected");
            }
            if !self.listeners.is_empty() {
                self.listeners.send(event);
            }
        }
    }

    fn time_out_runs(&mut self) {
        let Some(next) = self.next_timeout else { return };
        let ticks = self.store().time().ticks();
        if next > ticks {
            return;
        }
        let state = self.context.shared.state.lock();
        self.next_timeout = state
            .active
            .values()
            .filter_map(Run::deadline)
            .filter(|&deadline| deadline > ticks)
            .min();
        let late = state
            .active
            .values()
            .filter(|run| run.deadline().is_some_and(|deadline| deadline <= ticks));
        late.for_each(|run| run.control().interrupt(InterruptReason::Timeout));
    }

    fn report_unheeded(&self) {
        let Some(before) = Instant::now().checked_sub(UNHEEDED_AFTER) else { return };
        let state = self.context.shared.state.lock();
        let runs: Vec<_> = state
            .active
            .values()
            .filter(|run| run.control().take_unheeded(before))
            .map(Run::info)
            .collect();
        drop(state);
        for run in runs {
            tracing::warn!(run_id = run.run_id.0, job = %run.job, "a run is ignoring its interrupt");
            self.listeners.send(Event::InterruptIgnored(run));
        }
    }

    /// Tells the handles where things stand, and says how long to sleep.
    fn finish_round(&mut self, orders: Orders) -> Duration {
        let (shared, time) = (&self.context.shared, self.store().time());
        let watch_wake = self.watch_wake.filter(|_| self.is_saturated(orders));
        let delayed = if let Phase::Delayed(ticks) = orders.phase { Some(ticks) } else { None };
        let timer = self.next_timeout.into_iter().chain(delayed).min();

        let mut state = shared.state.lock();
        state.starting_runs = false;
        let unbegun = !state.queue.is_empty() || shared.unpolled.load(Ordering::SeqCst) > 0;
        if time.is_injected() {
            let now = time.now();
            let sleeps: Vec<Option<i64>> =
                state.active.values().map(|run| run.control().end_sleeps(now)).collect();
            let next =
                sleeps.iter().copied().chain([self.last.wake, watch_wake, timer]).flatten().min();
            let at_rest = !self.look_around
                && !state.changed
                && self.trouble.retry_at.is_none()
                && !sleeps.contains(&None);
            if at_rest && next.is_none_or(|next| next > now) {
                (state.settling.answered, state.settling.next) = (orders.settling.asked, next);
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
            None if self.look_around => Duration::ZERO,
            None => {
                let quiet = self.quiet_until.map(from_now).unwrap_or_default();
                let due = [self.last.wake, self.last.acquire_at]
                    .into_iter()
                    .flatten()
                    .map(|at| time.until(at));
                let watch = watch_wake.map(|at| time.until(at).max(from_now(self.watch_after)));
                let poll = from_now(self.next_poll).min(if unbegun { LINGER } else { POLL });
                due.chain(watch).map(|wait| wait.max(quiet)).fold(poll, Duration::min)
            }
        };
        timer.map_or(next_turn, |timer| timer.min(next_turn))
    }
}
