//! Keeps a saturated writer from shutting out other processes, and its WAL from growing.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::rusqlite::Connection;

/// SQLite has no queue for its write lock: a waiter sleeps and tries again, after 0, 1, 3, 8, 18, 33,
/// 53, 78, 103, 128, 178, 228, 328 and 428 ms. Those times spread more evenly over this period than
/// over any other, so that one of them nearly always falls into a gap of this length.
const PERIOD: Duration = Duration::from_millis(29);
const GAP: Duration = Duration::from_micros(3100);
/// For a while after another connection has written, the gap is wide enough to leave nothing to luck.
const WIDE_GAP: Duration = Duration::from_micros(6500);
const WIDE_FOR: Duration = Duration::from_secs(60);
/// A disk that has taken this many commits in a period is quick enough to checkpoint in a gap.
const QUICK_WRITES: u32 = 16;
/// A burst of writes that is over this soon needs no gap.
const FIRST_STRETCH: Duration = Duration::from_millis(200);

/// A WAL grows past this only if readers keep the automatic checkpoint from finishing.
pub(super) const WAL_LIMIT_BYTES: u64 = 8 << 20;
const WAL_CHECK_INTERVAL: Duration = Duration::from_millis(250);
const READER_WAIT: Duration = Duration::from_millis(250);
/// A reader that outlasts the wait would stall each attempt, so the next is put off.
const STUCK_READER_INTERVAL: Duration = Duration::from_secs(10);

pub(super) struct Gap {
    pub until: Instant,
    pub has_room_for_checkpoint: bool,
}

pub(super) struct Pace {
    /// Since the last gap.
    writes: u32,
    /// The last `data_version`, and when it last changed.
    outside: (Option<u64>, Option<Instant>),
    last_write: Instant,
    next_gap: Instant,
    next_wal_check: Instant,
}

impl Pace {
    pub(super) fn new() -> Self {
        let now = Instant::now();
        Self {
            writes: 0,
            outside: (None, None),
            last_write: now,
            next_gap: now + FIRST_STRETCH,
            next_wal_check: now,
        }
    }

    pub(super) fn note_version(&mut self, version: u64) {
        if self.outside.0.replace(version).is_some_and(|last| last != version) {
            self.outside.1 = Some(Instant::now());
        }
    }

    /// The gap to leave before the write lock is taken, if any.
    pub(super) fn gap_before_write(&mut self) -> Option<Gap> {
        let now = Instant::now();
        let rested = now - self.last_write;
        let gap =
            if self.outside.1.is_some_and(|seen| now - seen < WIDE_FOR) { WIDE_GAP } else { GAP };
        if rested >= PERIOD {
            self.next_gap = now + FIRST_STRETCH;
        } else if rested >= gap {
            self.next_gap = self.next_gap.max(now + PERIOD - gap);
        } else if now >= self.next_gap {
            self.next_gap = (self.next_gap + PERIOD).max(now + PERIOD / 2);
            let has_room_for_checkpoint = std::mem::take(&mut self.writes) >= QUICK_WRITES;
            return Some(Gap { until: self.last_write + gap, has_room_for_checkpoint });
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
        (self.last_write, self.writes) = (Instant::now(), self.writes.saturating_add(1));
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
