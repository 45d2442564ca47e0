//! Reads a `sqlite:` URL as sqlx does, and a `file:` URI as SQLite does.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::store::driver::format::OpenMode;

/// Where a SQLite store is.
#[derive(Debug, PartialEq)]
pub(crate) enum Location {
    Memory,
    /// A file, and the most that its URL allows.
    File(PathBuf, OpenMode),
}

impl Location {
    /// Whether the text is one of the two kinds of URL, and so is no plain path.
    pub(crate) fn is_url(text: &str) -> bool {
        scheme_and_rest(text).is_some()
    }

    /// The error is a reason. It never quotes a value, since one may be a key to the file.
    pub(crate) fn parse(location: &Path) -> Result<Self, String> {
        let Some((scheme, rest)) = location.to_str().and_then(scheme_and_rest) else {
            return Ok(Self::at(location.into(), OpenMode::CreateIfMissing));
        };
        let rest = match scheme {
            Scheme::Sqlite => rest.strip_prefix("//").unwrap_or(rest),
            Scheme::File => without_host(rest.split('#').next().unwrap_or_default())?,
        };
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut mode = OpenMode::CreateIfMissing;
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            match setting.split_once('=').unwrap_or((setting, "")) {
                ("mode", "memory") | ("vfs", "memdb") => return Ok(Self::Memory),
                ("mode", "ro") | ("immutable", "1" | "true") => mode = OpenMode::ReadOnly,
                ("mode", "rw") => mode = mode.max(OpenMode::MustExist),
                ("mode", "rwc") | ("immutable", "0" | "false") | ("cache", _) => {}
                ("mode", _) => return Err("its mode must be ro, rw, rwc or memory".into()),
                // SQLite passes over settings that are meant for a driver, such as `_busy_timeout`.
                (name, _)
                    if scheme == Scheme::File
                        && !["vfs", "nolock", "immutable"].contains(&name) => {}
                (name, _) => return Err(format!("its setting `{name}` is not supported")),
            }
        }
        let path = percent_decode_str(path).decode_utf8().map_err(|_| "its path is not UTF-8")?;
        if path.is_empty() {
            return Err("it names no file".into());
        }
        // On Windows, `file:///C:/jobs.db` is a path that begins with its drive.
        let drive =
            path.strip_prefix('/').filter(|rest| cfg!(windows) && rest.get(1..2) == Some(":"));
        Ok(Self::at(drive.unwrap_or(&path).into(), mode))
    }

    fn at(path: PathBuf, mode: OpenMode) -> Self {
        if path.as_os_str() == ":memory:" { Self::Memory } else { Self::File(path, mode) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    Sqlite,
    File,
}

fn scheme_and_rest(text: &str) -> Option<(Scheme, &str)> {
    let (scheme, rest) = text.trim().split_once(':')?;
    match scheme.to_ascii_lowercase().as_str() {
        "sqlite" => Some((Scheme::Sqlite, rest)),
        "file" => Some((Scheme::File, rest)),
        _ => None,
    }
}

fn without_host(rest: &str) -> Result<&str, String> {
    let Some(rest) = rest.strip_prefix("//") else { return Ok(rest) };
    match rest.split_at(rest.find('/').unwrap_or(rest.len())) {
        ("" | "localhost", path) => Ok(path),
        _ => Err("it names a host; write file:jobs.db, or file:///folder/jobs.db".into()),
    }
}
