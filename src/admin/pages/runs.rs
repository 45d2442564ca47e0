//! The list of runs.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Action, Icon};
use super::view::{View, Visitor};
use super::{links, words};
use crate::admin::filters::{Page, RunFilter, given, link};
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{JobQuery, JobStore, Key, Outcome, OutcomeFilter, RunId, RunInfo};

const SUGGESTED_JOBS: usize = 50;

pub(in crate::admin) async fn show(
    app: App,
    visitor: Visitor,
    Params(filter): Params<RunFilter>,
) -> Answer<Response> {
    visitor.render(app, move |store, view| render(store, view, &filter)).await
}

fn render(store: &JobStore, view: &View, filter: &RunFilter) -> Answer<impl IntoResponse + use<>> {
    let start = RunFilter { before: String::new(), ..filter.clone() };
    let found = filter.find(store, &view.zone);
    let (status, list) =
        parts::list_or_refusal(found.map(|found| list(view, &found, filter, &start)));
    let content = html! {
        div.heading { h1 { "Runs" } }
        section.card { div.toolbar { (form(store, &start)?) } (list) }
    };
    Ok((status, page(view, Section::Runs, "Runs", content)))
}

fn form(store: &JobStore, filter: &RunFilter) -> Answer<Markup> {
    let jobs = store.jobs(&JobQuery::new().limit(SUGGESTED_JOBS))?;
    let RunFilter { job, job_group, trigger, trigger_group, firing, limit, .. } = filter;
    let chosen = filter.outcome.parse::<OutcomeFilter>().ok();
    let without = |clear: fn(&mut RunFilter)| {
        let mut rest = filter.clone();
        clear(&mut rest);
        link("runs", &rest)
    };
    Ok(html! {
        form.filters.labelled action="runs" role="search" data-keep {
            (parts::hidden(&[("trigger", trigger), ("trigger_group", trigger_group), ("firing", firing), ("limit", limit)]))
            @if given(trigger).is_some() {
                (parts::chip("Trigger", Key::new(trigger_group, trigger).to_string(),
                    &without(|rest| (rest.trigger, rest.trigger_group) = Default::default())))
            }
            @if given(firing).is_some() { (parts::chip("Firing", firing, &without(|rest| rest.firing.clear()))) }
            @if given(job_group).is_some() {
                (parts::hidden(&[("job", job), ("job_group", job_group)]))
                (parts::chip("Job", Key::new(job_group, job).to_string(),
                    &without(|rest| (rest.job, rest.job_group) = Default::default())))
            } @else {
                label.field {
                    "Job"
                    input #search name="job" value=(job) list="jobs" placeholder="Any job" autocomplete="off";
                }
                datalist #jobs { @for job in &jobs { option value=(job.key) {} } }
            }
            label.field {
                "Outcome"
                select name="outcome" {
                    option value="" { "Any outcome" }
                    @for (choice, label) in outcome_choices() {
                        option value=(choice) selected[chosen == Some(choice)] { (label) }
                    }
                }
            }
            label.field {
                "Since"
                input name="since" value=(filter.since) list="ages" placeholder="2h, or a date" autocomplete="off";
            }
            label.field {
                "Until"
                input name="until" value=(filter.until) placeholder="Now" autocomplete="off";
            }
            datalist #ages { @for age in ["15m", "1h", "24h", "7d"] { option value=(age) {} } }
            button hidden { "Filter" }
        }
    })
}

fn list(
    view: &View,
    found: &Page<RunInfo, RunFilter>,
    filter: &RunFilter,
    start: &RunFilter,
) -> Markup {
    html! {
        @if !found.rows.is_empty() {
            (table(view, &found.rows, None))
            (parts::pager(
                words::count(found.rows.len() as u64, "run"),
                (filter != start).then(|| link("runs", start)),
                found.next.as_ref().map(|next| link("runs", next)),
            ))
        } @else if *filter == RunFilter::default() {
            (parts::empty(Icon::Clock, "No runs yet", html! {
                "A run appears here as soon as it starts. To see one now, fire a " a href="triggers" { "trigger" } "."
            }))
        } @else {
            (parts::empty(Icon::Search, "No runs match", html! {
                "Old runs are pruned. Try a wider filter, or " a href="runs" { "show all runs" } "."
            }))
        }
    }
}

/// `current` is the run whose own page the table is on.
pub(super) fn table(view: &View, runs: &[RunInfo], current: Option<RunId>) -> Markup {
    html! {
        table.runs {
            thead {
                tr {
                    th { "Run" } th { "Outcome" } th { "Started" } th.wide { "Took" } th { "Result" }
                    th { span.unseen { "Actions" } }
                }
            }
            tbody { @for run in runs { (row(view, run, current)) } }
        }
    }
}

fn row(view: &View, run: &RunInfo, current: Option<RunId>) -> Markup {
    html! {
        tr data-key=(run.run_id) aria-current=[(current == Some(run.run_id)).then_some("true")] {
            td.main {
                a href=(links::run(run.run_id)) { (parts::name(&run.job)) }
                small.line {
                    "#" (run.run_id)
                    @if let Some(key) = run.trigger.as_ref().filter(|key| **key != run.job) { " · " (key) }
                    @if run.shards > 1 { " · shard " (run.shard) }
                    @if run.attempt > 1 { " · attempt " (run.attempt) }
                }
            }
            td.state { (parts::outcome_badge(run.outcome)) }
            td.when {
                @if run.started_time.is_none() { "due " }
                (view.when(Some(run.started_time.unwrap_or(run.due_time))))
            }
            td.when.wide { (took(view, run).unwrap_or_else(|| "–".into())) }
            td.result.fault[run.outcome.is_failure()] {
                @if let Some(text) = run.error.as_ref().or(run.output.as_ref()) { span { (parts::excerpt(text)) } }
            }
            td.buttons { @if view.may_change() { (action(run)) } }
        }
    }
}

pub(super) fn took(view: &View, run: &RunInfo) -> Option<String> {
    Some(words::span(run.finished_time.unwrap_or(view.now) - run.started_time?))
}

/// The one thing that can be done to a run as it stands.
pub(super) fn action(run: &RunInfo) -> Action {
    let (id, job) = (run.run_id, &run.job);
    let url = |verb| format!("api/runs/{id}/{verb}");
    let this = format!("run {id}");
    match run.outcome {
        Outcome::Running => Action::new(Icon::Stop, "Interrupt", url("interrupt"), this, "Interrupting")
            .ask(format!("Tell run {id} of {job} to stop?")),
        Outcome::Pending => Action::new(Icon::Stop, "Cancel run", url("interrupt"), this, "Cancelled")
            .ask(format!("Cancel run {id} of {job} before it starts?")),
        _ => Action::new(Icon::Again, "Run again", url("rerun"), job.to_string(), "Fired").ask(format!(
            "Run {job} again? This is a new firing of every shard, with the data that is stored now and any that it was given."
        )),
    }
}

/// "Failed" is every failure, as in the charts.
fn outcome_choices() -> impl Iterator<Item = (OutcomeFilter, String)> {
    Outcome::ALL.iter().flat_map(|&outcome| match outcome {
        Outcome::Failed => vec![
            (OutcomeFilter::Failures, "Failed, timed out or lost".into()),
            (outcome.into(), "Failed only".into()),
        ],
        _ => vec![(outcome.into(), words::keyword(outcome.as_str()).to_string())],
    })
}
