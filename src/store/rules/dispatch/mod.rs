//! Finding what is due, and starting it.

pub(crate) mod acquire;
pub(crate) mod admission;
pub(crate) mod agenda;
pub(crate) mod due_runs;
pub(crate) mod due_triggers;
pub(crate) mod lone;
pub(crate) mod obstacles;
pub(crate) mod quotas;
pub(crate) mod request;
pub(crate) mod search;
pub(crate) mod start;
pub(crate) mod turn;
pub(crate) mod watch;
