//! The files that define a store, and what a file's own catalog says.

use super::failure::failure;
use crate::rusqlite::{self, Connection, ErrorCode, OptionalExtension, Params, Row};
use crate::store::driver::format::{known_format, require_format};
use crate::store::driver::logic::Object;
use crate::{Error, Result};

/// The format is the number of these that have been applied.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../../schema/sqlite/migrations/0001_initial.sql"),
    include_str!("../../../../../schema/sqlite/migrations/0002_pauses_and_queues.sql"),
];
pub(super) const LOGIC: &str = include_str!("../../../../../schema/sqlite/logic.sql");
pub(super) const REVIEW: &str = include_str!("../../../../../schema/sqlite/review.sql");

pub(super) const NOT_A_DATABASE: &str = "it is not a SQLite database";

fn note(connection: &Connection, name: &str) -> rusqlite::Result<Option<String>> {
    let mut value = connection.prepare_cached("SELECT value FROM quartzite_meta WHERE name = ?")?;
    value.query_row([name], |row| row.get(0)).optional()
}

/// A row of `quartzite_meta`, in a file that may not have that table.
pub(super) fn meta(connection: &Connection, name: &str) -> Result<Option<String>> {
    let read = || {
        let sql = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'quartzite_meta'";
        if connection.prepare_cached(sql)?.exists([])? { note(connection, name) } else { Ok(None) }
    };
    read().map_err(|error: rusqlite::Error| match error.sqlite_error_code() {
        Some(ErrorCode::NotADatabase) => Error::Database(NOT_A_DATABASE.into()),
        _ => failure(error),
    })
}

pub(super) fn put_meta(connection: &Connection, name: &str, value: &str) -> Result<()> {
    let sql = "INSERT OR REPLACE INTO quartzite_meta (name, value) VALUES (?, ?)";
    connection.execute(sql, [name, value]).map(drop).map_err(failure)
}

pub(super) fn store_id(connection: &Connection) -> Result<Option<String>> {
    meta(connection, "store_id")
}

pub(super) fn format_of(connection: &Connection) -> Result<usize> {
    known_format(meta(connection, "format")?, MIGRATIONS.len())
}

/// Fails if the format is no longer the one that this build writes.
pub(super) fn check_format(connection: &Connection) -> Result<()> {
    require_format(note(connection, "format").map_err(failure)?.as_deref(), MIGRATIONS.len())
}

/// A number that SQLite raises whenever anyone changes the catalog.
pub(super) fn schema_version(connection: &Connection) -> Result<i64> {
    let mut statement = connection.prepare_cached("PRAGMA schema_version").map_err(failure)?;
    statement.query_row([], |row| row.get(0)).map_err(failure)
}

pub(super) fn rows<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let query = || -> rusqlite::Result<Vec<T>> {
        connection.prepare(sql)?.query_map(params, read)?.collect()
    };
    query().map_err(failure)
}

/// The views, triggers and indexes that are named like ours, or are on a table or view that is. They
/// are in the order in which they were made, and the application's are among them.
pub(super) fn objects(connection: &Connection) -> Result<Vec<Object>> {
    let sql = "SELECT type, name, sql FROM sqlite_master
               WHERE type <> 'table' AND sql IS NOT NULL AND (name GLOB 'quartzite_*' OR lower(tbl_name) GLOB 'quartzite_*')
               ORDER BY rowid";
    rows(connection, sql, [], |row| {
        Ok(Object { kind: row.get(0)?, name: row.get(1)?, definition: row.get(2)? })
    })
}

/// An empty store in memory with only the migrations up to `format`, to compare a file with.
pub(super) fn model(format: usize) -> Result<Connection> {
    let model = Connection::open_in_memory().map_err(failure)?;
    model
        .execute_batch("PRAGMA foreign_keys = OFF; PRAGMA legacy_alter_table = ON")
        .map_err(failure)?;
    for migration in &MIGRATIONS[..format] {
        for object in objects(&model)?.iter().filter(|object| object.kind != "index") {
            drop_object(&model, object)?;
        }
        model.execute_batch(migration).map_err(failure)?;
    }
    Ok(model)
}

pub(super) fn drop_object(connection: &Connection, object: &Object) -> Result<()> {
    let sql = format!("DROP {} IF EXISTS {}", object.kind, quoted(&object.name));
    connection.execute_batch(&sql).map_err(failure)
}

pub(super) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
