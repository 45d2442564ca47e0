//! Async handlers, as tasks on the application's tokio runtime.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use tokio::runtime::{Handle, RuntimeFlavor};
use tracing::Instrument;

use super::handler::{Body, guarded};
use super::shared::Returned;
use super::shutdown::Waiter;
use super::{Interrupted, JobResult, Run, Scheduler, SchedulerBuilder};
use crate::Result;
use crate::model::{Completion, InterruptReason, Outcome, RunInfo};

type JobFuture = Pin<Box<dyn Future<Output = JobResult> + Send>>;
pub(super) type AsyncBody = Box<dyn Fn(Run) -> JobFuture + Send + Sync>;

impl SchedulerBuilder {
    /// Registers an async handler. Each run is a task on the runtime in which
    /// [`build`](Self::build) is called, and takes no thread of its own.
    ///
    /// An interrupt does not drop the task. The handler is told, as a blocking one is, and ends
    /// when it is ready to.
    ///
    /// ```
    /// use std::time::Duration;
    /// use quartzite::{JobStore, Scheduler};
    ///
    /// # #[tokio::main]
    /// # async fn main() -> quartzite::Result<()> {
    /// let scheduler = Scheduler::builder(JobStore::in_memory()?)
    ///     .async_handler("poll", |run| async move {
    ///         run.interruptible(tokio::time::sleep(Duration::from_secs(5))).await?;
    ///         Ok(())
    ///     })
    ///     .build()?;
    /// scheduler.start()?;
    /// scheduler.shutdown_async().await;
    /// # Ok(())
    /// # }
    /// ```
    pub fn async_handler<F>(
        self,
        name: impl Into<String>,
        handler: impl Fn(Run) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = JobResult> + Send + 'static,
    {
        self.add(name.into(), Body::Async(Box::new(move |run| Box::pin(handler(run)))))
    }

    /// How many async runs may be going at once, besides the blocking ones. Too low, and firings
    /// wait; too high, and a backlog floods whatever the handlers call. Default: 1,024.
    pub fn async_workers(mut self, count: usize) -> Self {
        self.async_workers = count;
        self
    }

    /// The runtime for async handlers, if [`build`](Self::build) is called outside it.
    pub fn runtime(mut self, runtime: Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }
}

impl Scheduler {
    /// Like [`shutdown`](Self::shutdown), without blocking the runtime.
    pub async fn shutdown_async(&self) -> Vec<RunInfo> {
        let (core, waiter) = (self.core().clone(), self.core().waiter());
        off_runtime(move || core.shut_down(core.shutdown, Waiter { blocks_tasks: false, ..waiter }))
            .await
    }

    /// Like [`run_until_signal`](Self::run_until_signal), without blocking the runtime.
    pub async fn run_until_signal_async(&self) -> Result<()> {
        let core = self.core().clone();
        off_runtime(move || core.run_until_signal(Waiter::default())).await
    }
}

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

impl Run {
    /// Waits until the run is told to stop, and says why. This is the one to `select!` on.
    pub async fn interrupted(&self) -> InterruptReason {
        self.until(|| self.interrupt_reason()).await
    }

    /// Waits for a future, unless the run is told to stop first; then the future is dropped.
    ///
    /// # Errors
    /// If the run has been or is told to stop.
    pub async fn interruptible<T>(
        &self,
        future: impl Future<Output = T>,
    ) -> Result<T, Interrupted> {
        let (mut interrupted, mut future) = (pin!(self.interrupted()), pin!(future));
        poll_fn(|context| match interrupted.as_mut().poll(context) {
            Poll::Ready(reason) => Poll::Ready(Err(Interrupted(reason))),
            Poll::Pending => future.as_mut().poll(context).map(Ok),
        })
        .await
    }

    /// Like [`sleep`](Self::sleep), without blocking the runtime.
    pub async fn sleep_async(&self, duration: Duration) -> Result<(), Interrupted> {
        match self.injected_sleep(duration) {
            Some(sleep) => self.interruptible(self.until(|| sleep.is_over().then_some(()))).await,
            None => self.interruptible(tokio::time::sleep(duration)).await,
        }
    }

    async fn until<T>(&self, ready: impl Fn() -> Option<T>) -> T {
        loop {
            // Made before the check, so that a change in between still wakes it.
            let changed = self.control().changed_async.notified();
            if let Some(value) = ready() {
                return value;
            }
            changed.await;
        }
    }
}

/// A run as a task. It reports the run when it is dropped, even if the runtime drops it unfinished.
struct Task {
    run: Run,
    future: Option<JobFuture>,
    polled: bool,
    completion: Option<Completion>,
}

impl Task {
    fn poll(&mut self, context: &mut std::task::Context<'_>) -> Poll<()> {
        let run = &self.run;
        if !self.polled {
            self.completion = run.vetoed();
        }
        if let (None, Body::Async(body)) = (&self.completion, &run.handler().body) {
            let future = &mut self.future;
            let polled = run.as_current(|| {
                guarded(|| future.get_or_insert_with(|| body(run.clone())).as_mut().poll(context))
            });
            let Poll::Ready(result) = polled.unwrap_or_else(|panic| Poll::Ready(Err(panic))) else {
                if !std::mem::replace(&mut self.polled, true) {
                    let shared = &run.context().shared;
                    if shared.unpolled.fetch_sub(1, Ordering::SeqCst) == 1 {
                        shared.offer_batch(&shared.state.lock());
                    }
                }
                return Poll::Pending;
            };
            self.completion = Some(run.as_current(|| run.conclude(result)));
        }
        Poll::Ready(())
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        // Nothing of the handler may be left when its run is reported as over.
        guarded(|| self.future = None).ok();
        let abandoned = self.completion.is_none();
        let completion = self.completion.take().unwrap_or_else(|| {
            self.run.control().interrupt(InterruptReason::Shutdown);
            Completion {
                outcome: Outcome::Interrupted,
                ..self.run.conclude(Err("the async runtime was shut down".into()))
            }
        });
        let returned = Returned::new(self.run.clone(), completion);
        let shared = &self.run.context().shared;
        let mut state = shared.state.lock();
        state.runtime_gone |= abandoned;
        state.returned.push(returned);
        if !self.polled {
            shared.unpolled.fetch_sub(1, Ordering::SeqCst);
        }
        shared.offer_batch(&state);
    }
}

pub(super) fn spawn(runtime: &Handle, runs: Vec<Run>) {
    let Some(first) = runs.first() else { return };
    first.context().shared.unpolled.fetch_add(runs.len(), Ordering::SeqCst);
    let tasks: Vec<Task> = runs
        .into_iter()
        .map(|run| Task { run, future: None, polled: false, completion: None })
        .collect();
    // Spawning from inside the runtime is several times cheaper, and frees the scheduler's thread.
    runtime.spawn(async {
        for mut task in tasks {
            let span = task.run.span();
            tokio::spawn(poll_fn(move |context| task.poll(context)).instrument(span));
        }
    });
}
