//! The database as a file.

use std::path::Path;
use std::{fs, io};

use parking_lot::Mutex;

/// Tells a file from another that has taken its path.
#[derive(PartialEq)]
pub(super) struct FileIdentity(u64, u64);

impl FileIdentity {
    /// This never opens the file: closing it again would drop SQLite's locks on it.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(|metadata| Self::from(&metadata))
    }
}

impl From<&fs::Metadata> for FileIdentity {
    #[cfg(unix)]
    fn from(metadata: &fs::Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(metadata.dev(), metadata.ino())
    }

    /// Windows lets nobody delete or replace a file that SQLite has open.
    #[cfg(not(unix))]
    fn from(_: &fs::Metadata) -> Self {
        Self(0, 0)
    }
}

/// Whoever can write the file can have jobs run, and whoever can read it sees their data.
pub(super) fn create_if_missing(path: &Path) -> io::Result<()> {
    // No thread of this process may have SQLite open the new file before this one has closed it.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists && !path.exists() => Err(error),
        _ => Ok(()),
    }
}
