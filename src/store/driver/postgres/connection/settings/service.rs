//! Finds a named group of settings in libpq's service files.

use std::path::{Path, PathBuf};

use super::keywords::Settings;
use crate::{Error, Result};

/// Where builds of libpq keep the system's file: Debian's, PostgreSQL's own RPMs, Fedora's, and one
/// from source.
const SYSTEM_FOLDERS: [&str; 4] =
    ["/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc", "/usr/local/pgsql/etc"];

/// The service's settings from the first file that has it: the user's, and then the system's.
pub(super) fn find(service: &str, users_file: Option<PathBuf>) -> Result<Option<Settings>> {
    // A file that was asked for by name must be there.
    let users_file = (std::env::var_os("PGSERVICEFILE").map(PathBuf::from))
        .or(users_file.filter(|path| path.exists()));
    let folders = match std::env::var_os("PGSYSCONFDIR") {
        Some(folder) => vec![PathBuf::from(folder)],
        None => SYSTEM_FOLDERS.map(PathBuf::from).into(),
    };
    let systems_file =
        folders.iter().map(|folder| folder.join("pg_service.conf")).find(|path| path.exists());
    let mut files = users_file.iter().chain(&systems_file);
    files.find_map(|path| read(path, service).transpose()).transpose()
}

fn read(path: &Path, service: &str) -> Result<Option<Settings>> {
    let origin = path.display().to_string();
    let text = std::fs::read_to_string(path).map_err(|error| {
        Error::Database(format!("cannot read the service file {origin}: {error}"))
    })?;
    let mut lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
    let heading = format!("[{service}]");
    if !lines.any(|(_, line)| line.starts_with(&heading)) {
        return Ok(None);
    }
    let mut settings = Settings::default();
    for (number, line) in lines.take_while(|(_, line)| !line.starts_with('[')) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let refuse = |reason| Error::Database(format!("line {number} of {origin} {reason}"));
        let mut one = Settings::default();
        match line.split_once('=') {
            _ if line.starts_with("ldap") => Err(refuse("uses LDAP, which is not supported")),
            Some(("service", _)) => Err(refuse("names a service within a service")),
            Some((keyword, value)) if one.set(keyword, value, Some(&origin)).is_ok() => Ok(()),
            _ => Err(refuse("must be one of libpq's settings, as keyword=value with no spaces")),
        }?;
        // Of two lines for one keyword, libpq takes the first.
        settings.fill_from(one);
    }
    Ok(Some(settings))
}
