//! Runs the store's statements inside an application's own transaction.

use super::database::Sqlite;
use super::failure::failure;
use super::schema::{check_format, store_id};
use super::tx::SqliteTx;
use crate::Result;
use crate::rusqlite::Connection;
use crate::store::driver::database::{Access, Tx};
use crate::store::driver::format::{OpenMode, opened_read_only};

/// Undoes the savepoint unless it has been released, also when the closure panics.
struct Savepoint<'a>(Option<&'a Connection>);

impl Drop for Savepoint<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.0 {
            connection.execute_batch("ROLLBACK TO quartzite; RELEASE quartzite").ok();
        }
    }
}

impl Sqlite {
    /// Whether an application's connection is to this store.
    pub(crate) fn is_reached_by(&self, connection: &Connection) -> Result<bool> {
        Ok(store_id(connection)?.is_some_and(|id| id == self.store_id))
    }

    /// Runs `body` under a savepoint, which is undone if it fails.
    pub(crate) fn within<T>(
        &self,
        connection: &Connection,
        body: impl FnOnce(&mut dyn Tx) -> Result<T>,
    ) -> Result<T> {
        if self.mode == OpenMode::ReadOnly {
            return Err(opened_read_only());
        }
        connection.execute_batch("SAVEPOINT quartzite").map_err(failure)?;
        let mut savepoint = Savepoint(Some(connection));
        // This row tells the SQL triggers that what follows is no edit. Writing it also takes the write
        // lock before anything is read, in case no transaction was open.
        connection
            .execute_batch("INSERT INTO quartzite_meta (name, value) VALUES ('own', '')")
            .map_err(failure)?;
        check_format(connection)?;
        let value = body(&mut SqliteTx::new(connection, &self.liveness, Access::Write))?;
        connection
            .execute_batch("DELETE FROM quartzite_meta WHERE name = 'own'; RELEASE quartzite")
            .map_err(failure)?;
        savepoint.0 = None;
        Ok(value)
    }
}
