//! The `--db` option. Its value can hold a password, so only the library ever shows it.

use std::path::PathBuf;

use quartzite::{JobStore, StoreOptions};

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

/// Whether opening a store found it or had to create it.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Created,
    Found,
}

impl From<PathBuf> for Database {
    fn from(location: PathBuf) -> Self {
        Self { location }
    }
}

impl Database {
    /// Opens a store that exists.
    pub fn open(&self) -> Result<JobStore> {
        Ok(JobStore::options().must_exist().open(&self.location)?)
    }

    /// Opens the store, and creates its file and tables if they are missing.
    pub fn create(&self, options: StoreOptions) -> Result<(JobStore, Origin)> {
        if self.location.as_os_str() == ":memory:" {
            refuse!("a store in memory would be gone when this command ends; give a path");
        }
        let existed = self.location.exists();
        let store = options.open(&self.location)?;
        let is_new = !existed && self.location.exists();
        Ok((store, if is_new { Origin::Created } else { Origin::Found }))
    }
}

/// What a command says when it has made the file.
pub fn creation_notice(store: &JobStore) -> String {
    format!("Created {}, readable by its owner only.", store.location())
}
