//! Asks the store for a turn, and hands out the runs that it has started.

use std::time::{Duration, Instant};

use super::{Engine, Orders, POLL};
use crate::Result;
use crate::model::InterruptReason;
use crate::scheduler::Run;
use crate::scheduler::shared::Phase;
use crate::store::{Finished, Pool, Started, Turn};

/// How long to leave due rows alone when another transaction has them all locked.
const STAND_OFF: Duration = Duration::from_millis(5);
/// Watching a run for `when_busy` costs a few microseconds; this keeps it to a few per cent.
const WATCH_PAUSE_PER_RUN: Duration = Duration::from_micros(50);

impl Engine {
    /// How many runs of each kind may start now; none for a kind that the scheduler does not run.
    fn free(&self, orders: Orders) -> [Option<usize>; 2] {
        let firing = orders.phase == Phase::Firing && !self.instance.has_lapsed();
        [0, 1].map(|kind| {
            let unable = self.names[kind].is_empty() || (kind == 1 && orders.runtime_gone);
            (firing && !unable).then(|| {
                if self.alone.is_some() { 0 } else { self.setup.workers[kind] - self.going[kind] }
            })
        })
    }

    /// Whether some workers may be all taken after the next turn, by runs that are going already.
    pub(super) fn is_saturated(&self, orders: Orders) -> bool {
        let free = self.free(orders);
        self.going != [0; 2]
            && free != [None; 2]
            && (self.last.saturated || free.contains(&Some(0)))
    }

    pub(super) fn turn(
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
            wary: self.trouble.retry_at.is_some() || !self.last.deferred.is_empty(),
            known_runs: &|| shared.state.lock().active.keys().copied().collect(),
            leaving,
        };
        let began = Instant::now();
        let mut report = self.store().turn(self.caller(), &turn)?;
        self.last_turn_took = began.elapsed();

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
        let deferred =
            self.returned.extract_if(.., |one| report.deferred.contains(&one.run.id().0)).collect();
        self.upkeep.add_runs(self.returned.len());
        self.publish(std::mem::take(&mut report.events));
        self.dispatch(std::mem::take(&mut report.started), &report.interrupts);
        (self.returned, self.last) = (deferred, report);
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
        self.handed_out = runs.len();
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
        shared.call_worker(&mut state);
        drop(state);
        #[cfg(feature = "tokio")]
        if let Some(runtime) = &self.setup.runtime {
            crate::scheduler::tasks::spawn(runtime, runs);
        }
        self.returned.clear();
    }
}
