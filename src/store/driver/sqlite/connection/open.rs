//! Opens a file: checks what it holds and, unless it is only to be read, switches it to WAL, migrates
//! it and restores its logic.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};
use std::{fs, io};

use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use r2d2_sqlite::SqliteConnectionManager;

use super::database::Sqlite;
use super::failure::failure;
use super::file::{FileIdentity, at_rest_since, create_if_missing, log_path, resolve, second_path};
use super::format::migrate;
use super::liveness::Liveness;
use super::logic;
use super::pace::{Pace, WAL_LIMIT_BYTES};
use super::readers::Readers;
use super::rollback::RollbackOnDrop;
use super::schema::{MIGRATIONS, NOT_A_DATABASE, format_of, store_id};
use crate::rusqlite::config::DbConfig;
use crate::rusqlite::{self, Connection, OpenFlags};
use crate::store::driver::database::{Durability, OpenSettings};
use crate::store::driver::format::OpenMode;
use crate::store::driver::logic::{Fault, Occasion};
use crate::{Error, Result};

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);
const READ_ONLY: OpenFlags =
    OpenFlags::SQLITE_OPEN_READ_ONLY.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);
const CACHED_STATEMENTS: usize = 128;

impl Sqlite {
    pub(crate) fn in_memory() -> Result<Self> {
        let writer = Connection::open_in_memory().map_err(failure)?;
        let liveness = Liveness::Memory(Arc::default());
        migrate(&writer, &liveness, None)?;
        Self::around(writer, None, liveness)
    }

    pub(crate) fn open(path: &Path, options: &OpenSettings) -> Result<Self> {
        Self::open_file(path, options)
            .map_err(|error| error.while_opening(&path.display().to_string()))
    }

    fn open_file(path: &Path, options: &OpenSettings) -> Result<Self> {
        let system = |error: io::Error| Error::System(error.to_string());
        let has_created_file =
            options.mode == OpenMode::CreateIfMissing && create_if_missing(path).map_err(system)?;
        let path = resolve(path).map_err(system)?;
        let found = fs::metadata(&path).map_err(system)?;
        if !found.is_file() {
            return Err(Error::System("it is not a file".into()));
        }
        // SQLite would take a file of one byte for an empty one, and overwrite it.
        if found.len() == 1 {
            return Err(Error::System(NOT_A_DATABASE.into()));
        }
        let sqlite = match (options.mode, second_path(&path, &found)) {
            (OpenMode::ReadOnly, second_path) => {
                let sqlite = Self::for_reading(&path, &found, options)?;
                // A backup has no log, so it reads the same by any path.
                match second_path {
                    Some(reason) if has_log(&sqlite.writer.lock())? => {
                        return Err(Error::System(reason.into()));
                    }
                    _ => sqlite,
                }
            }
            (_, Some(reason)) => return Err(Error::System(reason.into())),
            (_, None) => Self::for_writing(&path, options)?,
        };
        let file = Some((path, FileIdentity::from(&found)));
        Ok(Self { file, has_created_file, mode: options.mode, ..sqlite })
    }

    /// Changes nothing in the file, and leaves no new files beside it.
    fn for_reading(path: &Path, found: &fs::Metadata, options: &OpenSettings) -> Result<Self> {
        let open = |name: &Path, flags| {
            let connection = connect(name, flags, options)?;
            connection.execute_batch("PRAGMA query_only = ON").map_err(failure)?;
            format_of(&connection).map(|format| (connection, format))
        };
        // The last connection that could write folds the log into the file, and removes it. That is
        // wanted only for the empty log that this connection would make.
        let flags = if log_path(path).exists() { READ_ONLY } else { FLAGS };
        let (mut frozen_since, mut opened) = (at_rest_since(path), None);
        if frozen_since.is_none() || !found.permissions().readonly() {
            match open(path, flags) {
                // The folder may be read-only, so that SQLite cannot make a log in it.
                Err(error) if frozen_since.is_some() && !matches!(error, Error::Busy) => {}
                result => (frozen_since, opened) = (None, Some(result?)),
            }
        }
        let (connection, format) = match opened {
            Some(opened) => opened,
            None => {
                let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
                open(
                    format!("file:{name}?immutable=1").as_ref(),
                    READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
                )?
            }
        };
        options.mode.admit(format, MIGRATIONS.len())?;
        connection.execute_batch("BEGIN").map_err(failure)?;
        let reading = RollbackOnDrop(&connection);
        logic::fault(&connection, Occasion::Opening)?.map_or(Ok(()), Fault::for_reader)?;
        drop(reading);
        Ok(Self { frozen_since, ..Self::around(connection, None, Liveness::Files(path.into()))? })
    }

