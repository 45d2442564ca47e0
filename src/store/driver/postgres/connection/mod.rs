//! Everything about PostgreSQL but the statements: URLs, TLS, connections, transactions and leases.

mod connector;
pub(super) mod database;
mod format;
mod lease;
pub(super) mod link;
mod open;
mod pipeline;
mod tls;
pub(super) mod tx;
mod url;
mod within;
