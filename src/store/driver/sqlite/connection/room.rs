//! Keeps the file from taking the last of its disk, and gives unused space back.
//!
//! Even a delete is written to the WAL, which starts over only after a checkpoint, and that fails if
//! the file cannot grow to take what has been committed. A file that had filled its disk could thus
//! never be pruned. So growth is refused while there is still room to delete in.

use std::path::Path;
use std::time::{Duration, Instant};

use super::failure::failure;
use crate::Result;
use crate::rusqlite::{Connection, OpenFlags};

/// What is left free for the WAL of small transactions.
const RESERVE_BYTES: u64 = 1 << 20;

/// With less than this free, the WAL is not left to grow between checkpoints.
const TIGHT_BYTES: u64 = 32 << 20;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// When the free space is next looked at.
#[derive(Default)]
pub(super) struct Room {
    next_check: Option<Instant>,
}

impl Room {
    /// Sets how far the file may grow, if that is due. A failure here leaves the limit as it was.
    pub(super) fn before_write(&mut self, writer: &Connection, database: &Path) {
        let now = Instant::now();
        if self.next_check.is_some_and(|time| now < time) {
            return;
        }
        let is_tight = free_bytes(database).is_some_and(|free| free < TIGHT_BYTES);
        if is_tight {
            writer.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").ok();
        }
        limit_growth(writer, database);
        self.next_check = (!is_tight).then(|| now + CHECK_INTERVAL);
    }

    /// A write has failed, perhaps at a limit that is out of date.
    pub(super) fn check_next_time(&mut self) {
        self.next_check = None;
    }
}

fn limit_growth(writer: &Connection, database: &Path) -> Option<()> {
    let page: u32 = writer.query_row("PRAGMA page_size", [], |row| row.get(0)).ok()?;
    // A new page is written twice: to the WAL, and then to the file.
    let growth = free_bytes(database)?.saturating_sub(RESERVE_BYTES) / 2;
    let pages = (std::fs::metadata(database).ok()?.len() + growth) / u64::from(page);
    // SQLite raises a limit that is below the present size to that size.
    let pages = pages.clamp(1, u64::from(u32::MAX - 1));
    writer.execute_batch(&format!("PRAGMA max_page_count = {pages}")).ok()
}

/// None where the file system does not say.
#[cfg(unix)]
fn free_bytes(database: &Path) -> Option<u64> {
    let disk = rustix::fs::statvfs(database).ok().filter(|disk| disk.f_blocks > 0)?;
    // Some file systems keep blocks back that only root may use.
    let blocks = if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
    Some(blocks.saturating_mul(disk.f_frsize))
}

#[cfg(not(unix))]
fn free_bytes(_: &Path) -> Option<u64> {
    None
}

/// Rewrites the file without its free pages, and returns how many bytes that has saved.
pub(super) fn compact(database: &Path, patience: Duration) -> Result<u64> {
    let vacuum = || {
        // The writer keeps temporary tables in memory, and this one is a copy of the whole file.
        let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(patience.min(Duration::from_secs(86_400)))?;
        let size = || {
            let sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
            connection.query_row(sql, [], |row| row.get::<_, i64>(0))
        };
        let before = size()?;
        connection.execute_batch(
            "PRAGMA fullfsync = ON; PRAGMA temp_store = FILE;
             PRAGMA wal_checkpoint(TRUNCATE); VACUUM; PRAGMA wal_checkpoint(TRUNCATE)",
        )?;
        Ok(u64::try_from(before - size()?).unwrap_or(0))
    };
    vacuum().map_err(failure)
}
