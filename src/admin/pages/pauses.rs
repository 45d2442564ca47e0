//! The pauses that are in force: their page, and the notices that other pages show.

use axum::response::Response;
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Action, Icon, icon};
use super::view::{View, Visitor};
use super::{links, words};
use crate::admin::filters::{MOST_ROWS, PauseFilter};
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{JobStore, PauseInfo, Scope};

pub(in crate::admin) async fn show(app: App, visitor: Visitor) -> Answer<Response> {
    visitor.render(app, render).await
}

fn render(store: &JobStore, view: &View) -> Answer<Markup> {
    let found = PauseFilter { limit: MOST_ROWS.to_string() }.find(store)?;
    let content = html! {
        div.heading {
            div {
                h1 { "Pauses" }
                p.muted { "A trigger is paused while any of these covers it. Resume lifts only its own line." }
            }
        }
        @for pause in &found.rows { (notice(view, pause)) }
        @if found.rows.is_empty() {
            section.card {
                (parts::empty(Icon::Check, "Nothing is paused", html! { "Past pauses are among the " a href="changes" { "changes" } "." }))
            }
        }
        @if found.next.is_some() {
            p.muted { "There are more: see the " a href="triggers?state=paused" { "paused triggers" } "." }
        }
    };
    Ok(page(view, Section::Pauses, "Pauses", content))
}

/// What is paused, by whom, when and why, with the button that lifts this pause and no other.
pub(super) fn notice(view: &View, pause: &PauseInfo) -> Markup {
    let scope = &pause.scope;
    let resume = match scope {
        Scope::Trigger(_) => Action::resume(scope),
        _ => Action::resume(scope)
            .ask(format!("Lift the pause of {scope}? What another pause holds stays paused.")),
    };
    html! {
        div.notice.warn.pause data-key={ "pause " (links::api_of_scope(scope, "resume")) } {
            (icon(Icon::Pause))
            p {
                strong { "Paused: " a href=(links::scope(scope)) { bdi { (scope) } } }
                @if let Some(reason) = &pause.reason { " – " bdi { (reason) } }
                small {
                    @if let Some(name) = &pause.paused_by { "By " bdi { (name) } ". " }
                    @if let Some(time) = pause.paused_time { "Since " (view.time(time)) " (" (view.relative(time)) "). " }
                    @if let Some(time) = pause.until_time { "Ends " (view.time(time)) " (" (view.relative(time)) ")." }
                    @else { "It lasts until it is resumed." }
                }
            }
            @if view.may_change() { (resume) }
        }
    }
}

/// A notice for each of the first few standing pauses.
pub(super) fn standing(store: &JobStore, view: &View) -> Answer<Markup> {
    const MOST: usize = 5;
    let count = store.pauses()?.len();
    let mut pauses = store.pauses_in(&Scope::All, count.min(MOST))?;
    pauses.retain(|pause| !matches!(pause.scope, Scope::Trigger(_)));
    Ok(html! {
        @for pause in &pauses { (notice(view, pause)) }
        @if count > MOST {
            div.notice.warn data-key="more pauses" {
                (icon(Icon::Pause))
                p { "And " a href="pauses" { (words::count((count - MOST) as u64, "more standing pause")) } "." }
            }
        }
    })
}
