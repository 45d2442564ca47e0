//! The settings of a shutdown, and its wait for the runs that are going.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use super::kind::Kind;
use super::run::Run;
use super::shared::{Phase, Shared, State};

/// How a scheduler shuts down.
///
/// It stops firing, releases what it has acquired, interrupts its runs, and waits for them to end
/// and be stored. A run that ends with an error after the interrupt is `INTERRUPTED`: that costs
/// no retry, and it runs again at the next start.
///
/// ```
/// use std::time::Duration;
/// use quartzite::Shutdown;
///
/// // Ten seconds to finish, then five more to stop.
/// let shutdown = Shutdown::new().grace(Duration::from_secs(10)).deadline(Duration::from_secs(5));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Shutdown {
    /// None if runs are never interrupted.
    grace: Option<Duration>,
    deadline: Duration,
}

impl Default for Shutdown {
    fn default() -> Self {
        Self { grace: Some(Duration::ZERO), deadline: Duration::from_secs(30) }
    }
}

impl Shutdown {
    /// Interrupts at once, and waits for up to 30 seconds.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets runs go on for this long before they are interrupted.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: Some(grace), ..self }
    }

    /// Never interrupts runs.
    pub fn never_interrupt(self) -> Self {
        Self { grace: None, ..self }
    }

    /// How long to wait for runs after any grace period. If the process exits while one is still
    /// going, that run is recovered as after a crash. A deadline that is shorter than one commit can
    /// pass before a run that was just being started has begun.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }
}

/// The caller of a shutdown. It must not wait for runs that cannot end until it returns.
#[derive(Clone, Copy, Default)]
pub(super) struct Waiter {
    /// The run that is making the call.
    pub run: Option<i64>,
    /// Whether async runs cannot go on while it waits.
    pub blocks_tasks: bool,
}

/// Waits out the grace period, interrupts the runs, and waits for them until the deadline.
pub(super) fn stop_runs(
    shared: &Shared,
    state: &mut MutexGuard<'_, State>,
    how: Shutdown,
    waiter: Waiter,
) {
    if let Some(grace) = how.grace {
        if !grace.is_zero() {
            wait_for_runs(shared, state, waiter, grace);
        }
        state.interrupting = true;
        state.interrupt_all();
    }
    wait_for_runs(shared, state, waiter, how.deadline);
}

fn wait_for_runs(
    shared: &Shared,
    state: &mut MutexGuard<'_, State>,
    waiter: Waiter,
    longest: Duration,
) {
    let waiting = |state: &mut State| {
        let waits_for_caller = |(id, run): (&i64, &Run)| {
            (waiter.run.is_some() && state.in_shutdown.contains(id))
                || (waiter.blocks_tasks && run.kind() == Kind::Async)
        };
        let all_wait_for_caller = !state.active.is_empty()
            && !state.starting_runs
            && state.active.iter().all(waits_for_caller);
        state.phase != Phase::Stopped && !all_wait_for_caller
    };
    match Instant::now().checked_add(longest) {
        Some(deadline) => {
            _ = shared.for_handles.wait_while_until(state, waiting, deadline);
        }
        None => shared.for_handles.wait_while(state, waiting),
    }
}
