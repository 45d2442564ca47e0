//! Keeps a saturated writer from shutting out other processes, and its WAL from growing.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::rusqlite::Connection;

/// SQLite has no queue for its write lock: a waiter sleeps and tries again, after 0, 1, 3, 8, 18, 33,
/// 53, 78, 103, 128, 178, 228, 328 and 428 ms. Those times spread more evenly over this period than
/// over any other, so that one of them nearly always falls into a gap of this length.
const PERIOD: Duration = Duration::from_millis(29);
const GAP: Duration = Duration::from_micros(3100);
/// A burst of writes that is over this soon needs no gap.
const FIRST_STRETCH: Duration = Duration::from_millis(200);

/// A WAL grows past this only if readers keep the automatic checkpoint from finishing.
pub(super) const WAL_LIMIT_BYTES: u64 = 8 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(250);
const READER_WAIT: Duration = Duration::from_millis(250);
/// A reader that outlasts the wait would stall each attempt, so the next is put off.
const STUCK_READER_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Pace {
    last_write: Instant,
    next_gap: Instant,
    next_wal_check: Instant,
}

impl Pace {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self { last_write: now, next_gap: now + FIRST_STRETCH, next_wal_check: now }
    }

    /// How long to leave the write lock alone before taking it, if at all.
    pub(super) fn gap_before_write(&mut self) -> Option<Duration> {
        let now = Instant::now();
        let rested = now - self.last_write;
        if rested >= PERIOD {
            self.next_gap = now + FIRST_STRETCH;
        } else if rested >= GAP {
            self.next_gap = self.next_gap.max(now + PERIOD - GAP);
        } else if now >= self.next_gap {
            self.next_gap = (self.next_gap + PERIOD).max(now + PERIOD / 2);
            return Some(GAP - rested);
        }
        None
    }

    pub(super) fn after_write(&mut self, writer: &Connection, database: &Path) {
        let now = Instant::now();
        if now >= self.next_wal_check {
            let mut wal = database.as_os_str().to_owned();
            wal.push("-wal");
            let large = std::fs::metadata(wal).is_ok_and(|file| file.len() > 2 * WAL_LIMIT_BYTES);
            let stuck = large && !restart_wal(writer);
            self.next_wal_check =
                now + if stuck { STUCK_READER_INTERVAL } else { WAL_CHECK_INTERVAL };
        }
        self.last_write = Instant::now();
    }
}

/// Stops writing until the readers have moved past the WAL, so that the next write starts it over.
fn restart_wal(writer: &Connection) -> bool {
    let deadline = Instant::now() + READER_WAIT;
    loop {
        let busy =
            writer.query_row("PRAGMA wal_checkpoint(RESTART)", [], |row| row.get::<_, bool>(0));
        if busy.is_ok_and(|busy| !busy) {
            return true;
        }
        if Instant::now() >= deadline {
            tracing::warn!(
                "a long read keeps the database's WAL from being reset, so it is growing"
            );
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
