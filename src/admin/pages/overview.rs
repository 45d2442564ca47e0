//! The first page: counts, charts, what needs attention, and the instances.

use axum::response::Response;
use chrono::TimeDelta;
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Icon, icon};
use super::view::{View, Visitor};
use super::{chart, links, pauses, words};
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{
    Health, JobStore, OutcomeFilter, ProblemKind, RunInfo, RunQuery, TriggerQuery, TriggerState,
};

/// How many of each kind of trouble are named.
const FEW: usize = 5;

pub(in crate::admin) async fn show(app: App, visitor: Visitor) -> Answer<Response> {
    visitor.render(app, render).await
}

fn render(store: &JobStore, view: &View) -> Answer<Markup> {
    let health = store.health()?;
    let counts = store.outcome_counts(view.now - TimeDelta::days(chart::DAYS + 1))?;
    let total: u64 = health.triggers.values().sum();
    let content = html! {
        div.heading {
            div {
                h1 { "Overview" }
                p.muted {
                    (words::count(total, "trigger")) " · "
                    (words::count(health.instances.len() as u64, "instance")) " · "
                    (view.time(view.now))
                }
            }
        }
        (pauses::standing(store, view)?)
        (tiles(&health))
        div.pair {
            (chart::chart("Last 24 hours", &chart::by_hour(view, &counts), 4))
            (chart::chart("Last 14 days", &chart::by_day(view, &counts), 3))
        }
        div.pair {
            div.stack { (attention(store, view, &health)?) (instances(view, &health)) }
            (failures(view, &recent_failures(store, view)?))
        }
    };
    Ok(page(view, Section::Overview, "Overview", content))
}

fn tiles(health: &Health) -> Markup {
    use TriggerState::{Acquired, Blocked, Complete, Error, Paused, PausedBlocked, Waiting};
    let sum = |states: &[TriggerState]| states.iter().map(|&state| health.count(state)).sum();
    let tiles: [(&str, &str, &str, u64); 7] = [
        ("Waiting", "good", "triggers?state=waiting", sum(&[Waiting, Acquired])),
        ("Paused", "warn", "triggers?state=paused", sum(&[Paused, PausedBlocked])),
        ("Blocked", "busy", "triggers?state=blocked", sum(&[Blocked])),
        ("Error", "bad", "triggers?state=error", sum(&[Error])),
        ("Complete", "idle", "triggers?state=complete", sum(&[Complete])),
        ("Running now", "busy", "runs?outcome=running", health.running_runs),
        ("Pending runs", "idle", "runs?outcome=pending", health.pending_runs),
    ];
    html! {
        div.tiles {
            @for (label, tone, address, count) in tiles {
                a.tile.(tone).zero[count == 0] href=(address) {
                    span { (label) }
                    strong { (words::number(count)) }
                }
            }
        }
    }
}

