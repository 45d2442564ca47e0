//! How a store is opened.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::JobStore;
use super::driver::database::{Database, Durability, OpenSettings};
use super::driver::format::OpenMode;
use super::driver::sqlite::{Location, Sqlite};
use super::rules::txn::{Retention, Settings};
use crate::clock::{Clock, Time, millis};
use crate::{Error, Result};

const POSTGRES_SCHEMES: [&str; 2] = ["postgres", "postgresql"];

/// Settings for opening a [`JobStore`]. They belong to the handle, except for those that say how
/// much history is kept.
///
/// ```
/// use std::time::Duration;
/// use quartzite::JobStore;
///
/// let store = JobStore::options().keep_history(Duration::from_secs(7 * 86_400)).in_memory()?;
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct StoreOptions {
    open: OpenSettings,
    clock: Option<Arc<dyn Clock>>,
    misfire_threshold: Duration,
    retention: Retention,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            open: OpenSettings {
                durability: Durability::default(),
                mode: OpenMode::CreateIfMissing,
                on_migration: None,
                busy_timeout: Duration::from_secs(10),
                #[cfg(feature = "postgres")]
                lease: Duration::from_secs(15),
                #[cfg(feature = "postgres")]
                wait_for_server: Duration::ZERO,
            },
            clock: None,
            misfire_threshold: Duration::from_secs(60),
            retention: Retention::default(),
        }
    }
}

impl std::fmt::Debug for StoreOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreOptions")
            .field("durability", &self.open.durability)
            .finish_non_exhaustive()
    }
}

impl JobStore {
    /// Opens a SQLite file with the default settings. The file and the tables are created if they
    /// are missing, and a new file is readable by its owner only. The file may hold the
    /// application's own tables too. It must be on a local disk, and is switched to a write-ahead
    /// log for good. A `sqlite:` or `file:` URL names the file that it would for sqlx or SQLite.
    ///
    /// A store of an older format is migrated, in one transaction. Views, SQL triggers and indexes
    /// that are missing or altered are restored, now and while the store is in use.
    ///
    /// With the feature `postgres`, a `postgres://` URL or a string such as `host=db dbname=app`
    /// opens that database in the same way. As with `psql`, the `PG` variables, `~/.pgpass` and
    /// service files supply what it leaves out.
    ///
    /// # Errors
    /// [`Error::Open`] if the file cannot be opened, is not a database, is mounted without its folder,
    /// was written by a newer version of Quartzite, or is being run by a version with an older
    /// format. It is left untouched.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Self::options().open(location)
    }

    /// Opens a store that lives in memory, until its last handle is dropped.
    pub fn in_memory() -> Result<Self> {
        Self::options().in_memory()
    }

    /// Settings for opening a store, starting from the defaults.
    pub fn options() -> StoreOptions {
        StoreOptions::default()
    }
}

impl StoreOptions {
    /// What a commit survives. Default: [`Durability::Full`].
    pub fn durability(mut self, durability: Durability) -> Self {
        self.open.durability = durability;
        self
    }

    /// Fails, and creates nothing, if the file or Quartzite's tables are not there.
    pub fn must_exist(mut self) -> Self {
        self.open.mode = self.open.mode.max(OpenMode::MustExist);
        self
    }

    /// Leaves the store exactly as it is, so that a backup or a read-only file can be looked at.
    /// Every change fails, and so does opening a store that is missing or needs migrating or restoring.
    pub fn read_only(mut self) -> Self {
        self.open.mode = OpenMode::ReadOnly;
        self
    }

    /// If opening has to migrate the store, `progress` is told how many steps are done, and how many
    /// there are. The last step is the commit. The migration is logged in any case.
    pub fn on_migration(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.open.on_migration = Some(Arc::new(progress));
        self
    }

    /// How long a call waits for another connection's lock before it fails with
    /// [`Error::Busy`](crate::Error::Busy). A scheduler waits for ever. Default: 10 seconds.
    pub fn busy_timeout(mut self, busy_timeout: Duration) -> Self {
        self.open.busy_timeout = busy_timeout;
        self
    }

