//! Gives the history's unused space back to the server's file system.

use std::time::Duration;

use super::link::Link as _;
use super::pipeline::Connection;
use crate::store::driver::cells::Cells;
use crate::{Error, Result};

const SIZE_AND_OWNERSHIP: &str = "
    SELECT pg_total_relation_size(oid), pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = 'quartzite_finished_runs'::regclass";

/// Returns how many bytes smaller the table and its indexes have become.
pub(super) fn history(connection: &mut Connection, patience: Duration) -> Result<u64> {
    // For any other role the server would pass over the table, with only a warning.
    let (before, true) = size_and_ownership(connection)? else {
        return Err(Error::invalid(
            "the store",
            "only the role that owns its tables can compact it",
        ));
    };
    let wait = patience.as_millis().clamp(1, i32::MAX as u128);
    connection.batch(&format!("SET lock_timeout = {wait}; SET statement_timeout = 0"))?;
    connection.batch("VACUUM (FULL, ANALYZE) quartzite_finished_runs")?;
    Ok(before.saturating_sub(size_and_ownership(connection)?.0))
}

fn size_and_ownership(connection: &mut Connection) -> Result<(u64, bool)> {
    let rows = connection.query(SIZE_AND_OWNERSHIP, &[])?;
    let cells = rows.first().map(|row| Cells::new(row));
    Ok(cells.map_or((0, false), |mut cells| (cells.number(), cells.flag())))
}
