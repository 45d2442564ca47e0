//! Turns SQLite's errors into the store's.

use crate::Error;
use crate::rusqlite::{self, ErrorCode};

/// Kept out of `From`, so that the driver's types stay out of the public error.
pub(crate) fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => Error::Busy,
        Some(ErrorCode::ReadOnly) => Error::invalid(
            "the database",
            "it is read-only; check the permissions of the file and its folder",
        ),
        _ => Error::Database(error.to_string()),
    }
}
