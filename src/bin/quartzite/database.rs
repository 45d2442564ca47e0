//! The `--db` option. Its value can hold a password, so only the library ever shows it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use quartzite::{ChangeSource, JobStore, StoreOptions};

use crate::failure::{Result, refuse};

#[derive(clap::Args)]
pub struct Database {
    /// The store
    #[arg(
        long = "db",
        alias = "database",
        value_name = "PATH|URL",
        global = true,
        env = "QUARTZITE_DB",
        hide_env_values = true,
        default_value = "quartzite.db",
        help_heading = "Global options"
    )]
    location: PathBuf,
}

/// Whether opening a store found it ready, or had to create or migrate it.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Created,
    Migrated,
    Found,
}

impl From<PathBuf> for Database {
    fn from(location: PathBuf) -> Self {
        Self { location }
    }
}

impl Database {
    /// Opens a store that exists, to change it.
    pub fn open(&self) -> Result<JobStore> {
        self.open_with(JobStore::options().must_exist())
    }

    /// Opens a store that exists, and leaves it exactly as it is.
    pub fn read(&self) -> Result<JobStore> {
        self.open_with(JobStore::options().read_only())
    }

    /// The store's SQLite file, whatever its format, for a backup.
    pub fn file(&self) -> Result<PathBuf> {
        if JobStore::is_postgres(&self.location) {
            refuse!("the store is not a SQLite file; back up a PostgreSQL store with pg_dump");
        }
        if let Some(file) = JobStore::file_at(&self.location) {
            return Ok(file);
        }
        // Opening it says what is wrong, unless it is no file at all or is itself a backup.
        let location = self.read()?.location();
        if !Path::new(&location).is_file() {
            refuse!("{location} is not a SQLite file");
        }
        Ok(location.into())
    }

    /// Opens the store, and creates its file and tables if they are missing.
    pub fn create(&self, options: StoreOptions) -> Result<(JobStore, Origin)> {
        let (store, origin) = self.open_and_tell(options)?;
        if store.location() == ":memory:" {
            refuse!("a store in memory would be gone when this command ends; give a path");
        }
        Ok((store, origin))
    }

    pub fn open_with(&self, options: StoreOptions) -> Result<JobStore> {
        Ok(self.open_and_tell(options)?.0)
    }

    /// Shows a bar on the terminal if the store has to be migrated.
    fn open_and_tell(&self, options: StoreOptions) -> Result<(JobStore, Origin)> {
        let style = ProgressStyle::with_template(
            "Migrating the store {wide_bar} step {pos}/{len}, {elapsed}",
        );
        let bar = ProgressBar::no_length().with_style(style.map_err(|error| error.to_string())?);
        let shown = bar.clone();
        let options = options.on_migration(move |done, total| {
            shown.set_length(total);
            shown.set_position(done);
            // One step copies a whole table, and the time should be seen to pass meanwhile.
            shown.enable_steady_tick(Duration::from_millis(200));
        });
        let store = options.open(&self.location);
        let has_migrated = bar.length().is_some();
        if has_migrated {
            bar.finish_and_clear();
        }
        let store = store?.through(ChangeSource::Command).acting_as(actor());
        let origin = match (store.has_created_file(), has_migrated) {
            (true, _) => Origin::Created,
            (false, true) => Origin::Migrated,
            (false, false) => Origin::Found,
        };
        Ok((store, origin))
    }
}

/// `user@host`. In a container a user may have only a number.
fn actor() -> String {
    let user =
        whoami::username().unwrap_or_else(|_| rustix::process::geteuid().as_raw().to_string());
    whoami::hostname().map_or_else(|_| user.clone(), |host| format!("{user}@{host}"))
}

/// What a command says when it has made the file.
pub fn creation_notice(store: &JobStore) -> String {
    format!("Created {}, readable by its owner only.", store.location())
}