fn attention(store: &JobStore, view: &View, health: &Health) -> Answer<Markup> {
    let item = |tone: &str, title: Markup, detail: Markup| {
        html! { li.(tone) { (icon(Icon::Alert)) div { (title) small { (detail) } } } }
    };
    let mut items = Vec::new();
    if health.instances.is_empty() {
        let detail = html! { "Nothing fires until a scheduler starts on this store." };
        items.push(item("bad", html! { "No scheduler is running" }, detail));
    } else {
        for handler in health.missing_handlers.iter().take(FEW) {
            let title = html! { "No instance has the handler " code { (handler) } };
            items.push(item(
                "warn",
                title,
                html! { "Its jobs wait until one that has it starts." },
            ));
        }
        if let Some(more @ 1..) = health.missing_handlers.len().checked_sub(FEW) {
            let title = html! { (words::count(more as u64, "more missing handler")) };
            items.push(item("warn", title, html! { a href="api/status" { "See them all" } }));
        }
    }
    if health.triggers.values().all(|&count| count == 0) {
        let detail = html! { a href="triggers" { "See how to add a trigger" } };
        items.push(item("warn", html! { "Nothing is scheduled" }, detail));
    }
    // The store remembers its last error for ever; an old one is no longer news.
    if let Some(failure) = &health.last_error
        && view.now - failure.time < TimeDelta::hours(1)
    {
        let title = html! { "The database failed " (view.relative(failure.time)) };
        items.push(item("bad", title, html! { (parts::excerpt(&failure.message)) }));
    }
    let errors = health.count(TriggerState::Error);
    if errors > 0 {
        for info in store.triggers(&TriggerQuery::new().state(TriggerState::Error).limit(FEW))? {
            let key = &info.trigger.key;
            let title =
                html! { a href=(links::trigger(key)) { (parts::name(key)) } " is in error" };
            let reason = parts::excerpt(info.error.as_deref().unwrap_or_default());
            items.push(item("bad", title, html! { (reason) }));
        }
    }
    if errors > FEW as u64 {
        let title = html! { (words::count(errors - FEW as u64, "more trigger")) " in error" };
        items.push(item("bad", title, html! { a href="triggers?state=error" { "See them all" } }));
    }
    if health.overdue > 0 {
        let title = html! {
            a href="triggers?state=overdue" { (words::count(health.overdue, "overdue trigger")) }
        };
        items.push(item(
            "warn",
            title,
            html! { "No instance with the handler has a free worker." },
        ));
    }
    // These are shown above, in more detail.
    let shown = [
        ProblemKind::NoScheduler,
        ProblemKind::MissingHandlers,
        ProblemKind::TriggersInError,
        ProblemKind::OverdueTriggers,
    ];
    for problem in health.problems.iter().filter(|problem| !shown.contains(&problem.kind)) {
        items.push(item(
            "bad",
            html! { (problem) },
            html! { "Work that is due is not being done." },
        ));
    }
    Ok(html! {
        section.card {
            header { h2 { "Needs attention" } }
            ul.items {
                @if items.is_empty() {
                    li.good {
                        (icon(Icon::Check))
                        div { "All is well" small { "No errors, nothing overdue, and no handler missing." } }
                    }
                }
                @for item in items { (item) }
            }
        }
    })
}

fn recent_failures(store: &JobStore, view: &View) -> Answer<Vec<RunInfo>> {
    let query = RunQuery::new().since(view.now - TimeDelta::days(1)).limit(FEW);
    let mut runs = store.runs(&query.outcome(OutcomeFilter::Failures))?;
    runs.sort_by_key(|run| std::cmp::Reverse(run.finished_time));
    Ok(runs)
}

fn failures(view: &View, runs: &[RunInfo]) -> Markup {
    html! {
        section.card {
            header { h2 { "Latest failures" } a href="runs?outcome=failed" { "All failed runs" } }
            @if runs.is_empty() {
                (parts::empty(Icon::Check, "No failures", html! { "No run has failed in the last 24 hours." }))
            }
            ul.items {
                @for run in runs {
                    li data-key=(run.run_id) {
                        div {
                            a href=(links::run(run.run_id)) { (parts::name(&run.job)) }
                            small.line { (parts::excerpt(run.error.as_deref().unwrap_or_default())) }
                        }
                        div.end {
                            (parts::outcome_badge(run.outcome))
                            small { (view.relative(run.finished_time.unwrap_or(run.due_time))) }
                        }
                    }
                }
            }
        }
    }
}

fn instances(view: &View, health: &Health) -> Markup {
    html! {
        section.card {
            header { h2 { "Instances" } }
            ul.items {
                @if health.instances.is_empty() {
                    li.muted { p { "Start one with " code { "quartzite run" } " or " code { "Scheduler::start" } "." } }
                }
                @for instance in &health.instances {
                    li data-key=(instance.id) {
                        div {
                            bdi { (instance.id) }
                            small.line { "Handlers: " (instance.handlers.join(", ")) }
                        }
                        div.end {
                            span.badge.good { "Alive" }
                            small { "started " (view.relative(instance.started_time)) }
                        }
                    }
                }
            }
        }
    }
}
