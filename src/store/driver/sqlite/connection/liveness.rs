//! Who is alive. An instance holds a lock on a file beside the database, which the operating system
//! releases when its process ends, and never before.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;

use super::file::FileIdentity;
use crate::store::driver::database::Presence;
use crate::{Error, Result};

pub(crate) enum Liveness {
    /// Lock files beside this database.
    Files(PathBuf),
    Memory(Arc<Mutex<HashSet<String>>>),
}

impl Liveness {
    pub(super) fn announce(&self, instance: &str) -> Result<Box<dyn Presence>> {
        Ok(match self {
            Self::Files(database) => {
                let path = lock_path(database, instance);
                let file = Mutex::new(take_lock(&path, database)?);
                Box::new(LockFile { path, database: database.clone(), file })
            }
            Self::Memory(alive) => {
                alive.lock().insert(instance.to_owned());
                Box::new(Listed { alive: alive.clone(), instance: instance.to_owned() })
            }
        })
    }

    /// Keeps a Unix millisecond on an instance's lock file, as the time when it was modified. False
    /// if there is no such file.
    pub(crate) fn stamp(&self, instance: &str, time: i64) -> Result<bool> {
        let Self::Files(database) = self else { return Ok(false) };
        let path = lock_path(database, instance);
        let time = UNIX_EPOCH + Duration::from_millis(time.try_into().unwrap_or(0));
        match File::options().write(true).open(&path).and_then(|file| file.set_modified(time)) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(Error::System(format!("cannot touch {}: {error}", path.display()))),
        }
    }

    pub(crate) fn stamp_of(&self, instance: &str) -> Option<i64> {
        let Self::Files(database) = self else { return None };
        let modified = fs::metadata(lock_path(database, instance)).ok()?.modified().ok()?;
        modified.duration_since(UNIX_EPOCH).ok()?.as_millis().try_into().ok()
    }

    /// Removes what a dead instance has left behind.
    pub(crate) fn forget(&self, instance: &str) {
        if let Self::Files(database) = self {
            fs::remove_file(lock_path(database, instance)).ok();
        }
    }

    /// Every instance that holds a lock: by its id if that is among `registered`, or else by its file.
    pub(super) fn all_alive(&self, registered: &[String]) -> Result<Vec<String>> {
        let mut alive: Vec<String> =
            registered.iter().filter(|id| self.is_alive(id)).cloned().collect();
        let Self::Files(database) = self else { return Ok(alive) };
        let folder = database.parent().unwrap_or(database);
        let cannot_list =
            |error| Error::System(format!("cannot list {}: {error}", folder.display()));
        for entry in fs::read_dir(folder).map_err(cannot_list)? {
            let path = entry.map_err(cannot_list)?.path();
            let name = path.to_string_lossy();
            let is_unlisted = !registered.iter().any(|id| lock_path(database, id) == path);
            if lock_path(database, &name) == path && is_unlisted && self.is_alive(&name) {
                alive.push(format!("the one that holds {name}"));
            }
        }
        Ok(alive)
    }

    pub(crate) fn is_alive(&self, instance: &str) -> bool {
        match self {
            Self::Memory(alive) => alive.lock().contains(instance),
            Self::Files(database) => match File::open(lock_path(database, instance)) {
                // A shared lock: an exclusive one would make the dead look alive to other probes.
                Ok(file) => file.try_lock_shared().map(|()| file.unlock()).is_err(),
                Err(error) => error.kind() != io::ErrorKind::NotFound,
            },
        }
    }
}

/// Only the id's random suffix goes into the path, since a row could hold anything.
fn lock_path(database: &Path, instance: &str) -> PathBuf {
    let suffix = instance.rsplit('-').next().unwrap_or_default();
    let mut path = database.as_os_str().to_owned();
    path.push("-instance-");
    path.push(suffix.chars().filter(char::is_ascii_hexdigit).take(16).collect::<String>());
    path.into()
}

fn take_lock(path: &Path, database: &Path) -> Result<File> {
    let take = || {
        let like = fs::metadata(database)?;
        let file = File::options().write(true).create_new(true).open(path)?;
        file.lock()?;
        // Whoever can use the database must be able to probe the lock, even if root made it.
        file.set_permissions(like.permissions()).ok();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            fchown(&file, Some(like.uid()), Some(like.gid()))
                .or_else(|_| fchown(&file, None, Some(like.gid())))
                .ok();
        }
        Ok(file)
    };
    take().map_err(|error: io::Error| {
        Error::System(format!("cannot lock {}: {error}", path.display()))
    })
}

struct LockFile {
    path: PathBuf,
    database: PathBuf,
    file: Mutex<File>,
}

impl Presence for LockFile {
    /// A lock file that someone has deleted makes its owner look dead.
    fn keep_up(&self) -> Result<()> {
        let mut file = self.file.lock();
        let held = file.metadata().map(|metadata| FileIdentity::from(&metadata));
        if FileIdentity::of(&self.path).ok() != held.ok() {
            fs::remove_file(&self.path).ok();
            *file = take_lock(&self.path, &self.database)?;
        }
        Ok(())
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        fs::remove_file(&self.path).ok();
        // Closing is not enough while a child that has just been forked shares the descriptor.
        self.file.get_mut().unlock().ok();
    }
}

struct Listed {
    alive: Arc<Mutex<HashSet<String>>>,
    instance: String,
}

impl Presence for Listed {
    fn keep_up(&self) -> Result<()> {
        Ok(())
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.alive.lock().remove(&self.instance);
    }
}
