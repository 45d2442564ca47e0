//! Makes changes inside an application's own PostgreSQL transaction.

use postgres::Transaction;

use super::link::Link;
use super::tx::{PgTx, first_text};
use super::{Postgres, open};
use crate::store::db::Access;
use crate::store::{Changes, JobStore};
use crate::{Error, Result};

/// Undoes the savepoint unless it has been released, also when the closure panics.
struct Savepoint<'a> {
    link: &'a mut dyn Link,
    released: bool,
}

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        if !self.released {
            self.link.batch("ROLLBACK TO quartzite; RELEASE quartzite").ok();
        }
    }
}

impl JobStore {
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
    pub fn within_postgres<T>(
        &self,
        transaction: &mut Transaction<'_>,
        body: impl FnOnce(&mut Changes<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        let database: &dyn std::any::Any = self.inner.database.as_ref();
        let store_id = open::meta(transaction, "store_id")?;
        let Some(postgres) = database
            .downcast_ref::<Postgres>()
            .filter(|found| Some(&found.store_id) == store_id.as_ref())
        else {
            return Err(Error::invalid(
                "the transaction",
                format_args!("it is not on {}", self.location()),
            ));
        };
        if first_text(transaction, "SELECT '' WHERE quartzite_has_old_snapshot()", &[])?.is_some() {
            let reason = "it must be READ COMMITTED, or it could miss a pause or an edit";
            return Err(Error::invalid("the transaction", reason));
        }
        transaction.batch("SAVEPOINT quartzite; SET LOCAL quartzite.own = on")?;
        let mut savepoint = Savepoint { link: transaction, released: false };
        let mut tx = PgTx::new(savepoint.link, Access::Write, postgres.lease);
        tx.is_lent = true;
        let done = self.work_in(&mut tx, |work| Changes::make(work, body))?;
        savepoint
            .link
            .batch("NOTIFY quartzite; SET LOCAL quartzite.own = off; RELEASE quartzite")?;
        savepoint.released = true;
        Ok(done.value)
    }
}
