//! The record of changes.

use axum::Json;
use axum::extract::State;
use serde_json::json;

use super::{Reply, next_query};
use crate::Zone;
use crate::admin::filters::ChangeFilter;
use crate::admin::input::Params;
use crate::admin::shared::App;

pub(in crate::admin) async fn list(State(app): App, Params(filter): Params<ChangeFilter>) -> Reply {
    app.database
        .read(move |store| {
            let page = filter.find(store, &Zone::utc())?;
            Ok(Json(json!({ "changes": page.rows, "next": next_query(page.next) })))
        })
        .await
}
