//! `/metrics` for Prometheus, and `/healthz` for load balancers.

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use chrono::DateTime;

use super::problem::Answer;
use super::shared::App;
use crate::{Health, Outcome, OutcomeCount, ProblemKind};

/// Answers the health check. It needs no token, so it says only whether the store can be read.
pub(super) async fn healthz(State(app): App) -> impl IntoResponse {
    match app.database.is_reachable().await {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "unavailable\n"),
    }
}

pub(super) async fn metrics(State(app): App) -> Answer<impl IntoResponse> {
    let text = (app.database)
        .read(|store| Ok(render(&store.health()?, &store.outcome_counts(DateTime::UNIX_EPOCH)?)))
        .await?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

fn render(health: &Health, counts: &[OutcomeCount]) -> String {
    let states = health.triggers.iter().map(|(state, &n)| (label("state", state.as_str()), n));
    let ends =
        Outcome::ALL.iter().filter(|end| !matches!(end, Outcome::Pending | Outcome::Running));
    let totals = ends.map(|&end| {
        let runs = counts.iter().filter(|count| count.outcome == end).map(|count| count.runs);
        (label("outcome", end.as_str()), runs.sum())
    });
    let missing = health.missing_handlers.iter().map(|name| (label("handler", name), 1));
    let problems = ProblemKind::ALL.iter().map(|&kind| {
        let problem = health.problems.iter().find(|problem| problem.kind == kind);
        (label("kind", kind.as_str()), problem.map_or(0, |problem| problem.count))
    });
    let gauge = |name, help, value| family(name, "gauge", help, [(String::new(), value)]);
    [
        gauge("healthy", "1 if there are no problems.", health.is_healthy().into()),
        family("problems", "gauge", "How many things have each kind of problem.", problems),
        family("triggers", "gauge", "Triggers in each state.", states),
        gauge("triggers_overdue", "Triggers later than the misfire threshold.", health.overdue),
        gauge("runs_pending", "Runs that are waiting to start.", health.pending_runs),
        gauge("runs_running", "Runs that are going.", health.running_runs),
        family("runs_total", "counter", "Runs that have ended, on any instance.", totals),
        gauge("instances", "Instances that are alive.", health.instances.len() as u64),
        gauge("standing_pauses", "Pauses of a group or of all.", health.pauses.len() as u64),
        family("handler_missing", "gauge", "A needed handler that no instance has.", missing),
    ]
    .concat()
}

fn family(
    name: &str,
    kind: &str,
    help: &str,
    samples: impl IntoIterator<Item = (String, u64)>,
) -> String {
    let mut text = format!("# HELP quartzite_{name} {help}\n# TYPE quartzite_{name} {kind}\n");
    text.extend(samples.into_iter().map(|(label, n)| format!("quartzite_{name}{label} {n}\n")));
    text
}

fn label(name: &str, value: &str) -> String {
    let value = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{{{name}=\"{value}\"}}")
}
