//! The record of changes: its page, and the table that a trigger's page shows too.

use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Icon};
use super::view::{View, Visitor};
use super::words;
use crate::admin::filters::{ChangeFilter, given, link};
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{ChangeInfo, JobStore};

pub(in crate::admin) async fn show(
    app: App,
    visitor: Visitor,
    Params(filter): Params<ChangeFilter>,
) -> Answer<Response> {
    let render = move |store: &JobStore, view: &View| {
        let start = ChangeFilter { before: String::new(), ..filter.clone() };
        let (status, list) = parts::list_or_refusal(filter.find(store, &view.zone).map(|found| {
            html! {
                (table(view, &found.rows))
                (parts::pager(
                    words::count(found.rows.len() as u64, "change"),
                    (filter != start).then(|| link("changes", &start)),
                    found.next.as_ref().map(|next| link("changes", next)),
                ))
            }
        }));
        let ChangeFilter { trigger, trigger_group, job, job_group, .. } = &filter;
        let names = [trigger_group, trigger, job_group, job];
        let named: Vec<_> = names.into_iter().filter_map(|name| given(name)).collect();
        let content = html! {
            div.heading {
                h1 { "Changes" }
                @if !named.is_empty() { (parts::chip("About", named.join("."), "changes")) }
            }
            section.card { (list) }
        };
        Ok((status, page(view, Section::Changes, "Changes", content)))
    };
    visitor.render(app, render).await
}

pub(super) fn table(view: &View, changes: &[ChangeInfo]) -> Markup {
    if changes.is_empty() {
        let advice = html! { "Each pause, resume, edit, removal, firing by hand and interrupt appears here." };
        return parts::empty(Icon::Clock, "No changes", advice);
    }
    html! {
        table.changes {
            thead { tr { th { "Change" } th { "By" } th { "When" } } }
            tbody {
                @for change in changes {
                    tr data-key=(change.change_id) {
                        td.main {
                            strong { (words::keyword(change.action.as_str())) } " " bdi { (change.subject) }
                            @if let Some(detail) = &change.detail { small { bdi { (detail) } } }
                        }
                        td { bdi { (change.actor.as_deref().unwrap_or("–")) } small { (change.source) } }
                        td.when { (view.when(Some(change.change_time))) }
                    }
                }
            }
        }
    }
}
