//! How an application's code fails: with an error, or with a panic that is turned into one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::model::{Outcome, Retry};

/// What a handler returns.
pub type JobResult = Result<(), JobError>;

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
///         503 => Err(JobError::snooze(Duration::from_secs(60), "down for maintenance")),
///         _ => Err(format!("status {status}").into()),
///     }
/// }
/// ```
#[derive(Debug)]
pub struct JobError {
    pub(super) message: String,
    /// `Failed`, or `Pending` for a snooze.
    pub(super) outcome: Outcome,
    pub(super) retry: Retry,
}

impl JobError {
    /// A failure from anything that can be shown, such as an error that is not `Send`.
    pub fn new(error: impl std::fmt::Display) -> Self {
        Self { message: format!("{error:#}"), outcome: Outcome::Failed, retry: Retry::BackOff }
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

    /// Not a failure: the same run comes back after this long. It uses no retry, and fires no chain
    /// or alarm. Meanwhile it is `PENDING` with this reason and holds no worker, and a pause or an
    /// interrupt catches it. A run that has been told to stop gets the interrupt's outcome instead.
    ///
    /// Nothing limits how often a run snoozes. To give up, compare the time with
    /// [`Run::scheduled_time`](crate::Run::scheduled_time).
    pub fn snooze(delay: Duration, reason: impl std::fmt::Display) -> Self {
        Self { outcome: Outcome::Pending, ..Self::retry_after(delay, reason) }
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
        Self { message, outcome: Outcome::Failed, retry: Retry::BackOff }
    }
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
