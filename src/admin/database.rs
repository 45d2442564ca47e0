//! Runs the store's blocking calls off the runtime, a few at a time.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::Semaphore;

use super::problem::{Answer, Problem};
use crate::JobStore;

/// How long a request waits for its turn.
const PATIENCE: Duration = Duration::from_secs(10);

/// Each kind of call has its own turns, so that changes which wait for a lock do not stall the
/// pages, and probes, which need no token, stall nothing. Together they leave the application some
/// of the store's connections.
pub(super) struct Database {
    store: JobStore,
    reads: Arc<Semaphore>,
    writes: Arc<Semaphore>,
    probes: Arc<Semaphore>,
}

impl Database {
    pub(super) fn new(store: JobStore) -> Self {
        let turns = |count| Arc::new(Semaphore::new(count));
        Self { store, reads: turns(4), writes: turns(2), probes: turns(1) }
    }

    pub(super) async fn read<T: Send + 'static>(
        &self,
        call: impl FnOnce(&JobStore) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        self.run(&self.reads, call).await
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        call: impl FnOnce(&JobStore) -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        self.run(&self.writes, call).await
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
            // The call goes on if the client hangs up, so it is the call that holds the turn.
            let _turn = turn;
            call(&store)
        });
        task.await
            .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
    }
}
