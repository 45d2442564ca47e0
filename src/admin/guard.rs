//! The checks that every request passes before any route sees it, and the headers of every answer.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::access::Role;
use super::pages;
use super::problem::{Answer, Problem};
use super::shared::{App, Shared};

/// The health check, the redirect at the root, and the sign-in page with its style and icon.
const PUBLIC: [&str; 5] = ["/healthz", "/", "/sign-in", "/assets/admin.css", "/assets/icon.svg"];

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, browsers would blank the `Origin` of the page's own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(super) async fn guard(State(app): App, mut request: Request, next: Next) -> Response {
    let uri = request.uri().clone();
    let mut response = match admit(&app, &mut request) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    let for_programs = matches!(uri.path().split('/').nth(1), Some("api" | "metrics"));
    if !for_programs && let Some(problem) = response.extensions_mut().remove::<Problem>() {
        response = pages::failure::explain(&problem, &uri);
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Decides whether a request may go on. Every route that is not listed as public needs a token, and
/// a change needs the full token, so a new route is protected from the start.
fn admit(app: &Shared, request: &mut Request) -> Answer<()> {
    let changes = !matches!(*request.method(), Method::GET | Method::HEAD);
    if changes && is_cross_site(request) {
        let message = "this request came from another site, and was refused";
        return Err(Problem::new(StatusCode::FORBIDDEN, message));
    }
    let path = request.uri().path();
    if PUBLIC.contains(&path) {
        return Ok(());
    }
    let caller = app.access.caller(request.headers()).ok_or_else(|| {
        let message = "the token is missing or wrong; send it as `Authorization: Bearer TOKEN`";
        Problem::new(StatusCode::UNAUTHORIZED, message)
    })?;
    if changes && caller.role == Role::Reader && path != "/sign-out" {
        return Err(Problem::new(StatusCode::FORBIDDEN, "this token is read-only"));
    }
    request.extensions_mut().insert(caller.role);
    request.extensions_mut().insert(caller);
    Ok(())
}

/// `SameSite` is not enough: to a cookie, another port or subdomain is the same site. Browsers send
/// `Sec-Fetch-Site` to HTTPS and loopback, and `Origin` with every post; other clients send neither.
fn is_cross_site(request: &Request) -> bool {
    let value = |name: &str| request.headers().get(name).map(HeaderValue::as_bytes);
    if let Some(site) = value("sec-fetch-site") {
        return site != b"same-origin" && site != b"none";
    }
    let Some(origin) = value("origin") else { return false };
    let from = origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"));
    let to = value("host").or_else(|| Some(request.uri().authority()?.as_str().as_bytes()));
    !from.zip(to).is_some_and(|(from, to)| from.eq_ignore_ascii_case(to))
}
