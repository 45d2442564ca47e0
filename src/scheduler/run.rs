//! What a handler is given.

use std::sync::Arc;
use std::time::{Duration, Instant};
#[cfg(feature = "tokio")]
use std::{future::poll_fn, pin::pin, task::Poll};

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::control::{Control, Interrupted, Sleep};
use super::kind::Kind;
use crate::clock::{instant, millis};
use crate::error::{Error, Result};
use crate::model::{
    Cause, Completion, FiringId, InterruptReason, Job, Key, RunId, RunInfo, json, limits,
};
use crate::store::{JobStore, Started};

/// What all the runs of a scheduler share.
pub(super) struct Context {
    pub store: JobStore,
    pub instance: String,
    /// Tells the scheduler's thread that a run has begun to sleep by an injected clock.
    pub on_sleep: Box<dyn Fn() + Send + Sync>,
}

/// One attempt at one shard of a firing: what a handler can ask, and what it can leave behind.
///
/// A clone is another handle on the same run, for threads or tasks that the handler starts.
///
/// ```
/// use std::time::Duration;
/// use quartzite::{FiringId, JobResult, Run};
///
/// #[derive(serde::Deserialize)]
/// struct Import { pages: u32 }
///
/// fn import(run: &Run) -> JobResult {
///     let Import { pages } = run.data()?;
///     // Saved state also reaches the trigger's next firing, which must start from the top.
///     let done = match run.saved_state::<(FiringId, u32)>()? {
///         Some((firing, done)) if firing == run.firing_id() => done,
///         _ => 0,
///     };
///     for page in done..pages {
///         run.sleep(Duration::from_secs(1))?; // ends at once if the run is interrupted
///         run.save_state(&(run.firing_id(), page + 1))?;
///     }
///     run.set_output(format!("imported {} pages", pages.saturating_sub(done)));
///     Ok(())
/// }
/// # use quartzite::{Job, JobStore, RunQuery, Scheduler, Trigger, testing::ManualClock};
/// # let clock = ManualClock::new("2027-03-01T00:00:00Z".parse()?);
/// # let store = JobStore::options().clock(clock.clone()).in_memory()?;
/// # let scheduler = Scheduler::builder(store).handler("import", import).build()?;
/// # let job = Job::new("import").data(&serde_json::json!({ "pages": 3 }))?;
/// # let job = job.timeout(Duration::from_millis(2500)).max_retries(1);
/// # scheduler.declare(job, Trigger::new("nightly", "0 2 * * *")?)?;
/// # clock.run_for(&scheduler, Duration::from_secs(2 * 86_400));
/// # let runs = scheduler.runs(&RunQuery::new())?;
/// # let outputs: Vec<_> = runs.iter().map(|run| run.output.as_deref()).collect();
/// # assert_eq!(outputs, [Some("imported 1 pages"), None].repeat(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Run(Arc<Inner>);

struct Inner {
    started: Started,
    kind: Kind,
    context: Arc<Context>,
    /// When it times out, in the store's ticks.
    deadline: Option<i64>,
    control: Control,
    results: Mutex<Results>,
}

/// What the handler has asked to have stored with the run's outcome.
#[derive(Default)]
struct Results {
    output: Option<String>,
    state: Option<String>,
    unschedule: bool,
}

impl Run {
    pub(super) fn new(started: Started, kind: Kind, context: Arc<Context>) -> Self {
        let timeout = started.job.job.timeout;
        let deadline =
            timeout.map(|timeout| context.store.time().ticks().saturating_add(millis(timeout)));
        Self(Arc::new(Inner {
            started,
            kind,
            context,
            deadline,
            control: Control::default(),
            results: Mutex::default(),
        }))
    }

    /// This run's id.
    pub fn id(&self) -> RunId {
        RunId(self.started().run.id)
    }

    /// The firing's id. A run that is retried or recovered sees the same one again.
    pub fn firing_id(&self) -> FiringId {
        FiringId(self.started().run.firing)
    }

    /// The job, as it was when the run started.
    pub fn job(&self) -> &Job {
        &self.started().job.job
    }

    /// The trigger; none if the job was fired by hand or by another job.
    pub fn trigger(&self) -> Option<&Key> {
        self.started().run.trigger.as_ref().map(|trigger| &trigger.key)
    }

    /// The time that the firing was scheduled for. After a misfire it is the first missed time.
    pub fn scheduled_time(&self) -> DateTime<Utc> {
        instant(self.started().run.scheduled)
    }

    /// Which attempt this is, from 1. Retries and recoveries both count; snoozes do not.
    pub fn attempt(&self) -> u32 {
        self.started().run.attempt
    }

    /// This run's shard, from 0.
    pub fn shard(&self) -> u32 {
        self.started().run.shard
    }

    /// How many shards the firing has.
    pub fn shards(&self) -> u32 {
        self.started().run.shards
    }

    /// This shard's entry in the job's `shard_parameters`.
    pub fn shard_parameter(&self) -> Option<&str> {
        self.started().job.parameters.get(self.shard() as usize)?.as_deref()
    }

    /// The firing whose end fired this one, if it is a chained job or an alarm.
    pub fn cause(&self) -> Option<Cause> {
        serde_json::from_str(self.started().run.cause.as_deref()?).ok()
    }

    /// The store, for scheduling further work or reading its clock.
    pub fn store(&self) -> &JobStore {
        &self.0.context.store
    }

