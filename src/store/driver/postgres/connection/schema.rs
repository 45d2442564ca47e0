//! The files that define a store, which format a database has, and the transaction that changes either.

use std::time::Duration;

use super::link::{Link, Params};
use crate::Result;
use crate::store::driver::cells::Cells;
use crate::store::driver::format::{known_format, mentions, require_format};

/// The format is the number of these that have been applied.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../../schema/postgres/migrations/0001_initial.sql"),
    include_str!("../../../../../schema/postgres/migrations/0002_pauses_and_queues.sql"),
];
pub(super) const LOGIC: &str = include_str!("../../../../../schema/postgres/logic.sql");
pub(super) const REVIEW: &str = include_str!("../../../../../schema/postgres/review.sql");

/// The advisory lock that is held to change the schema: "quartzit" in ASCII.
pub(super) const SCHEMA_LOCK: i64 = 0x7175_6172_747a_6974;

/// Whether this build's files make an object of that name. The prefix alone does not make it ours.
pub(super) fn is_ours(name: &str) -> bool {
    name.starts_with("quartzite_")
        && MIGRATIONS.iter().chain([&LOGIC]).any(|sql| mentions(sql, name))
}

/// The first cell of each row.
pub(super) fn texts(link: &mut dyn Link, sql: &str, params: Params<'_>) -> Result<Vec<String>> {
    Ok(link.query(sql, params)?.iter().map(|row| Cells::new(row).string()).collect())
}

/// A row of `quartzite_meta`, in a database that may not have that table.
pub(super) fn meta(link: &mut dyn Link, name: &str) -> Result<Option<String>> {
    let sql = "SELECT relname::TEXT FROM pg_class WHERE relname = 'quartzite_meta' AND pg_table_is_visible(oid)";
    if texts(link, sql, &[])?.is_empty() {
        return Ok(None);
    }
    Ok(texts(link, "SELECT value FROM quartzite_meta WHERE name = $1", &[&name])?.pop())
}

pub(super) fn format_of(link: &mut dyn Link) -> Result<usize> {
    known_format(meta(link, "format")?, MIGRATIONS.len())
}

/// Fails if the format is no longer the one that this build writes.
pub(super) fn check_format(link: &mut dyn Link) -> Result<()> {
    require_format(meta(link, "format")?.as_deref(), MIGRATIONS.len())
}

/// Sets up a transaction that will change the schema. It waits this long for each lock.
pub(super) fn prepare_to_change(link: &mut dyn Link, patience: Duration) -> Result<()> {
    // The functions remember this path. With `$user` in it, they would fail for every other role.
    link.batch(&format!(
        "SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = {};
         SELECT set_config('search_path', coalesce(
             (SELECT relnamespace::regnamespace::TEXT FROM pg_class WHERE oid = to_regclass('quartzite_meta')),
             quote_ident(current_schema())) || ', pg_temp', true) WHERE current_schema() IS NOT NULL",
        patience.as_millis().clamp(1, 86_400_000)
    ))
}

/// Waits for the store's open transactions to end, and holds back new ones. Each of them reads the
/// format first, and so shares a lock on this table until it ends.
pub(super) fn lock_store(link: &mut dyn Link) -> Result<()> {
    link.batch("LOCK TABLE quartzite_meta IN ACCESS EXCLUSIVE MODE")?;
    // Whoever reads a view locks it before its tables. Doing the same avoids a deadlock with them.
    let sql = "SELECT relname::TEXT FROM pg_class WHERE relkind = 'v' AND relname LIKE 'quartzite%' AND pg_table_is_visible(oid)";
    let views = texts(link, sql, &[])?.into_iter().filter(|view| is_ours(view));
    link.batch(&views.map(|view| format!("LOCK TABLE {view};")).collect::<String>())
}
