//! Putting a scheduler together.

use std::collections::HashMap;
use std::sync::Arc;

use super::engine::Setup;
use super::handle::Scheduler;
use super::handler::{Body, ExitHook, Handler, Registered, Veto};
use super::job_error::JobResult;
use super::kind::PerKind;
use super::lifecycle::Lifecycle;
use super::listeners::{Listener, Listeners};
use super::run::Run;
use super::shutdown::Shutdown;
use crate::error::{Error, Result};
use crate::model::{Event, InterruptReason, Key, limits};
use crate::store::JobStore;

/// A larger number of workers is treated as this one, so that sums of it cannot overflow.
const MOST_WORKERS: usize = 1 << 24;

/// Handlers and settings for a [`Scheduler`].
///
/// ```
/// use quartzite::{Event, JobStore, Scheduler};
///
/// let greeting = String::from("hello");
/// let scheduler = Scheduler::builder(JobStore::in_memory()?)
///     .workers(4)
///     .handler("greet", move |run| {
///         println!("{greeting}, {}", run.data::<String>()?);
///         Ok(())
///     })
///     .listener(|event| {
///         if let Event::RunFinished(run) = event {
///             println!("{} {}", run.job, run.outcome);
///         }
///     })
///     .build()?;
/// # quartzite::Result::<()>::Ok(())
/// ```
#[must_use]
pub struct SchedulerBuilder {
    store: JobStore,
    name: Option<String>,
    handlers: Vec<(String, Body)>,
    exit_hooks: Vec<(String, ExitHook)>,
    vetoes: Vec<Veto>,
    listeners: Vec<Listener>,
    failure_job: Option<Key>,
    queues: Option<Vec<String>>,
    shutdown: Shutdown,
    workers: usize,
    async_workers: usize,
    #[cfg(feature = "tokio")]
    runtime: Option<tokio::runtime::Handle>,
}

impl std::fmt::Debug for SchedulerBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SchedulerBuilder").field("store", &self.store).finish_non_exhaustive()
    }
}

impl Scheduler {
    /// Begins a scheduler on this store.
    pub fn builder(store: JobStore) -> SchedulerBuilder {
        SchedulerBuilder::new(store)
    }
}

impl SchedulerBuilder {
    fn new(store: JobStore) -> Self {
        Self {
            store,
            name: None,
            handlers: Vec::new(),
            exit_hooks: Vec::new(),
            vetoes: Vec::new(),
            listeners: Vec::new(),
            failure_job: None,
            queues: None,
            shutdown: Shutdown::default(),
            workers: 10,
            async_workers: 1024,
            #[cfg(feature = "tokio")]
            runtime: None,
        }
    }

    /// Registers a closure as the handler of this name. It runs on a worker thread, and an error or
    /// a panic fails that run and nothing else. The scheduler takes only jobs whose handler it has.
    pub fn handler(
        self,
        name: impl Into<String>,
        handler: impl Fn(&Run) -> JobResult + Send + Sync + 'static,
    ) -> Self {
        self.add(name.into(), Body::Blocking(Box::new(handler)))
    }

    /// Registers a [`Handler`] under this name.
    pub fn register(self, name: impl Into<String>, handler: impl Handler) -> Self {
        let (name, handler) = (name.into(), Arc::new(handler));
        let exiting = handler.clone();
        self.handler(&name, move |run| handler.run(run))
            .on_exit(name, move |run, reason| exiting.on_exit(run, reason))
    }

    /// Gives the handler of this name an exit hook; see [`Handler::on_exit`].
    pub fn on_exit(
        mut self,
        name: impl Into<String>,
        hook: impl Fn(&Run, InterruptReason) + Send + Sync + 'static,
    ) -> Self {
        self.exit_hooks.push((name.into(), Box::new(hook)));
        self
    }

    fn add(mut self, name: String, body: Body) -> Self {
        self.handlers.push((name, body));
        self
    }

    /// How many blocking runs may be going at once. Threads are started as they are needed. Too
    /// few, and firings wait behind slow jobs; each costs a thread's stack. Default: 10.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Takes work only from these [queues](crate::Queue). List `default` too for the work that names
    /// none. Work in a queue that no scheduler takes waits, and the store's health says so. Default:
    /// every queue.
    pub fn queues(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = names.into_iter().filter_map(|name| crate::model::queue_name(name.as_ref()));
        Self { queues: Some(names.collect()), ..self }
    }