    /// The job's data, with the trigger's keys laid over it, and then any that were given when it
    /// was fired by hand. With no data at all, it is read from `null` or else from `{}`.
    ///
    /// # Errors
    /// If the data does not fit `T`. The message names the field.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T> {
        let started = self.started();
        let layers = [&self.job().data, &started.trigger_data, &started.run.data];
        let merged = json::overlay(layers.into_iter().filter_map(Option::as_deref))
            .map_err(|error| Error::invalid("job data", error))?;
        if merged == "null" {
            return decode("job data", "null").or_else(|_| decode("job data", "{}"));
        }
        decode("job data", &merged)
    }

    /// What the last run of this trigger and shard saved. Runs with no trigger share the job's.
    ///
    /// # Errors
    /// If it does not fit `T`.
    pub fn saved_state<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.started().saved_state.as_deref().map(|json| decode("saved state", json)).transpose()
    }

    /// Leaves a value for the next run of this trigger and shard, which may be a retry or the
    /// next firing; save the [`firing_id`](Self::firing_id) with it to tell which. The last
    /// one given is committed with this run's outcome, whatever that is; a crash loses it.
    ///
    /// # Errors
    /// If it cannot be written as JSON, or takes more than 1 MiB.
    pub fn save_state(&self, state: &impl Serialize) -> Result<()> {
        let json =
            serde_json::to_string(state).map_err(|error| Error::invalid("saved state", error))?;
        limits::text("JSON", &json).map_err(|reason| Error::invalid("saved state", reason))?;
        self.0.results.lock().state = Some(json);
        Ok(())
    }

    /// Sets the text that the history shows for this run. The last 64 KiB are kept.
    pub fn set_output(&self, text: impl AsRef<str>) {
        self.0.results.lock().output = Some(limits::tail(text.as_ref(), limits::TEXT_BYTES));
    }

    /// Ends the trigger when this run ends: it becomes `COMPLETE`, and this run is not tried again.
    /// Declaring it at the next start does not bring it back; a new schedule does.
    pub fn unschedule(&self) {
        self.0.results.lock().unschedule = true;
    }

    /// Why the run has been told to stop, if it has. Once set, this never changes.
    pub fn interrupt_reason(&self) -> Option<InterruptReason> {
        self.control().reason()
    }

    /// Fails if the run has been told to stop. Call it with `?` between pieces of work.
    ///
    /// A handler that then returns an error gets the interrupt's outcome. One that returns `Ok` has
    /// succeeded, and will not be run again.
    pub fn check_interrupt(&self) -> Result<(), Interrupted> {
        self.interrupt_reason().map_or(Ok(()), |reason| Err(Interrupted(reason)))
    }

    /// Blocks for this long, by the store's clock.
    ///
    /// # Errors
    /// At once, if the run has been or is told to stop.
    pub fn sleep(&self, duration: Duration) -> Result<(), Interrupted> {
        match self.injected_sleep(duration) {
            Some(sleep) => {
                sleep.wait();
                self.check_interrupt()
            }
            None => self.control().wait(Instant::now().checked_add(duration)),
        }
    }

    /// Has `callback` called when the run is told to stop, to unblock it: by closing a socket, say,
    /// or signalling a child. It is called on another thread, or on this one at once if the run has
    /// been told already. It is dropped uncalled when the handler returns.
    pub fn on_interrupt(&self, callback: impl FnOnce(InterruptReason) + Send + 'static) {
        self.control().on_interrupt(Box::new(callback));
    }

    /// Begins a sleep that the scheduler will end, if the clock is not the system's.
    pub(super) fn injected_sleep(&self, duration: Duration) -> Option<Sleep<'_>> {
        let time = self.store().time();
        time.is_injected().then(|| {
            let sleep = self.control().begin_sleep(time.ticks().saturating_add(millis(duration)));
            (self.0.context.on_sleep)();
            sleep
        })
    }

    pub(super) fn add_results(&self, completion: Completion) -> Completion {
        let Results { output, state, unschedule } = std::mem::take(&mut *self.0.results.lock());
        Completion { output, saved_state: state, unschedule, ..completion }
    }

    pub(super) fn info(&self) -> RunInfo {
        self.started().run.info(Some((&self.0.context.instance, self.started().time)))
    }

    pub(super) fn started(&self) -> &Started {
        &self.0.started
    }

    pub(super) fn control(&self) -> &Control {
        &self.0.control
    }

    pub(super) fn deadline(&self) -> Option<i64> {
        self.0.deadline
    }

    pub(super) fn kind(&self) -> Kind {
        self.0.kind
    }

    pub(super) fn span(&self) -> tracing::Span {
        tracing::info_span!(
            "run",
            run_id = self.id().0,
            firing_id = self.firing_id().0,
            job = %self.job().key,
            trigger = self.trigger().map(tracing::field::display),
            shard = self.shard(),
            attempt = self.attempt(),
        )
    }
}

#[cfg(feature = "tokio")]
impl Run {
    /// Waits until the run is told to stop, and says why. This is the one to `select!` on.
    pub async fn interrupted(&self) -> InterruptReason {
        self.wait_for(|| self.interrupt_reason()).await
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
            Some(sleep) => {
                self.interruptible(self.wait_for(|| sleep.is_over().then_some(()))).await
            }
            None => self.interruptible(tokio::time::sleep(duration)).await,
        }
    }

    async fn wait_for<T>(&self, ready: impl Fn() -> Option<T>) -> T {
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

fn decode<T: DeserializeOwned>(what: &str, json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(
        |error| {
            // The message names the field. Its line and column are in a text that nobody has seen.
            let message = error.to_string();
            Error::invalid(
                what,
                message.rsplit_once(" at line ").map_or(&*message, |parts| parts.0),
            )
        },
    )
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.info().fmt(f)
    }
}
