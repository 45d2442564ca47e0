//! Somewhere to send statements, and what their failures mean.

use std::error::Error as _;

use postgres::error::SqlState;
use postgres::types::ToSql;
use postgres::{Row, Transaction};

use crate::{Error, Result};

pub(crate) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// Runs code that blocks on a runtime. That panics inside another one, so there it gets a thread.
pub(crate) fn outside_runtime<T: Send>(code: impl FnOnce() -> T + Send) -> T {
    if tokio::runtime::Handle::try_current().is_err() {
        return code();
    }
    std::thread::scope(|scope| scope.spawn(code).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Neither the client's errors nor the server's messages quote the password.
pub(crate) fn failure(error: postgres::Error) -> Error {
    let retryable = [
        SqlState::LOCK_NOT_AVAILABLE,
        SqlState::T_R_DEADLOCK_DETECTED,
        SqlState::T_R_SERIALIZATION_FAILURE,
    ];
    match (error.as_db_error(), error.source()) {
        (Some(found), _) if retryable.contains(found.code()) => Error::Busy,
        (Some(found), _) => Error::Database(found.message().to_owned()),
        (None, Some(cause)) => Error::Database(format!("{error}: {cause}")),
        (None, None) => Error::Database(error.to_string()),
    }
}

/// One of the store's connections, or an application's transaction.
pub(crate) trait Link {
    fn query(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<Row>>;

    /// For a statement whose rows nobody needs. It may travel with the next one, which then
    /// reports its failure.
    fn send(&mut self, sql: &str, params: Params<'_>) -> Result<()> {
        self.query(sql, params).map(drop)
    }

    /// Statements with no parameters, in one round trip.
    fn batch(&mut self, sql: &str) -> Result<()>;
}

impl Link for Transaction<'_> {
    fn query(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        outside_runtime(|| Transaction::query(self, sql, params)).map_err(failure)
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        outside_runtime(|| self.batch_execute(sql)).map_err(failure)
    }
}
