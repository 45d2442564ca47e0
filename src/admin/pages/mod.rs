//! The pages, rendered on the server. `maud` escapes everything that is written into them.

mod chart;
pub(super) mod jobs;
mod layout;
mod links;
pub(super) mod overview;
mod parts;
pub(super) mod run;
pub(super) mod runs;
pub(super) mod sign_in;
pub(super) mod trigger;
pub(super) mod triggers;
mod words;

use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{DateTime, Utc};
use maud::html;

use super::App;
use super::access::{Role, cookies};
use super::problem::{Answer, Problem};
use crate::{JobStore, Zone};

/// Who is looking, and the zone in which they have chosen to see times.
pub(super) struct Visitor {
    role: Role,
    zone: Zone,
}

impl<S: Send + Sync> FromRequestParts<S> for Visitor {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let role = *parts.extensions.get().ok_or(StatusCode::UNAUTHORIZED)?;
        let zone = cookies(&parts.headers, "quartzite_zone").find_map(|name| name.parse().ok());
        Ok(Self { role, zone: zone.unwrap_or_default() })
    }
}

impl Visitor {
    /// Renders a page where it may call the store.
    async fn render<T: IntoResponse>(
        self,
        app: App,
        page: impl FnOnce(&JobStore, &View) -> Answer<T> + Send + 'static,
    ) -> Answer<Response> {
        let Self { role, zone } = self;
        let render = move |store: &JobStore| page(store, &View { role, zone, now: store.now() });
        app.database.read(|store| render(store).map(IntoResponse::into_response)).await
    }
}

/// What every part of one page has to agree on.
struct View {
    role: Role,
    zone: Zone,
    now: DateTime<Utc>,
}

impl View {
    fn may_change(&self) -> bool {
        self.role == Role::Operator
    }
}

/// A browser resolves a relative link against `/ops` and `/ops/` differently, so both lead to a
/// page inside the mount path before anything is shown.
pub(super) async fn home(OriginalUri(uri): OriginalUri) -> Redirect {
    match uri.path().rsplit('/').next() {
        None | Some("") => Redirect::to("overview"),
        Some(mount) => Redirect::to(&format!("./{mount}/overview")),
    }
}

/// The page for a request that failed.
pub(super) fn explain(problem: &Problem, uri: &Uri) -> Response {
    let depth = uri.path().matches('/').count().saturating_sub(1);
    let root = "../".repeat(depth);
    let page = if problem.status == StatusCode::UNAUTHORIZED {
        let wanted = uri.path_and_query().map_or("", |wanted| wanted.as_str());
        sign_in::form(&root, wanted.trim_start_matches('/'), None)
    } else {
        let title = &words::keyword(problem.status.canonical_reason().unwrap_or("Error"));
        let content = html! {
            h1 { (title) }
            p.muted role="alert" { (words::sentence(&problem.message)) }
            a.button.primary href={ (root) "overview" } { "Go to the overview" }
        };
        layout::plain(&root, title, content)
    };
    (problem.status, page).into_response()
}
