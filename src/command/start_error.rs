//! Why a program did not start, and whose fault that is.

use std::fmt::Display;
use std::io;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::io::Errno;

use crate::{JobError, ProblemKind};

/// What the system says when it is out of descriptors, memory, or processes and threads.
const SHORTAGES: [Errno; 4] = [Errno::MFILE, Errno::NFILE, Errno::NOMEM, Errno::AGAIN];

/// The shortest wait after a shortage. Each run adds up to as much again, so that those which
/// failed together do not all come back together.
const SHORTAGE_DELAY: Duration = Duration::from_secs(1);

/// Hundreds of runs may meet one shortage every second, so the log hears of it only this often.
const WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// The error of a run whose program has not begun. A shortage is not the job's fault, so the run
/// then waits and uses no retry.
pub(super) fn start_error(what: impl Display, error: &io::Error) -> JobError {
    let message = format!("{what}: {error}");
    if Errno::from_io_error(error).is_some_and(|errno| SHORTAGES.contains(&errno)) {
        warn_now_and_then(&message);
        let reason = format!("{}: {message}", ProblemKind::NO_ROOM_REASON);
        JobError::snooze(SHORTAGE_DELAY.mul_f64(1.0 + fastrand::f64()), reason)
    } else {
        message.into()
    }
}

fn warn_now_and_then(cause: &str) {
    static LAST_WARNING: Mutex<Option<Instant>> = Mutex::new(None);
    let mut last = LAST_WARNING.lock();
    if last.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
        *last = Some(Instant::now());
        tracing::warn!(cause, "programs are waiting until the system has room for them");
    }
}
