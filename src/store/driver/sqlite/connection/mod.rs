//! Everything about SQLite but the statements: files, connections, transactions and liveness.

mod added_columns;
pub(super) mod database;
pub(super) mod failure;
mod file;
mod format;
mod identify;
#[cfg(test)]
pub(super) mod injected;
mod liveness;
pub(super) mod location;
mod logic;
mod open;
mod pace;
mod readers;
mod rollback;
mod room;
mod schema;
pub(super) mod tx;
mod within;
