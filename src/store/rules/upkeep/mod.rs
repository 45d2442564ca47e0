//! Chores that a scheduler does beside firing.

pub(crate) mod heal;
pub(crate) mod instances;
pub(crate) mod prune;
pub(crate) mod recover;
pub(crate) mod retention;
