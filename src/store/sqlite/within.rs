//! Makes changes inside an application's own SQLite transaction.

use super::tx::SqliteTx;
use super::{Sqlite, failure, open};
use crate::rusqlite::Connection;
use crate::store::db::Access;
use crate::store::{Changes, JobStore};
use crate::{Error, Result};

/// Undoes the savepoint unless it has been released, also when the closure panics.
struct Savepoint<'a>(Option<&'a Connection>);

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.0 {
            connection.execute_batch("ROLLBACK TO quartzite; RELEASE quartzite").ok();
        }
    }
}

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
        let database: &dyn std::any::Any = self.inner.database.as_ref();
        let store_id = open::store_id(connection)?;
        let sqlite = database
            .downcast_ref::<Sqlite>()
            .filter(|sqlite| Some(&sqlite.store_id) == store_id.as_ref());
        let Some(sqlite) = sqlite else {
            return Err(Error::invalid(
                "the connection",
                format_args!("it is not to {}", self.location()),
            ));
        };
        connection.execute_batch("SAVEPOINT quartzite").map_err(failure)?;
        let mut savepoint = Savepoint(Some(connection));
        // Takes the write lock before anything is read, in case no transaction was open.
        connection.execute_batch("DELETE FROM quartzite_meta WHERE 0").map_err(failure)?;
        let mut tx = SqliteTx::new(connection, &sqlite.roll, Access::Write);
        let done = self.work_in(&mut tx, |work| Changes::make(work, body))?;
        connection.execute_batch("RELEASE quartzite").map_err(failure)?;
        savepoint.0 = None;
        Ok(done.value)
    }
}
