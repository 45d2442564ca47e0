//! Listing queues.

use axum::Json;
use axum::extract::State;
use serde_json::json;

use super::Reply;
use crate::admin::shared::App;
use crate::human::ListedQueue;

pub(in crate::admin) async fn list(State(app): App) -> Reply {
    let queues = app.database.read(|store| Ok(ListedQueue::all(store)?)).await?;
    Ok(Json(json!({ "queues": queues })))
}
