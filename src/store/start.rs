//! Commits runs as started, for as many workers as are free.

use std::sync::Arc;

use super::rows::{RunRow, StateKey};
use super::work::{ReadyJob, Work};
use crate::Result;
use crate::model::{Event, TriggerState, WhenBusy, limits};

/// How many of a `per_job` job's triggers a firing marks, and a completion unblocks.
pub(super) const SIBLINGS: usize = 16;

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
    pub(super) fn new(
        run: RunRow,
        job: Arc<ReadyJob>,
        trigger_data: Option<String>,
        time: i64,
    ) -> Self {
        Self { run, job, trigger_data, saved_state: None, time }
    }

    pub(super) fn state_key(&self) -> StateKey {
        (self.run.trigger.as_ref().map_or(-self.job.id, |trigger| trigger.id), self.run.shard)
    }

    /// Whether it must have its instance to itself.
    pub(crate) fn runs_alone(&self) -> bool {
        self.run.recoveries >= limits::RECOVERIES
    }
}

/// Rows that are due but take no worker, such as blocked or faulty ones, are dealt with this many
/// to a turn: few when runs are waiting for the commit, and many when none are.
const SET_ASIDE_WHILE_FIRING: usize = 16;
const SET_ASIDE_WHILE_IDLE: usize = 256;

/// What one pass over due rows did.
#[derive(Default)]
pub(super) struct Pass {
    pub started: Vec<Started>,
    /// Workers to leave for the other shards of what has started.
    pub reserved: usize,
    /// Whether due rows may remain.
    pub more: bool,
}

impl Pass {
    pub(super) fn room(&self, workers: usize) -> usize {
        workers.saturating_sub(self.started.len() + self.reserved)
    }

    /// Reads batches of due rows with `next` until the workers are taken or no row is left.
    /// `next` is given a limit and returns how many rows it saw.
    pub(super) fn fill(
        workers: usize,
        mut next: impl FnMut(&mut Self, usize) -> Result<usize>,
    ) -> Result<Self> {
        let mut pass = Self { more: true, ..Self::default() };
        let mut seen = 0;
        while pass.room(workers) > 0 {
            let set_aside = seen - pass.started.len();
            let allowed =
                if pass.started.is_empty() { SET_ASIDE_WHILE_IDLE } else { SET_ASIDE_WHILE_FIRING };
            if set_aside >= allowed {
                break;
            }
            let limit = pass.room(workers) + set_aside.min(allowed - set_aside);
            let found = next(&mut pass, limit)?;
            seen += found;
            if found < limit {
                pass.more = pass.room(workers) == 0;
                break;
            }
        }
        Ok(pass)
    }
}

impl Work<'_> {
    /// Writes runs as running, and adds them to the pass.
    pub(super) fn start_runs(
        &mut self,
        mut runs: Vec<Started>,
        instance: &str,
        pass: &mut Pass,
    ) -> Result<()> {
        self.tx.insert_running(
            &runs.iter().map(|started| &started.run).collect::<Vec<_>>(),
            instance,
            self.now,
        )?;
        let states =
            self.tx.saved_states(&runs.iter().map(Started::state_key).collect::<Vec<_>>())?;
        let mut serial_jobs = Vec::new();
        for (started, state) in runs.iter_mut().zip(states) {
            started.saved_state = state;
            self.emit(|| Event::RunStarted(started.run.info(Some((instance, started.time)))));
            let blocks = started.job.job.when_busy == WhenBusy::Wait;
            serial_jobs.extend(started.job.serial_id().filter(|_| blocks));
        }
        serial_jobs.dedup();
        let moves = [
            (TriggerState::Waiting, TriggerState::Blocked),
            (TriggerState::Acquired, TriggerState::Blocked),
            (TriggerState::Paused, TriggerState::PausedBlocked),
        ];
        for job in serial_jobs {
            self.tx.move_siblings(job, &moves, SIBLINGS)?;
        }
        pass.started.append(&mut runs);
        Ok(())
    }
}
