//! Signing in and out.

use axum::extract::{Request, State};
use axum::http::header::SET_COOKIE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::layout;
use crate::admin::access::TOKEN_VARIABLE;
use crate::admin::input;
use crate::admin::problem::{Answer, Problem};
use crate::admin::shared::App;

/// Where a sign-in may lead. Anything else could be another site.
const PAGES: [&str; 8] =
    ["overview", "triggers", "trigger", "jobs", "runs", "run", "pauses", "changes"];

#[derive(Deserialize)]
struct Credentials {
    token: String,
    #[serde(default)]
    next: String,
}

pub(in crate::admin) async fn show() -> Markup {
    form("", "", None)
}

pub(in crate::admin) async fn submit(State(app): App, request: Request) -> Answer<Response> {
    let headers = request.headers().clone();
    let Credentials { token, next } =
        serde_urlencoded::from_bytes(&input::body_bytes(request).await?)
            .map_err(|error| Problem::bad_request(format!("the form cannot be read: {error}")))?;
    let Some(caller) = app.access.caller_of_token(&token) else {
        let page = form("", &next, Some("That is not the token."));
        return Ok((StatusCode::UNAUTHORIZED, page).into_response());
    };
    let cookie = app.access.sign_in(caller, &headers)?;
    Ok(([(SET_COOKIE, cookie)], Redirect::to(destination(&next))).into_response())
}

pub(in crate::admin) async fn sign_out(State(app): App, headers: HeaderMap) -> impl IntoResponse {
    ([(SET_COOKIE, app.access.sign_out(&headers))], Redirect::to("sign-in"))
}

fn destination(next: &str) -> &str {
    let page = next.split_once('?').map_or(next, |(page, _)| page);
    let is_ours = PAGES.contains(&page) && next.bytes().all(|byte| byte.is_ascii_graphic());
    if is_ours { next } else { "overview" }
}

pub(super) fn form(root: &str, next: &str, error: Option<&str>) -> Markup {
    let content = html! {
        h1 { "Sign in" }
        form method="post" action={ (root) "sign-in" } {
            input type="hidden" name="next" value=(destination(next));
            label.field {
                "Token"
                input #token type="password" name="token" autocomplete="current-password" required
                    autofocus aria-invalid=[error.map(|_| "true")];
            }
            @if let Some(error) = error { p.fault role="alert" { (error) } }
            button.primary { "Sign in" }
        }
        p.muted {
            "The token is the value of " code { (TOKEN_VARIABLE) }
            ". If that is not set, the program printed one when it started."
        }
    };
    layout::plain(root, "Sign in", content)
}
