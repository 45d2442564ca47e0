//! The operations page and HTTP API.
