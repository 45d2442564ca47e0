//! Finds a store's file without opening it as a store.

use std::path::{Path, PathBuf};

use super::file::{resolve, second_path};
use super::location::Location;
use super::schema::format_of;
use crate::rusqlite::{Connection, OpenFlags};
use crate::store::JobStore;

impl JobStore {
    /// The file that a location names, if it holds a store and is safe to read by that path. Its
    /// format may be an older one, and its logic damaged, which is when a backup matters most.
    ///
    /// This is public only so that `quartzite backup` can reach it, and is no part of the API.
    #[doc(hidden)]
    pub fn file_at(location: &Path) -> Option<PathBuf> {
        let Location::File(path, _) = Location::parse(location).ok()? else { return None };
        let path = resolve(&path).ok()?;
        let found = path.metadata().ok()?;
        if !found.is_file() || second_path(&path, &found).is_some() {
            return None;
        }
        let connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE);
        (format_of(&connection.ok()?).ok()? > 0).then_some(path)
    }
}
