//! The public calls that make changes inside an application's own transaction.

use std::any::Any;

use super::changes::Changes;
use crate::rusqlite::Connection;
use crate::store::JobStore;
use crate::store::driver::database::{Database, Tx};
use crate::store::driver::sqlite::Sqlite;
use crate::{Error, Result};

#[cfg(feature = "postgres")]
use crate::store::driver::postgres::Postgres;

impl JobStore {
    /// Makes changes on the application's own connection to the same file, inside whatever
    /// transaction is open on it. They are committed or rolled back with that transaction, and
    /// schedulers notice the commit within 100 ms. If the closure fails, only its own changes are
    /// undone, except that after [`Error::Database`] SQLite may have rolled back the whole transaction.
    ///
    /// Begin the transaction with `BEGIN IMMEDIATE`: one that reads first fails if a scheduler
    /// commits in between. Until it ends, make every change through this method, since the store's
    /// own connection would wait for your lock and fail with [`Error::Busy`]. Reading is fine.
    ///
    /// ```
    /// use quartzite::rusqlite::{Connection, TransactionBehavior};
    /// use quartzite::{Job, JobStore, Trigger};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("app.db");
    /// let store = JobStore::open(&path)?;
    /// let mut app = Connection::open(&path)?;
    /// app.execute("CREATE TABLE customers (name TEXT)", [])?;
    ///
    /// let tx = app.transaction_with_behavior(TransactionBehavior::Immediate)?;
    /// tx.execute("INSERT INTO customers VALUES ('acme')", [])?;
    /// store.within(&tx, |changes| {
    ///     changes.schedule(Job::new("sync"), Trigger::new("acme", "every 5m")?)
    /// })?;
    /// tx.commit()?;
    /// assert!(store.trigger("acme")?.is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The closure's, or [`Error::Invalid`] if the connection is to another database.
    pub fn within<T>(
        &self,
        connection: &Connection,
        body: impl FnOnce(&mut Changes<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        match self.driver::<Sqlite>() {
            Some(sqlite) if sqlite.is_reached_by(connection)? => {
                sqlite.within(connection, |tx| self.change_in(tx, body))
            }
            _ => Err(Error::invalid(
                "the connection",
                format_args!("it is not to {}", self.location()),
            )),
        }
    }

    /// Like [`within`](Self::within), for a transaction on the store's PostgreSQL database.
    ///
    /// It must be `READ COMMITTED`, which is the default, and should be short: a trigger that it has changed
    /// stays locked until it ends, and neither fires nor has its runs recorded meanwhile.
    ///
    /// ```no_run
    /// use quartzite::postgres::{Client, NoTls};
    /// use quartzite::{Job, JobStore, Trigger};
    ///
    /// let url = "postgres://app@localhost/app";
    /// let (store, mut client) = (JobStore::open(url)?, Client::connect(url, NoTls)?);
    /// let mut tx = client.transaction()?;
    /// tx.execute("INSERT INTO customers VALUES ('acme')", &[])?;
    /// store.within_postgres(&mut tx, |changes| {
    ///     changes.schedule(Job::new("sync"), Trigger::new("acme", "every 5m")?)
    /// })?;
    /// tx.commit()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// The closure's, or [`Error::Invalid`] if the transaction is on another database or at
    /// another isolation level.
    #[cfg(feature = "postgres")]
    pub fn within_postgres<T>(
        &self,
        transaction: &mut postgres::Transaction<'_>,
        body: impl FnOnce(&mut Changes<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        match self.driver::<Postgres>() {
            Some(postgres) if postgres.is_reached_by(transaction)? => {
                postgres.within(transaction, |tx| self.change_in(tx, body))
            }
            _ => Err(Error::invalid(
                "the transaction",
                format_args!("it is not on {}", self.location()),
            )),
        }
    }

    fn driver<D: Database>(&self) -> Option<&D> {
        (self.inner.database.as_ref() as &dyn Any).downcast_ref()
    }

    fn change_in<T>(
        &self,
        tx: &mut dyn Tx,
        body: impl FnOnce(&mut Changes<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        Ok(self.run_rules_in(tx, |txn| Changes::make(txn, body))?.value)
    }
}
