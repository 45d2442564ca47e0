//! Who asked for a page, and the role, zone and time with which it is rendered.

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};

use crate::admin::access::{Role, cookies};
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{JobStore, Zone};

/// Who is looking, and the zone in which they have chosen to see times.
pub(in crate::admin) struct Visitor {
    role: Role,
    zone: Zone,
}

impl<S: Send + Sync> FromRequestParts<S> for Visitor {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, StatusCode> {
        let role = *parts.extensions.get().ok_or(StatusCode::UNAUTHORIZED)?;
        let zone =
            cookies(&parts.headers, "quartzite_zone").find_map(|name| Zone::from_stored(name).ok());
        Ok(Self { role, zone: zone.unwrap_or_default() })
    }
}

impl Visitor {
    /// Renders a page on a thread that may block, since rendering calls the store.
    pub(super) async fn render<T: IntoResponse>(
        self,
        app: App,
        page: impl FnOnce(&JobStore, &View) -> Answer<T> + Send + 'static,
    ) -> Answer<Response> {
        let Self { role, zone } = self;
        let render = move |store: &JobStore| page(store, &View { role, zone, now: store.now() });
        app.database.read(|store| render(store).map(IntoResponse::into_response)).await
    }
}

/// The role, zone and present time of one page. They are fixed once, so that all its parts agree.
pub(super) struct View {
    pub role: Role,
    pub zone: Zone,
    pub now: DateTime<Utc>,
}

impl View {
    pub(super) fn may_change(&self) -> bool {
        self.role == Role::Operator
    }
}
