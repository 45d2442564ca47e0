//! Listing, interrupting and repeating runs.

use axum::extract::State;
use axum::{Extension, Json};
use serde::Deserialize;
use serde_json::json;

use super::{Reply, fired, next_query, stopped};
use crate::admin::access::Caller;
use crate::admin::details;
use crate::admin::filters::RunFilter;
use crate::admin::input::{Body, InPath, Nothing, Params};
use crate::admin::problem::{Answer, Problem};
use crate::admin::shared::App;
use crate::{RunId, RunInfo, Zone};

/// Names a run, in a path or a query string.
#[derive(Deserialize)]
pub(in crate::admin) struct Which {
    pub id: RunId,
}

pub(in crate::admin) async fn list(State(app): App, Params(filter): Params<RunFilter>) -> Reply {
    app.database
        .read(move |store| {
            let page = filter.find(store, &Zone::utc())?;
            Ok(Json(json!({ "runs": page.rows, "next": next_query(page.next) })))
        })
        .await
}

pub(in crate::admin) async fn show(
    State(app): App,
    InPath(Which { id }): InPath<Which>,
) -> Answer<Json<RunInfo>> {
    app.database.read(move |store| details::run(store, id).map(Json)).await
}

pub(in crate::admin) async fn interrupt(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(Which { id }): InPath<Which>,
    _: Body<Nothing>,
) -> Reply {
    app.database
        .write(caller, move |store| store.interrupt_run(id).map(stopped).map_err(Problem::of_state))
        .await
}

pub(in crate::admin) async fn rerun(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(Which { id }): InPath<Which>,
    _: Body<Nothing>,
) -> Reply {
    app.database
        .write(caller, move |store| store.fire_again(id).map(fired).map_err(Problem::of_state))
        .await
}
