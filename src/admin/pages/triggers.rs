//! The list of triggers.

use axum::response::{IntoResponse, Response};
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Action, Icon, icon};
use super::view::{View, Visitor};
use super::{links, pauses, words};
use crate::admin::filters::{LONGEST_NAME, Page, TriggerFilter, given, link};
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{JobStore, Key, Scope, TriggerInfo, TriggerQuery};

const STATES: [&str; 6] = ["waiting", "paused", "blocked", "error", "complete", "overdue"];
const SUGGESTED_GROUPS: usize = 50;

pub(in crate::admin) async fn show(
    app: App,
    visitor: Visitor,
    Params(filter): Params<TriggerFilter>,
) -> Answer<Response> {
    visitor.render(app, move |store, view| render(store, view, &filter)).await
}

fn render(
    store: &JobStore,
    view: &View,
    filter: &TriggerFilter,
) -> Answer<impl IntoResponse + use<>> {
    let groups = groups(store)?;
    let start =
        TriggerFilter { after: String::new(), after_group: String::new(), ..filter.clone() };
    let (status, list) = parts::list_or_refusal(filter.find(store).map(|found| {
        if groups.is_empty() { nothing_stored() } else { table(view, &found, filter, &start) }
    }));
    let content = html! {
        div.heading {
            h1 { "Triggers" }
            @if view.may_change() && !groups.is_empty() { (scope_actions(filter)) }
        }
        (pauses::standing(store, view)?)
        section.card data-key="list" {
            div.toolbar {
                nav.tabs aria-label="State" {
                    @for state in std::iter::once("").chain(STATES) {
                        @let current = filter.state.trim().eq_ignore_ascii_case(state);
                        a href=(link("triggers", &TriggerFilter { state: state.into(), ..start.clone() }))
                            aria-current=[current.then_some("true")] {
                            @if state.is_empty() { "All" } @else { (words::keyword(state)) }
                        }
                    }
                }
                (search_form(&start, &groups))
            }
            (list)
        }
        @if view.may_change() {
            div #selection data-keep hidden {
                span #selected {}
                button type="button" data-post="api/triggers/pause" data-selection="Paused"
                    data-pause data-ask="Pause the selected triggers?" {
                    (icon(Icon::Pause)) "Pause"
                }
                button type="button" data-post="api/triggers/resume" data-selection="Resumed" {
                    (icon(Icon::Resume)) "Resume"
                }
            }
        }
    };
    Ok((status, page(view, Section::Triggers, "Triggers", content)))
}

/// The first few groups, found by stepping past the last possible name of each.
fn groups(store: &JobStore) -> Answer<Vec<String>> {
    // This sorts after every name that the store can hold.
    let last_name = char::MAX.to_string().repeat(LONGEST_NAME + 1);
    let mut groups = Vec::new();
    let mut query = TriggerQuery::new().limit(1);
    while groups.len() < SUGGESTED_GROUPS
        && let Some(info) = store.triggers(&query)?.pop()
    {
        let group = info.trigger.key.group();
        query = query.after((group, &last_name));
        groups.push(group.to_owned());
    }
    Ok(groups)
}

fn scope_actions(filter: &TriggerFilter) -> Markup {
    let (scope, pause, resume) = match given(&filter.group) {
        Some(group) => (Scope::trigger_group(group), "Pause group", "Resume group"),
        None => (Scope::All, "Pause all", "Resume all"),
    };
    html! {
        div.actions {
            (Action::pause(&scope).label(pause).ask(format!(
                "Pause {scope}, whether listed here or not? Runs that are going will finish."
            )))
            (Action::resume(&scope).label(resume).ask(format!(
                "Lift the pause of {scope}? What another pause holds stays paused."
            )))
        }
    }
}

fn search_form(filter: &TriggerFilter, groups: &[String]) -> Markup {
    let TriggerFilter { state, job, job_group, limit, .. } = filter;
    let any_job = TriggerFilter { job: String::new(), job_group: String::new(), ..filter.clone() };
    html! {
        form.filters action="triggers" role="search" data-keep {
            (parts::hidden(&[("state", state), ("job", job), ("job_group", job_group), ("limit", limit)]))
            @if given(job).is_some() {
                (parts::chip("Job", Key::new(job_group, job).to_string(), &link("triggers", &any_job)))
            } @else if given(job_group).is_some() {
                (parts::chip("Job group", job_group, &link("triggers", &any_job)))
            }
            label.search {
                (icon(Icon::Search))
                input #search type="search" name="search" value=(filter.search) placeholder="Search"
                    aria-label="Search names and groups" aria-keyshortcuts="/" autocomplete="off";
            }
            input name="group" value=(filter.group) list="groups" placeholder="Any group"
                aria-label="Group" autocomplete="off";
            datalist #groups { @for group in groups { option value=(group) {} } }
            button hidden { "Filter" }
        }
    }
}

fn nothing_stored() -> Markup {
    let advice = html! {
        "Declare one in code with " code { "scheduler.declare(job, trigger)" } ", or add a command:"
        code.block { "quartzite add backup --schedule '30 2 * * *' -- ./backup.sh" }
    };
    parts::empty(Icon::Clock, "No triggers yet", advice)
}

fn table(
    view: &View,
    found: &Page<TriggerInfo, TriggerFilter>,
    filter: &TriggerFilter,
    start: &TriggerFilter,
) -> Markup {
    if found.rows.is_empty() {
        let advice = html! { "Try another state, group or search, or " a href="triggers" { "show all triggers" } "." };
        return parts::empty(Icon::Search, "No triggers match", advice);
    }
    html! {
        table.triggers {
            thead {
                tr {
                    @if view.may_change() {
                        th.pick { input #pick-all type="checkbox" aria-label="Select all on this page"; }
                    }
                    th { "Trigger" } th { "State" } th { "Schedule" } th { "Next" } th.wide { "Previous" }
                    th { span.unseen { "Actions" } }
                }
            }
            tbody { @for info in &found.rows { (row(view, info)) } }
        }
        (parts::pager(
            words::count(found.rows.len() as u64, "trigger"),
            (filter != start).then(|| link("triggers", start)),
            found.next.as_ref().map(|next| link("triggers", next)),
        ))
    }
}

fn row(view: &View, info: &TriggerInfo) -> Markup {
    let trigger = &info.trigger;
    let (key, address) = (&trigger.key, links::trigger(&trigger.key));
    html! {
        tr data-key=(address) {
            @if view.may_change() {
                td.pick {
                    input type="checkbox" data-trigger=(serde_json::json!(key)) aria-label={ "Select " (key) };
                }
            }
            td.main {
                a href=(address) { (parts::name(key)) }
                @if let Some(error) = &info.error {
                    small.line.fault { (parts::excerpt(error)) }
                } @else if trigger.job != *key {
                    small.line { "Job " (trigger.job) }
                }
                @for pause in &info.pauses {
                    small.line {
                        @if matches!(pause.scope, Scope::Trigger(_)) { "Its own pause" }
                        @else { "Held by the pause of " a href=(address) { bdi { (pause.scope) } } }
                        @if let Some(reason) = &pause.reason { ": " bdi { (parts::excerpt(reason)) } }
                    }
                }
            }
            td.state { (parts::state_badge(info.state)) }
            td.schedule { code { (parts::excerpt(&trigger.schedule)) } small { (parts::excerpt(&trigger.time_zone)) } }
            td.when.muted[info.state.is_paused()] data-label="Next" { (view.when(info.next_fire_time)) }
            td.when.wide { (view.when(info.prev_fire_time)) }
            td.buttons { (parts::trigger_actions(view, info)) }
        }
    }
}
