//! Everything about SQLite but the statements: files, connections, transactions and liveness.

pub(super) mod database;
pub(super) mod failure;
mod file;
mod format;
#[cfg(test)]
pub(super) mod injected;
mod liveness;
mod open;
mod pace;
mod rollback;
pub(super) mod tx;
mod within;
