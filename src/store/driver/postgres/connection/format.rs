//! Makes a database ready for use: brings it to the newest format, in one transaction, and checks its logic.

use super::grants::{Existing, require_owner};
use super::link::Link;
use super::logic;
use super::schema::{MIGRATIONS, SCHEMA_LOCK, format_of, lock_store, prepare_to_change, texts};
use super::views::SetAside;
use crate::store::driver::database::OpenSettings;
use crate::store::driver::format::{OpenMode, require_no_schedulers, run_migrations};
use crate::store::driver::logic::{Fault, Occasion};
use crate::{Error, Result};

/// After a failure the connection must be closed, which rolls back whatever was begun.
pub(super) fn make_ready(link: &mut dyn Link, options: &OpenSettings) -> Result<()> {
    let format = format_of(link)?;
    options.mode.admit(format, MIGRATIONS.len())?;
    if format < MIGRATIONS.len() {
        migrate(link, options)?;
    }
    if options.mode == OpenMode::ReadOnly {
        let fault = logic::fault(link, Occasion::Opening, options.busy_timeout)?;
        return fault.map_or(Ok(()), Fault::for_reader);
    }
    logic::keep(link, Occasion::Opening, options.busy_timeout)
}

fn migrate(link: &mut dyn Link, options: &OpenSettings) -> Result<()> {
    link.batch(&format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({SCHEMA_LOCK});
         SET LOCAL quartzite.own = on"
    ))?;
    prepare_to_change(link, options.busy_timeout)?;
    // Another instance may have done it while this one waited for the lock.
    let format = format_of(link)?;
    if format == MIGRATIONS.len() {
        return link.batch("COMMIT");
    }
    if format > 0 {
        require_owner(link).map_err(|error| match error {
            Error::Database(cause) => {
                Error::Database(format!("it must be migrated from format {format}, and {cause}"))
            }
            other => other,
        })?;
        shut_out_schedulers(link, format)?;
    }
    let existing = Existing::list(link)?;
    run_migrations(
        &mut (link, SetAside::default()),
        (MIGRATIONS, format),
        options.on_migration.as_ref(),
        |(link, views), step| views.run(*link, step),
        |(link, views)| {
            std::mem::take(views).put_back(*link)?;
            logic::install(*link)?;
            existing.share_new_objects(*link)?;
            link.batch(&format!(
                "INSERT INTO quartzite_meta (name, value) VALUES ('format', '{}') ON CONFLICT (name) DO UPDATE SET value = excluded.value;
                 INSERT INTO quartzite_meta (name, value) VALUES ('store_id', gen_random_uuid()) ON CONFLICT DO NOTHING;
                 NOTIFY quartzite; COMMIT",
                MIGRATIONS.len()
            ))
        },
    )
}

/// Refuses while any scheduler holds a lease, and keeps others from starting.
fn shut_out_schedulers(link: &mut dyn Link, format: usize) -> Result<()> {
    // A lease as format 1 defines it. A restart of the server begins each one again.
    let alive = "SELECT instance FROM quartzite_instances
                 WHERE renewed_time > 0 AND greatest(renewed_time, extract(epoch FROM pg_postmaster_start_time()) * 1000) + lease_ms
                     > extract(epoch FROM clock_timestamp()) * 1000
                 ORDER BY instance";
    // Asked first without the locks, since waiting for those would hold up the renewal of leases.
    require_no_schedulers(&texts(link, alive, &[])?, format)?;
    lock_store(link)?;
    link.batch("LOCK TABLE quartzite_instances IN ACCESS EXCLUSIVE MODE")?;
    require_no_schedulers(&texts(link, alive, &[])?, format)?;
    // A scheduler registers before each turn if it has no row, and an older one cannot in the new
    // format. Runs whose instance has no row are recovered like those of any that has died.
    link.batch("DELETE FROM quartzite_instances")
}
