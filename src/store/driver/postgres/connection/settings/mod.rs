//! Works out where and how to connect, from the same settings as libpq, which `psql` uses.
//!
//! A mistyped password can end up in any value, so no message here quotes one. Only the user, the
//! hosts and the database are ever shown.

mod keywords;
pub(super) mod passfile;
mod service;
pub(crate) mod sources;
mod syntax;
pub(super) mod target;
mod trust;
