//! Reads which format a file has, and migrates it.

use super::failure::failure;
use super::rollback::RollbackOnDrop;
use crate::rusqlite::{self, Connection, ErrorCode, OptionalExtension};
use crate::store::driver::database::known_format;
use crate::{Error, Result};

/// The format is the number of these that have been applied.
pub(super) const MIGRATIONS: &[&str] =
    &[include_str!("../../../../../schema/sqlite/0001_initial.sql")];

pub(super) const NOT_A_DATABASE: &str = "it is not a SQLite database";

fn meta(connection: &Connection, name: &str) -> Result<Option<String>> {
    let read = || {
        let sql = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quartzite_meta'";
        if !connection.prepare_cached(sql)?.exists([])? {
            return Ok(None);
        }
        let mut value =
            connection.prepare_cached("SELECT value FROM quartzite_meta WHERE name = ?")?;
        value.query_row([name], |row| row.get(0)).optional()
    };
    read().map_err(|error: rusqlite::Error| match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Error::Database(NOT_A_DATABASE.into()),
        _ => failure(error),
    })
}

pub(super) fn store_id(connection: &Connection) -> Result<Option<String>> {
    meta(connection, "store_id")
}

pub(super) fn format_of(connection: &Connection) -> Result<usize> {
    known_format(meta(connection, "format")?, MIGRATIONS.len())
}

pub(super) fn migrate(connection: &Connection) -> Result<()> {
    connection.execute_batch("BEGIN IMMEDIATE").map_err(failure)?;
    let _open = RollbackOnDrop(connection);
    // Another process may have done it while this one waited for the lock.
    for migration in &MIGRATIONS[format_of(connection)?..] {
        connection.execute_batch(migration).map_err(failure)?;
    }
    let finish = format!(
        "INSERT OR REPLACE INTO quartzite_meta VALUES ('format', '{}');
         INSERT OR IGNORE INTO quartzite_meta VALUES ('store_id', lower(hex(randomblob(16))));
         COMMIT",
        MIGRATIONS.len()
    );
    connection.execute_batch(&finish).map_err(failure)
}
