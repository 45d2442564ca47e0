//! A run's interrupt flag, and the ways to wait for it.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use super::job_error::guarded;
use crate::model::InterruptReason;

/// The error of a check or a sleep in a run that has been told to stop. Pass it on with `?`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("interrupted by {0}")]
pub struct Interrupted(pub(super) InterruptReason);

impl Interrupted {
    /// Why the run was told to stop.
    pub fn reason(self) -> InterruptReason {
        self.0
    }
}

type Callback = Box<dyn FnOnce(InterruptReason) + Send>;

#[derive(Default)]
pub(super) struct Control {
    flag: Mutex<Flag>,
    changed: Condvar,
    #[cfg(feature = "tokio")]
    pub changed_async: tokio::sync::Notify,
}

#[derive(Default)]
struct Flag {
    reason: Option<InterruptReason>,
    /// When the run was interrupted. This is cleared once it has been reported for ignoring that.
    ignored_since: Option<Instant>,
    /// The handler has returned, so an interrupt comes too late.
    closed: bool,
    callbacks: Vec<Callback>,
    /// The times, by an injected clock, until which the handler is sleeping.
    sleeps: Vec<i64>,
}

impl Control {
    pub(super) fn reason(&self) -> Option<InterruptReason> {
        self.flag.lock().reason
    }

    /// Tells the run to stop. Only the first reason counts.
    pub(super) fn interrupt(&self, reason: InterruptReason) {
        let mut flag = self.flag.lock();
        if flag.closed || flag.reason.is_some() {
            return;
        }
        (flag.reason, flag.ignored_since) = (Some(reason), Some(Instant::now()));
        let callbacks = std::mem::take(&mut flag.callbacks);
        drop(flag);
        self.notify();
        if !callbacks.is_empty() {
            // A callback may block, and the caller is the scheduler's thread.
            let call =
                move || callbacks.into_iter().for_each(|callback| call_back(callback, reason));
            if let Err(error) =
                std::thread::Builder::new().name("quartzite-stop".into()).spawn(call)
            {
                tracing::warn!(%error, "cannot start a thread for a run's interrupt callbacks");
            }
        }
    }

    pub(super) fn on_interrupt(&self, callback: Callback) {
        let mut flag = self.flag.lock();
        match flag.reason {
            Some(reason) => {
                drop(flag);
                call_back(callback, reason);
            }
            None => flag.callbacks.push(callback),
        }
    }

    /// Refuses any later interrupt, and returns the one that came in time.
    pub(super) fn close(&self) -> Option<InterruptReason> {
        let mut flag = self.flag.lock();
        flag.closed = true;
        let (reason, _unused) = (flag.reason, std::mem::take(&mut flag.callbacks));
        drop(flag);
        reason
    }

    /// True, once, if the run is still going although it was interrupted before `time`.
    pub(super) fn take_ignored(&self, time: Instant) -> bool {
        let mut flag = self.flag.lock();
        !flag.closed && flag.ignored_since.take_if(|since| *since <= time).is_some()
    }

    /// Blocks until `deadline`, or for ever if there is none.
    pub(super) fn wait(&self, deadline: Option<Instant>) -> Result<(), Interrupted> {
        let mut flag = self.flag.lock();
        let uninterrupted = |flag: &mut Flag| flag.reason.is_none();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut flag, uninterrupted, deadline),
            None => self.changed.wait_while(&mut flag, uninterrupted),
        }
        flag.reason.map_or(Ok(()), |reason| Err(Interrupted(reason)))
    }

    /// Notes a sleep by an injected clock. The scheduler ends it with `end_sleeps`.
    pub(super) fn begin_sleep(&self, until: i64) -> Sleep<'_> {
        self.flag.lock().sleeps.push(until);
        Sleep { control: self, until }
    }

    /// Ends the sleeps that are over. If the run is still asleep, this returns when it will
    /// wake; if it is awake, or about to be, this returns `None`.
    pub(super) fn end_sleeps(&self, now: i64) -> Option<i64> {
        let mut flag = self.flag.lock();
        let before = flag.sleeps.len();
        flag.sleeps.retain(|&until| until > now);
        if flag.sleeps.len() < before {
            self.notify();
            return None;
        }
        flag.sleeps.iter().copied().min().filter(|_| flag.reason.is_none())
    }

    fn notify(&self) {
        self.changed.notify_all();
        #[cfg(feature = "tokio")]
        self.changed_async.notify_waiters();
    }
}

fn call_back(callback: Callback, reason: InterruptReason) {
    if let Err(error) = guarded(|| callback(reason)) {
        tracing::warn!("an interrupt callback {error}");
    }
}

/// A sleep by an injected clock.
pub(super) struct Sleep<'a> {
    control: &'a Control,
    until: i64,
}

impl Sleep<'_> {
    pub(super) fn wait(&self) {
        let asleep = |flag: &mut Flag| flag.reason.is_none() && flag.sleeps.contains(&self.until);
        self.control.changed.wait_while(&mut self.control.flag.lock(), asleep);
    }

    #[cfg(feature = "tokio")]
    pub(super) fn is_over(&self) -> bool {
        !self.control.flag.lock().sleeps.contains(&self.until)
    }
}

impl Drop for Sleep<'_> {
    fn drop(&mut self) {
        let sleeps = &mut self.control.flag.lock().sleeps;
        if let Some(index) = sleeps.iter().position(|&until| until == self.until) {
            sleeps.swap_remove(index);
        }
    }
}
