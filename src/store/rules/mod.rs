//! Every change of state, written once for all databases.
//!
//! A rule is a free function over one `Txn`. It has no SQL, and reaches the database through the
//! traits in `driver`.

pub(super) mod budget;
pub(super) mod cache;
pub(super) mod catalog;
pub(super) mod dispatch;
pub(super) mod quota;
pub(super) mod runs;
pub(super) mod txn;
pub(super) mod upkeep;
