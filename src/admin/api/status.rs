//! The numbers behind the overview.

use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Reply;
use crate::admin::filters;
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{Health, Zone};

#[derive(Serialize)]
pub(in crate::admin) struct Status {
    healthy: bool,
    #[serde(flatten)]
    health: Health,
}

pub(in crate::admin) async fn health(State(app): App) -> Answer<Json<Status>> {
    let health = app.database.read(|store| Ok(store.health()?)).await?;
    Ok(Json(Status { healthy: health.is_healthy(), health }))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::admin) struct Period {
    #[serde(default)]
    since: String,
}

pub(in crate::admin) async fn outcomes(State(app): App, Params(period): Params<Period>) -> Reply {
    app.database
        .read(move |store| {
            let now = store.now();
            let since =
                filters::time("since", &period.since, |time| time.resolve(&Zone::utc(), now))?;
            let counts = store.outcome_counts(since.unwrap_or(now - TimeDelta::days(1)))?;
            Ok(Json(json!({ "outcomes": counts })))
        })
        .await
}
