//! Group commit: callers that arrive together share one transaction, and so one sync to disk.
//!
//! The first caller leads. It makes the changes of all who are waiting, commits, and hands each its
//! result. Nobody is answered before the commit, and the store needs no thread for this.

use std::sync::mpsc::{SyncSender, sync_channel};

use parking_lot::Mutex;

use super::rules::txn::Txn;
use crate::{Error, Result};

/// The most changes in one transaction, so that a scheduler's turn is never far off.
const MOST_AT_ONCE: usize = 128;

#[derive(Default)]
pub(super) struct GroupCommit(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    has_leader: bool,
    waiting: Vec<Box<dyn Request>>,
}

trait Request: Send {
    /// Makes the change, and keeps its value until the commit.
    fn apply(&mut self, txn: &mut Txn<'_>) -> Result<()>;
    fn answer(self: Box<Self>, committed: Result<()>);
    fn appoint_leader(&self);
}

enum Reply<T> {
    Done(Result<T>),
    Lead,
}

struct Change<F, T> {
    change: F,
    value: Option<T>,
    caller: SyncSender<Reply<T>>,
}

impl<F: Fn(&mut Txn<'_>) -> Result<T> + Send, T: Send> Request for Change<F, T> {
    fn apply(&mut self, txn: &mut Txn<'_>) -> Result<()> {
        self.value = Some((self.change)(txn)?);
        Ok(())
    }

    fn answer(self: Box<Self>, committed: Result<()>) {
        let Self { value, caller, .. } = *self;
        caller.send(Reply::Done(committed.and_then(|()| value.ok_or_else(abandoned)))).ok();
    }

    fn appoint_leader(&self) {
        self.caller.send(Reply::Lead).ok();
    }
}

fn abandoned() -> Error {
    Error::Database("the thread that was committing this change panicked".into())
}

/// Passes the lead on, even if the leader panics.
struct Lead<'a>(&'a GroupCommit);

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.0.lock();
        queue.has_leader = queue.waiting.first().map(|next| next.appoint_leader()).is_some();
    }
}

/// Runs a body in a write transaction, and commits.
type Write<'a> = &'a dyn Fn(&mut dyn FnMut(&mut Txn<'_>) -> Result<()>) -> Result<()>;

impl GroupCommit {
    /// Makes a change, and returns its result once it has been committed.
    pub(super) fn submit<T: Send + 'static>(
        &self,
        change: impl Fn(&mut Txn<'_>) -> Result<T> + Send + 'static,
        write: Write<'_>,
    ) -> Result<T> {
        let (caller, replies) = sync_channel(2);
        let mut queue = self.0.lock();
        queue.waiting.push(Box::new(Change { change, value: None, caller }));
        let leads = !std::mem::replace(&mut queue.has_leader, true);
        drop(queue);
        if leads {
            self.lead(write);
        }
        loop {
            match replies.recv().map_err(|_| abandoned())? {
                Reply::Done(result) => return result,
                Reply::Lead => self.lead(write),
            }
        }
    }

    fn lead(&self, write: Write<'_>) {
        let lead = Lead(self);
        let mut batch: Vec<Box<dyn Request>> = Vec::new();
        let gather = |batch: &mut Vec<_>| {
            let waiting = &mut self.0.lock().waiting;
            batch.extend(waiting.drain(..waiting.len().min(MOST_AT_ONCE - batch.len())));
        };
        gather(&mut batch);
        let mut refused = false;
        let committed = write(&mut |txn| {
            refused = false;
            let mut applied = 0;
            // Callers who come while the lock is awaited, or the changes are made, join in.
            while let Some(request) = batch.get_mut(applied) {
                request.apply(txn).inspect_err(|_| refused = true)?;
                applied += 1;
                if applied == batch.len() {
                    gather(&mut batch);
                }
            }
            Ok(())
        });
        if committed.is_err() && refused && batch.len() > 1 {
            // One caller's mistake has undone them all, so each is now made by itself.
            for mut request in batch {
                let committed = write(&mut |txn| request.apply(txn));
                request.answer(committed);
            }
            return;
        }
        drop(lead);
        batch.into_iter().for_each(|request| request.answer(committed.clone()));
    }
}