    /// On PostgreSQL, how long an instance counts as alive after it was last heard from. It renews
    /// the lease six times in that span, and interrupts its own runs if it has failed to for two
    /// thirds of it. Too short, and a hiccup stops healthy runs; too long, and a dead instance's
    /// runs wait. It is kept between a second and a day. Default: 15 seconds.
    #[cfg(feature = "postgres")]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.open.lease = lease.clamp(Duration::from_secs(1), Duration::from_secs(86_400));
        self
    }

    /// How long opening goes on trying, and logs why, while a PostgreSQL server cannot be reached or
    /// is still starting. A refusal, such as a wrong password, fails at once. Too short, and a
    /// service that starts together with its server fails; too long, and a mistyped host shows only
    /// in the log. Default: no wait.
    #[cfg(feature = "postgres")]
    pub fn wait_for_server(mut self, patience: Duration) -> Self {
        self.open.wait_for_server = patience;
        self
    }

    /// Takes the time from this clock. Default: the system's, or on PostgreSQL the server's.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    /// How late a firing may be before its misfire policy applies. Too low, and a short backlog
    /// makes `skip` drop firings; too high, and it runs stale ones. Default: 60 seconds.
    pub fn misfire_threshold(self, misfire_threshold: Duration) -> Self {
        Self { misfire_threshold, ..self }
    }

    /// How long finished runs are kept. A finished trigger that was not declared goes with its
    /// last run. The runs of any other trigger's last five firings always stay. Default: 30 days.
    ///
    /// It is stored when a scheduler starts on this handle, or at [`JobStore::prune`], and then
    /// holds for every scheduler on the store until another value is stored.
    pub fn keep_history(mut self, keep_history: Duration) -> Self {
        self.retention.millis = Some(millis(keep_history));
        self
    }

    /// How many runs are kept, however young. Failures that are not among them stay, up to as many
    /// again. Each run takes about 120 bytes, besides what [`keep_bytes`](Self::keep_bytes) bounds.
    /// It is stored as [`keep_history`](Self::keep_history) is. Default: 1,000,000.
    pub fn keep_runs(mut self, keep_runs: u64) -> Self {
        self.retention.runs = Some(keep_runs.try_into().unwrap_or(i64::MAX));
        self
    }

    /// How many bytes of errors, outputs and data that was given by hand the history keeps. Past
    /// that the oldest runs go, and failures last. Too low, and a run is gone before anyone has read
    /// it. It is stored as [`keep_history`](Self::keep_history) is. Default: 1,000,000,000.
    pub fn keep_bytes(mut self, keep_bytes: u64) -> Self {
        self.retention.bytes = Some(keep_bytes.try_into().unwrap_or(i64::MAX));
        self
    }

    /// Opens a store; see [`JobStore::open`].
    pub fn open(self, location: impl AsRef<Path>) -> Result<JobStore> {
        let location = location.as_ref();
        let text = location.to_string_lossy();
        let url = scheme(text.trim()).map(|scheme| (scheme, text.trim()));
        // A URL may hold a password, so it is never passed on as a path, which errors would show.
        let refuse = |scheme, reason: &str| Error::Open {
            location: format!("the {scheme} URL"),
            reason: reason.into(),
        };
        let database: Box<dyn Database> = match url {
            _ if location.to_str().is_some_and(Location::is_url) => self.open_sqlite(location)?,
            None if is_mistyped_url(&text.to_lowercase()) => {
                return Err(refuse(
                    "postgres".into(),
                    "write it as postgres://user:password@host/database",
                ));
            }
            None => self.open_sqlite(location)?,
            #[cfg(feature = "postgres")]
            Some((scheme, url)) if POSTGRES_SCHEMES.contains(&scheme.as_str()) => {
                Box::new(super::driver::postgres::Postgres::open(url, &self.open)?)
            }
            Some((scheme, _)) if POSTGRES_SCHEMES.contains(&scheme.as_str()) => {
                return Err(refuse(
                    scheme,
                    "this program was built without Quartzite's feature `postgres`",
                ));
            }
            Some((scheme, _)) => {
                return Err(refuse(scheme, "give the path of a SQLite file, or a postgres:// URL"));
            }
        };
        let store = self.store_on(database);
        // The first transaction sets the store's clock by the database's.
        store.read(|_| Ok(()))?;
        Ok(store)
    }

    fn open_sqlite(&self, location: &Path) -> Result<Box<dyn Database>> {
        let refuse = |reason| Error::Open { location: "the SQLite URL".into(), reason };
        Ok(Box::new(match Location::parse(location).map_err(refuse)? {
            Location::Memory => Sqlite::in_memory()?,
            Location::File(path, mode) => {
                let settings = OpenSettings { mode: mode.max(self.open.mode), ..self.open.clone() };
                Sqlite::open(&path, &settings)?
            }
        }))
    }

    /// Opens a store that lives in memory; see [`JobStore::in_memory`].
    pub fn in_memory(self) -> Result<JobStore> {
        Ok(self.store_on(Box::new(Sqlite::in_memory()?)))
    }

    pub(super) fn store_on(self, database: Box<dyn Database>) -> JobStore {
        let settings = Settings {
            time: Time::new(self.clock),
            misfire_threshold: millis(self.misfire_threshold),
            retention: self.retention,
        };
        JobStore::new(database, settings, self.open.busy_timeout)
    }
}

impl JobStore {
    /// Whether a location names a PostgreSQL database. It is for the command, and connects to nothing.
    #[doc(hidden)]
    pub fn is_postgres(location: &Path) -> bool {
        let scheme = location.to_str().and_then(|text| scheme(text.trim()));
        scheme.is_some_and(|scheme| POSTGRES_SCHEMES.contains(&scheme.as_str()))
    }
}

/// The scheme of a URL. libpq's `keyword=value` pairs stand for a `postgres` one.
fn scheme(text: &str) -> Option<String> {
    const TELLING_KEYWORDS: [&str; 8] =
        ["host", "hostaddr", "port", "dbname", "user", "password", "service", "sslmode"];
    let ends_in_keyword = |before: &str| {
        let word = before.split_whitespace().next_back().unwrap_or_default();
        TELLING_KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word))
    };
    match text.split_once("://") {
        Some((scheme, _)) if !scheme.contains('=') => Some(scheme.to_lowercase()),
        _ => text.rsplit('=').skip(1).any(ends_in_keyword).then(|| "postgres".into()),
    }
}

/// Whether what is no URL was meant for PostgreSQL all the same.
fn is_mistyped_url(text: &str) -> bool {
    text.trim().split_once(':').is_some_and(|(scheme, _)| POSTGRES_SCHEMES.contains(&scheme))
}
