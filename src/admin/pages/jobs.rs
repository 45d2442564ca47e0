//! The list of jobs, which is where those with no trigger are found.

use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Action, Icon};
use super::view::{View, Visitor};
use super::{links, words};
use crate::admin::filters::{JobFilter, given, link};
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{InstanceInfo, Job, JobStore};

pub(in crate::admin) async fn show(
    app: App,
    visitor: Visitor,
    Params(filter): Params<JobFilter>,
) -> Answer<Response> {
    let render = move |store: &JobStore, view: &View| {
        let (status, list) = parts::list_or_refusal(table(store, view, &filter));
        let content = html! {
            div.heading {
                h1 { "Jobs" }
                form.filters action="jobs" role="search" data-keep {
                    (parts::hidden(&[("limit", &filter.limit)]))
                    input #search name="group" value=(filter.group) placeholder="Any group"
                        aria-label="Group" autocomplete="off";
                }
            }
            section.card { (list) }
        };
        Ok((status, page(view, Section::Jobs, "Jobs", content)))
    };
    visitor.render(app, render).await
}

fn table(store: &JobStore, view: &View, filter: &JobFilter) -> Answer<Markup> {
    let found = filter.find(store)?;
    let start = JobFilter { after: String::new(), after_group: String::new(), ..filter.clone() };
    if found.rows.is_empty() {
        return Ok(if given(&filter.group).is_some() || *filter != start {
            let advice =
                html! { "Give a group's whole name, or " a href="jobs" { "show all jobs" } "." };
            parts::empty(Icon::Search, "No jobs match", advice)
        } else {
            let advice = html! { "A job names a handler and holds its options. It is stored along with its first trigger." };
            parts::empty(Icon::Clock, "No jobs yet", advice)
        });
    }
    let instances = store.instances()?;
    Ok(html! {
        table.jobs {
            thead {
                tr { th { "Job" } th { "Handler" } th.wide { "Options" } th { span.unseen { "Links" } } th { span.unseen { "Actions" } } }
            }
            tbody { @for job in &found.rows { (row(view, job, &instances)) } }
        }
        (parts::pager(
            words::count(found.rows.len() as u64, "job"),
            (*filter != start).then(|| link("jobs", &start)),
            found.next.as_ref().map(|next| link("jobs", next)),
        ))
    })
}

fn row(view: &View, job: &Job, instances: &[InstanceInfo]) -> Markup {
    let runs = links::of_job("runs", &job.key);
    html! {
        tr data-key=(runs) {
            td.main {
                a href=(runs) { (parts::name(&job.key)) }
                @if let Some(text) = &job.description { small.line { (parts::excerpt(text)) } }
            }
            td.state {
                code { (job.handler) }
                @if !instances.iter().any(|instance| instance.handlers.contains(&job.handler)) {
                    small.fault { "No instance has it" }
                }
            }
            td.wide {
                span.tag { (words::keyword(job.concurrency.as_str())) }
                @if job.max_retries > 0 { span.tag { (words::count(u64::from(job.max_retries) + 1, "attempt")) } }
                @if job.shards > 1 { span.tag { (words::count(job.shards.into(), "shard")) } }
            }
            td.when { a href=(links::of_job("triggers", &job.key)) { "Triggers" } " · " a href=(runs) { "Runs" } }
            td.buttons {
                @if view.may_change() {
                    (Action::fire("jobs", &job.key).ask(format!(
                        "Fire {} now, with its own data and no trigger's?", job.key
                    )))
                }
            }
        }
    }
}
