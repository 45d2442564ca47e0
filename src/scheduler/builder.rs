//! Putting a scheduler together.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::engine::Setup;
use super::handler::{Body, ExitHook, Registered, Veto};
use super::listeners::{Listener, Listeners};
use super::shared::Shared;
use super::{Core, Handler, JobResult, Run, Scheduler, Shutdown};
use crate::model::{Event, InterruptReason, Key, limits};
use crate::{Error, JobStore, Result};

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
    shutdown: Shutdown,
    workers: usize,
    pub(super) async_workers: usize,
    #[cfg(feature = "tokio")]
    pub(super) runtime: Option<tokio::runtime::Handle>,
}

impl std::fmt::Debug for SchedulerBuilder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SchedulerBuilder").field("store", &self.store).finish_non_exhaustive()
    }
}

impl SchedulerBuilder {
    pub(super) fn new(store: JobStore) -> Self {
        Self {
            store,
            name: None,
            handlers: Vec::new(),
            exit_hooks: Vec::new(),
            vetoes: Vec::new(),
            listeners: Vec::new(),
            failure_job: None,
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

    pub(super) fn add(mut self, name: String, body: Body) -> Self {
        self.handlers.push((name, body));
        self
    }

    /// How many blocking runs may be going at once. Threads are started as they are needed. Too
    /// few, and firings wait behind slow jobs; each costs a thread's stack. Default: 10.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// What this instance is called in the history, before its random suffix. Default: the
    /// program's name and process id.
    pub fn instance_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// A job to fire whenever a firing of any other job has failed for good, besides that job's own
    /// `on_failure`. It reads which with [`Run::cause`]. Give it to every instance, since the one
    /// that records the failure queues it.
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
        let handlers = registry(self.handlers, self.exit_hooks)?;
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
        let setup = Setup {
            name,
            handlers,
            vetoes: self.vetoes,
            failure_job: self.failure_job,
            workers: [self.workers, self.async_workers].map(|count| count.min(1 << 24)),
            #[cfg(feature = "tokio")]
            runtime: runtime.clone(),
        };
        Ok(Scheduler::new(Core {
            store: self.store,
            shared: Arc::new(Shared::default()),
            listeners: Arc::new(Listeners::start(self.listeners)?),
            setup: Mutex::new(Some(setup)),
            thread: Mutex::new(None),
            shutdown: self.shutdown,
            #[cfg(feature = "tokio")]
            runtime,
        }))
    }
}

fn registry(
    handlers: Vec<(String, Body)>,
    exit_hooks: Vec<(String, ExitHook)>,
) -> Result<HashMap<String, Arc<Registered>>> {
    let mut registry = HashMap::new();
    for (name, body) in handlers {
        let name = name.trim_matches(' ');
        limits::name("name", name).map_err(|reason| Error::invalid("handler", reason))?;
        if registry.insert(name.to_owned(), Registered { body, on_exit: None }).is_some() {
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
