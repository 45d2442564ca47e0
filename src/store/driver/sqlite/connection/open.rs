//! Opens a file: checks what it holds, switches it to WAL and migrates it.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use parking_lot::Mutex;
use r2d2_sqlite::SqliteConnectionManager;
use scheduled_thread_pool::ScheduledThreadPool;

use super::database::Sqlite;
use super::failure::failure;
use super::file::{FileIdentity, create_if_missing};
use super::format::{MIGRATIONS, NOT_A_DATABASE, format_of, migrate, store_id};
use super::liveness::Liveness;
use super::pace::{Pace, WAL_LIMIT_BYTES};
use crate::rusqlite::config::DbConfig;
use crate::rusqlite::{self, Connection, OpenFlags};
use crate::store::driver::database::{Durability, OpenSettings};
use crate::{Error, Result};

const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);
const CACHED_STATEMENTS: usize = 128;

impl Sqlite {
    pub(crate) fn in_memory() -> Result<Self> {
        let writer = Connection::open_in_memory().map_err(failure)?;
        migrate(&writer)?;
        Self::around(writer, None, Liveness::Memory(Arc::default()))
    }

    pub(crate) fn open(path: &Path, options: &OpenSettings) -> Result<Self> {
        if path.as_os_str() == ":memory:" {
            return Self::in_memory();
        }
        Self::open_file(path, options)
            .map_err(|error| error.while_opening(&path.display().to_string()))
    }

    fn open_file(path: &Path, options: &OpenSettings) -> Result<Self> {
        let system = |error: io::Error| Error::System(error.to_string());
        if !options.must_exist {
            create_if_missing(path).map_err(system)?;
        }
        let path = fs::canonicalize(path).map_err(system)?;
        match fs::metadata(&path).map_err(system)? {
            found if !found.is_file() => return Err(Error::System("it is not a file".into())),
            // SQLite would take a file of one byte for an empty one, and overwrite it.
            found if found.len() == 1 => return Err(Error::System(NOT_A_DATABASE.into())),
            _ => {}
        }
        let writer = Connection::open_with_flags(&path, FLAGS).map_err(failure)?;
        writer
            .busy_timeout(options.busy_timeout.min(Duration::from_secs(86_400)))
            .map_err(failure)?;
        let format = format_of(&writer)?;
        if format == 0 && options.must_exist {
            return Err(Error::Database("it has no Quartzite tables".into()));
        }
        switch_to_wal(&writer, options.busy_timeout)?;
        let synchronous = if options.durability == Durability::Full { "FULL" } else { "NORMAL" };
        // The WAL stays under 1,000 pages, so that an old shell never checkpoints it by itself.
        let pragmas = format!(
            "PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;
             PRAGMA wal_autocheckpoint = 900; PRAGMA journal_size_limit = {WAL_LIMIT_BYTES};"
        );
        writer.execute_batch(&pragmas).map_err(failure)?;
        if format < MIGRATIONS.len() {
            migrate(&writer)?;
        }
        warn_of_wal_reset_bug();

        let wait = options.busy_timeout.clamp(Duration::from_secs(1), Duration::from_secs(86_400));
        let manager =
            SqliteConnectionManager::file(&path).with_flags(FLAGS).with_init(move |reader| {
                reader.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
                reader.busy_timeout(wait)?;
                reader.execute_batch("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY")
            });
        let readers = r2d2::Pool::builder()
            .max_size(8)
            .min_idle(Some(0))
            .max_lifetime(None)
            .idle_timeout(None)
            .test_on_check_out(false)
            .connection_timeout(wait)
            .thread_pool(Arc::new(
                ScheduledThreadPool::builder()
                    .num_threads(1)
                    .thread_name_pattern("quartzite-pool")
                    .build(),
            ))
            .build_unchecked(manager);
        let mut sqlite = Self::around(writer, Some(readers), Liveness::Files(path.clone()))?;
        sqlite.file = Some((path.clone(), FileIdentity::of(&path).map_err(system)?));
        Ok(sqlite)
    }

    fn around(
        writer: Connection,
        readers: Option<r2d2::Pool<SqliteConnectionManager>>,
        liveness: Liveness,
    ) -> Result<Self> {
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
            store_id,
            liveness,
            pace: Mutex::new(Pace::new()),
        })
    }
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
