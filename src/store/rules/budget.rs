//! How much a chore may do in one transaction, so that it cannot hold up firing.

/// How many edited rows one transaction reconciles.
pub(crate) const EDITS_AT_ONCE: usize = 1000;
