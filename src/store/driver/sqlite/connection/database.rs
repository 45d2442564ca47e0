//! One writer connection and a pool of readers, and how a transaction is run on them.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::{Mutex, MutexGuard};

use super::failure::failure;
use super::file::{FileIdentity, at_rest_since};
use super::liveness::Liveness;
use super::logic;
use super::pace::Pace;
use super::readers::Readers;
use super::rollback::RollbackOnDrop;
use super::room::{self, Room};
use super::schema::{check_format, schema_version};
use super::tx::SqliteTx;
use crate::rusqlite::Connection;
use crate::store::driver::database::{Access, Body, Database, OnLapse, Presence};
use crate::store::driver::format::{OpenMode, opened_read_only};
use crate::store::driver::logic::Occasion;
use crate::{Error, Result};

pub(crate) struct Sqlite {
    /// Declared before the writer, so that the writer closes last and folds the WAL into the file.
    pub(super) readers: Option<Readers>,
    pub(in crate::store::driver::sqlite) writer: Mutex<Connection>,
    pub(super) file: Option<(PathBuf, FileIdentity)>,
    pub(super) has_created_file: bool,
    pub(super) mode: OpenMode,
    /// When the file was last written, if it is being read without locks and so must not change.
    pub(super) frozen_since: Option<SystemTime>,
    /// The catalog's version when the logic was last found whole.
    pub(super) inspected: Mutex<Option<i64>>,
    /// How often this handle has restored the logic. Schedulers must then look at the rows again.
    pub(super) restores: AtomicU64,
    /// Tells this store from any other, when an application lends its own connection.
    pub(super) store_id: String,
    pub(super) liveness: Liveness,
    pub(super) pace: Mutex<Pace>,
    pub(super) room: Mutex<Room>,
}

impl Sqlite {
    /// Makes one attempt. `Ok(false)` means that a read-only transaction wanted to write.
    fn attempt(&self, connection: &Connection, access: Access, body: Body<'_>) -> Result<bool> {
        let run = |sql| {
            connection
                .prepare_cached(sql)
                .and_then(|mut statement| statement.execute([]))
                .map_err(failure)
        };
        run(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })?;
        let _open = RollbackOnDrop(connection);
        check_format(connection)?;
        if access != Access::Read && !self.is_logic_whole(connection, Occasion::Running)? {
            run("ROLLBACK")?;
            self.restore_logic(connection, Occasion::Running)?;
            return self.attempt(connection, access, body);
        }
        let mut tx = SqliteTx::new(connection, &self.liveness, access);
        match body(&mut tx) {
            Err(_) if tx.has_tried_to_write() && access == Access::WriteIfNeeded => Ok(false),
            result => result.and_then(|()| run("COMMIT")).map(|_| true),
        }
    }

    /// Reads the catalog only if it has changed. It is called in a transaction.
    pub(super) fn is_logic_whole(
        &self,
        connection: &Connection,
        occasion: Occasion,
    ) -> Result<bool> {
        let (version, mut inspected) = (Some(schema_version(connection)?), self.inspected.lock());
        if *inspected != version && logic::fault(connection, occasion)?.is_none() {
            *inspected = version;
        }
        Ok(*inspected == version)
    }

    /// Restores the logic in a transaction of its own.
    pub(super) fn restore_logic(&self, connection: &Connection, occasion: Occasion) -> Result<()> {
        connection.execute_batch("BEGIN IMMEDIATE").map_err(failure)?;
        let _open = RollbackOnDrop(connection);
        check_format(connection)?;
        // Another process may have done it while this one waited for the lock.
        if let Some(fault) = logic::fault(connection, occasion)? {
            logic::restore(connection, &fault)?;
            connection.execute_batch("COMMIT").map_err(failure)?;
            self.restores.fetch_add(1, Ordering::Relaxed);
            fault.log_restored();
        }
        Ok(())
    }

    /// What is written to a file that has been deleted or replaced is lost, so it is refused.
    fn check_file(&self) -> Result<()> {
        match &self.file {
            Some((path, identity)) if FileIdentity::of(path).ok().as_ref() != Some(identity) => {
                Err(Error::Database(format!(
                    "{} has been deleted, moved or replaced since it was opened; put it back, or open the store again",
                    path.display()
                )))
            }
            Some((path, _))
                if self.frozen_since.is_some_and(|time| at_rest_since(path) != Some(time)) =>
            {
                Err(Error::Database(format!(
                    "{} has come into use since it was opened for reading; open the store again",
                    path.display()
                )))
            }
            _ => Ok(()),
        }
    }

    /// Leaves the write lock to others, if it is time to. A checkpoint needs no write lock, so one
    /// that is coming anyway is made meanwhile.
    fn leave_gap(&self) {
        let Some(gap) = self.pace.lock().gap_before_write() else { return };
        if let Some(writer) = self.writer.try_lock().filter(|_| gap.has_room_for_checkpoint) {
            writer.execute_batch("PRAGMA wal_checkpoint(PASSIVE)").ok();
        }
        std::thread::sleep(gap.until.saturating_duration_since(Instant::now()));
    }

    fn lock_writer(&self, deadline: Instant) -> Result<MutexGuard<'_, Connection>> {
        self.writer.try_lock_until(deadline).ok_or(Error::Busy)
    }
}

