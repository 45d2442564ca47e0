//! Which run a thread is working for, so that a shutdown which a run calls does not wait for it.

use std::cell::Cell;

use super::run::Run;
use super::shared::Shared;

#[derive(Clone, Copy)]
struct Current {
    /// The address of the scheduler's shared state, which tells it from others in the process.
    scheduler: usize,
    run_id: i64,
}

thread_local! {
    /// The run whose handler is on this thread's stack.
    static CURRENT: Cell<Option<Current>> = const { Cell::new(None) };
}

/// Calls `code` on behalf of `run`.
pub(super) fn as_run<T>(shared: &Shared, run: &Run, code: impl FnOnce() -> T) -> T {
    let outer = CURRENT.replace(Some(Current { scheduler: address(shared), run_id: run.id().0 }));
    let value = code();
    CURRENT.set(outer);
    value
}

/// The id of this scheduler's run that is making the present call, if any.
pub(super) fn calling_run(shared: &Shared) -> Option<i64> {
    CURRENT
        .get()
        .filter(|current| current.scheduler == address(shared))
        .map(|current| current.run_id)
}

fn address(shared: &Shared) -> usize {
    std::ptr::from_ref(shared).addr()
}
