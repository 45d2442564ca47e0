//! Handlers, and how a handler's return becomes a run's outcome.

#[cfg(feature = "tokio")]
use std::pin::Pin;
use std::sync::Arc;

use super::job_error::{JobError, JobResult, guarded};
use super::kind::Kind;
use super::run::Run;
use crate::model::{Completion, InterruptReason, Outcome, Retry};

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

#[cfg(feature = "tokio")]
pub(super) type JobFuture = Pin<Box<dyn Future<Output = JobResult> + Send>>;
pub(super) type Blocking = Box<dyn Fn(&Run) -> JobResult + Send + Sync>;
pub(super) type ExitHook = Box<dyn Fn(&Run, InterruptReason) + Send + Sync>;
pub(super) type Veto = Box<dyn Fn(&Run) -> Option<String> + Send + Sync>;

pub(super) enum Body {
    Blocking(Blocking),
    #[cfg(feature = "tokio")]
    Async(Box<dyn Fn(Run) -> JobFuture + Send + Sync>),
}

impl Body {
    pub(super) fn kind(&self) -> Kind {
        match self {
            Self::Blocking(_) => Kind::Blocking,
            #[cfg(feature = "tokio")]
            Self::Async(_) => Kind::Async,
        }
    }
}

/// All of the application's code that is called for a run of one handler.
pub(super) struct Registered {
    /// The scheduler's vetoes, which are the same for every handler.
    pub vetoes: Arc<[Veto]>,
    pub body: Body,
    pub on_exit: Option<ExitHook>,
}

impl Registered {
    /// Asks the vetoes. If one stops the run, this returns how the run ended.
    pub(super) fn vetoed(&self, run: &Run) -> Option<Completion> {
        match guarded(|| self.vetoes.iter().find_map(|veto| veto(run))) {
            Ok(reason) => {
                let reason = reason?;
                run.control().close();
                Some(Completion::new(Outcome::Skipped, Some(&format!("vetoed: {reason}"))))
            }
            Err(error) => {
                Some(self.conclude(run, Err(JobError::new(format_args!("a veto {error}")))))
            }
        }
    }

    /// Calls the exit hook if the run was interrupted, and says how the run ended.
    pub(super) fn conclude(&self, run: &Run, result: JobResult) -> Completion {
        let interrupt = run.control().close();
        if let (Some(reason), Some(hook)) = (interrupt, &self.on_exit)
            && let Err(error) = guarded(|| hook(run, reason))
        {
            tracing::warn!("the exit hook {error}");
        }
        let completion = match result {
            Ok(()) => Completion::succeeded(),
            Err(JobError { message, outcome, retry }) => {
                let outcome = interrupt.map_or(outcome, InterruptReason::outcome);
                if outcome.is_failure() {
                    tracing::warn!(%outcome, error = ?message, "the run did not succeed");
                }
                // A run that a shutdown cut off must run again, even if its error forbids a retry.
                let retry = if outcome == Outcome::Interrupted { Retry::BackOff } else { retry };
                Completion { retry, ..Completion::new(outcome, Some(&message)) }
            }
        };
        run.add_results(completion)
    }
}

/// A run that has been started in the store, with the handler that is to do it.
pub(super) struct Assignment {
    pub run: Run,
    pub handler: Arc<Registered>,
}
