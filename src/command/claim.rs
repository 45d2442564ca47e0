//! Keeps a recovered run from starting while the program of the lost one is alive.
//!
//! On a SQLite file a scheduler's death is seen at once, so another instance could be quicker than
//! the watchdog. The watchdog therefore shares a lock on a file beside the database, which lasts
//! until it has killed its group and itself. A server notices a death only after a lease, and a
//! store in memory dies with its process, so neither needs one.

use std::fs::{self, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::start_error::start_error;
use crate::{JobError, Run};

/// How long to wait before trying again for a lock that another process holds.
const RETRY_DELAY: Duration = Duration::from_millis(10);

/// The sole right to run one shard of one firing.
pub(super) struct Claim {
    path: PathBuf,
    pub file: File,
}

impl Claim {
    /// Waits for the claim and takes it. Returns `None` if none is needed, because the store is not
    /// a file or the job's runs are never recovered.
    pub(super) fn take(run: &Run) -> Result<Option<Self>, JobError> {
        let location = run.store().location();
        let Some(database) = fs::metadata(&location).ok().filter(|_| run.job().recover) else {
            return Ok(None);
        };
        let path = PathBuf::from(format!("{location}-run-{}-{}", run.firing_id(), run.shard()));
        let failure = |error| start_error(format_args!("cannot lock {}", path.display()), &error);
        let file = open(&path, &database).map_err(failure)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { path, file })),
                Err(TryLockError::WouldBlock) => run.sleep(RETRY_DELAY)?,
                Err(TryLockError::Error(error)) => return Err(failure(error)),
            }
        }
    }
}

/// Opens the lock file that a lost run has left, or else makes one.
fn open(path: &Path, database: &Metadata) -> io::Result<File> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        // Another user's scheduler was killed before it had shared the file, or is of a version
        // that did not. That lock cannot be asked about, and must not fail the run for good.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => fs::remove_file(path)?,
        result => return result,
    }
    let file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    // Whoever can use the database must be able to wait for the lock, even if root made it.
    fchown(&file, Some(database.uid()), Some(database.gid()))
        .or_else(|_| fchown(&file, None, Some(database.gid())))
        .ok();
    file.set_permissions(database.permissions()).ok();
    Ok(file)
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
