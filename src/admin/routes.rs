//! Which path leads where.

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::handler::Handler;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, MethodRouter, get, on, post};

use super::api::{changes, jobs, pauses, queues, runs, status, triggers};
use super::problem::Problem;
use super::shared::Shared;
use super::{guard, input, metrics, pages};

const OPENAPI: &str = include_str!("assets/openapi.json");
const STYLE: &str = concat!(include_str!("assets/frame.css"), include_str!("assets/parts.css"));

type Route = MethodRouter<Arc<Shared>>;

pub(super) fn router(app: Arc<Shared>) -> Router {
    // Every page is one level deep, so that plain relative links work under any mount path.
    let pages = Router::new()
        .route("/", get(pages::home))
        .route("/overview", get(pages::overview::show))
        .route("/triggers", get(pages::triggers::show))
        .route("/trigger", get(pages::trigger::show))
        .route("/jobs", get(pages::jobs::show))
        .route("/runs", get(pages::runs::show))
        .route("/run", get(pages::run::show))
        .route("/pauses", get(pages::pauses::show))
        .route("/changes", get(pages::changes::show))
        .route("/sign-in", get(pages::sign_in::show).post(pages::sign_in::submit))
        .route("/sign-out", post(pages::sign_in::sign_out))
        .route("/assets/admin.css", asset("text/css; charset=utf-8", STYLE))
        .route("/assets/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .route(
            "/assets/admin.js",
            asset("text/javascript; charset=utf-8", include_str!("assets/admin.js")),
        );
    (operations().into_iter())
        .fold(pages, |router, operation| router.route(operation.path, operation.route))
        .method_not_allowed_fallback(|method: Method| async move {
            let message = format!("this route does not take {method}");
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, message)
        })
        .fallback(
            |uri: Uri| async move { Problem::missing(format_args!("the path {}", uri.path())) },
        )
        .layer(DefaultBodyLimit::max(input::BODY_BYTES))
        .layer(from_fn_with_state(app.clone(), guard::guard))
        .with_state(app)
}

fn asset(content_type: &'static str, text: &'static str) -> Route {
    get(move || async move { ([(CONTENT_TYPE, content_type)], text) })
}

/// A route for programs, which the OpenAPI document describes.
struct Operation {
    #[cfg(test)]
    method: MethodFilter,
    path: &'static str,
    route: Route,
}

fn operation<T: 'static>(
    method: MethodFilter,
    path: &'static str,
    handler: impl Handler<T, Arc<Shared>>,
) -> Operation {
    Operation {
        #[cfg(test)]
        method,
        path,
        route: on(method, handler),
    }
}

fn operations() -> Vec<Operation> {
    const GET: MethodFilter = MethodFilter::GET;
    const POST: MethodFilter = MethodFilter::POST;
    const PUT: MethodFilter = MethodFilter::PUT;
    let openapi = || async { ([(CONTENT_TYPE, "application/json")], OPENAPI) };
    vec![
        operation(GET, "/healthz", metrics::healthz),
        operation(GET, "/metrics", metrics::metrics),
        operation(GET, "/api/openapi.json", openapi),
        operation(GET, "/api/status", status::health),
        operation(GET, "/api/outcomes", status::outcomes),
        operation(GET, "/api/triggers", triggers::list),
        operation(POST, "/api/triggers/pause", pauses::pause_selection),
        operation(POST, "/api/triggers/resume", pauses::resume_selection),
        operation(GET, "/api/triggers/{group}/{name}", triggers::show),
        operation(POST, "/api/triggers/{group}/{name}/pause", pauses::pause::<pauses::OneTrigger>),
        operation(
            POST,
            "/api/triggers/{group}/{name}/resume",
            pauses::resume::<pauses::OneTrigger>,
        ),
        operation(POST, "/api/triggers/{group}/{name}/fire", triggers::fire),
        operation(POST, "/api/triggers/{group}/{name}/interrupt", triggers::interrupt),
        operation(GET, "/api/triggers/{group}/{name}/preview", triggers::preview),
        operation(PUT, "/api/triggers/{group}/{name}/schedule", triggers::reschedule),
        operation(POST, "/api/trigger-groups/{group}/pause", pauses::pause::<pauses::TriggerGroup>),
        operation(
            POST,
            "/api/trigger-groups/{group}/resume",
            pauses::resume::<pauses::TriggerGroup>,
        ),
        operation(POST, "/api/job-groups/{group}/pause", pauses::pause::<pauses::JobGroup>),
        operation(POST, "/api/job-groups/{group}/resume", pauses::resume::<pauses::JobGroup>),
        operation(GET, "/api/queues", queues::list),
        operation(POST, "/api/queues/{name}/pause", pauses::pause::<pauses::OneQueue>),
        operation(POST, "/api/queues/{name}/resume", pauses::resume::<pauses::OneQueue>),
        operation(POST, "/api/pause-all", pauses::pause::<pauses::All>),
        operation(POST, "/api/resume-all", pauses::resume::<pauses::All>),
        operation(GET, "/api/pauses", pauses::list),
        operation(GET, "/api/changes", changes::list),
        operation(GET, "/api/jobs", jobs::list),
        operation(GET, "/api/jobs/{group}/{name}", jobs::show),
        operation(POST, "/api/jobs/{group}/{name}/pause", pauses::pause::<pauses::OneJob>),
        operation(POST, "/api/jobs/{group}/{name}/resume", pauses::resume::<pauses::OneJob>),
        operation(POST, "/api/jobs/{group}/{name}/fire", jobs::fire),
        operation(POST, "/api/jobs/{group}/{name}/interrupt", jobs::interrupt),
        operation(GET, "/api/runs", runs::list),
        operation(GET, "/api/runs/{id}", runs::show),
        operation(POST, "/api/runs/{id}/interrupt", runs::interrupt),
        operation(POST, "/api/runs/{id}/rerun", runs::rerun),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_openapi_document_lists_exactly_the_routes_that_are_served() {
        let document: serde_json::Value = serde_json::from_str(OPENAPI).unwrap();
        let mut documented = BTreeSet::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            for method in item.as_object().unwrap().keys() {
                let method: Method = method.to_uppercase().parse().unwrap();
                documented.insert(format!("{path} {:?}", MethodFilter::try_from(method).unwrap()));
            }
        }
        let served = operations().into_iter().map(|one| format!("{} {:?}", one.path, one.method));
        assert_eq!(documented, served.collect());
    }
}
