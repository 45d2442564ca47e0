//! Pieces that several pages use.

use axum::http::StatusCode;
use maud::{Markup, Render, html};

use super::view::View;
use super::{links, words};
use crate::admin::problem::Answer;
use crate::{Key, Outcome, Scope, TriggerInfo, TriggerState};

#[derive(Clone, Copy)]
pub(super) enum Icon {
    Pause,
    Resume,
    Fire,
    Stop,
    Again,
    Alert,
    Check,
    Clock,
    Search,
    SignOut,
}

pub(super) fn icon(icon: Icon) -> Markup {
    let outline = match icon {
        Icon::Pause => "M5.5 3.5v9M10.5 3.5v9",
        Icon::Resume => "M5 3.2v9.6L12.8 8z",
        Icon::Fire => "M9 1.8 3.6 9h4L7 14.2 12.4 7h-4z",
        Icon::Stop => "M8 1.8a6.2 6.2 0 1 0 0 12.4A6.2 6.2 0 0 0 8 1.8M6.3 6.3h3.4v3.4H6.3z",
        Icon::Again => "M13 8.6A5.1 5.1 0 1 1 11.7 4.5L13 5.8M13.2 2.6V6H9.8",
        Icon::Alert => "M8 2.2 1.6 13.4h12.8zM8 6.6v3M8 11.5v.1",
        Icon::Check => "M3.2 8.5l3.2 3.2 6.4-7.2",
        Icon::Clock => "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 4.8V8l2.2 1.4",
        Icon::Search => "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.4 10.4l3.3 3.3",
        Icon::SignOut => "M6.5 2.8H3v10.4h3.5M7 8h6.8M11.2 5.3 13.9 8l-2.7 2.7",
    };
    html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(outline) {} } }
}

/// A button that posts to the API.
pub(super) struct Action {
    icon: Icon,
    label: &'static str,
    url: String,
    /// The name of what the button acts on, for a screen reader that reads the button without its
    /// table row.
    subject: String,
    /// The message that is shown once the action has succeeded.
    done: String,
    question: Option<String>,
}

impl Action {
    pub(super) fn pause(scope: &Scope) -> Self {
        let url = links::api_of_scope(scope, "pause");
        Self::new(Icon::Pause, "Pause", url, scope.to_string(), "Paused")
            .ask(format!("Pause {scope}?"))
    }

    pub(super) fn resume(scope: &Scope) -> Self {
        let url = links::api_of_scope(scope, "resume");
        Self::new(Icon::Resume, "Resume", url, scope.to_string(), "Resumed")
    }

    /// Fires one of the `triggers` or `jobs`.
    pub(super) fn fire(kind: &str, key: &Key) -> Self {
        Self::new(Icon::Fire, "Fire now", links::api(kind, key, "fire"), key.to_string(), "Fired")
    }

    pub(super) fn new(
        icon: Icon,
        label: &'static str,
        url: String,
        subject: String,
        done: &str,
    ) -> Self {
        Self { icon, label, url, done: format!("{done} {subject}."), subject, question: None }
    }

    pub(super) fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    pub(super) fn ask(self, question: impl Into<String>) -> Self {
        Self { question: Some(question.into()), ..self }
    }
}

impl Render for Action {
    fn render(&self) -> Markup {
        html! {
            button type="button" data-post=(self.url) data-done=(self.done)
                data-pause[matches!(self.icon, Icon::Pause)]
                data-ask=[&self.question] aria-label={ (self.label) ": " (self.subject) }
                title=(self.label) {
                (icon(self.icon)) span { (self.label) }
            }
        }
    }
}

/// Makes or lifts the trigger's own pause, and fires. Other pauses have their own buttons.
pub(super) fn trigger_actions(view: &View, info: &TriggerInfo) -> Markup {
    let scope = Scope::Trigger(info.trigger.key.clone());
    let has_own_pause = info.pauses.iter().any(|pause| pause.scope == scope);
    html! {
        @if view.may_change() {
            @if has_own_pause { (Action::resume(&scope)) } @else { (Action::pause(&scope)) }
            (Action::fire("triggers", &info.trigger.key))
        }
    }
}

pub(super) fn state_badge(state: TriggerState) -> Markup {
    let tone = match state {
        TriggerState::Waiting | TriggerState::Acquired => "good",
        TriggerState::Paused | TriggerState::PausedBlocked => "warn",
        TriggerState::Blocked => "busy",
        TriggerState::Error => "bad",
        _ => "idle",
    };
    html! { span.badge.(tone) { (words::keyword(state.as_str())) } }
}

pub(super) fn outcome_badge(outcome: Outcome) -> Markup {
    let tone = match outcome {
        Outcome::Succeeded => "good",
        Outcome::Running => "busy",
        Outcome::Cancelled | Outcome::Interrupted => "warn",
        _ if outcome.is_failure() => "bad",
        _ => "idle",
    };
    html! { span.badge.(tone) { (words::keyword(outcome.as_str())) } }
}

/// A key, with its group toned down.
pub(super) fn name(key: &Key) -> Markup {
    html! {
        bdi {
            @if key.group() != Key::DEFAULT_GROUP { span.group { (key.group()) "." } }
            (key.name())
        }
    }
}

/// The start of a long text, for a list.
pub(super) fn excerpt(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    match line.char_indices().nth(160) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line.into(),
    }
}

pub(super) fn empty(picture: Icon, title: &str, advice: Markup) -> Markup {
    html! { div.empty { (icon(picture)) h3 { (title) } p { (advice) } } }
}

/// A list, or why its filter was refused. The form above it stays, so that it can be corrected.
pub(super) fn list_or_refusal(list: Answer<Markup>) -> (StatusCode, Markup) {
    match list {
        Ok(list) => (StatusCode::OK, list),
        Err(problem) => {
            let advice = html! { (words::sentence(&problem.message)) };
            (problem.status, empty(Icon::Alert, "This list cannot be shown", advice))
        }
    }
}

/// A filter that was set by a link, and the link that removes it.
pub(super) fn chip(label: &str, value: impl Render, without: &str) -> Markup {
    html! { a.chip href=(without) title="Remove this filter" { (label) " " strong { (value) } " ×" } }
}

pub(super) fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! {
        @for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
            input type="hidden" name=(name) value=(value);
        }
    }
}

/// `first` is given on any page but the first, and `next` on any but the last.
pub(super) fn pager(shown: String, first: Option<String>, next: Option<String>) -> Markup {
    html! {
        nav.pager aria-label="Pages" {
            span.muted { (shown) @if first.is_some() || next.is_some() { " on this page" } }
            @if let Some(first) = first { a.button href=(first) { "First page" } }
            @if let Some(next) = next { a.button href=(next) rel="next" { "Next page" } }
        }
    }
}

/// One line of a list of facts.
pub(super) fn fact(term: &str, value: impl Render) -> Markup {
    html! { div { dt { (term) } dd { (value) } } }
}
