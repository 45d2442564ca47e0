//! What the scheduler's thread does between turns: it sleeps, and keeps the runs' timers.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Engine, Orders, POLL};
use crate::model::{Event, InterruptReason};
use crate::scheduler::Run;
use crate::scheduler::shared::Phase;

/// The longest that results wait for the rest of their batch to begin.
const LINGER: Duration = Duration::from_millis(2);
/// With a backlog, the thread stays awake this long for quick runs, since waking takes a while.
const QUICK_RUNS: Duration = Duration::from_micros(100);
const UNHEEDED_AFTER: Duration = Duration::from_secs(5);

impl Engine {
    /// Sleeps for up to `wait`, and takes what has come in.
    pub(super) fn sleep(&mut self, wait: Duration) -> Orders {
        let shared = &self.context.shared;
        // With a backlog, a result that just misses a turn leaves its worker idle for all of the next.
        let awaited = std::mem::take(&mut self.handed_out)
            * usize::from(self.last.saturated || wait.is_zero());
        let until = Instant::now() + QUICK_RUNS;
        while shared.returned_count.load(Ordering::Relaxed) < awaited && Instant::now() < until {
            std::hint::spin_loop();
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
        if shared.has_batch(&state) {
            let longest = (self.last_turn_took / 8).min(LINGER);
            shared.for_engine.wait_while_for(
                &mut state,
                |state| state.returned.len() < awaited,
                longest,
            );
        }
        shared.returned_count.store(0, Ordering::Relaxed);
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

    pub(super) fn time_out_runs(&mut self) {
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

    pub(super) fn report_unheeded(&self) {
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
    pub(super) fn finish_round(&mut self, orders: Orders) -> Duration {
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
