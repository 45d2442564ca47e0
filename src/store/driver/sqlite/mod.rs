//! The SQLite driver: one writer connection, a pool of readers, and a lock file for each instance.

mod bulk;
mod calendars;
mod connection;
mod firings;
mod health;
mod history;
mod indexes;
mod instances;
mod jobs;
mod lanes;
mod listing;
mod notes;
mod pauses;
mod pending;
mod portable;
mod pruning;
mod queues;
mod running;
mod runs;
mod segments;
mod streams;
#[cfg(test)]
mod tests;
mod triggers;

pub(crate) use connection::database::Sqlite;
pub(crate) use connection::location::Location;
