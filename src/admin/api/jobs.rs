//! Listing, firing and interrupting jobs.

use axum::extract::State;
use axum::{Extension, Json};

use super::{Reply, WithData, fired, listed, stopped, with_data};
use crate::Key;
use crate::admin::access::{Caller, Role};
use crate::admin::details::visible_data;
use crate::admin::filters::JobFilter;
use crate::admin::input::{Body, InPath, Nothing, Params};
use crate::admin::problem::{Answer, Problem};
use crate::admin::shared::App;

pub(in crate::admin) async fn list(State(app): App, Params(filter): Params<JobFilter>) -> Reply {
    app.database.read(move |store| listed("jobs", filter.find(store)?)).await
}

pub(in crate::admin) async fn show(
    State(app): App,
    Extension(role): Extension<Role>,
    InPath(key): InPath<Key>,
) -> Answer<Json<WithData>> {
    app.database
        .read(move |store| {
            let job =
                store.job(&key)?.ok_or_else(|| Problem::missing(format_args!("job {key}")))?;
            with_data(&job, visible_data(job.data.as_deref(), role)).map(Json)
        })
        .await
}

pub(in crate::admin) async fn fire(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(key): InPath<Key>,
    _: Body<Nothing>,
) -> Reply {
    app.database
        .write(caller, |store| store.fire_job(key).map(fired).map_err(Problem::of_state))
        .await
}

pub(in crate::admin) async fn interrupt(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(key): InPath<Key>,
    _: Body<Nothing>,
) -> Reply {
    app.database.write(caller, |store| Ok(stopped(store.interrupt_job(key)?))).await
}
