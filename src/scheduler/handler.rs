//! Handlers, their errors, and how a handler's return becomes a run's outcome.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use super::Run;
use crate::model::{Completion, InterruptReason, Outcome, Retry};

/// What a handler returns.
pub type JobResult = Result<(), JobError>;

/// A handler as a type, for one that has state or a clean-up of its own. Register it with
/// [`SchedulerBuilder::register`](crate::SchedulerBuilder::register). For most handlers a closure
/// is simpler.
///
/// ```
/// use quartzite::{Handler, InterruptReason, JobResult, Run};
///
/// struct Export { folder: std::path::PathBuf }
///
/// impl Handler for Export {
///     fn run(&self, run: &Run) -> JobResult {
///         std::fs::write(self.folder.join("export.csv"), run.firing_id().to_string())?;
///         Ok(())
///     }
///
///     fn on_exit(&self, _: &Run, reason: InterruptReason) {
///         println!("export stopped: {reason}");
///     }
/// }
/// ```
pub trait Handler: Send + Sync + 'static {
    /// Does one run's work, on a worker thread. An error or a panic fails this run and nothing else.
    fn run(&self, run: &Run) -> JobResult;

    /// Called once for each run that was interrupted, on the same thread, after
    /// [`run`](Self::run) has ended and before the outcome is stored.
    fn on_exit(&self, run: &Run, reason: InterruptReason) {
        let _ = (run, reason);
    }
}

/// Why a run failed, and whether to try again.
///
/// `?` makes one from any error, with its chain of causes, and `.into()` from a string. Such a run
/// is retried with back-off, if its job has retries left.
///
/// ```
/// use std::time::Duration;
/// use quartzite::{JobError, JobResult};
///
/// fn judge(status: u16) -> JobResult {
///     match status {
///         200 => Ok(()),
///         404 => Err(JobError::no_retry("the customer is gone")),
///         429 => Err(JobError::retry_after(Duration::from_secs(30), "too many requests")),
///         _ => Err(format!("status {status}").into()),
///     }
/// }
/// ```
#[derive(Debug)]
pub struct JobError {
    message: String,
    retry: Retry,
}

impl JobError {
    /// A failure from anything that can be shown, such as an error that is not `Send`.
    pub fn new(error: impl std::fmt::Display) -> Self {
        Self { message: format!("{error:#}"), retry: Retry::BackOff }
    }

    /// A failure that trying again would not mend. The run has failed for good.
    pub fn no_retry(error: impl std::fmt::Display) -> Self {
        Self { retry: Retry::Never, ..Self::new(error) }
    }

    /// A failure whose retry waits this long, in place of the back-off. It uses up a retry like any
    /// other, so the job needs [`max_retries`](crate::Job::max_retries) above 0.
    pub fn retry_after(delay: Duration, error: impl std::fmt::Display) -> Self {
        Self { retry: Retry::After(delay), ..Self::new(error) }
    }
}

impl std::fmt::Display for JobError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: Into<Box<dyn std::error::Error + Send + Sync>>> From<E> for JobError {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()).take(32) {
            let cause = cause.to_string();
            if !message.contains(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self { message, retry: Retry::BackOff }
    }
}

pub(super) type Blocking = Box<dyn Fn(&Run) -> JobResult + Send + Sync>;
pub(super) type ExitHook = Box<dyn Fn(&Run, InterruptReason) + Send + Sync>;
pub(super) type Veto = Box<dyn Fn(&Run) -> Option<String> + Send + Sync>;

pub(super) enum Body {
    Blocking(Blocking),
    #[cfg(feature = "tokio")]
    Async(super::tasks::AsyncBody),
}

pub(super) struct Registered {
    pub body: Body,
    pub on_exit: Option<ExitHook>,
}

/// Runs a user's code, and turns a panic into an error.
pub(super) fn guarded<T>(code: impl FnOnce() -> T) -> Result<T, JobError> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic: Box<dyn Any + Send>| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        JobError::new(format_args!("panicked: {}", text.unwrap_or("with no message")))
    })
}

impl Run {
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

    /// Asks the vetoes. Returns the run's end if it is not to go ahead.
    pub(super) fn vetoed(&self) -> Option<Completion> {
        match guarded(|| self.context().vetoes.iter().find_map(|veto| veto(self))) {
            Ok(reason) => {
                let reason = reason?;
                self.control().close();
                Some(Completion::new(Outcome::Skipped, Some(&format!("vetoed: {reason}"))))
            }
            Err(error) => Some(self.conclude(Err(JobError::new(format_args!("a veto {error}"))))),
        }
    }

    /// Calls the exit hook if the run was interrupted, and says how the run ended.
    pub(super) fn conclude(&self, result: JobResult) -> Completion {
        let interrupt = self.control().close();
        if let (Some(reason), Some(hook)) = (interrupt, &self.handler().on_exit)
            && let Err(error) = guarded(|| hook(self, reason))
        {
            tracing::warn!("the exit hook {error}");
        }
        let completion = match result {
            Ok(()) => Completion::succeeded(),
            Err(JobError { message, retry }) => {
                let outcome = interrupt.map_or(Outcome::Failed, InterruptReason::outcome);
                if outcome.is_failure() {
                    tracing::warn!(%outcome, error = ?message, "the run did not succeed");
                }
                // Whatever error a shutdown provokes, the run has not had its chance.
                let retry = if outcome == Outcome::Interrupted { Retry::BackOff } else { retry };
                Completion { retry, ..Completion::new(outcome, Some(&message)) }
            }
        };
        self.add_leavings(completion)
    }
}
