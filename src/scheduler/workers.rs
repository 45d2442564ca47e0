//! The threads that run blocking handlers. They are started as they are needed.

use std::sync::Arc;

use super::current;
use super::handler::{Assignment, Body, Registered};
use super::job_error::guarded;
use super::run::Run;
use super::shared::{Phase, Returned, Shared, State};
use crate::model::Completion;

/// Gets one more worker to the queue, if runs are left there. Each worker that takes a run does
/// this in turn, which costs far less than waking them all when runs are quick.
pub(super) fn call_worker(shared: &Arc<Shared>, state: &mut State) {
    if state.queue.is_empty() || state.waking {
        return;
    }
    if state.idle_workers > 0 {
        state.waking = shared.for_workers.notify_one();
        return;
    }
    let shared = shared.clone();
    match std::thread::Builder::new()
        .name(format!("quartzite-{}", state.workers))
        .spawn(move || work(&shared))
    {
        Ok(_) => (state.workers, state.waking) = (state.workers + 1, true),
        Err(error) => {
            tracing::warn!(%error, "cannot start a worker thread; runs will wait for one")
        }
    }
}

fn work(shared: &Arc<Shared>) {
    let mut state = shared.state.lock();
    state.waking = false;
    while state.phase != Phase::Stopped {
        let Some(Assignment { run, handler }) = state.queue.pop_front() else {
            shared.offer_batch(&state);
            state.idle_workers += 1;
            shared.for_workers.wait(&mut state);
            (state.idle_workers, state.waking) = (state.idle_workers - 1, false);
            continue;
        };
        call_worker(shared, &mut state);
        shared.offer_batch(&state);
        drop(state);
        let completion =
            run.span().in_scope(|| current::as_run(shared, &run, || execute(&handler, &run)));
        drop(handler);
        let returned = Returned::new(run, completion);
        state = shared.state.lock();
        state.returned.push(returned);
    }
}

fn execute(handler: &Registered, run: &Run) -> Completion {
    handler.vetoed(run).unwrap_or_else(|| match &handler.body {
        Body::Blocking(body) => handler.conclude(run, guarded(|| body(run)).flatten()),
        #[cfg(feature = "tokio")]
        Body::Async(_) => Completion::failed("an async handler was given to a worker thread"),
    })
}
