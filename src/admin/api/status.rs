//! The numbers behind the overview.

use axum::Json;
use axum::extract::State;
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::json;

use super::Reply;
use crate::admin::filters;
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{Health, Zone};

pub(in crate::admin) async fn health(State(app): App) -> Answer<Json<Health>> {
    app.database.read(|store| Ok(Json(store.health()?))).await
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
