//! Everything about PostgreSQL but the statements: URLs, TLS, connections, transactions and leases.

mod connector;
pub(super) mod database;
mod format;
mod grants;
mod lease;
pub(super) mod link;
mod logic;
mod open;
mod pipeline;
mod schema;
mod tls;
pub(super) mod tx;
mod url;
mod views;
mod within;
