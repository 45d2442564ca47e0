//! The database as a file.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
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

/// Says whether it made the file. That is private, since whoever can write it can have jobs run, and
/// whoever can read it sees their data.
pub(super) fn create_if_missing(path: &Path) -> io::Result<bool> {
    // No thread of this process may have SQLite open the new file before this one has closed it.
    static CREATING: Mutex<()> = Mutex::new(());
    let _creating = CREATING.lock();
    let mut options = fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists && !path.exists() => Err(error),
        made => Ok(made.is_ok()),
    }
}

/// The absolute path, with no links in it. On Windows the standard library would begin it with
/// `\\?\`, which some versions of SQLite take for a network path, and then leak read locks.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// Where SQLite keeps the file's write-ahead log, for as long as anyone has the file open.
pub(super) fn log_path(path: &Path) -> PathBuf {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    log.into()
}

/// When the file was last written, unless it has a log, which may hold later commits.
pub(super) fn at_rest_since(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|found| found.modified()).ok().filter(|_| !log_path(path).exists())
}

/// Why the file cannot be used, if it can also be reached by a path in another folder or of another
/// name. SQLite would keep a log beside each path, so that neither side saw the other's commits, and
/// together they would corrupt the file.
pub(super) fn second_path(path: &Path, metadata: &fs::Metadata) -> Option<&'static str> {
    #[cfg(unix)]
    let names = std::os::unix::fs::MetadataExt::nlink(metadata);
    #[cfg(not(unix))]
    let (names, _) = (1, metadata);
    if is_mount_point(path) {
        Some(
            "it is mounted by itself, so its write-ahead log would not be shared with the other side; mount the folder that holds it instead",
        )
    } else if names > 1 {
        Some(
            "it has a hard link, and each name would get a write-ahead log of its own; remove the other name, and use a symbolic link or mount the folder instead",
        )
    } else {
        None
    }
}

/// Linux lists each mount point in the fifth field of a line, with four characters escaped.
fn is_mount_point(path: &Path) -> bool {
    let Ok(mounts) = fs::read("/proc/self/mountinfo") else { return false };
    let escapes = [("\\", r"\134"), (" ", r"\040"), ("\t", r"\011"), ("\n", r"\012")];
    let path = path.to_string_lossy().into_owned();
    let path = escapes.iter().fold(path, |path, (plain, escaped)| path.replace(plain, escaped));
    String::from_utf8_lossy(&mounts).lines().any(|line| line.split(' ').nth(4) == Some(&path))
}
