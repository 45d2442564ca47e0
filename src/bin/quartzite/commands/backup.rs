//! `backup`

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use quartzite::rusqlite::{Connection, OpenFlags};
use serde_json::json;

use crate::database::Database;
use crate::failure::Result;
use crate::output::Out;

/// How every SQLite file begins.
const SQLITE_HEADER: &[u8] = b"SQLite format 3\0";
/// The endings of the files that SQLite keeps beside a database.
const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

#[derive(clap::Args)]
#[command(after_help = "\
Schedulers may go on running. An earlier backup is replaced only once the new one is whole and on \
disk. For PostgreSQL, use pg_dump.

Examples:
  quartzite backup /var/backups/quartzite.db")]
pub struct Args {
    /// The file to write
    file: PathBuf,
}

pub fn backup(args: &Args, database: &Database, out: &mut Out) -> Result {
    let from = database.file()?;
    let failure = |error| format!("cannot back up to {}: {error}", args.file.display());
    let to = resolve(&args.file).map_err(failure)?;
    check_target(&from, &to).map_err(failure)?;
    let bytes = write_snapshot(&from, &to).map_err(failure)?;
    let (from, to) = (from.display().to_string(), to.display().to_string());
    out.report(
        format_args!("Backed up {from} to {to}."),
        &json!({ "from": from, "to": to, "bytes": bytes }),
    )
}

/// The path with its links followed, so that a link is written through and not replaced.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|error| {
        if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
            return Err(error);
        }
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(error)?;
        Ok(folder.canonicalize()?.join(name))
    })
}

fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// Refuses to replace anything but an earlier backup.
fn check_target(from: &Path, to: &Path) -> io::Result<()> {
    let refuse = |reason: &str| Err(io::Error::other(reason));
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
    if identity(to) == identity(from) || SIDE_FILES.iter().any(|end| with_ending(from, end) == to) {
        return refuse("that is the store itself");
    }
    // SQLite would apply such a log to the new file, and corrupt it.
    let has_log = |ending| with_ending(to, ending).metadata().is_ok_and(|log| log.len() > 0);
    if has_log("-wal") || has_log("-journal") {
        return refuse(
            "a database of that name is in use, or has left its -wal or -journal behind",
        );
    }
    let Ok(existing) = to.metadata() else { return Ok(()) };
    if !existing.is_file() {
        return refuse("it is a folder or a device; give the name of a file");
    }
    let mut header = Vec::new();
    File::open(to)?.take(SQLITE_HEADER.len() as u64).read_to_end(&mut header)?;
    if !header.is_empty() && header != SQLITE_HEADER {
        return refuse("it exists and is not an earlier backup; remove it, or give another name");
    }
    Ok(())
}

/// Writes the snapshot under another name, and renames it when it is on disk. Returns its size.
fn write_snapshot(from: &Path, to: &Path) -> io::Result<u64> {
    let (folder, name) = to.parent().zip(to.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
    let prefix = OsString::from_iter([".".as_ref(), name, ".partial-".as_ref()]);
    // A backup that was killed has left its file. If one is still going, it fails at its rename.
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes()) {
            fs::remove_file(entry.path()).ok();
        }
    }
    // It is readable by its owner only, and is deleted if anything below fails.
    let partial = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
    let path = partial.path().to_str().ok_or_else(|| io::Error::other("its name is not UTF-8"))?;
    // A read-only connection could not remove the empty log that it makes beside a store at rest.
    Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_WRITE)
        .and_then(|connection| connection.execute("VACUUM INTO ?", [path]))
        .map_err(io::Error::other)?;
    partial.as_file().sync_all()?;
    let bytes = partial.persist(to)?.metadata()?.len();
    File::open(folder)?.sync_all()?;
    Ok(bytes)
}
