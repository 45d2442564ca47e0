//! Runs the store's statements inside an application's own transaction.

use postgres::Transaction;

use super::database::Postgres;
use super::link::Link;
use super::schema::{check_format, meta};
use super::tx::{PgTx, first_text};
use crate::store::driver::database::{Access, Tx};
use crate::store::driver::format::{OpenMode, opened_read_only};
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

impl Postgres {
    /// Whether an application's transaction is on this store.
    pub(crate) fn is_reached_by(&self, transaction: &mut Transaction<'_>) -> Result<bool> {
        Ok(meta(transaction, "store_id")?.is_some_and(|id| id == self.store_id))
    }

    /// Runs `body` under a savepoint, which is undone if it fails.
    pub(crate) fn within<T>(
        &self,
        transaction: &mut Transaction<'_>,
        body: impl FnOnce(&mut dyn Tx) -> Result<T>,
    ) -> Result<T> {
        if self.mode == OpenMode::ReadOnly {
            return Err(opened_read_only());
        }
        check_format(transaction)?;
        if first_text(transaction, "SELECT '' WHERE quartzite_has_old_snapshot()", &[])?.is_some() {
            let reason = "it must be READ COMMITTED, or it could miss a pause or an edit";
            return Err(Error::invalid("the transaction", reason));
        }
        transaction.batch("SAVEPOINT quartzite; SET LOCAL quartzite.own = on")?;
        let mut savepoint = Savepoint { link: transaction, released: false };
        let mut tx = PgTx::new(savepoint.link, Access::Write, &self.leases);
        tx.is_lent = true;
        let value = body(&mut tx)?;
        savepoint
            .link
            .batch("NOTIFY quartzite; SET LOCAL quartzite.own = off; RELEASE quartzite")?;
        savepoint.released = true;
        Ok(value)
    }
}
