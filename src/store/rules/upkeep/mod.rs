//! Chores that a scheduler does beside firing.

pub(crate) mod chores;
pub(crate) mod heal;
pub(crate) mod health;
pub(crate) mod instances;
pub(crate) mod prune;
mod prune_runs;
pub(crate) mod prune_triggers;
pub(crate) mod recover;
pub(crate) mod retention;
pub(crate) mod time;
mod trusted_time;
mod walk;
