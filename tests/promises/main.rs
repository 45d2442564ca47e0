//! Attempts to break the promises: random steps against a model, and real processes killed.

#[cfg(unix)]
mod child;
#[cfg(unix)]
mod keys;
#[cfg(unix)]
mod kills;
#[cfg(unix)]
mod limits;
mod model;
mod operator;
#[cfg(feature = "postgres")]
#[path = "../common/server.rs"]
mod server;
#[cfg(unix)]
mod usage;

/// How much a test does: the number in this environment variable, or else a few seconds' worth.
fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}
