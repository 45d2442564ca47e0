//! Counts the runs that are going, to say how many more of each kind may start.

use std::collections::HashMap;
use std::sync::Arc;

use crate::scheduler::handler::Registered;
use crate::scheduler::kind::{Kind, PerKind};
use crate::scheduler::run::Run;

pub(super) struct Pools {
    handler_names: PerKind<Vec<String>>,
    workers: PerKind<usize>,
    /// How many runs have started and not returned.
    going: PerKind<usize>,
    /// The id of a run that must have the instance to itself.
    alone: Option<i64>,
}

impl Pools {
    pub(super) fn new(
        handlers: &HashMap<String, Arc<Registered>>,
        workers: PerKind<usize>,
    ) -> Self {
        let mut handler_names = PerKind::<Vec<String>>::default();
        for (name, handler) in handlers {
            handler_names[handler.body.kind()].push(name.clone());
        }
        Self { handler_names, workers, going: PerKind::default(), alone: None }
    }

    pub(super) fn handler_names(&self, kind: Kind) -> &[String] {
        &self.handler_names[kind]
    }

    /// How many more runs of this kind may start.
    pub(super) fn free(&self, kind: Kind) -> usize {
        if self.alone.is_some() { 0 } else { self.workers[kind] - self.going[kind] }
    }

    pub(super) fn is_idle(&self) -> bool {
        Kind::ALL.into_iter().all(|kind| self.going[kind] == 0)
    }

    pub(super) fn note_start(&mut self, run: &Run) {
        self.alone = self.alone.or(run.started().runs_alone().then_some(run.id().0));
        self.going[run.kind()] += 1;
    }

    pub(super) fn note_return(&mut self, run: &Run) {
        self.going[run.kind()] -= 1;
        self.alone.take_if(|&mut id| id == run.id().0);
    }
}
