//! A run that has been committed as started.

use std::sync::Arc;

use crate::model::limits;
use crate::store::driver::firings::{StateKey, StateOwner};
use crate::store::driver::runs::RunRow;
use crate::store::driver::stream::Stream;
use crate::store::rules::cache::ReadyJob;

/// A run that has started, with all that its handler can ask for.
#[derive(Debug)]
pub(crate) struct Started {
    pub run: RunRow,
    pub job: Arc<ReadyJob>,
    pub trigger_data: Option<String>,
    /// What the last run of this trigger and shard saved.
    pub saved_state: Option<String>,
    pub time: i64,
}

impl Started {
    pub(crate) fn new(
        run: RunRow,
        job: Arc<ReadyJob>,
        trigger_data: Option<String>,
        time: i64,
    ) -> Self {
        Self { run, job, trigger_data, saved_state: None, time }
    }

    pub(crate) fn state_key(&self) -> StateKey {
        let owner = match &self.run.trigger {
            Some(trigger) => StateOwner::Trigger(trigger.id),
            None => StateOwner::Job(self.job.id),
        };
        StateKey { owner, shard: self.run.shard }
    }

    pub(crate) fn is_in(&self, stream: &Stream) -> bool {
        self.run.priority == stream.priority
            && self.job.handler == stream.handler
            && self.run.queue == stream.queue
    }

    /// Whether it must have its instance to itself.
    pub(crate) fn runs_alone(&self) -> bool {
        self.run.recoveries >= limits::RECOVERIES
    }
}
