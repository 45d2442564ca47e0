//! Why a request failed.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::{Error, ScheduleError};

pub(super) type Answer<T> = Result<T, Problem>;

/// A status and its cause. It is sent as JSON, unless the guard turns it into a page.
#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub status: StatusCode,
    pub message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(super) fn missing(what: impl std::fmt::Display) -> Self {
        Error::NotFound(what.to_string()).into()
    }

    /// Converts the error of a call whose only input is a key. There, "invalid" describes the state
    /// of the stored row and not the request.
    pub(super) fn of_state(error: Error) -> Self {
        match error {
            Error::Invalid { .. } => Self::conflict(error.to_string()),
            other => other.into(),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Schedule(_) | Error::Invalid { .. } => StatusCode::BAD_REQUEST,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::AlreadyExists(_) => StatusCode::CONFLICT,
            Error::Busy => {
                let message = "the database is locked by another connection; try again";
                return Self::new(StatusCode::SERVICE_UNAVAILABLE, message);
            }
            _ => {
                tracing::error!(%error, "an admin request failed");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, error.to_string())
    }
}

impl From<ScheduleError> for Problem {
    fn from(error: ScheduleError) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(json!({ "error": self.message }))).into_response();
        response.extensions_mut().insert(self);
        response
    }
}
