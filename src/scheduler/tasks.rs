//! Async handlers, as tasks on the application's tokio runtime.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use tokio::runtime::{Handle, RuntimeFlavor};
use tracing::Instrument;

use super::current;
use super::handler::{Assignment, Body, JobFuture, Registered};
use super::job_error::guarded;
use super::run::Run;
use super::shared::{Returned, Shared};
use crate::model::{Completion, InterruptReason, Outcome};

/// Runs blocking code on the runtime's pool for that.
pub(crate) async fn off_runtime<T: Send + 'static>(code: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(code).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Whether blocking this thread would keep the runtime's tasks from running.
pub(super) fn would_block_tasks(runtime: Option<&Handle>) -> bool {
    let alone = |handle: &Handle| handle.runtime_flavor() == RuntimeFlavor::CurrentThread;
    runtime.is_some_and(alone) && Handle::try_current().as_ref().is_ok_and(alone)
}

/// A run as a task. It reports the run when it is dropped, even if the runtime drops it unfinished.
struct Task {
    run: Run,
    handler: Arc<Registered>,
    shared: Arc<Shared>,
    future: Option<JobFuture>,
    polled: bool,
    completion: Option<Completion>,
}

impl Task {
    fn poll(&mut self, context: &mut std::task::Context<'_>) -> Poll<()> {
        let (run, handler, shared) = (&self.run, &*self.handler, &*self.shared);
        if !self.polled {
            self.completion = handler.vetoed(run);
        }
        if let (None, Body::Async(body)) = (&self.completion, &handler.body) {
            let future = &mut self.future;
            let polled = current::as_run(shared, run, || {
                guarded(|| future.get_or_insert_with(|| body(run.clone())).as_mut().poll(context))
            });
            let Poll::Ready(result) = polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))) else {
                let first_poll = !std::mem::replace(&mut self.polled, true);
                if first_poll && shared.unpolled.fetch_sub(1, Ordering::SeqCst) == 1 {
                    shared.offer_batch(&shared.state.lock());
                }
                return Poll::Pending;
            };
            self.completion = Some(current::as_run(shared, run, || handler.conclude(run, result)));
        }
        Poll::Ready(())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // The handler's future, and all that it owns, must be dropped before the run is reported.
        guarded(|| self.future = None).ok();
        let abandoned = self.completion.is_none();
        let completion = self.completion.take().unwrap_or_else(|| {
            self.run.control().interrupt(InterruptReason::Shutdown);
            Completion {
                outcome: Outcome::Interrupted,
                ..self.handler.conclude(&self.run, Err("the async runtime was shut down".into()))
            }
        });
        let returned = Returned::new(self.run.clone(), completion);
        let shared = &self.shared;
        let mut state = shared.state.lock();
        state.runtime_gone |= abandoned;
        state.returned.push(returned);
        if !self.polled {
            shared.unpolled.fetch_sub(1, Ordering::SeqCst);
        }
        shared.offer_batch(&state);
    }
}

pub(super) fn spawn(runtime: &Handle, shared: &Arc<Shared>, runs: Vec<Assignment>) {
    if runs.is_empty() {
        return;
    }
    shared.unpolled.fetch_add(runs.len(), Ordering::SeqCst);
    let tasks: Vec<Task> = runs
        .into_iter()
        .map(|Assignment { run, handler }| Task {
            run,
            handler,
            shared: shared.clone(),
            future: None,
            polled: false,
            completion: None,
        })
        .collect();
    // Spawning from inside the runtime is several times cheaper, and frees the scheduler's thread.
    runtime.spawn(async {
        for mut task in tasks {
            let span = task.run.span();
            tokio::spawn(poll_fn(move |context| task.poll(context)).instrument(span));
        }
    });
}
