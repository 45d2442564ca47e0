//! Keeps a recovered run from starting while the program of the lost one is alive.
//!
//! On a SQLite file a scheduler's death is seen at once, so another instance could be quicker than
//! the watchdog. The watchdog therefore shares a lock on a file beside the database, which lasts
//! until it has killed its group and itself. A server notices a death only after a lease, and a
//! store in memory dies with its process, so neither needs one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::Duration;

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
        let failure = |error: io::Error| format!("cannot lock {}: {error}", path.display());
        let file = match File::options()
            .write(true)
            .create_new(true)
            .mode(database.mode() & 0o666)
            .open(&path)
        {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => File::open(&path),
            created => created,
        };
        let file = file.map_err(failure)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { path, file })),
                Err(TryLockError::WouldBlock) => run.sleep(RETRY_DELAY)?,
                Err(TryLockError::Error(error)) => return Err(failure(error).into()),
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
    }
}
