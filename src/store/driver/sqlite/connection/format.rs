//! Reads which format a file has, and migrates it.

use super::failure::failure;
use super::rollback::RollbackOnDrop;
use crate::rusqlite::{self, Connection, ErrorCode, OptionalExtension};
use crate::store::driver::database::known_format;
use crate::{Error, Result};

/// The format is the number of these that have been applied.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../../schema/sqlite/migrations/0001_initial.sql"),
    include_str!("../../../../../schema/sqlite/migrations/0002_pauses_and_queues.sql"),
];
const LOGIC: &str = include_str!("../../../../../schema/sqlite/logic.sql");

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
    // Or renaming and dropping a table would reach into what refers to it.
    connection.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA legacy_alter_table = ON; PRAGMA ignore_check_constraints = ON; BEGIN IMMEDIATE").map_err(failure)?;
    let _open = RollbackOnDrop(connection);
    // Another process may have done it while this one waited for the lock.
    for migration in &MIGRATIONS[format_of(connection)?..] {
        drop_logic(connection)?;
        connection.execute_batch(migration).map_err(failure)?;
    }
    drop_logic(connection)?;
    connection.execute_batch(LOGIC).map_err(failure)?;
    let finish = format!(
        "INSERT OR REPLACE INTO quartzite_meta (name, value) VALUES ('format', '{}');
         INSERT OR IGNORE INTO quartzite_meta (name, value) VALUES ('store_id', lower(hex(randomblob(16))));
         COMMIT",
        MIGRATIONS.len()
    );
    connection.execute_batch(&finish).map_err(failure)
}

fn drop_logic(connection: &Connection) -> Result<()> {
    let sql = "SELECT group_concat(printf('DROP %s IF EXISTS \"%w\"', type, name), ';') FROM sqlite_master
               WHERE type IN ('trigger', 'view') AND name GLOB 'quartzite_*'";
    let drops: Option<String> = connection.query_row(sql, [], |row| row.get(0)).map_err(failure)?;
    connection.execute_batch(&drops.unwrap_or_default()).map_err(failure)
}
