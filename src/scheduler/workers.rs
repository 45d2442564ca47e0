//! The threads that run blocking handlers. They are started as they are needed.

use std::cell::Cell;
use std::sync::Arc;

use super::Run;
use super::handler::{Body, guarded};
use super::shared::{Phase, Returned, Shared, State};
use crate::model::Completion;

thread_local! {
    /// The run whose handler is on this thread's stack, and the address of its scheduler's state.
    static CURRENT: Cell<Option<(usize, i64)>> = const { Cell::new(None) };
}

impl Shared {
    /// The id of this scheduler's run that is making the present call, if any.
    pub(super) fn calling_run(&self) -> Option<i64> {
        CURRENT
            .get()
            .filter(|&(shared, _)| shared == std::ptr::from_ref(self).addr())
            .map(|(_, id)| id)
    }

    /// Gets one more worker to the queue, if runs are left there. Each worker that takes a run does
    /// this in turn, which costs far less than waking them all when runs are quick.
    pub(super) fn call_worker(self: &Arc<Self>, state: &mut State) {
        if state.queue.is_empty() || state.waking {
            return;
        }
        if state.idle_workers > 0 {
            state.waking = self.for_workers.notify_one();
            return;
        }
        let shared = self.clone();
        match std::thread::Builder::new()
            .name(format!("quartzite-{}", state.workers))
            .spawn(move || shared.work())
        {
            Ok(_) => (state.workers, state.waking) = (state.workers + 1, true),
            Err(error) => {
                tracing::warn!(%error, "cannot start a worker thread; runs will wait for one")
            }
        }
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        state.waking = false;
        while state.phase != Phase::Stopped {
            let Some(run) = state.queue.pop_front() else {
                self.offer_batch(&state);
                state.idle_workers += 1;
                self.for_workers.wait(&mut state);
                (state.idle_workers, state.waking) = (state.idle_workers - 1, false);
                continue;
            };
            self.call_worker(&mut state);
            self.offer_batch(&state);
            drop(state);
            let completion = run.span().in_scope(|| run.as_current(|| run.execute()));
            let returned = Returned::new(run, completion);
            state = self.state.lock();
            state.returned.push(returned);
        }
    }
}

impl Run {
    /// Runs `code` as this run's, so that a shutdown which it calls does not wait for it.
    pub(super) fn as_current<T>(&self, code: impl FnOnce() -> T) -> T {
        let outer =
            CURRENT.replace(Some((Arc::as_ptr(&self.context().shared).addr(), self.id().0)));
        let value = code();
        CURRENT.set(outer);
        value
    }

    fn execute(&self) -> Completion {
        self.vetoed().unwrap_or_else(|| match &self.handler().body {
            Body::Blocking(body) => self.conclude(guarded(|| body(self)).flatten()),
            #[cfg(feature = "tokio")]
            Body::Async(_) => Completion::failed("an async handler was given to a worker thread"),
        })
    }
}
