//! Everything about PostgreSQL but the statements: settings, TLS, connections, transactions and leases.

mod absence;
mod compact;
mod connector;
mod cryptography;
pub(super) mod database;
mod format;
mod grants;
mod lease;
pub(super) mod link;
mod logic;
mod open;
mod pipeline;
mod schema;
pub(super) mod settings;
mod tls;
pub(super) mod tx;
mod views;
pub(super) mod watch;
mod within;