    /// What this instance is called in the history, before its random suffix. Default: the
    /// program's name and process id.
    pub fn instance_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// A job to fire whenever a firing of any other job has failed for good, besides that job's own
    /// `on_failure`. It also fires when triggers go to `ERROR`. It reads why with [`Run::cause`].
    ///
    /// The scheduler stores the name when it starts. From then on it holds for every process that
    /// names no other, until the job is removed.
    pub fn failure_job(self, job: impl Into<Key>) -> Self {
        Self { failure_job: Some(job.into()), ..self }
    }

    /// Adds a check that is asked on the worker before each run. If it returns a reason, the
    /// handler is not called and the run is `SKIPPED`.
    pub fn veto(mut self, veto: impl Fn(&Run) -> Option<String> + Send + Sync + 'static) -> Self {
        self.vetoes.push(Box::new(veto));
        self
    }

    /// Adds a listener, which is called with each [`Event`] in order, on a thread of its own. If it
    /// falls 4,096 events behind, newer ones are dropped and it is told how many.
    pub fn listener(mut self, listener: impl FnMut(&Event) + Send + 'static) -> Self {
        self.listeners.push(Box::new(listener));
        self
    }

    /// How the scheduler shuts down: when told to, on a signal, or when it is dropped.
    pub fn shutdown(self, shutdown: Shutdown) -> Self {
        Self { shutdown, ..self }
    }

    /// Makes the scheduler. It fires nothing until it is started.
    ///
    /// # Errors
    /// If there are no workers, two handlers have one name, an exit hook has no handler, or there
    /// are async handlers and no runtime.
    pub fn build(self) -> Result<Scheduler> {
        if self.workers == 0 || self.async_workers == 0 {
            return Err(Error::invalid("scheduler", "it needs at least one worker"));
        }
        let handlers = registry(self.handlers, self.exit_hooks, &self.vetoes.into())?;
        #[cfg(feature = "tokio")]
        let runtime = self.runtime.or_else(|| tokio::runtime::Handle::try_current().ok());
        #[cfg(feature = "tokio")]
        if runtime.is_none()
            && handlers.values().any(|handler| matches!(handler.body, Body::Async(_)))
        {
            return Err(Error::invalid(
                "scheduler",
                "its async handlers need a tokio runtime; build it inside one, or name one",
            ));
        }
        let name = self.name.unwrap_or_else(default_name);
        limits::name("name", &name).map_err(|reason| Error::invalid("instance", reason))?;
        if self.queues.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid(
                "scheduler",
                "its list of queues is empty; leave it out to take them all",
            ));
        }
        let setup = Setup {
            name,
            handlers,
            failure_job: self.failure_job,
            queues: self.queues,
            workers: PerKind {
                blocking: self.workers.min(MOST_WORKERS),
                asynchronous: self.async_workers.min(MOST_WORKERS),
            },
            #[cfg(feature = "tokio")]
            runtime,
        };
        let listeners = Listeners::start(self.listeners)?;
        Ok(Scheduler::new(Lifecycle::new(self.store, setup, listeners, self.shutdown)))
    }
}

#[cfg(feature = "tokio")]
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
    pub fn runtime(mut self, runtime: tokio::runtime::Handle) -> Self {
        self.runtime = Some(runtime);
        self
    }
}

fn registry(
    handlers: Vec<(String, Body)>,
    exit_hooks: Vec<(String, ExitHook)>,
    vetoes: &Arc<[Veto]>,
) -> Result<HashMap<String, Arc<Registered>>> {
    let mut registry = HashMap::new();
    for (name, body) in handlers {
        let name = name.trim_matches(' ');
        limits::name("name", name).map_err(|reason| Error::invalid("handler", reason))?;
        if registry
            .insert(name.to_owned(), Registered { vetoes: vetoes.clone(), body, on_exit: None })
            .is_some()
        {
            return Err(Error::invalid(format_args!("handler {name}"), "it is registered twice"));
        }
    }
    for (name, hook) in exit_hooks {
        let problem = match registry.get_mut(name.trim_matches(' ')) {
            Some(handler) => handler.on_exit.replace(hook).map(|_| "it has two exit hooks"),
            None => Some("it has an exit hook, but is not registered"),
        };
        problem
            .map_or(Ok(()), |reason| Err(Error::invalid(format_args!("handler {name}"), reason)))?;
    }
    Ok(registry.into_iter().map(|(name, handler)| (name, Arc::new(handler))).collect())
}

fn default_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.file_stem().unwrap_or("quartzite".as_ref()).to_string_lossy();
    format!("{program:.24}-{}", std::process::id())
}