    fn for_writing(path: &Path, options: &OpenSettings) -> Result<Self> {
        let writer = connect(path, FLAGS, options)?;
        let format = format_of(&writer)?;
        options.mode.admit(format, MIGRATIONS.len())?;
        switch_to_wal(&writer, options.busy_timeout)?;
        let synchronous = if options.durability == Durability::Full { "FULL" } else { "NORMAL" };
        // The WAL stays under 1,000 pages, so that an old shell never checkpoints it by itself.
        let pragmas = format!(
            "PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;
             PRAGMA wal_autocheckpoint = 900; PRAGMA journal_size_limit = {WAL_LIMIT_BYTES};"
        );
        writer.execute_batch(&pragmas).map_err(failure)?;
        let liveness = Liveness::Files(path.into());
        if format < MIGRATIONS.len() {
            migrate(&writer, &liveness, options.on_migration.as_ref())?;
        }
        warn_of_wal_reset_bug();

        let wait = options.busy_timeout.clamp(Duration::from_secs(1), Duration::from_secs(86_400));
        let manager =
            SqliteConnectionManager::file(path).with_flags(FLAGS).with_init(move |reader| {
                reader.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
                reader.busy_timeout(wait)?;
                reader.execute_batch("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY")
            });
        let sqlite = Self::around(writer, Some(Readers::new(manager, wait)), liveness)?;
        sqlite.keep_logic_at_opening(wait)?;
        Ok(sqlite)
    }

    fn keep_logic_at_opening(&self, patience: Duration) -> Result<()> {
        let writer = self.writer.lock();
        writer
            .busy_timeout(patience)
            .and_then(|()| writer.execute_batch("BEGIN"))
            .map_err(failure)?;
        let reading = RollbackOnDrop(&writer);
        let is_whole = self.is_logic_whole(&writer, Occasion::Opening)?;
        drop(reading);
        if !is_whole {
            self.restore_logic(&writer, Occasion::Opening)?;
        }
        writer.busy_timeout(Duration::ZERO).map_err(failure)
    }

    fn around(writer: Connection, readers: Option<Readers>, liveness: Liveness) -> Result<Self> {
        let store_id = store_id(&writer)?.unwrap_or_default();
        let configure = || {
            writer.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
            writer.busy_timeout(Duration::ZERO)?;
            // The schema's triggers and checks are there for people's edits. The store's own
            // statements are right with them, as on an application's connection, but much slower.
            writer.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
            // Or SQLite compiles a statement again each time that a LIMIT's value is bound.
            writer.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
            writer.execute_batch(
                "PRAGMA ignore_check_constraints = ON; PRAGMA foreign_keys = OFF;
                 PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000;",
            )
        };
        configure().map_err(failure)?;
        Ok(Self {
            readers,
            writer: Mutex::new(writer),
            file: None,
            has_created_file: false,
            mode: OpenMode::CreateIfMissing,
            frozen_since: None,
            inspected: Mutex::default(),
            restores: AtomicU64::new(0),
            store_id,
            liveness,
            pace: Mutex::new(Pace::new()),
            room: Mutex::default(),
        })
    }
}

fn connect(path: &Path, flags: OpenFlags, options: &OpenSettings) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, flags).map_err(failure)?;
    connection
        .busy_timeout(options.busy_timeout.min(Duration::from_secs(86_400)))
        .map_err(failure)?;
    Ok(connection)
}

fn has_log(connection: &Connection) -> Result<bool> {
    let mode = connection.query_row("PRAGMA journal_mode", [], |row| row.get::<_, String>(0));
    Ok(mode.map_err(failure)? == "wal")
}

/// SQLite does not wait for the lock that this switch needs, so two processes can collide.
fn switch_to_wal(connection: &Connection, patience: Duration) -> Result<()> {
    let began = Instant::now();
    loop {
        match connection
            .query_row("PRAGMA journal_mode = WAL", [], |row| row.get::<_, String>(0))
            .map_err(failure)
        {
            Ok(mode) if mode == "wal" => return Ok(()),
            Ok(_) => {
                return Err(Error::Database(
                    "it cannot use a write-ahead log; it must be on a local disk".into(),
                ));
            }
            Err(Error::Busy) if began.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)))
            }
            Err(error) => return Err(error),
        }
    }
}

fn warn_of_wal_reset_bug() {
    let version = rusqlite::version_number();
    let backported =
        (3_044_006..3_045_000).contains(&version) || (3_050_007..3_051_000).contains(&version);
    if version < 3_051_003 && !backported {
        tracing::warn!(
            "SQLite {} has a rare bug that can corrupt a file when several connections write and checkpoint it; 3.51.3 and rusqlite 0.39 have the fix",
            rusqlite::version()
        );
    }
}
