//! How an application's code fails: with an error, or with a panic that is turned into one.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use crate::model::Retry;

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
///         _ => Err(format!("status {status}").into()),
///     }
/// }
/// ```
#[derive(Debug)]
pub struct JobError {
    pub(super) message: String,
    pub(super) retry: Retry,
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
