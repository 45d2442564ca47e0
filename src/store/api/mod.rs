//! The methods of `JobStore`. Each opens a transaction and calls the rules.

pub(super) mod changes;
mod copy;
mod prune;
mod queries;
pub(super) mod turns;
pub(super) mod verbs;
mod within;
