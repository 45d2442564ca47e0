//! Connections. The blocking client panics if it is used or dropped inside a tokio runtime, so every
//! use of it goes through here.

use std::collections::HashMap;
use std::error::Error as _;

use postgres::error::SqlState;
use postgres::types::ToSql;
use postgres::{Client, Row, Statement, Transaction};
use r2d2::ManageConnection;
use r2d2_postgres::PostgresConnectionManager;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

pub(super) type Params<'a> = &'a [&'a (dyn ToSql + Sync)];

/// A connection remembers this many statements; listings with unusual filters could make more.
const MOST_STATEMENTS: usize = 256;

/// Runs code that uses the client, on a thread of its own if this one is inside a runtime.
pub(super) fn outside_runtime<T: Send>(code: impl FnOnce() -> T + Send) -> T {
    if tokio::runtime::Handle::try_current().is_err() {
        return code();
    }
    std::thread::scope(|scope| scope.spawn(code).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Neither the client's errors nor the server's messages quote the password.
pub(super) fn failure(error: postgres::Error) -> Error {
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

/// Somewhere to send statements: one of the store's connections, or an application's transaction.
pub(super) trait Link {
    fn query(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<Row>>;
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

pub(super) struct Connection {
    /// Present until the connection is dropped.
    client: Option<Client>,
    statements: HashMap<String, Statement>,
    /// It may be broken, or in the middle of a transaction, and is not to be used again.
    pub suspect: bool,
}

impl Connection {
    pub(super) fn client(&mut self) -> Result<&mut Client> {
        self.client.as_mut().ok_or_else(closed)
    }
}

fn closed() -> Error {
    Error::Database("the connection is closed".into())
}

impl Link for Connection {
    fn query(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let (client, statements) = (self.client.as_mut().ok_or_else(closed)?, &mut self.statements);
        let query = || {
            if let Some(statement) = statements.get(sql) {
                return client.query(statement, params);
            }
            if statements.len() >= MOST_STATEMENTS {
                statements.clear();
            }
            let statement = client.prepare(sql)?;
            client.query(&*statements.entry(sql.to_owned()).or_insert(statement), params)
        };
        outside_runtime(query).map_err(failure)
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        let client = self.client()?;
        outside_runtime(|| client.batch_execute(sql)).map_err(failure)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let client = self.client.take();
        outside_runtime(|| drop(client));
    }
}

#[derive(Clone)]
pub(super) struct Connector(pub std::sync::Arc<PostgresConnectionManager<MakeRustlsConnect>>);

impl ManageConnection for Connector {
    type Connection = Connection;
    type Error = Error;

    fn connect(&self) -> Result<Connection> {
        let client = outside_runtime(|| self.0.connect()).map_err(failure)?;
        Ok(Connection { client: Some(client), statements: HashMap::new(), suspect: false })
    }

    fn is_valid(&self, connection: &mut Connection) -> Result<()> {
        connection.batch("")
    }

    fn has_broken(&self, connection: &mut Connection) -> bool {
        connection.suspect
    }
}
