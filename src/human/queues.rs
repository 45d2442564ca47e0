//! The list of queues, which is the same from the command and over HTTP.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{JobStore, PauseInfo, Queue, QueueInfo, Result, Scope};

/// A queue, and what holds all of it.
#[derive(Serialize)]
pub struct ListedQueue {
    #[serde(flatten)]
    pub info: QueueInfo,
    /// Its own pause, and then that of everything.
    pub pauses: Vec<PauseInfo>,
}

impl ListedQueue {
    /// Every queue that has a limit, work or a pause, by name.
    pub fn all(store: &JobStore) -> Result<Vec<Self>> {
        let listed = |info: QueueInfo| Self { info, pauses: Vec::new() };
        let mut queues: BTreeMap<String, Self> = store
            .queues()?
            .into_iter()
            .map(|info| (info.queue.name.clone(), listed(info)))
            .collect();
        // The standing pauses are listed before those of single triggers.
        let standing = store.pauses_in(&Scope::All, store.pauses()?.len())?;
        for pause in &standing {
            if let Scope::Queue(name) = &pause.scope {
                let queue = queues.entry(name.clone()).or_insert_with(|| listed(idle(name)));
                queue.pauses.push(pause.clone());
            }
        }
        if let Some(pause) = standing.iter().find(|pause| pause.scope == Scope::All) {
            queues.values_mut().for_each(|queue| queue.pauses.push(pause.clone()));
        }
        Ok(queues.into_values().collect())
    }
}

fn idle(name: &str) -> QueueInfo {
    let queue = Queue::new(name);
    QueueInfo { queue, running_runs: 0, pending_runs: 0, due: 0, oldest_due_time: None }
}
