//! What the statements on pending, running and finished runs share.

use super::connection::tx::{SqliteTx, bind_changed};
use crate::Result;
use crate::model::Key;
use crate::rusqlite::{self, Statement};
use crate::store::driver::runs::RunRow;

pub(super) const IDENTITY_CELLS: usize = 14;
pub(super) const UNFINISHED_CELLS: usize = IDENTITY_CELLS + 9;

/// An `INSERT` with one parameter for each column.
pub(super) fn insert_into(table: &str, columns: &str) -> String {
    format!(
        "INSERT INTO {table} ({columns}) VALUES ({})",
        vec!["?"; columns.split(',').count()].join(", ")
    )
}

/// Binds the columns of `identity!`, where `last` was bound before.
pub(super) fn bind_identity(
    insert: &mut Statement<'_>,
    run: &RunRow,
    last: Option<&RunRow>,
) -> rusqlite::Result<()> {
    bind_changed!(insert, 0, last, |run| [
        run.id,
        run.firing,
        run.job.group(),
        run.job.name(),
        run.trigger.as_ref().map(|trigger| trigger.id),
        run.trigger.as_ref().map(|trigger| trigger.key.group()),
        run.trigger.as_ref().map(|trigger| trigger.key.name()),
        run.ordinal,
        run.shard,
        run.shards,
        run.attempt,
        run.scheduled,
        run.due,
        &*run.queue,
    ]);
    Ok(())
}

/// Binds the columns of `unfinished!`.
pub(super) fn bind_unfinished(
    insert: &mut Statement<'_>,
    run: &RunRow,
    last: Option<&RunRow>,
) -> rusqlite::Result<()> {
    bind_changed!(insert, IDENTITY_CELLS, last, |run| [
        run.origin.as_str(),
        run.retries,
        run.recoveries,
        &run.data,
        &run.cause,
        run.root_trigger,
        run.priority,
        run.has_own_queue,
        run.has_own_priority
    ]);
    bind_identity(insert, run, last)
}

pub(super) fn parts(key: &Key) -> [&str; 2] {
    [key.group(), key.name()]
}

pub(super) fn highest_run_id(tx: &SqliteTx<'_>) -> Result<i64> {
    let sql = "SELECT max(coalesce((SELECT max(run_id) FROM quartzite_finished_runs), 0),
                          coalesce((SELECT max(run_id) FROM quartzite_running_runs), 0),
                          coalesce((SELECT max(run_id) FROM quartzite_pending_runs), 0),
                          coalesce((SELECT CAST(value AS INTEGER) FROM quartzite_meta WHERE name = 'highest_pruned_run'), 0))";
    tx.last_run_id.map_or_else(|| Ok(tx.int(sql, [])?.unwrap_or(0)), Ok)
}

pub(super) fn any_pending(tx: &mut SqliteTx<'_>) -> Result<bool> {
    let any = match tx.any_pending {
        Some(any) => any,
        None => tx.exists("SELECT 1 FROM quartzite_pending_runs", [])?,
    };
    Ok(*tx.any_pending.insert(any))
}
