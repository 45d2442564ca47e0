//! How the scheduler's thread sleeps between turns, so that results are stored in batches.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use parking_lot::MutexGuard;

use crate::scheduler::shared::{Shared, State};
use crate::scheduler::workers::call_worker;

/// The longest that a result waits for others to share its commit.
pub(super) const LINGER: Duration = Duration::from_millis(2);
/// With a backlog, the thread stays awake this long for quick runs, since waking takes a while.
const QUICK_RUNS: Duration = Duration::from_micros(100);

/// Sleeps until a handle asks for something, a batch of results is ready, or `wait` has passed.
///
/// If there are results, but fewer than `awaited`, it waits for the rest for a small part of the
/// time that the last turn took.
pub(super) fn sleep(
    shared: &Arc<Shared>,
    wait: Duration,
    awaited: usize,
    last_turn_took: Duration,
) -> MutexGuard<'_, State> {
    let until = Instant::now() + QUICK_RUNS;
    while shared.returned_count.load(Ordering::Relaxed) < awaited && Instant::now() < until {
        std::hint::spin_loop();
    }
    let mut state = shared.state.lock();
    call_worker(shared, &mut state);
    if !wait.is_zero() {
        shared.for_engine.wait_while_for(
            &mut state,
            |state| !(state.changed || state.nudged || shared.has_batch(state)),
            wait,
        );
    }
    if shared.has_batch(&state) {
        let longest = (last_turn_took / 8).min(LINGER);
        shared.for_engine.wait_while_for(
            &mut state,
            |state| state.returned.len() < awaited,
            longest,
        );
    }
    shared.returned_count.store(0, Ordering::Relaxed);
    state
}
