//! Reads which format a database has, and migrates it.

use super::link::Link;
use super::tx::first_text;
use crate::Result;
use crate::store::driver::database::known_format;

/// The format is the number of these that have been applied.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../../schema/postgres/migrations/0001_initial.sql"),
    include_str!("../../../../../schema/postgres/migrations/0002_pauses_and_queues.sql"),
];
const LOGIC: &str = include_str!("../../../../../schema/postgres/logic.sql");

/// The advisory lock that instances take to migrate: "quartzit" in ASCII.
const MIGRATION_LOCK: i64 = 0x7175_6172_747a_6974;

pub(super) fn meta(link: &mut dyn Link, name: &str) -> Result<Option<String>> {
    let sql = "SELECT relname::TEXT FROM pg_class WHERE relname = 'quartzite_meta' AND pg_table_is_visible(oid)";
    if first_text(link, sql, &[])?.is_none() {
        return Ok(None);
    }
    first_text(link, "SELECT value FROM quartzite_meta WHERE name = $1", &[&name])
}

pub(super) fn format_of(link: &mut dyn Link) -> Result<usize> {
    known_format(meta(link, "format")?, MIGRATIONS.len())
}

pub(super) fn migrate(link: &mut dyn Link) -> Result<()> {
    link.batch(&format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
    ))?;
    // The functions remember this path. With `$user` in it, they would fail for every other role.
    link.batch(
        "SELECT set_config('search_path', coalesce(
             (SELECT relnamespace::regnamespace::TEXT FROM pg_class WHERE oid = to_regclass('quartzite_meta')),
             quote_ident(current_schema())) || ', pg_temp', true) WHERE current_schema() IS NOT NULL",
    )?;
    // Another instance may have done it while this one waited for the lock.
    for migration in &MIGRATIONS[format_of(link)?..] {
        link.batch(migration)?;
    }
    link.batch(LOGIC)?;
    link.batch(&format!(
        "INSERT INTO quartzite_meta (name, value) VALUES ('format', '{}') ON CONFLICT (name) DO UPDATE SET value = excluded.value;
         INSERT INTO quartzite_meta (name, value) VALUES ('store_id', gen_random_uuid()) ON CONFLICT DO NOTHING;
         COMMIT",
        MIGRATIONS.len()
    ))
}
