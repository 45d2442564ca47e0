//! Checks a file's views, SQL triggers and indexes, and installs them, leaving the application's be.

use super::failure::failure;
use super::schema::{LOGIC, MIGRATIONS, REVIEW, drop_object, meta, model, objects, put_meta};
use crate::rusqlite::Connection;
use crate::rusqlite::config::DbConfig;
use crate::store::driver::format::mentions;
use crate::store::driver::logic::{Fault, Object, Occasion, Record};
use crate::{Error, Result};

/// The row of `quartzite_meta` that holds the record.
const RECORD: &str = "logic";
/// SQLite keeps a definition as it was written, whatever its version.
const DIALECT: &str = "3";

pub(super) fn fault(connection: &Connection, occasion: Occasion) -> Result<Option<Fault>> {
    let record = Record::parse(meta(connection, RECORD)?);
    Ok(record.fault(LOGIC, DIALECT, &objects(connection)?, occasion))
}

/// Whether this build's files make an object of that name. The prefix alone does not make it ours.
fn is_ours(object: &Object) -> bool {
    object.name.starts_with("quartzite_")
        && MIGRATIONS.iter().chain([&LOGIC]).any(|sql| mentions(sql, &object.name))
}

/// The application's triggers and indexes on our tables and views. SQLite drops them without a word
/// when it drops what they are on.
#[must_use]
pub(super) struct Attached(Vec<Object>);

/// Drops our views and triggers. The application's triggers go too, so that none fires meanwhile.
pub(super) fn uninstall(connection: &Connection) -> Result<Attached> {
    let record = Record::parse(meta(connection, RECORD)?);
    let mut attached = Vec::new();
    for object in objects(connection)? {
        let is_ours = is_ours(&object) || record.lists(&object);
        if object.kind == "trigger" || (object.kind == "view" && is_ours) {
            drop_object(connection, &object)?;
        }
        if !is_ours {
            attached.push(object);
        }
    }
    Ok(Attached(attached))
}

/// Installs and records the logic, in a write transaction, and then runs `review`.
pub(super) fn install(connection: &Connection, attached: Attached, review: &str) -> Result<()> {
    connection.execute_batch(LOGIC).map_err(failure)?;
    let present = objects(connection)?;
    let ours: Vec<Object> = present.iter().filter(|object| is_ours(object)).cloned().collect();
    put_meta(connection, RECORD, &Record::new(LOGIC, DIALECT, &ours).to_text())?;
    connection.execute_batch(review).map_err(failure)?;
    for object in attached.0.iter().filter(|object| !present.contains(object)) {
        connection.execute_batch(&object.definition).map_err(|error| {
            let Object { kind, name, .. } = object;
            Error::Database(format!(
                "the application's {kind} {name} does not fit the new tables ({error}); drop it first"
            ))
        })?;
    }
    Ok(())
}

/// Puts the logic back and has the rows reviewed, in a write transaction.
pub(super) fn restore(connection: &Connection, fault: &Fault) -> Result<()> {
    let triggers = DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;
    connection.set_db_config(triggers, true).map_err(failure)?;
    let restored = uninstall(connection).and_then(|attached| {
        restore_indexes(connection)?;
        install(connection, attached, REVIEW)
    });
    connection.set_db_config(triggers, false).map_err(failure)?;
    restored.map_err(|error| fault.not_restored(error))
}

/// Makes the migrations' indexes that are missing or altered.
pub(super) fn restore_indexes(connection: &Connection) -> Result<()> {
    let present = objects(connection)?;
    for index in objects(&model(MIGRATIONS.len())?)? {
        if index.kind == "index" && !present.contains(&index) {
            drop_object(connection, &index)?;
            connection.execute_batch(&index.definition).map_err(failure)?;
        }
    }
    Ok(())
}
