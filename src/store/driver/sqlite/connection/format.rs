//! Brings a file to the newest format, in one transaction.

use super::added_columns::AddedColumns;
use super::failure::failure;
use super::liveness::Liveness;
use super::logic;
use super::rollback::RollbackOnDrop;
use super::schema::{MIGRATIONS, format_of, put_meta, rows};
use crate::Result;
use crate::rusqlite::Connection;
use crate::store::driver::format::{OnMigration, require_no_schedulers, run_migrations};

pub(super) fn migrate(
    connection: &Connection,
    liveness: &Liveness,
    on_migration: Option<&OnMigration>,
) -> Result<()> {
    // Or renaming and dropping a table would reach into the views and foreign keys that refer to it.
    let begin = "PRAGMA foreign_keys = OFF; PRAGMA legacy_alter_table = ON;
                 PRAGMA ignore_check_constraints = ON; BEGIN IMMEDIATE";
    connection.execute_batch(begin).map_err(failure)?;
    let _open = RollbackOnDrop(connection);
    // Another process may have done it while this one waited for the lock.
    match format_of(connection)? {
        0 => create(connection),
        format if format == MIGRATIONS.len() => Ok(()),
        format => upgrade(connection, format, liveness, on_migration),
    }
}

fn create(connection: &Connection) -> Result<()> {
    let mut attached = logic::uninstall(connection)?;
    for migration in MIGRATIONS {
        connection.execute_batch(migration).map_err(failure)?;
        // The first migration makes the logic of its own format.
        attached = logic::uninstall(connection)?;
    }
    logic::install(connection, attached, "")?;
    commit(connection)
}

fn upgrade(
    mut connection: &Connection,
    format: usize,
    liveness: &Liveness,
    on_migration: Option<&OnMigration>,
) -> Result<()> {
    let sql = "SELECT instance FROM quartzite_instances";
    let registered: Vec<String> = rows(connection, sql, [], |row| row.get(0))?;
    require_no_schedulers(&liveness.all_alive(&registered)?, format)?;
    // A scheduler registers before each turn if it has no row, and an older one cannot in the new
    // format. Runs whose instance has no row are recovered like those of any that has died.
    connection.execute_batch("DELETE FROM quartzite_instances").map_err(failure)?;
    let attached = logic::uninstall(connection)?;
    let added_columns = AddedColumns::save(connection, format, MIGRATIONS.len())?;
    run_migrations(
        &mut connection,
        (MIGRATIONS, format),
        on_migration,
        |connection, step| connection.execute_batch(step).map_err(failure),
        |connection| {
            added_columns.put_back(connection)?;
            logic::restore_indexes(connection)?;
            logic::install(connection, attached, "")?;
            // One that has started meanwhile holds its lock file, and is waiting to register.
            require_no_schedulers(&liveness.all_alive(&registered)?, format)?;
            commit(connection)
        },
    )?;
    registered.iter().for_each(|instance| liveness.forget(instance));
    Ok(())
}

fn commit(connection: &Connection) -> Result<()> {
    put_meta(connection, "format", &MIGRATIONS.len().to_string())?;
    let sql = "INSERT OR IGNORE INTO quartzite_meta (name, value) VALUES ('store_id', lower(hex(randomblob(16))));
               COMMIT";
    connection.execute_batch(sql).map_err(failure)
}
