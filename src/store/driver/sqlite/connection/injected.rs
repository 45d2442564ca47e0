//! Lets a test make one statement fail.

use std::cell::Cell;

use crate::{Error, Result};

thread_local! {
    /// How many more statements of this thread's transaction succeed. Below zero, all do.
    pub(crate) static STATEMENTS_LEFT: Cell<i64> = const { Cell::new(-1) };
}

pub(crate) fn injected() -> Error {
    Error::Database("injected".into())
}

/// The driver calls this before each statement.
pub(super) fn strike() -> Result<()> {
    if STATEMENTS_LEFT.replace(STATEMENTS_LEFT.get() - 1) == 0 { Err(injected()) } else { Ok(()) }
}
