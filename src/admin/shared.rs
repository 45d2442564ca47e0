//! The state that every request handler shares.

use std::sync::Arc;

use super::access::Access;
use super::database::Database;

/// The way to the store, and the tokens and sessions that may use it.
pub(super) struct Shared {
    pub database: Database,
    pub access: Access,
}

/// The argument through which a request handler receives the [`Shared`] state.
pub(super) type App = axum::extract::State<Arc<Shared>>;
