//! Statements on notes.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::store::driver::notes::Notes;

impl Notes for SqliteTx<'_> {
    fn note(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self
            .rows("SELECT value FROM quartzite_meta WHERE name = ?", [name], |mut cells| {
                cells.string()
            })?
            .pop())
    }

    fn put_note(&mut self, name: &str, value: &str) -> Result<()> {
        self.write(
            "INSERT OR REPLACE INTO quartzite_meta (name, value) VALUES (?, ?)",
            [name, value],
        )
        .map(drop)
    }
}

/// A number that is kept in `quartzite_meta`; 0 until it is set.
pub(super) fn counter(tx: &SqliteTx<'_>, name: &str) -> Result<i64> {
    Ok(tx
        .int("SELECT CAST(value AS INTEGER) FROM quartzite_meta WHERE name = ?", [name])?
        .unwrap_or(0))
}
