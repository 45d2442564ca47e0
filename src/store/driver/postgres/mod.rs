//! The PostgreSQL driver: a pool of connections, row locks, and a lease for each instance.

mod bulk;
mod calendars;
mod connection;
mod firings;
mod health;
mod history;
mod instances;
mod jobs;
mod lanes;
mod notes;
mod pauses;
mod pending;
mod portable;
mod pruning;
mod queues;
mod running;
mod runs;
mod streams;
mod triggers;

pub(crate) use connection::database::Postgres;
#[cfg(feature = "command")]
pub(crate) use connection::settings::sources::pgpassword_is_a_stores;
