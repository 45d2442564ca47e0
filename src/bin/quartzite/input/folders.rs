//! Working folders, as they are stored.

use std::io;
use std::path::{Path, PathBuf};

/// The absolute path of a folder, with the links that led to it left in. After `cd current`, a job
/// thus follows `current` to each new release.
pub fn absolute(given: &Path) -> Result<PathBuf, String> {
    let folder = match shells_folder() {
        Some(here) => Ok(here.join(given)),
        None => std::path::absolute(given),
    };
    match folder.and_then(|folder| Ok((folder.metadata()?.is_dir(), folder))) {
        Ok((true, folder)) => Ok(folder.components().collect()),
        Ok((false, _)) => Err(format!("the working folder {} is a file", given.display())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(format!("the working folder {} does not exist", given.display()))
        }
        Err(error) => Err(format!("cannot reach the working folder {}: {error}", given.display())),
    }
}

/// The shell's name for the current folder. The system knows only where its links lead. `PWD` is
/// stale if a program has changed folder since the shell set it.
fn shells_folder() -> Option<PathBuf> {
    let named = PathBuf::from(std::env::var_os("PWD")?);
    let is_here = named.canonicalize().ok()? == std::env::current_dir().ok()?;
    (is_here && named.is_absolute()).then_some(named)
}
