//! The pages, rendered on the server. `maud` escapes everything that is written into them.

pub(super) mod changes;
mod chart;
pub(super) mod failure;
pub(super) mod jobs;
mod layout;
mod links;
pub(super) mod overview;
mod parts;
pub(super) mod pauses;
pub(super) mod run;
pub(super) mod runs;
pub(super) mod sign_in;
pub(super) mod trigger;
pub(super) mod triggers;
mod view;
mod words;

use axum::extract::OriginalUri;
use axum::response::Redirect;

/// A browser resolves a relative link against `/ops` and `/ops/` differently, so both lead to a
/// page inside the mount path before anything is shown.
pub(super) async fn home(OriginalUri(uri): OriginalUri) -> Redirect {
    match uri.path().rsplit('/').next() {
        None | Some("") => Redirect::to("overview"),
        Some(mount) => Redirect::to(&format!("./{mount}/overview")),
    }
}
