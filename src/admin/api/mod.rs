//! The JSON API. The page's buttons call it too, so each change is written once.
//!
//! No route takes job data, a handler or a trigger's job: any of them could choose a program to run.

pub(super) mod changes;
pub(super) mod jobs;
pub(super) mod pauses;
pub(super) mod queues;
pub(super) mod runs;
pub(super) mod status;
pub(super) mod triggers;

use axum::Json;
use axum::http::StatusCode;
use serde::Serialize;
use serde_json::{Value, json};

use super::filters::Page;
use super::problem::{Answer, Problem};
use crate::human::ExactJson;
use crate::{FiringId, Stopped};

type Reply = Answer<Json<Value>>;

fn stopped(stopped: Stopped) -> Json<Value> {
    let Stopped { interrupted, cancelled } = stopped;
    Json(json!({
        "changed": interrupted + cancelled,
        "interrupted": interrupted,
        "cancelled": cancelled,
        "message": stopped.to_string(),
    }))
}

fn fired(firing: FiringId) -> Json<Value> {
    Json(json!({ "firing_id": firing }))
}

/// A row whose data is kept apart from its other fields, since a `Value` would round its numbers.
#[derive(Serialize)]
pub(super) struct WithData {
    #[serde(flatten)]
    fields: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<ExactJson>,
}

/// A job or trigger as JSON, with `data` in place of its own, or with no such field.
fn with_data(row: &impl Serialize, data: Option<ExactJson>) -> Answer<WithData> {
    let mut fields = serde_json::to_value(row)
        .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    if let Some(fields) = fields.as_object_mut() {
        fields.remove("data");
    }
    Ok(WithData { fields, data })
}

/// A page of jobs or triggers under `name`, without their data.
fn listed(name: &str, page: Page<impl Serialize, impl Serialize>) -> Reply {
    let rows = page.rows.iter().map(|row| with_data(row, None)).collect::<Answer<Vec<_>>>()?;
    Ok(Json(json!({ name: rows, "next": next_query(page.next) })))
}

/// The query string of the next page of a list.
fn next_query(next: Option<impl Serialize>) -> Option<String> {
    next.map(|filter| super::filters::link("", &filter))
}
