//! The pool of connections that only read.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use r2d2::{Pool, PooledConnection};
use r2d2_sqlite::SqliteConnectionManager;
use scheduled_thread_pool::ScheduledThreadPool;

use crate::{Error, Result};

/// Its connections are all closed by the time that it has been dropped.
pub(super) struct Readers {
    pool: Pool<SqliteConnectionManager>,
    /// The one thread on which the pool opens connections.
    opener: Arc<ScheduledThreadPool>,
}

impl Readers {
    /// Opens connections as they are needed. A caller waits for one for up to `patience`.
    pub(super) fn new(manager: SqliteConnectionManager, patience: Duration) -> Self {
        let opener =
            ScheduledThreadPool::builder().num_threads(1).thread_name_pattern("quartzite-pool");
        let opener = Arc::new(opener.build());
        let pool = Pool::builder()
            .max_size(8)
            .min_idle(Some(0))
            .max_lifetime(None)
            .idle_timeout(None)
            .test_on_check_out(false)
            .connection_timeout(patience)
            .thread_pool(opener.clone())
            .build_unchecked(manager);
        Self { pool, opener }
    }

    pub(super) fn get(&self) -> Result<PooledConnection<SqliteConnectionManager>> {
        self.pool.get().map_err(|error| Error::Database(error.to_string()))
    }
}

impl Drop for Readers {
    /// The opener shares the pool until a moment after it has handed a connection over. If it were
    /// the last to let go, the readers would close after the writer, or not before the process
    /// exits, and the log would be left beside the file. So this waits for what it has in hand.
    fn drop(&mut self) {
        let (done, is_done) = mpsc::channel();
        self.opener.execute(move || _ = done.send(()));
        is_done.recv_timeout(Duration::from_secs(5)).ok();
    }
}
