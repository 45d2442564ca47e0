//! Ends a transaction that was left open.

use crate::rusqlite::Connection;

/// Rolls back unless the transaction has been committed, also when its body panics.
pub(super) struct RollbackOnDrop<'a>(pub &'a Connection);

impl Drop for RollbackOnDrop<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            self.0.execute_batch("ROLLBACK").ok();
        }
    }
}
