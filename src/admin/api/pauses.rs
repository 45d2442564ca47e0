//! Pausing and resuming, at every scope.

use std::collections::BTreeSet;

use axum::extract::State;
use axum::{Extension, Json};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Reply;
use crate::admin::access::Caller;
use crate::admin::filters::{MOST_ROWS, PauseFilter, given};
use crate::admin::input::{Body, InPath, Params};
use crate::admin::problem::{Answer, Problem};
use crate::admin::shared::App;
use crate::human::{PauseAnswer, ResumeAnswer, Time, parse_length};
use crate::{JobStore, Key, Pause, Queue, Resume, Scope, Zone};

/// The path parameters that name a scope.
pub(in crate::admin) trait Target: DeserializeOwned + Send {
    fn scope(self) -> Scope;
}

macro_rules! targets {
    ($($name:ident { $($field:ident),* } => $scope:expr;)+) => {$(
        #[derive(Deserialize)]
        pub(in crate::admin) struct $name {
            $($field: String,)*
        }

        impl Target for $name {
            fn scope(self) -> Scope {
                let Self { $($field),* } = self;
                $scope
            }
        }
    )+};
}

targets! {
    OneTrigger { group, name } => Scope::Trigger(Key::new(group, name));
    OneJob { group, name } => Scope::Job(Key::new(group, name));
    TriggerGroup { group } => Scope::trigger_group(group.trim());
    JobGroup { group } => Scope::job_group(group.trim());
    OneQueue { name } => Scope::queue(Queue::new(name.trim()).name);
    All {} => Scope::All;
}

/// Guards against a mistyped group or queue, whose pause would seem to succeed while the real one
/// went on firing.
fn known(store: &JobStore, scope: Scope) -> Result<Scope, Problem> {
    let needs_no_row =
        matches!(scope, Scope::TriggerGroup(_) | Scope::JobGroup(_) | Scope::Queue(_));
    if needs_no_row && !store.has_scope(&scope)? { Err(Problem::missing(scope)) } else { Ok(scope) }
}

pub(in crate::admin) async fn list(State(app): App, Params(filter): Params<PauseFilter>) -> Reply {
    let found = app.database.read(move |store| filter.find(store)).await?;
    Ok(Json(json!({ "pauses": found.rows, "more": found.next.is_some() })))
}

/// The body of a pause. Blank text means "not given", as that is what a form sends.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::admin) struct PauseBody {
    reason: Option<String>,
    #[serde(rename = "for")]
    length: Option<String>,
    until: Option<String>,
    time_zone: Option<String>,
    triggers: Option<Vec<Selected>>,
}

impl PauseBody {
    fn pause(&self, scope: Scope, now: DateTime<Utc>) -> Answer<Pause> {
        let pause = Pause::new(scope).reason(self.reason.as_deref().unwrap_or_default());
        let [length, until, zone] = [&self.length, &self.until, &self.time_zone]
            .map(|text| text.as_deref().and_then(given));
        let zone = zone.map(Zone::from_stored).transpose()?.unwrap_or_default();
        match (length, until) {
            (None, None) => Ok(pause),
            (Some(text), None) => parse_length(text)
                .map(|length| pause.lasting(length))
                .map_err(|reason| format!("for is {text:?}: {reason}")),
            (None, Some(text)) => Time::parse(text)
                .and_then(|time| time.resolve_until(&zone, now))
                .map(|time| pause.until(time))
                .map_err(|reason| format!("until is {text:?}: {reason}")),
            (Some(_), Some(_)) => Err("give for or until, but not both".into()),
        }
        .map_err(Problem::bad_request)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::admin) struct ResumeBody {
    #[serde(default)]
    force: bool,
    #[serde(default)]
    skip_missed: bool,
    triggers: Option<Vec<Selected>>,
}

impl ResumeBody {
    fn resume(&self, scope: Scope) -> Resume {
        let resume = if self.force { Resume::new(scope).force() } else { Resume::new(scope) };
        if self.skip_missed { resume.skip_missed() } else { resume }
    }
}

/// A selection that is sent to `/pause-all` must not pause everything.
fn refuse_selection(triggers: Option<&[Selected]>) -> Answer<()> {
    triggers.map_or(Ok(()), |_| Err(Problem::bad_request("unknown field `triggers`")))
}

pub(in crate::admin) async fn pause<T: Target>(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(target): InPath<T>,
    Body(body): Body<PauseBody>,
) -> Answer<Json<PauseAnswer>> {
    refuse_selection(body.triggers.as_deref())?;
    let scope = target.scope();
    let pause = move |store: &JobStore| {
        Ok(Json(PauseAnswer::of(store, body.pause(known(store, scope)?, store.now())?)?))
    };
    app.database.write(caller, pause).await
}

pub(in crate::admin) async fn resume<T: Target>(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(target): InPath<T>,
    Body(body): Body<ResumeBody>,
) -> Answer<Json<ResumeAnswer>> {
    refuse_selection(body.triggers.as_deref())?;
    let scope = target.scope();
    let resume = move |store: &JobStore| {
        Ok(Json(ResumeAnswer::of(store, body.resume(known(store, scope)?))?))
    };
    app.database.write(caller, resume).await
}

/// Stricter than a [`Key`], which would take a misspelt `group` for the default one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selected {
    #[serde(default)]
    group: String,
    name: String,
}

/// The scope of each trigger that is selected, once.
fn selected(triggers: Option<&[Selected]>) -> Answer<Vec<Scope>> {
    let triggers = triggers.ok_or_else(|| Problem::bad_request("missing field `triggers`"))?;
    if triggers.len() > MOST_ROWS {
        let message = format!("{} triggers are selected; the limit is {MOST_ROWS}", triggers.len());
        return Err(Problem::bad_request(message));
    }
    let keys: BTreeSet<_> = triggers.iter().map(|one| Key::new(&one.group, &one.name)).collect();
    Ok(keys.into_iter().map(Scope::Trigger).collect())
}

/// Pauses all of a selection, or none of it.
pub(in crate::admin) async fn pause_selection(
    State(app): App,
    Extension(caller): Extension<Caller>,
    Body(body): Body<PauseBody>,
) -> Reply {
    let scopes = selected(body.triggers.as_deref())?;
    let pause = move |store: &JobStore| {
        let now = store.now();
        let pauses = scopes.into_iter().map(|scope| body.pause(scope, now));
        let pauses = pauses.collect::<Answer<Vec<_>>>()?;
        let changed: usize = store
            .transaction(|changes| pauses.iter().map(|pause| changes.pause(pause.clone())).sum())?;
        let mut message = format!("Paused {changed} of {} selected.", pauses.len());
        if changed < pauses.len() {
            message += " The rest were paused already, and each has its own pause now.";
        }
        Ok(Json(json!({ "changed": changed, "message": message })))
    };
    app.database.write(caller, pause).await
}

/// Resumes all of a selection, or none of it.
pub(in crate::admin) async fn resume_selection(
    State(app): App,
    Extension(caller): Extension<Caller>,
    Body(body): Body<ResumeBody>,
) -> Answer<Json<ResumeAnswer>> {
    let scopes = selected(body.triggers.as_deref())?;
    let resume = move |store: &JobStore| {
        let each = store.transaction(|changes| {
            scopes.iter().map(|scope| changes.lift(body.resume(scope.clone()))).collect()
        })?;
        Ok(Json(ResumeAnswer::of_selection(each)))
    };
    app.database.write(caller, resume).await
}
