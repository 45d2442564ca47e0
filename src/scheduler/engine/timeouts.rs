//! Interrupts runs that pass their timeout, and reports those that ignore an interrupt.

use std::time::{Duration, Instant};

use crate::clock::Time;
use crate::model::{Event, InterruptReason};
use crate::scheduler::listeners::Listeners;
use crate::scheduler::run::Run;
use crate::scheduler::shared::Shared;

/// A run that is still going this long after its interrupt is reported.
const IGNORED_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Timeouts {
    /// No run times out before this time, in the store's ticks.
    next: Option<i64>,
}

impl Timeouts {
    pub(super) fn next(&self) -> Option<i64> {
        self.next
    }

    pub(super) fn add(&mut self, run: &Run) {
        self.next = self.next.into_iter().chain(run.deadline()).min();
    }

    pub(super) fn interrupt_late_runs(&mut self, shared: &Shared, time: &Time) {
        let Some(next) = self.next else { return };
        let ticks = time.ticks();
        if next > ticks {
            return;
        }
        let state = shared.state.lock();
        self.next = state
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
}

pub(super) fn report_ignored_interrupts(shared: &Shared, listeners: &Listeners) {
    let Some(before) = Instant::now().checked_sub(IGNORED_AFTER) else { return };
    let state = shared.state.lock();
    let runs: Vec<_> = state
        .active
        .values()
        .filter(|run| run.control().take_ignored(before))
        .map(Run::info)
        .collect();
    drop(state);
    for run in runs {
        tracing::warn!(run_id = run.run_id.0, job = %run.job, "a run is ignoring its interrupt");
        listeners.send(Event::InterruptIgnored(run));
    }
}
