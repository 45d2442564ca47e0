//! One run: its error and output, and the other shards and attempts of its firing.

use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, fact};
use super::view::{View, Visitor};
use super::{links, runs};
use crate::admin::api::runs::Which;
use crate::admin::details;
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{JobStore, RunId, RunInfo, RunQuery};

const SIBLINGS: usize = 25;

pub(in crate::admin) async fn show(
    app: App,
    visitor: Visitor,
    Params(Which { id }): Params<Which>,
) -> Answer<Response> {
    visitor.render(app, move |store, view| render(store, view, id)).await
}

fn render(store: &JobStore, view: &View, id: RunId) -> Answer<Markup> {
    let run = details::run(store, id)?;
    let siblings = store.runs(&RunQuery::new().firing(run.firing_id).limit(SIBLINGS))?;
    let title = format!("Run {id}");
    let content = html! {
        div.heading {
            div {
                p.crumbs { a href="runs" { "Runs" } " / " a href=(links::of_job("runs", &run.job)) { (run.job) } }
                div.title { h1 { (title) } (parts::outcome_badge(run.outcome)) }
            }
            div.actions { @if view.may_change() { (runs::action(&run)) } }
        }
        div.pair.uneven {
            div.stack {
                @if let Some(error) = &run.error {
                    section.card data-key="error" {
                        header { h2 { "Error" } }
                        pre #error .log.fault tabindex="0" { (error) }
                    }
                }
                section.card data-key="output" {
                    header { h2 { "Output" } }
                    @if let Some(output) = &run.output {
                        pre #output .log tabindex="0" { (output) }
                    } @else if run.finished_time.is_none() {
                        p.inset.muted { "Output appears when the run has ended." }
                    } @else {
                        p.inset.muted { "This run left no output." }
                    }
                }
            }
            section.card { header { h2 { "Details" } } (facts(view, &run)) }
        }
        @if siblings.len() > 1 {
            section.card {
                header {
                    h2 { "Shards and attempts" }
                    a href={ "runs?firing=" (run.firing_id) } { "All of this firing" }
                }
                (runs::table(view, &siblings, Some(id)))
            }
        }
    };
    Ok(page(view, Section::Runs, &title, content))
}

fn facts(view: &View, run: &RunInfo) -> Markup {
    let due = (run.due_time != run.scheduled_time).then_some(run.due_time);
    let times = [
        ("Scheduled", Some(run.scheduled_time)),
        ("Due", due),
        ("Started", run.started_time),
        ("Finished", run.finished_time),
    ];
    html! {
        dl.facts {
            (fact("Job", html! { a href=(links::of_job("runs", &run.job)) { (parts::name(&run.job)) } }))
            (fact("Trigger", html! {
                @if let Some(key) = &run.trigger {
                    a href=(links::trigger(key)) { (parts::name(key)) }
                } @else {
                    span.muted { "None: fired by hand or by a job" }
                }
            }))
            (fact("Queue", &run.queue))
            (fact("Firing", run.firing_id.0))
            @if run.shards > 1 { (fact("Shard", html! { (run.shard) " (of 0 to " (run.shards - 1) ")" })) }
            (fact("Attempt", run.attempt))
            @for (term, time) in times { @if let Some(time) = time { (fact(term, view.time(time))) } }
            @if let Some(took) = runs::took(view, run) { (fact("Took", took)) }
            @if let Some(instance) = &run.instance { (fact("Instance", instance)) }
        }
    }
}
