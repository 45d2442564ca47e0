//! One of the store's connections. It holds back statements whose rows nobody needs, and sends them
//! in one round trip with the next that must be waited for.

use std::collections::HashMap;
use std::time::Duration;

use bytes::BytesMut;
use futures_util::future::{join, join_all};
use postgres::error::SqlState;
use postgres::types::{IsNull, ToSql, Type, to_sql_checked};
use postgres::{Row, Statement};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::Client;

use super::link::{Link, Params, failure, outside_runtime};
use crate::{Error, Result};

/// A connection remembers this many statements; listings with unusual filters could make more.
const MOST_STATEMENTS: usize = 256;
/// Up to 30 futures, `join_all` polls each in turn before it returns.
const MOST_HELD_BACK: usize = 16;
/// How long a connection that is dropped may take to say goodbye.
const FAREWELL: Duration = Duration::from_millis(100);

/// A runtime that may be dropped anywhere, and never waits for a name look-up that hangs.
pub(super) struct Reactor(Option<Runtime>);

impl Reactor {
    pub(super) fn new() -> Result<Self> {
        let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let fail = |error| Error::Database(format!("cannot set up a connection: {error}"));
        built.map(|runtime| Self(Some(runtime))).map_err(fail)
    }

    pub(super) fn run<T: Send>(&self, future: impl Future<Output = T> + Send) -> T {
        let runtime = self.0.as_ref().expect("the runtime is there until the drop");
        outside_runtime(|| runtime.block_on(future))
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// The task that reads and writes a connection's socket. It runs only while its reactor does.
pub(super) struct Driver {
    pub task: JoinHandle<()>,
    pub reactor: Reactor,
}

/// With its client gone, the task tells the server so and ends.
impl Drop for Driver {
    fn drop(&mut self) {
        self.reactor.run(async { tokio::time::timeout(FAREWELL, &mut self.task).await.ok() });
    }
}

pub(super) struct Connection {
    statements: HashMap<String, Statement>,
    held_back: Vec<(Statement, Vec<Encoded>)>,
    /// Before the driver, so that it is dropped first.
    client: Client,
    driver: Driver,
    /// It may be in the middle of a transaction.
    pub suspect: bool,
    /// Its server is read-only or has forgotten its statements, as after a failover.
    misplaced: bool,
}

impl Connection {
    pub(super) fn new(client: Client, driver: Driver) -> Self {
        Self {
            statements: HashMap::new(),
            held_back: Vec::new(),
            client,
            driver,
            suspect: false,
            misplaced: false,
        }
    }

    pub(super) fn is_broken(&self) -> bool {
        self.suspect || self.misplaced || self.client.is_closed()
    }

    /// Lets notifications come in for a while.
    pub(super) fn listen(&mut self, length: Duration) {
        self.driver.reactor.run(async { tokio::time::sleep(length).await });
    }

    pub(super) fn roll_back(&mut self) {
        self.held_back.clear();
        self.suspect = self.batch("ROLLBACK").is_err();
    }

    fn prepare(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        if self.statements.len() >= MOST_STATEMENTS {
            self.statements.clear();
        }
        let held_back = std::mem::take(&mut self.held_back);
        let prepared = self.exchange(&held_back, self.client.prepare(sql));
        let statement = self.judge(prepared)?;
        self.statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    /// Sends `first` and then `last` without waiting in between, and gives the earliest failure.
    /// The client sends requests in the order in which their futures are first polled.
    fn exchange<T: Send>(
        &self,
        first: &[(Statement, Vec<Encoded>)],
        last: impl Future<Output = Result<T, postgres::Error>> + Send,
    ) -> Result<T, postgres::Error> {
        let first = first.iter().map(|(sql, params)| self.client.execute_raw(sql, params));
        let (first, last) = self.driver.reactor.run(join(join_all(first), last));
        first.into_iter().find_map(Result::err).map_or(last, Err)
    }

    fn judge<T>(&mut self, result: Result<T, postgres::Error>) -> Result<T> {
        let signs = [SqlState::READ_ONLY_SQL_TRANSACTION, SqlState::INVALID_SQL_STATEMENT_NAME];
        result.map_err(|error| {
            self.misplaced |= error.code().is_some_and(|code| signs.contains(code));
            failure(error)
        })
    }
}

impl Link for Connection {
    fn query(&mut self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        let statement = self.prepare(sql)?;
        let held_back = std::mem::take(&mut self.held_back);
        let rows = self.exchange(&held_back, self.client.query(&statement, params));
        self.judge(rows)
    }

    fn send(&mut self, sql: &str, params: Params<'_>) -> Result<()> {
        if self.held_back.len() >= MOST_HELD_BACK {
            return self.query(sql, params).map(drop);
        }
        let statement = self.prepare(sql)?;
        let typed = params.iter().zip(statement.params());
        let params =
            typed.map(|(&param, kind)| Encoded::new(param, kind)).collect::<Result<_>>()?;
        self.held_back.push((statement, params));
        Ok(())
    }

    fn batch(&mut self, sql: &str) -> Result<()> {
        let held_back = std::mem::take(&mut self.held_back);
        let done = self.exchange(&held_back, self.client.batch_execute(sql));
        self.judge(done)
    }
}

/// A parameter in the server's binary form, or `NULL`.
#[derive(Debug)]
struct Encoded(Option<BytesMut>);

impl Encoded {
    fn new(param: &(dyn ToSql + Sync), kind: &Type) -> Result<Self> {
        let mut bytes = BytesMut::new();
        match param.to_sql_checked(kind, &mut bytes) {
            Ok(IsNull::Yes) => Ok(Self(None)),
            Ok(IsNull::No) => Ok(Self(Some(bytes))),
            Err(error) => Err(Error::Database(error.to_string())),
        }
    }
}

impl ToSql for Encoded {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_deref().unwrap_or_default());
        Ok(if self.0.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}
