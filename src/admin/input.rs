//! Reads paths, query strings and bodies, and refuses what it does not understand.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_LENGTH;
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::problem::{Answer, Problem};

pub(super) const BODY_BYTES: usize = 256 << 10;
const QUERY_BYTES: usize = 16 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(10);

/// A route's path parameters. `T` reads them by name, as the mount path may have some of its own.
pub(super) struct InPath<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for InPath<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(value)) => Ok(Self(value)),
            Err(refusal) => Err(Problem::new(refusal.status(), refusal.body_text())),
        }
    }
}

/// The query string.
pub(super) struct Params<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        if parts.uri.query().is_some_and(|query| query.len() > QUERY_BYTES) {
            let message = format!("the query string is over {} KiB", QUERY_BYTES >> 10);
            return Err(Problem::new(StatusCode::URI_TOO_LONG, message));
        }
        match Query::try_from_uri(&parts.uri) {
            Ok(Query(value)) => Ok(Self(value)),
            Err(refusal) => Err(Problem::bad_request(refusal.body_text())),
        }
    }
}

/// The JSON body of a change, whatever its `Content-Type`. No body is the same as `{}`.
pub(super) struct Body<T>(pub T);

/// The body of a change that takes no input. Any data in it is refused, so that the caller does not
/// believe that it was used.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        // `POST /api/pause-all?group=billing` must not pause everything.
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Problem::bad_request("this route takes no query string"));
        }
        let bytes = body_bytes(request).await?;
        let json = Some(bytes.trim_ascii()).filter(|json| !json.is_empty()).unwrap_or(b"{}");
        if !json.starts_with(b"{") {
            return Err(Problem::bad_request("the body must be a JSON object"));
        }
        match axum::Json::from_bytes(json) {
            Ok(axum::Json(value)) => Ok(Self(value)),
            Err(refusal) => Err(Problem::bad_request(refusal.body_text())),
        }
    }
}

/// A whole body, within the limits of size and time.
pub(super) async fn body_bytes(request: Request) -> Answer<Bytes> {
    let too_large = || {
        let message = format!("the body is over {} KiB", BODY_BYTES >> 10);
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let length = request.headers().get(CONTENT_LENGTH);
    if length.and_then(|length| length.to_str().ok()?.parse().ok()) > Some(BODY_BYTES) {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_PATIENCE, Bytes::from_request(request, &())).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(refusal)) if refusal.status() == StatusCode::PAYLOAD_TOO_LARGE => Err(too_large()),
        Ok(Err(refusal)) => Err(Problem::new(refusal.status(), refusal.body_text())),
        Err(_) => Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")),
    }
}
