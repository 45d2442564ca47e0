//! The page that a browser is shown when its request has failed.

use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use maud::html;

use super::{layout, sign_in, words};
use crate::admin::problem::Problem;

/// Shows the sign-in form if a token is needed, and otherwise the cause of the failure.
pub(in crate::admin) fn explain(problem: &Problem, uri: &Uri) -> Response {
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
