//! Attempts to break the six promises: random steps against a model, and real processes killed.

#[cfg(unix)]
mod kills;
mod model;
#[cfg(feature = "postgres")]
#[path = "../common/server.rs"]
mod server;

/// How much a test does: the number in this environment variable, or else a few seconds' worth.
fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}
