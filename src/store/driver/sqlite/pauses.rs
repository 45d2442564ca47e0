//! The lock on the standing pauses. SQLite has one writer at a time, and so needs none.

use super::connection::tx::SqliteTx;
use crate::store::driver::pauses::PauseLock;

impl PauseLock for SqliteTx<'_> {}