impl Database for Sqlite {
    fn transact(&self, mut access: Access, patience: Duration, body: Body<'_>) -> Result<()> {
        const LONGEST: Duration = Duration::from_secs(365 * 86_400);
        if access != Access::Read && self.mode == OpenMode::ReadOnly {
            return Err(opened_read_only());
        }
        if let (Access::Read, Some(readers)) = (access, &self.readers) {
            let reader = readers.get()?;
            return self.attempt(&reader, access, body).map(drop);
        }
        let deadline = Instant::now() + patience.min(LONGEST);
        let mut nap = Duration::from_micros(200);
        loop {
            let paced = access == Access::Write && self.file.is_some();
            if paced {
                self.leave_gap();
            }
            // Waiting happens here and not in SQLite's busy handler, so the connection stays free.
            let writer = self.lock_writer(deadline)?;
            if let (true, Some((path, _))) = (paced, &self.file) {
                self.room.lock().before_write(&writer, path);
            }
            let result = self.check_file().and_then(|()| self.attempt(&writer, access, body));
            if let (true, Ok(_), Some((path, _))) = (paced, &result, &self.file) {
                self.pace.lock().after_write(&writer, path);
            }
            if let Err(Error::Database(_)) = result {
                self.room.lock().check_next_time();
            }
            // A caller that is waiting goes next, however soon this thread comes back.
            MutexGuard::unlock_fair(writer);
            match result {
                Ok(true) => return Ok(()),
                Ok(false) => access = Access::Write,
                Err(Error::Busy) if Instant::now() < deadline => {
                    std::thread::sleep(nap);
                    nap = (nap * 5 / 4).min(Duration::from_millis(2));
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn outside_changes(&self) -> Result<u64> {
        let writer = self.lock_writer(Instant::now() + Duration::from_millis(50))?;
        let mut statement = writer.prepare_cached("PRAGMA data_version").map_err(failure)?;
        let version =
            statement.query_row([], |row| row.get(0)).map(i64::cast_unsigned).map_err(failure)?;
        self.pace.lock().note_version(version);
        Ok(version.wrapping_add(self.restores.load(Ordering::Relaxed)))
    }

    /// A lock never lapses.
    fn announce(&self, instance: &str, _: OnLapse) -> Result<Box<dyn Presence>> {
        self.liveness.announce(instance)
    }

    fn has_created_file(&self) -> bool {
        self.has_created_file
    }

    fn compact(&self, patience: Duration) -> Result<u64> {
        self.file.as_ref().map_or(Ok(0), |(path, _)| room::compact(path, patience))
    }

    fn location(&self) -> String {
        self.file.as_ref().map_or(":memory:".into(), |(path, _)| path.display().to_string())
    }
}
