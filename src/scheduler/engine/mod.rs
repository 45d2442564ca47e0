//! The scheduler's thread: it sleeps until there is something to do, and then takes a turn.

mod sleep;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::handler::{Body, Registered, Veto, guarded};
use super::listeners::Listeners;
use super::run::Context;
use super::shared::{Phase, Returned, Settling, Shared};
use super::trouble::Trouble;
use crate::model::{Event, Key};
use crate::store::{Caller, Instance, JobStore, Report, Upkeep};
use crate::{Error, Result};

/// How often the thread looks for outside commits and re-reads the clock, which may have stepped.
const POLL: Duration = Duration::from_millis(25);
const SWEEP: Duration = Duration::from_millis(250);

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
    /// How many runs the last turn started, until the next sleep.
    handed_out: usize,
    last_turn_took: Duration,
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
            handed_out: 0,
            last_turn_took: Duration::ZERO,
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
                // Even if it could not say so: with nothing to store, it may be taken for dead.
                if leaving && self.returned.is_empty() {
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
}
