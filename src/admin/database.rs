//! Runs the store's blocking calls off the runtime, a few at a time.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::access::Caller;
use super::problem::{Answer, Problem};
use crate::{ChangeSource, JobStore};

/// How long a request waits for its turn.
const PATIENCE: Duration = Duration::from_secs(10);

const READS_AT_ONCE: usize = 4;
const WRITES_AT_ONCE: usize = 2;
const PROBES_AT_ONCE: usize = 1;

/// The store, with a limit on how many calls use it at once. Reads, changes and health checks each
/// have their own limit. So changes that wait for a lock do not hold up the pages, and health
/// checks, which need no token, hold up nothing. The limits add up to less than the store's
/// connections, which leaves some for the application.
pub(super) struct Database {
    store: JobStore,
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
    probes: Arc<Semaphore>,
}

impl Database {
    pub(super) fn new(store: JobStore) -> Self {
        let turns = |count| Arc::new(Semaphore::new(count));
        Self {
            store,
            reads: turns(READS_AT_ONCE),
            writes: turns(WRITES_AT_ONCE),
            probes: turns(PROBES_AT_ONCE),
        }
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        call: impl FnOnce(&JobStore) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        self.run(&self.reads, call).await
    }

    /// What the call changes is recorded under the caller's name.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        caller: Caller,
        call: impl FnOnce(&JobStore) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let as_caller =
            move |store: &JobStore| call(&store.through(ChangeSource::Http).acting_as(caller.name));
        self.run(&self.writes, as_caller).await
    }

    /// Whether the store answers one look-up by key.
    pub(super) async fn is_reachable(&self) -> bool {
        self.run(&self.probes, |store| Ok(store.job("")?)).await.is_ok()
    }

    async fn run<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        call: impl FnOnce(&JobStore) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let Ok(Ok(turn)) = tokio::time::timeout(PATIENCE, turns.clone().acquire_owned()).await
        else {
            let message = "too many requests are waiting for the database; try again";
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, message));
        };
        let store = self.store.clone();
        let task = tokio::task::spawn_blocking(move || {
            // The call goes on even if the client hangs up, so it keeps its permit until it
            // returns.
            let _turn = turn;
            call(&store)
        });
        task.await
            .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
    }
}
